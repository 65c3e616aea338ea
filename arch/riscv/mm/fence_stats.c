// SPDX-License-Identifier: GPL-2.0-only
/* Per-CPU counts of sfence.vma requests, shown in debugfs. */

#include <linux/cpumask.h>
#include <linux/debugfs.h>
#include <linux/init.h>
#include <linux/seq_file.h>
#include <linux/smp.h>

#include <asm/fence_stats.h>

DEFINE_PER_CPU(unsigned long, riscv_fence_stats[NR_FENCE_STATS]);

static_assert(FENCE_STAT_VMALLOC_FAULTS == 0, "fence_stat_vmalloc_fault uses no offset");

static const char * const fence_stat_names[NR_FENCE_STATS] = {
	[FENCE_STAT_VMALLOC_FAULTS]	= "vmalloc_faults",
	[FENCE_STAT_SPURIOUS_FAULTS]	= "spurious_faults",
	[FENCE_STAT_SKIPPED]		= "skipped",
	[FENCE_STAT_FALLBACKS]		= "fallbacks",
	[FENCE_STAT_MAP]		= "local_map",
	[FENCE_STAT_FAULT]		= "local_fault",
	[FENCE_STAT_UPGRADE]		= "local_upgrade",
	[FENCE_STAT_RETRY_PAGE]		= "local_retry_page",
	[FENCE_STAT_RETRY_ASID]		= "local_retry_asid",
	[FENCE_STAT_RETRY_ALL]		= "local_retry_all",
	[FENCE_STAT_SWITCH]		= "local_switch",
	[FENCE_STAT_RANGE]		= "local_range",
	[FENCE_STAT_RANGE_REMOTE]	= "remote_range",
	[FENCE_STAT_MM]			= "local_mm",
	[FENCE_STAT_MM_REMOTE]		= "remote_mm",
	[FENCE_STAT_KERNEL]		= "local_kernel",
	[FENCE_STAT_KERNEL_REMOTE]	= "remote_kernel",
	[FENCE_STAT_ALL]		= "local_all",
	[FENCE_STAT_ALL_REMOTE]		= "remote_all",
};

/**
 * fence_stat_flush() - count a flush on the CPU that asks for it
 * @user: it names one user address space
 * @whole: it names no range
 * @cpus: the CPUs it goes to, or NULL for this one alone
 */
void fence_stat_flush(bool user, bool whole, const struct cpumask *cpus)
{
	bool remote = cpus && cpumask_any_but(cpus, raw_smp_processor_id()) < nr_cpu_ids;
	enum fence_stat stat;

	if (user)
		stat = whole ? FENCE_STAT_MM : FENCE_STAT_RANGE;
	else
		stat = whole ? FENCE_STAT_ALL : FENCE_STAT_KERNEL;
	fence_stat_add(stat + remote, 1);
}

static unsigned long fence_stat_read(enum fence_stat stat, unsigned int cpu)
{
	return READ_ONCE(per_cpu(riscv_fence_stats[stat], cpu));
}

static int fence_stats_show(struct seq_file *m, void *unused)
{
	unsigned int cpu, stat;

	seq_printf(m, "%-16s %12s", "counter", "total");
	for_each_possible_cpu(cpu)
		seq_printf(m, " %7s%-3u", "cpu", cpu);
	seq_putc(m, '\n');

	for (stat = 0; stat < NR_FENCE_STATS; stat++) {
		u64 total = 0;

		for_each_possible_cpu(cpu)
			total += fence_stat_read(stat, cpu);
		seq_printf(m, "%-16s %12llu", fence_stat_names[stat], total);
		for_each_possible_cpu(cpu)
			seq_printf(m, " %10lu", fence_stat_read(stat, cpu));
		seq_putc(m, '\n');
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(fence_stats);

static int __init fence_stats_init(void)
{
	debugfs_create_file("riscv_fence_stats", 0400, NULL, NULL, &fence_stats_fops);
	return 0;
}
device_initcall(fence_stats_init);
