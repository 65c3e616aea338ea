// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tests for swiotlb's bitmap allocator. Each has a pool of its own, which no
 * real device uses and so can lie at a made-up physical address.
 */

#include <kunit/device.h>
#include <kunit/test.h>
#include <linux/cpumask.h>
#include <linux/io.h>
#include <linux/prandom.h>
#include <linux/sched.h>
#include <linux/swiotlb.h>
#include <linux/vmalloc.h>

#include "../swiotlb-bitmap.h"
#include "../swiotlb-state.h"
#include "swiotlb-model.h"

/* Pools are aligned to a page and no more. */
#define POOL_START	(SZ_1G + PAGE_SIZE)
#define DEFAULT_SLOTS	(SZ_64M / IO_TLB_SIZE)
#define FAILED		((phys_addr_t)DMA_MAPPING_ERROR)

struct fixture {
	struct device *dev;
	struct device_dma_parameters parms;
	struct io_tlb_mem mem;
	u8 *source;
};

static int fixture_init(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	if (!f)
		return -ENOMEM;
	test->priv = f;

	f->dev = kunit_device_register(test, "swiotlb-test");
	if (IS_ERR(f->dev))
		return PTR_ERR(f->dev);
	f->dev->dma_parms = &f->parms;
	f->dev->dma_io_tlb_mem = &f->mem;

	f->source = alloc_pages_exact(MODEL_SOURCE_SIZE, GFP_KERNEL | __GFP_ZERO);
	return f->source ? 0 : -ENOMEM;
}

static void fixture_exit(struct kunit *test)
{
	struct fixture *f = test->priv;

	if (!f)
		return;
	if (f->mem.nslabs)
		swiotlb_bitmap_del_pool(&f->mem.defpool);
	vfree(f->mem.defpool.vaddr);
	vfree(f->mem.defpool.slots);
	vfree(f->mem.defpool.areas);
	if (f->source)
		free_pages_exact(f->source, MODEL_SOURCE_SIZE);
}

static struct fixture *make_pool(struct kunit *test, unsigned long nslabs, unsigned int nareas)
{
	struct fixture *f = test->priv;
	struct io_tlb_pool *pool = &f->mem.defpool;

	pool->start = POOL_START;
	pool->end = POOL_START + nslabs * IO_TLB_SIZE;
	pool->nslabs = nslabs;
	pool->nareas = nareas;
	pool->vaddr = vmalloc(nslabs * IO_TLB_SIZE);
	pool->slots = vmalloc(swiotlb_bitmap_slots_size(nslabs));
	pool->areas = vmalloc(swiotlb_bitmap_areas_size(nslabs, nareas));
	KUNIT_ASSERT_TRUE(test, pool->vaddr && pool->slots && pool->areas);

	swiotlb_bitmap_init(pool);
	swiotlb_bitmap_add_pool(&f->mem, pool);
	f->mem.nslabs = nslabs;
#ifdef CONFIG_SWIOTLB_DYNAMIC
	INIT_LIST_HEAD(&f->mem.pools);
	list_add_rcu(&pool->node, &f->mem.pools);
#endif
	return f;
}

static struct io_tlb_caches *need_caches(struct kunit *test, struct fixture *f)
{
	struct io_tlb_caches *caches = &f->mem.defpool.state->caches;

	if (caches->limit < IO_TLB_CACHE_SIZES)
		kunit_skip(test, "the pool has no caches to speak of");
	return caches;
}

/* Each test is a thread of its own, so this needs no undoing. */
static void move_to_cpu(unsigned int n)
{
	set_cpus_allowed_ptr(current, cpumask_of(cpumask_nth(n % num_online_cpus(),
							     cpu_online_mask)));
}

static phys_addr_t map(struct fixture *f, size_t size)
{
	return swiotlb_tbl_map_single(f->dev, virt_to_phys(f->source), size, 0,
				      DMA_TO_DEVICE, DMA_ATTR_NO_WARN);
}

static void unmap(struct fixture *f, phys_addr_t addr)
{
	swiotlb_tbl_unmap_single(f->dev, addr, 0, DMA_TO_DEVICE, 0);
}

static phys_addr_t slot(unsigned int index)
{
	return POOL_START + index * IO_TLB_SIZE;
}

/* Map until a map fails, and return how many did not. */
static unsigned int fill(struct fixture *f, size_t size)
{
	unsigned int count = 0;

	for (; map(f, size) != FAILED; count++)
		cond_resched();
	return count;
}

