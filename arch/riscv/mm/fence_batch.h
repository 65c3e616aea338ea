/* SPDX-License-Identifier: GPL-2.0-only */
/* Count the batches in which reclaim has cleared entries, but not yet flushed them. */
#ifndef _RISCV_MM_FENCE_BATCH_H
#define _RISCV_MM_FENCE_BATCH_H

#include <linux/atomic.h>
#include <linux/cpumask.h>
#include <linux/smp.h>

#ifdef CONFIG_RISCV_LAZY_FENCE

extern atomic_t riscv_open_batches;

/* The page table lock makes this visible to whoever maps the entry next. */
static inline void fence_batch_add(struct cpumask *cpus)
{
	if (!cpumask_empty(cpus))
		return;

	/* From here on the mask says that the batch is counted. */
	cpumask_set_cpu(raw_smp_processor_id(), cpus);
	atomic_inc(&riscv_open_batches);
}

static inline void fence_batch_flushed(const struct cpumask *cpus)
{
	/* Release: after the flush. Pairs with the acquire in old_entries_may_linger(). */
	if (!cpumask_empty(cpus))
		atomic_dec_return_release(&riscv_open_batches);
}

#else

static inline void fence_batch_add(struct cpumask *cpus) { }
static inline void fence_batch_flushed(const struct cpumask *cpus) { }

#endif /* CONFIG_RISCV_LAZY_FENCE */
#endif /* _RISCV_MM_FENCE_BATCH_H */
