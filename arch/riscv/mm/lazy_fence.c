// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lazy TLB fences for user mappings.
 *
 * The privileged specification lets software put off the sfence.vma after a
 * leaf entry becomes valid or gains rights, if it fences when a fault shows
 * that the hart still uses the old entry. lazy_fence_fault_begin() does that
 * for every access to a user address, whatever the hart and its mode. All else
 * here only decides which fences are cheaper than the trap they prevent.
 */

#define pr_fmt(fmt) "riscv-fence: " fmt

#include <linux/kprobes.h>
#include <linux/mm.h>
#include <linux/printk.h>
#include <linux/uaccess.h>

#include <asm/fence_stats.h>
#include <asm/lazy_fence.h>
#include <asm/tlbflush.h>

#include "fence_policy.h"

DEFINE_PER_CPU(struct fence_policy, riscv_fence_policy);

/* In place of the fence in update_mmu_cache_range(). */
void lazy_fence_map(struct mm_struct *mm, unsigned long addr, unsigned int nr)
{
	guard(preempt)();

	if (fence_policy_map(this_cpu_ptr(&riscv_fence_policy), PFN_DOWN(addr), nr))
		local_flush_tlb_new_ptes(mm, addr, nr);
	else
		fence_stat_add(FENCE_STAT_SKIPPED, nr);
}

static bool add_rights(pte_t *ptep, pte_t entry)
{
	unsigned long gained = pte_val(entry) & ~pte_val(ptep_get(ptep));

	VM_WARN_ON_ONCE(gained & ~(_PAGE_ACCESSED | _PAGE_DIRTY | _PAGE_WRITE));

	/* A store could undo a dirty bit that another hart's walker just set. */
	if (gained)
		atomic_long_or(gained, (atomic_long_t *)ptep);
	return gained;
}

/*
 * Give a present entry, or the @nr of a NAPOT region, the accessed, dirty and
 * write bits of @entry. It maps the same page as before, so other harts may
 * keep their copy until it gets in their way.
 */
void lazy_fence_upgrade(struct mm_struct *mm, unsigned long addr, pte_t *ptep, pte_t entry,
			unsigned int nr)
{
	bool changed = false;
	unsigned int i;

	if (pte_present(entry) && pte_exec(entry))
		flush_icache_pte(mm, entry);

	for (i = 0; i < nr; i++)
		changed |= add_rights(ptep + i, entry);
	if (!changed)
		return;

	guard(preempt)();

	if (fence_policy_upgrade(this_cpu_ptr(&riscv_fence_policy), PFN_DOWN(addr), nr)) {
		local_flush_tlb_mm_pages(mm, addr, nr);
		fence_stat_add(FENCE_STAT_UPGRADE, nr);
	} else {
		fence_stat_add(FENCE_STAT_SKIPPED, nr);
	}
}

static unsigned long satp_asid(unsigned long satp)
{
	return (satp >> SATP_ASID_SHIFT) & SATP_ASID_MASK;
}

/*
 * Returns the leaf entry, at any level, that a fresh walk by this hart finds
 * for @addr, or 0. No lock can be taken here. As in GUP-fast, having
 * interrupts off keeps the tables from being freed.
 */
static unsigned long walk_to_leaf(unsigned long satp, unsigned long addr)
{
	unsigned long pfn = satp & SATP_PPN;
	unsigned int shift;

	lockdep_assert_irqs_disabled();

	for (shift = PGDIR_SHIFT; shift >= PAGE_SHIFT; shift -= ilog2(PTRS_PER_PTE)) {
		pte_t *table = pfn_to_virt(pfn);
		unsigned long entry = pte_val(ptep_get(table + (addr >> shift) % PTRS_PER_PTE));

		if (!(entry & _PAGE_PRESENT))
			break;
		if (entry & _PAGE_LEAF)
			return entry;
		pfn = __page_val_to_pfn(entry);
	}
	return 0;
}