static long failures(struct fixture *f, enum io_tlb_failure why)
{
	return atomic_long_read(&f->mem.failures[why]);
}

static const struct pool_shape {
	const char *desc;
	unsigned int nslabs;
	unsigned int nareas;
	bool segmented;
} shapes[] = {
	{ "3 slots", 3, 1 },
	{ "127 slots", 127, 1 },
	{ "no power of two", 1152, 1 },
	{ "2 areas", 4096, 2 },
	{ "small areas", 2048, 16 },
	{ "Xen", 2048, 4, true },
};

KUNIT_ARRAY_PARAM_DESC(shape, shapes, desc);

static void agrees_with_model(struct kunit *test)
{
	const struct pool_shape *shape = test->param_value;
	struct fixture *f = make_pool(test, shape->nslabs, shape->nareas);
	struct swiotlb_model *model = kunit_kzalloc(test, sizeof(*model), GFP_KERNEL);
	struct rnd_state rnd;
	const char *error;
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, model);
	model->dev = f->dev;
	model->source = f->source;
	model->segmented = shape->segmented;
	if (shape->segmented)
		swiotlb_bitmap_keep_segments(&f->mem.defpool);

	prandom_seed_state(&rnd, shape->nslabs);
	for (i = 0; i < 2000; i++) {
		u64 choices;

		if (i % 64 == 0)
			move_to_cpu(prandom_u32_state(&rnd));
		if (i == 1000)
			swiotlb_bitmap_track_hiwater(&f->mem, true);

		prandom_bytes_state(&rnd, &choices, sizeof(choices));
		error = swiotlb_model_step(model, choices);
		KUNIT_ASSERT_NULL_MSG(test, error, "step %u: %s", i, error);
		cond_resched();
	}
	error = swiotlb_model_finish(model);
	KUNIT_EXPECT_NULL_MSG(test, error, "%s", error);
	KUNIT_EXPECT_GT(test, model->mapped, 0);
	KUNIT_EXPECT_GT(test, model->refused, 0);
}

static void reuses_the_last_buffer(struct kunit *test)
{
	struct fixture *f = make_pool(test, DEFAULT_SLOTS, 4);
	struct io_tlb_caches *caches = need_caches(test, f);
	phys_addr_t low, high;

	move_to_cpu(0);
	low = map(f, SZ_4K);
	high = map(f, SZ_4K);
	unmap(f, low);
	unmap(f, high);

	KUNIT_EXPECT_EQ(test, map(f, SZ_4K), high);
	KUNIT_EXPECT_EQ(test, map(f, SZ_4K), low);
	KUNIT_EXPECT_EQ(test, swiotlb_cache_hits(caches), 2);
}

/* Packets and pages on all CPUs, of which 1 in 25 stays mapped for long. */
static void large_buffers_fit_after_churn(struct kunit *test)
{
	const unsigned int nlasting = 1024, nbrief = 32;
	struct fixture *f = make_pool(test, DEFAULT_SLOTS, 8);
	phys_addr_t *ring = kunit_kcalloc(test, nlasting + nbrief, sizeof(*ring), GFP_KERNEL);
	unsigned long room;
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, ring);
	for (i = 0; i < 30 * nlasting; i++) {
		phys_addr_t *entry = i % 25 ? &ring[nlasting + i % nbrief] :
					      &ring[i / 25 % nlasting];

		if (i % 256 == 0)
			move_to_cpu(i / 256);
		if (*entry)
			unmap(f, *entry);
		*entry = map(f, i & 1 ? 1500 : SZ_4K);
		KUNIT_ASSERT_NE(test, *entry, FAILED);
	}

	room = (DEFAULT_SLOTS - swiotlb_bitmap_used(&f->mem)) / IO_TLB_SEGSIZE;
	KUNIT_EXPECT_GE(test, fill(f, SZ_256K), room * 9 / 10);
}

static void maps_up_to_2m_across_areas(struct kunit *test)
{
	struct fixture *f = make_pool(test, SZ_4M / IO_TLB_SIZE, 16);
	size_t size;

	for (size = SZ_512K; size <= SZ_2M; size *= 2)
		KUNIT_EXPECT_NE(test, map(f, size), FAILED);
	KUNIT_EXPECT_EQ(test, swiotlb_bitmap_used(&f->mem) * IO_TLB_SIZE, SZ_4M - SZ_512K);
	KUNIT_EXPECT_EQ(test, swiotlb_max_mapping_size(f->dev), SZ_256K);
}

