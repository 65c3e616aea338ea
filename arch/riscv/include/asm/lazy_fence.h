/* SPDX-License-Identifier: GPL-2.0-only */
/* Hooks for lazy TLB fences. See Documentation/arch/riscv/lazy-fence.rst. */
#ifndef _ASM_RISCV_LAZY_FENCE_H
#define _ASM_RISCV_LAZY_FENCE_H

#include <asm/page.h>

struct mm_struct;
struct pt_regs;

enum lazy_fault {
	LAZY_FAULT_OTHER,
	LAZY_FAULT_INVALID,	/* on a user address that has no valid entry */
	LAZY_FAULT_RETRY,	/* spurious and fenced: just return from the trap */
};

#ifdef CONFIG_RISCV_LAZY_FENCE

void lazy_fence_map(struct mm_struct *mm, unsigned long addr, unsigned int nr);
void lazy_fence_upgrade(struct mm_struct *mm, unsigned long addr, pte_t *ptep, pte_t entry,
			unsigned int nr);
enum lazy_fault lazy_fence_fault_begin(struct pt_regs *regs);
void lazy_fence_fault_end(struct pt_regs *regs, enum lazy_fault fault);

/* A hart with a stale entry cures itself in lazy_fence_fault_begin(). */
#define flush_tlb_fix_spurious_fault(...) do { } while (0)

#else

static inline void lazy_fence_map(struct mm_struct *mm, unsigned long addr, unsigned int nr) { }

static inline void lazy_fence_upgrade(struct mm_struct *mm, unsigned long addr,
				      pte_t *ptep, pte_t entry, unsigned int nr) { }

static inline enum lazy_fault lazy_fence_fault_begin(struct pt_regs *regs)
{
	return LAZY_FAULT_OTHER;
}

static inline void lazy_fence_fault_end(struct pt_regs *regs, enum lazy_fault fault) { }

#endif /* CONFIG_RISCV_LAZY_FENCE */
#endif /* _ASM_RISCV_LAZY_FENCE_H */
