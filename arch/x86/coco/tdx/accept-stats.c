// SPDX-License-Identifier: GPL-2.0
/* TDG.MEM.PAGE.ACCEPT calls, by page size and by result. */
#include <linux/debugfs.h>
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/percpu.h>
#include <linux/seq_file.h>
#include <asm/shared/tdx.h>
#include <asm/shared/tdx_status.h>

#include "accept-stats.h"

enum accept_result {
	ACCEPT_OK,
	ACCEPT_REFUSED,
	ACCEPT_MISMATCH,
	ACCEPT_BUSY,
	ACCEPT_OTHER,
	NR_ACCEPT_RESULTS
};

static const char * const result_names[NR_ACCEPT_RESULTS] = {
	"ok", "refused", "mismatch", "busy", "other",
};

static const char * const size_names[TDX_PS_NR] = { "4k", "2m", "1g" };

struct accept_counts {
	unsigned long nr[TDX_PS_NR][NR_ACCEPT_RESULTS];
};

static DEFINE_PER_CPU(struct accept_counts, cpu_counts);

/*
 * memblock accepts memory before the per-CPU areas exist. A count made then
 * would land in their template and be copied to every CPU.
 */
static struct accept_counts boot_counts;

static enum accept_result classify(u64 status)
{
	if (!status)
		return ACCEPT_OK;

	switch (TDX_STATUS_CODE(status)) {
	case TDX_OPERAND_INVALID:
		return ACCEPT_REFUSED;
	case TDX_PAGE_SIZE_MISMATCH:
		return ACCEPT_MISMATCH;
	case TDX_OPERAND_BUSY:
	case TDX_OPERAND_BUSY_HOST_PRIORITY:
		return ACCEPT_BUSY;
	default:
		return ACCEPT_OTHER;
	}
}

/* No tracepoint: a probe that allocated could wait for the unit being accepted. */
void tdx_accept_count(u64 operand, u64 status)
{
	unsigned int size = operand & TDX_ACCEPT_SIZE_MASK;
	enum accept_result result = classify(status);

	if (system_state == SYSTEM_BOOTING)
		boot_counts.nr[size][result]++;
	else
		this_cpu_inc(cpu_counts.nr[size][result]);
}

static void show_size(struct seq_file *m, unsigned int size)
{
	unsigned long nr[NR_ACCEPT_RESULTS], calls = 0;
	int cpu, i;

	for (i = 0; i < NR_ACCEPT_RESULTS; i++) {
		nr[i] = boot_counts.nr[size][i];
		for_each_possible_cpu(cpu)
			nr[i] += READ_ONCE(per_cpu(cpu_counts, cpu).nr[size][i]);
		calls += nr[i];
	}

	seq_printf(m, "%s_calls %lu\n", size_names[size], calls);
	for (i = 0; i < NR_ACCEPT_RESULTS; i++)
		seq_printf(m, "%s_%s %lu\n", size_names[size], result_names[i], nr[i]);
}

static int accept_stats_show(struct seq_file *m, void *unused)
{
	for (unsigned int size = 0; size < TDX_PS_NR; size++)
		show_size(m, size);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(accept_stats);

static int __init accept_stats_init(void)
{
	debugfs_create_file("tdx_accept", 0444, arch_debugfs_dir, NULL,
			    &accept_stats_fops);
	return 0;
}
late_initcall(accept_stats_init);
