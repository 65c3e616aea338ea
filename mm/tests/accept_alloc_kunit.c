// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who accepts memory for the kinds of allocation that user space cannot make.
 * Needs a guest with unaccepted memory below 4 GiB; the TDX model will do.
 */
#include <kunit/test.h>
#include <linux/delay.h>
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <trace/events/unaccepted_memory.h>

#include "../accept_ahead.h"
#include "../unaccepted.h"

#define GFP_TEST	(GFP_NOWAIT | __GFP_DMA32 | __GFP_THISNODE)
/* As the network code, and slab, ask for a large block that they can do without. */
#define GFP_OPTIONAL_WAKE	(GFP_TEST | __GFP_NORETRY)
#define GFP_OPTIONAL	(GFP_OPTIONAL_WAKE & ~__GFP_KSWAPD_RECLAIM)
/* Too large for the per-CPU lists, which would hide pages from the zone. */
#define ORDER		(PAGE_ALLOC_COSTLY_ORDER + 1)

/**
 * struct alloc_test - The state of one test.
 * @zone: Where it allocates.
 * @task: The task that runs it.
 * @held: Its pages, each with its order in page_private().
 * @max_workers: The setting to put back.
 * @accepted: The bytes that @task has accepted.
 * @traced_in_flight: The tracepoint fired for memory that was still claimed.
 * @probe_allocates: Have the probe allocate, as a BPF program may.
 */
struct alloc_test {
	struct zone *zone;
	struct task_struct *task;
	struct list_head held;
	unsigned int max_workers;
	u64 accepted;
	bool traced_in_flight;
	bool probe_allocates;
};

static struct page *take(struct alloc_test *t, gfp_t gfp, unsigned int order)
{
	struct page *page = alloc_pages_node(zone_to_nid(t->zone), gfp, order);

	if (page) {
		set_page_private(page, order);
		list_add(&page->lru, &t->held);
	}
	return page;
}

static void release(struct list_head *pages)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, pages, lru) {
		unsigned int order = page_private(page);

		list_del(&page->lru);
		set_page_private(page, 0);
		__free_pages(page, order);
	}
}

static void probe(void *data, u64 start, u64 size, u64 ns, bool background)
{
	struct alloc_test *t = data;

	if (current != t->task || !in_task())
		return;

	t->accepted += size;
	/* Less a page, to leave the guard out. */
	if (range_contains_unaccepted_memory(start, size - PAGE_SIZE)) {
		t->traced_in_flight = true;
	} else if (t->probe_allocates) {
		t->probe_allocates = false;
		take(t, GFP_TEST, MAX_PAGE_ORDER);
	}
}

static void set_workers(unsigned int nr)
{
	WRITE_ONCE(accept_tunables.max_workers, nr);
	accept_ahead_update();
	/* They are the only other tasks, and get the CPU to start or to exit. */
	msleep(100);
}

static int alloc_test_init(struct kunit *test)
{
	struct zone *zone = &NODE_DATA(first_memory_node)->node_zones[gfp_zone(GFP_TEST)];
	unsigned long needed = 4 * promo_wmark_pages(zone) + SZ_128M / PAGE_SIZE;
	struct alloc_test *t;

	if (zone_page_state(zone, NR_UNACCEPTED) < needed)
		kunit_skip(test, "needs more unaccepted memory");
	/* That lets a test decide when the workers run. */
	if (num_online_cpus() > 1)
		kunit_skip(test, "needs a single CPU");

	t = kunit_kzalloc(test, sizeof(*t), GFP_KERNEL);
	if (!t)
		return -ENOMEM;

	t->zone = zone;
	t->task = current;
	t->max_workers = accept_tunables.max_workers;
	INIT_LIST_HEAD(&t->held);
	test->priv = t;
	return register_trace_accept_memory(probe, t);
}

static void alloc_test_exit(struct kunit *test)
{
	struct alloc_test *t = test->priv;

	if (!t)
		return;

	unregister_trace_accept_memory(probe, t);
	tracepoint_synchronize_unregister();
	release(&t->held);
	set_workers(t->max_workers);
}

/* The probe has to accept the next chunk, which starts with the unit just traced. */
static void a_probe_may_allocate(struct kunit *test)
{
	struct alloc_test *t = test->priv;

	set_workers(0);
	t->probe_allocates = true;
	while (!t->accepted)
		KUNIT_ASSERT_NOT_NULL(test, take(t, GFP_TEST, MAX_PAGE_ORDER));

	KUNIT_EXPECT_FALSE(test, t->traced_in_flight);
	KUNIT_EXPECT_FALSE(test, t->probe_allocates);
}

/* With the workers starved, the accepting still falls to callers with interrupts on. */
static void interrupts_off_callers_are_spared(struct kunit *test)
{
	struct alloc_test *t = test->priv;
	u64 with_irqs_off = 0;
	bool ok = true;

	set_workers(1);

	preempt_disable();
	while (ok && zone_accepted_free_pages(t->zone, 0) < (long)min_wmark_pages(t->zone))
		ok = take(t, GFP_TEST, ORDER);

	for (t->accepted = 0; ok && t->accepted < SZ_32M;) {
		ok = take(t, GFP_TEST, ORDER);

		with_irqs_off -= t->accepted;
		local_irq_disable();
		for (int i = 0; ok && i < 7; i++)
			ok = take(t, GFP_TEST, ORDER);
		local_irq_enable();
		with_irqs_off += t->accepted;
	}
	preempt_enable();

	KUNIT_EXPECT_TRUE(test, ok);
	KUNIT_EXPECT_EQ(test, with_irqs_off, 0);
}