/* Returns how often the access may be retried: 0 if @leaf explains the fault. */
static unsigned int retries_allowed(struct pt_regs *regs, unsigned long leaf)
{
	unsigned long rights = _PAGE_USER, used = _PAGE_ACCESSED;

	if (regs->cause == EXC_STORE_PAGE_FAULT) {
		rights |= _PAGE_WRITE;
		used |= _PAGE_DIRTY;
	} else {
		rights |= regs->cause == EXC_LOAD_PAGE_FAULT ? _PAGE_READ : _PAGE_EXEC;
	}

	if (rights & ~leaf)
		return 0;
	if (!user_mode(regs) && (!(regs->status & SR_SUM) || (rights & _PAGE_EXEC)))
		return 0;
	if (!(used & ~leaf))
		return FENCE_MAX_RETRIES;

	/*
	 * The hart either wants software to set these bits, or would set them
	 * itself but holds a stale entry. handle_mm_fault() makes progress in
	 * both cases. An access that may not go there gets one try.
	 */
	return faulthandler_disabled() ? 1 : 0;
}

static void fence_for_retry(enum fence_scope scope, unsigned long addr, unsigned long asid)
{
	if (scope == FENCE_PAGE) {
		local_flush_tlb_page_asid(addr, asid);
		fence_stat_add(FENCE_STAT_RETRY_PAGE, 1);
	} else if (scope == FENCE_ASID) {
		local_flush_tlb_all_asid(asid);
		fence_stat_add(FENCE_STAT_RETRY_ASID, 1);
	} else {
		local_flush_tlb_all();
		fence_stat_add(FENCE_STAT_RETRY_ALL, 1);
	}
}

/*
 * Runs first in every page fault, with interrupts still off, so on the hart
 * that faulted. It must come before the kprobe hook and the exception fixups:
 * they fail an access for good, and some callers then make up zeroes.
 */
enum lazy_fault lazy_fence_fault_begin(struct pt_regs *regs)
{
	struct fence_policy *policy = this_cpu_ptr(&riscv_fence_policy);
	unsigned long addr = regs->badaddr, satp, leaf;
	enum fence_scope scope;

	if (addr >= TASK_SIZE || !current->mm)
		return LAZY_FAULT_OTHER;

	satp = csr_read(CSR_SATP);
	leaf = walk_to_leaf(satp, addr);
	scope = fence_policy_retry(policy, PFN_DOWN(addr), satp_asid(satp),
				   retries_allowed(regs, leaf));
	if (scope == FENCE_NO_RETRY) {
		fence_policy_real_fault(policy);
		return leaf ? LAZY_FAULT_OTHER : LAZY_FAULT_INVALID;
	}

	fence_for_retry(scope, addr, satp_asid(satp));
	fence_stat_add(FENCE_STAT_SPURIOUS_FAULTS, 1);

	if (fence_policy_charge(policy, PFN_DOWN(addr))) {
		fence_stat_add(FENCE_STAT_FALLBACKS, 1);
		/* A no-fault access can come from under any lock. */
		printk_deferred_once(KERN_INFO
				     pr_fmt("CPU%d falls back to eager: too many spurious faults\n"),
				     smp_processor_id());
	}
	return LAZY_FAULT_RETRY;
}
NOKPROBE_SYMBOL(lazy_fence_fault_begin);

/*
 * Runs last in every page fault, with interrupts off again. A fault that
 * failed has cached its entry too, and software often maps that page next, as
 * the futex code does. So the outcome does not matter.
 */
void lazy_fence_fault_end(struct pt_regs *regs, enum lazy_fault fault)
{
	if (fault != LAZY_FAULT_INVALID ||
	    !fence_policy_after_fault(this_cpu_ptr(&riscv_fence_policy)))
		return;

	local_flush_tlb_page_asid(regs->badaddr, satp_asid(csr_read(CSR_SATP)));
	fence_stat_add(FENCE_STAT_FAULT, 1);
}
