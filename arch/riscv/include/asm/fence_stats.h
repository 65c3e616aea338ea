/* SPDX-License-Identifier: GPL-2.0-only */
/* Per-CPU counts of sfence.vma requests, by reason. */
#ifndef _ASM_RISCV_FENCE_STATS_H
#define _ASM_RISCV_FENCE_STATS_H

#ifdef __ASSEMBLY__

#include <asm/asm.h>

.macro fence_stat_vmalloc_fault tmp0, tmp1
#ifdef CONFIG_RISCV_FENCE_STATS
	asm_per_cpu \tmp0, riscv_fence_stats, \tmp1
	REG_L	\tmp1, 0(\tmp0)
	addi	\tmp1, \tmp1, 1
	REG_S	\tmp1, 0(\tmp0)
#endif
.endm

#else /* __ASSEMBLY__ */

#include <linux/percpu.h>

#include <asm/tlbflush.h>

/* Documentation/arch/riscv/lazy-fence.rst describes each counter. */
enum fence_stat {
	FENCE_STAT_VMALLOC_FAULTS,	/* first, for the macro above */
	FENCE_STAT_SPURIOUS_FAULTS,
	FENCE_STAT_SKIPPED,
	FENCE_STAT_FALLBACKS,
	FENCE_STAT_MAP,
	FENCE_STAT_FAULT,
	FENCE_STAT_UPGRADE,
	FENCE_STAT_RETRY_PAGE,
	FENCE_STAT_RETRY_ASID,
	FENCE_STAT_RETRY_ALL,
	FENCE_STAT_SWITCH,
	/* Each of these is followed by its remote counterpart. */
	FENCE_STAT_RANGE,
	FENCE_STAT_RANGE_REMOTE,
	FENCE_STAT_MM,
	FENCE_STAT_MM_REMOTE,
	FENCE_STAT_KERNEL,
	FENCE_STAT_KERNEL_REMOTE,
	FENCE_STAT_ALL,
	FENCE_STAT_ALL_REMOTE,
	NR_FENCE_STATS
};

#ifdef CONFIG_RISCV_FENCE_STATS

DECLARE_PER_CPU(unsigned long, riscv_fence_stats[NR_FENCE_STATS]);

/* As with VM events, a count lost to an interrupt is cheaper than masking it. */
static inline void fence_stat_add(enum fence_stat stat, unsigned long nr)
{
	raw_cpu_add(riscv_fence_stats[stat], nr);
}

/* Counts the fences that a local flush of @nr pages takes. */
static inline void fence_stat_pages(enum fence_stat stat, unsigned int nr)
{
	fence_stat_add(stat, nr > tlb_flush_all_threshold ? 1 : nr);
}

void fence_stat_flush(bool user, bool whole, const struct cpumask *cpus);

#else

static inline void fence_stat_add(enum fence_stat stat, unsigned long nr) { }
static inline void fence_stat_pages(enum fence_stat stat, unsigned int nr) { }
static inline void fence_stat_flush(bool user, bool whole, const struct cpumask *cpus) { }

#endif /* CONFIG_RISCV_FENCE_STATS */
#endif /* __ASSEMBLY__ */
#endif /* _ASM_RISCV_FENCE_STATS_H */