/* They are not refused, though, when nobody else allocates. */
static void interrupts_off_callers_are_served(struct kunit *test)
{
	struct alloc_test *t = test->priv;
	bool ok = true;

	set_workers(0);
	while (ok && t->accepted < SZ_16M) {
		local_irq_disable();
		ok = take(t, GFP_TEST, ORDER);
		local_irq_enable();
	}
	KUNIT_EXPECT_TRUE(test, ok);
}

/* Leave more free pages than any watermark asks for, all movable and below ORDER. */
static void fragment(struct kunit *test)
{
	struct alloc_test *t = test->priv;
	long pages = promo_wmark_pages(t->zone) + SZ_32M / PAGE_SIZE;
	LIST_HEAD(gaps);

	for (; pages > 0; pages -= (1 << ORDER) - 1) {
		struct page *page = take(t, GFP_TEST | __GFP_MOVABLE, ORDER);

		if (!page)
			break;
		set_page_private(page, 0);
		split_page(page, ORDER);
		for (int i = 1; i < 1 << ORDER; i++) {
			set_page_private(page + i, 0);
			list_add(&page[i].lru, &gaps);
		}
	}
	release(&gaps);
	drain_all_pages(t->zone);
	KUNIT_ASSERT_LE(test, pages, 0);

	t->accepted = 0;
	while (!t->accepted && take(t, GFP_OPTIONAL, ORDER))
		;
}

static void optional_blocks_are_left_to_the_workers(struct kunit *test)
{
	struct alloc_test *t = test->priv;

	set_workers(0);
	fragment(test);
	KUNIT_ASSERT_EQ(test, t->accepted, 0);

	set_workers(1);
	for (int tries = 0; !take(t, GFP_OPTIONAL, ORDER); tries++) {
		KUNIT_ASSERT_LT_MSG(test, tries, 1000, "no worker came to help");
		msleep(20);
	}
	KUNIT_EXPECT_EQ(test, t->accepted, 0);
}

static void needed_blocks_are_accepted_at_once(struct kunit *test)
{
	struct alloc_test *t = test->priv;

	set_workers(0);
	fragment(test);
	KUNIT_EXPECT_NOT_NULL(test, take(t, GFP_TEST, ORDER));
	KUNIT_EXPECT_GT(test, t->accepted, 0);
	KUNIT_EXPECT_LE(test, t->accepted, 2 * ACCEPT_CHUNK_SIZE);
}

/* Neither a block that is missing, nor one that is stolen from another migratetype. */
static void large_blocks_are_no_job_for_kswapd(struct kunit *test)
{
	struct alloc_test *t = test->priv;
	pg_data_t *pgdat = t->zone->zone_pgdat;
	int kswapd_order, kcompactd_order;
	long boost;

	set_workers(0);
	fragment(test);

	/* The daemons would reset all of these. */
	preempt_disable();
	pgdat->kcompactd_max_order = 0;
	take(t, GFP_OPTIONAL_WAKE, ORDER);
	kswapd_order = READ_ONCE(pgdat->kswapd_order);
	kcompactd_order = pgdat->kcompactd_max_order;
	for (int i = 0; i < SZ_8M / PAGE_SIZE; i++)
		take(t, GFP_TEST, 0);
	boost = t->zone->watermark_boost;
	preempt_enable();

	KUNIT_EXPECT_EQ(test, kswapd_order, 0);
	KUNIT_EXPECT_EQ(test, boost, 0);
	/* There are no workers, and somebody has to make the block. */
	KUNIT_EXPECT_EQ(test, kcompactd_order, ORDER);
}

/* The top zone fills first, and is also the one that kswapd is woken for. */
static void nor_while_a_lower_zone_is_unaccepted(struct kunit *test)
{
	const gfp_t any_zone = GFP_OPTIONAL_WAKE & ~__GFP_DMA32;
	struct alloc_test *t = test->priv;
	pg_data_t *pgdat = t->zone->zone_pgdat;
	struct zone *top = &pgdat->node_zones[ZONE_NORMAL];
	int kswapd_order;
	unsigned long pfn;

	if (top == t->zone || !populated_zone(top) || zone_managed_pages(top) > SZ_2G / PAGE_SIZE)
		kunit_skip(test, "needs a small normal zone to use up");

	set_workers(0);
	while (next_unaccepted_chunk(top, &pfn)) {
		accept_memory(PFN_PHYS(pfn), ACCEPT_CHUNK_SIZE);
		free_accepted_chunk(top, pfn);
		cond_resched();
	}
	fragment(test);
	while (take(t, any_zone & ~__GFP_KSWAPD_RECLAIM, ORDER))
		cond_resched();

	preempt_disable();
	take(t, any_zone, ORDER);
	kswapd_order = READ_ONCE(pgdat->kswapd_order);
	preempt_enable();

	KUNIT_EXPECT_TRUE(test, zone_has_unaccepted(t->zone));
	KUNIT_EXPECT_EQ(test, kswapd_order, 0);
}

static struct kunit_case alloc_cases[] = {
	KUNIT_CASE(a_probe_may_allocate),
	KUNIT_CASE(interrupts_off_callers_are_spared),
	KUNIT_CASE(interrupts_off_callers_are_served),
	KUNIT_CASE_SLOW(optional_blocks_are_left_to_the_workers),
	KUNIT_CASE_SLOW(needed_blocks_are_accepted_at_once),
	KUNIT_CASE_SLOW(large_blocks_are_no_job_for_kswapd),
	KUNIT_CASE_SLOW(nor_while_a_lower_zone_is_unaccepted),
	{}
};

static struct kunit_suite alloc_suite = {
	.name = "unaccepted_alloc",
	.init = alloc_test_init,
	.exit = alloc_test_exit,
	.test_cases = alloc_cases,
};

kunit_test_suite(alloc_suite);
