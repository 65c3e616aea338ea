/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _X86_SGX_STATS_H
#define _X86_SGX_STATS_H

#include <linux/atomic.h>
#include <linux/percpu.h>

/* See Documentation/ABI/testing/debugfs-x86-sgx-stats. */
enum sgx_stat {
	SGX_STAT_FAULTS,
	SGX_STAT_EAUG,
	SGX_STAT_EWB,
	SGX_STAT_ELDU,
	SGX_STAT_ETRACK,
	SGX_STAT_IPI_ROUNDS,
	SGX_STAT_ZAPS,
	SGX_STAT_VA_PAGES,
	SGX_STAT_FREE_PAGES,
	SGX_NR_STATS
};

#ifdef CONFIG_X86_SGX_STATS

DECLARE_PER_CPU(long, sgx_stats[SGX_NR_STATS]);

static inline void sgx_stat_add(enum sgx_stat stat, long n)
{
	this_cpu_add(sgx_stats[stat], n);
}

unsigned long sgx_stat_read(enum sgx_stat stat);
void sgx_stats_init(const atomic_long_t *nr_free_pages);

#else

static inline void sgx_stat_add(enum sgx_stat stat, long n) { }
static inline void sgx_stats_init(const atomic_long_t *nr_free_pages) { }

#endif

/* Count an ENCLS function if it succeeded, and pass its result on. */
static __always_inline int sgx_stat_encls(enum sgx_stat stat, int ret)
{
	if (!ret)
		sgx_stat_add(stat, 1);

	return ret;
}

#endif /* _X86_SGX_STATS_H */