static void refuses_too_large(struct kunit *test)
{
	struct fixture *f = make_pool(test, SZ_4M / IO_TLB_SIZE, 1);

	KUNIT_EXPECT_EQ(test, map(f, SZ_2M + 1), FAILED);
	KUNIT_EXPECT_EQ(test, map(f, SIZE_MAX), FAILED);
	f->parms.segment_boundary_mask = SZ_64K - 1;
	KUNIT_EXPECT_EQ(test, map(f, SZ_64K + 1), FAILED);
	KUNIT_EXPECT_EQ(test, failures(f, IO_TLB_TOO_LARGE), 3);
}

static void recovers_when_full(struct kunit *test)
{
	struct fixture *f = make_pool(test, 256, 1);
	phys_addr_t addr = map(f, 159 * IO_TLB_SIZE);

	KUNIT_EXPECT_EQ(test, map(f, SZ_256K), FAILED);
	KUNIT_EXPECT_EQ(test, failures(f, IO_TLB_FULL), 1);
	unmap(f, addr);
	KUNIT_EXPECT_EQ(test, fill(f, SZ_256K), 2);
}

static void recovers_when_fragmented(struct kunit *test)
{
	struct fixture *f = make_pool(test, 1024, 4);
	unsigned int i;

	KUNIT_ASSERT_EQ(test, fill(f, 1), 1024);
	for (i = 0; i < 1024; i += 2)
		unmap(f, slot(i));

	KUNIT_EXPECT_EQ(test, map(f, 3776), FAILED);
	KUNIT_EXPECT_EQ(test, failures(f, IO_TLB_FRAGMENTED), 1);

	/* The one hole that is large enough lies across two areas. */
	unmap(f, slot(255));
	KUNIT_EXPECT_EQ(test, map(f, 3 * IO_TLB_SIZE), slot(254));
}

static void takes_slots_back_from_other_cpus(struct kunit *test)
{
	struct fixture *f = make_pool(test, 4096, 4);
	struct io_tlb_caches *caches = need_caches(test, f);
	unsigned long flags = 0;
	phys_addr_t addr;
	unsigned int i;

	KUNIT_ASSERT_EQ(test, fill(f, 1), 4096);
	for (i = 0; i < IO_TLB_CACHE_SIZES; i++) {
		move_to_cpu(i);
		unmap(f, slot(i));
	}
	KUNIT_ASSERT_EQ(test, swiotlb_cache_slots(caches), IO_TLB_CACHE_SIZES);

	/* On PREEMPT_RT, swiotlb's locks sleep. */
	if (!IS_ENABLED(CONFIG_PREEMPT_RT))
		local_irq_save(flags);
	addr = map(f, IO_TLB_CACHE_SIZES * IO_TLB_SIZE);
	if (!IS_ENABLED(CONFIG_PREEMPT_RT))
		local_irq_restore(flags);
	KUNIT_EXPECT_EQ(test, addr, slot(0));
}

static void ignores_bad_unmaps(struct kunit *test)
{
	struct fixture *f = make_pool(test, 4096, 1);
	phys_addr_t cached = map(f, SZ_4K), freed = map(f, SZ_64K), live = map(f, SZ_8K);

	unmap(f, cached);
	unmap(f, cached);
	unmap(f, freed);
	unmap(f, freed);
	unmap(f, live + SZ_4K);
	unmap(f, slot(4095));

	KUNIT_EXPECT_EQ(test, atomic_long_read(&f->mem.bad_calls), 4);
	KUNIT_EXPECT_EQ(test, fill(f, 1), 4096 - SZ_8K / IO_TLB_SIZE);
}

static struct kunit_case swiotlb_cases[] = {
	KUNIT_CASE_PARAM_ATTR(agrees_with_model, shape_gen_params, { .speed = KUNIT_SPEED_SLOW }),
	KUNIT_CASE(reuses_the_last_buffer),
	KUNIT_CASE_SLOW(large_buffers_fit_after_churn),
	KUNIT_CASE(maps_up_to_2m_across_areas),
	KUNIT_CASE(refuses_too_large),
	KUNIT_CASE(recovers_when_full),
	KUNIT_CASE(recovers_when_fragmented),
	KUNIT_CASE(takes_slots_back_from_other_cpus),
	KUNIT_CASE(ignores_bad_unmaps),
	{}
};

static struct kunit_suite swiotlb_suite = {
	.name = "swiotlb",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = swiotlb_cases,
};

kunit_test_suite(swiotlb_suite);
