// SPDX-License-Identifier: GPL-2.0-only
/*
 * What memory acceptance has cost so far, and who paid.
 *
 * The counters move once per unit, which takes from hundreds of microseconds
 * to milliseconds to accept. Shared atomics are cheap enough at that rate, and
 * they work before the per-CPU areas exist.
 */
#include <linux/atomic.h>
#include <linux/debugfs.h>
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/sched/clock.h>
#include <linux/seq_file.h>
#include <linux/unaccepted_stats.h>

#define CREATE_TRACE_POINTS
#include <trace/events/unaccepted_memory.h>

struct accept_cost {
	atomic64_t bytes;
	atomic64_t ns;
};

static struct accept_cost foreground_cost, background_cost, irqs_off_max;
static atomic64_t unsplit_bytes, wait_ns;

u64 unaccepted_stats_clock(void)
{
	return local_clock();
}

static void raise_to(atomic64_t *max, s64 val)
{
	s64 old = atomic64_read(max);

	do {
		if (old >= val)
			return;
	} while (!atomic64_try_cmpxchg(max, &old, val));
}

/**
 * unaccepted_stats_waited() - Account for a wait on another CPU's units.
 * @since: unaccepted_stats_clock() when the wait began.
 */
void unaccepted_stats_waited(u64 since)
{
	/* The task may have migrated, and local_clock() differs between CPUs. */
	atomic64_add(max_t(s64, local_clock() - since, 0), &wait_ns);
}

/**
 * unaccepted_stats_accepted() - Account for the memory accepted under one claim.
 * @start: First byte accepted.
 * @bytes: How much was accepted.
 * @ns: How long that took, by unaccepted_stats_clock().
 * @background: The caller is a worker, which does not need the memory itself.
 * @had_irqs_on: Interrupts were off only for the sake of acceptance.
 *
 * Context: After the claim is dropped, since a probe on the tracepoint may
 * allocate memory and so come to need the same units. Such a probe has to guard
 * against being entered again, as BPF does.
 */
void unaccepted_stats_accepted(phys_addr_t start, u64 bytes, s64 ns,
			       bool background, bool had_irqs_on)
{
	struct accept_cost *cost = background ? &background_cost : &foreground_cost;

	ns = max(ns, 0);
	atomic64_add(bytes, &cost->bytes);
	atomic64_add(ns, &cost->ns);
	if (had_irqs_on) {
		raise_to(&irqs_off_max.bytes, bytes);
		raise_to(&irqs_off_max.ns, ns);
	} else if (system_state != SYSTEM_BOOTING) {
		atomic64_add(bytes, &unsplit_bytes);
	}
	trace_accept_memory(start, bytes, ns, background);
}

static void show_cost(struct seq_file *m, const char *name,
		      const struct accept_cost *cost)
{
	seq_printf(m, "%s_bytes %lld\n", name, atomic64_read(&cost->bytes));
	seq_printf(m, "%s_ns %lld\n", name, atomic64_read(&cost->ns));
}

static int unaccepted_stats_show(struct seq_file *m, void *unused)
{
	show_cost(m, "foreground", &foreground_cost);
	show_cost(m, "background", &background_cost);
	show_cost(m, "irqs_off_max", &irqs_off_max);
	seq_printf(m, "unsplit_bytes %lld\n", atomic64_read(&unsplit_bytes));
	seq_printf(m, "wait_ns %lld\n", atomic64_read(&wait_ns));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(unaccepted_stats);

static int __init unaccepted_stats_init(void)
{
	debugfs_create_file("unaccepted_memory", 0444, NULL, NULL,
			    &unaccepted_stats_fops);
	return 0;
}
late_initcall(unaccepted_stats_init);
