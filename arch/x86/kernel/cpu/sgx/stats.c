// SPDX-License-Identifier: GPL-2.0
/* Counters of the driver's costly events, and of where the EPC has gone. */

#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include "stats.h"

DEFINE_PER_CPU(long, sgx_stats[SGX_NR_STATS]);

static const atomic_long_t *sgx_free_pages __ro_after_init;

static const char * const sgx_stat_names[SGX_NR_STATS] = {
	[SGX_STAT_FAULTS]	= "faults",
	[SGX_STAT_EAUG]		= "eaug",
	[SGX_STAT_EWB]		= "ewb",
	[SGX_STAT_ELDU]		= "eldu",
	[SGX_STAT_ETRACK]	= "etrack",
	[SGX_STAT_IPI_ROUNDS]	= "ipi_rounds",
	[SGX_STAT_ZAPS]		= "zaps",
	[SGX_STAT_VA_PAGES]	= "va_pages",
	[SGX_STAT_FREE_PAGES]	= "free_pages",
};

unsigned long sgx_stat_read(enum sgx_stat stat)
{
	long sum = 0;
	int cpu;

	if (stat == SGX_STAT_FREE_PAGES)
		sum = atomic_long_read(sgx_free_pages);

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(sgx_stats, cpu)[stat]);

	/* The walk can see a page freed on one CPU, and miss its allocation. */
	return max(sum, 0);
}

static int sgx_stats_show(struct seq_file *m, void *unused)
{
	int i;

	for (i = 0; i < SGX_NR_STATS; i++)
		seq_printf(m, "%s %lu\n", sgx_stat_names[i], sgx_stat_read(i));

	return 0;
}
DEFINE_SHOW_ATTRIBUTE(sgx_stats);

void __init sgx_stats_init(const atomic_long_t *nr_free_pages)
{
	sgx_free_pages = nr_free_pages;
	debugfs_create_file("sgx_stats", 0400, arch_debugfs_dir, NULL,
			    &sgx_stats_fops);
}
