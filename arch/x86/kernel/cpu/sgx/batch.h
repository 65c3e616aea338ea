/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _X86_SGX_BATCH_H
#define _X86_SGX_BATCH_H

#include <linux/mm.h>
#include "encl.h"
#include "stats.h"

#ifdef CONFIG_X86_SGX_BATCH

/*
 * The pages that share one ETRACK, IPI round or TLB flush. Beyond 2 MiB those
 * are a negligible part of the work, and only encl->lock is held for longer.
 */
#define SGX_BATCH_PAGES		512

void sgx_zap_mm(struct sgx_encl *encl, struct mm_struct *mm, const struct sgx_span *spans,
		int nr);

#else

#define SGX_BATCH_PAGES		1

/* With batches of one page, there is one span of one page. */
static inline void sgx_zap_mm(struct sgx_encl *encl, struct mm_struct *mm,
			      const struct sgx_span *spans, int nr)
{
	struct vm_area_struct *vma;

	if (!sgx_encl_find(mm, spans->start, &vma) && encl == vma->vm_private_data) {
		zap_vma_ptes(vma, spans->start, PAGE_SIZE);
		sgx_stat_add(SGX_STAT_ZAPS, 1);
	}
}

#endif

#endif /* _X86_SGX_BATCH_H */
