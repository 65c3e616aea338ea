// SPDX-License-Identifier: GPL-2.0
/*
 * Unmap many enclave pages with one TLB flush. zap_vma_ptes() flushes for each
 * VMA and each range, but runtimes split an enclave into many VMAs, and the
 * reclaimer's pages are scattered.
 */

#include <linux/mmu_notifier.h>
#include <asm/tlbflush.h>
#include "batch.h"

struct sgx_zap {
	struct mm_struct *mm;
	bool any;
};

/* An EPC page has no struct page, so its PTE is all there is to undo. */
static int sgx_clear_pte(pte_t *ptep, unsigned long addr, void *data)
{
	struct sgx_zap *zap = data;

	ptep_get_and_clear(zap->mm, addr, ptep);
	zap->any = true;

	return 0;
}

static void sgx_clear_span(struct sgx_encl *encl, struct sgx_zap *zap,
			   const struct sgx_span *span)
{
	VMA_ITERATOR(vmi, zap->mm, span->start);
	struct vm_area_struct *vma;
	unsigned long start, end;

	for_each_vma_range(vmi, vma, span->end) {
		if (vma->vm_ops != &sgx_vm_ops || vma->vm_private_data != encl)
			continue;

		start = max(vma->vm_start, span->start);
		end = min(vma->vm_end, span->end);
		apply_to_existing_page_range(zap->mm, start, end - start, sgx_clear_pte, zap);
	}
}

/**
 * sgx_zap_mm() - Remove the PTEs of some enclave pages from one address space
 * @encl:	the enclave
 * @mm:		the address space
 * @spans:	the pages, in any order
 * @nr:		the number of spans, at least one
 *
 * Context: The caller holds mmap_lock, which keeps munmap() and mprotect() from
 * seeing a cleared PTE before the flush. It also owns the pages, so nobody else
 * is zapping them.
 */
void sgx_zap_mm(struct sgx_encl *encl, struct mm_struct *mm, const struct sgx_span *spans,
		int nr)
{
	unsigned long start = ULONG_MAX, end = 0;
	struct mmu_notifier_range range;
	struct sgx_zap zap = { mm };
	int i;

	mmap_assert_locked(mm);

	for (i = 0; i < nr; i++) {
		start = min(start, spans[i].start);
		end = max(end, spans[i].end);
	}

	mmu_notifier_range_init(&range, MMU_NOTIFY_CLEAR, 0, mm, start, end);
	mmu_notifier_invalidate_range_start(&range);

	for (i = 0; i < nr; i++)
		sgx_clear_span(encl, &zap, &spans[i]);
	if (zap.any) {
		flush_tlb_mm_range(mm, start, end, PAGE_SHIFT, false);
		sgx_stat_add(SGX_STAT_ZAPS, 1);
	}

	mmu_notifier_invalidate_range_end(&range);
}
