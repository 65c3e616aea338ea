// SPDX-License-Identifier: GPL-2.0-only
/*
 * swiotlb's bitmap allocator: how full it is, and why a map failed.
 *
 * Map and unmap keep no shared counter. The figures are summed from the areas
 * and caches when someone asks, and are exact unless I/O changes them meanwhile.
 */

#include <linux/debugfs.h>
#include <linux/mutex.h>
#include <linux/ratelimit.h>
#include <linux/seq_file.h>

#include "swiotlb-bitmap.h"
#include "swiotlb-state.h"

static const char *const failure_names[IO_TLB_NR_FAILURES] = {
	[IO_TLB_TOO_LARGE]	= "too large",
	[IO_TLB_FRAGMENTED]	= "fragmented",
	[IO_TLB_FULL]		= "full",
};

/* Sums over all pools but the transient ones. */
struct io_tlb_totals {
	unsigned long used;
	unsigned long cached;
	unsigned long peak;
	unsigned long hits;
	unsigned long misses;
};

static struct io_tlb_totals get_totals(struct io_tlb_mem *mem)
{
	struct io_tlb_totals sum = {};
	struct io_tlb_pool *pool = NULL;
	unsigned int nr;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(mem, pool))) {
		for (nr = 0; nr < pool->nareas; nr++) {
			struct io_tlb_bitmap *area = swiotlb_area(&pool->state->space, nr);

			sum.used += READ_ONCE(area->used);
			sum.peak += READ_ONCE(area->peak);
			sum.misses += READ_ONCE(area->nallocs);
		}
		sum.cached += swiotlb_cache_slots(&pool->state->caches);
		sum.hits += swiotlb_cache_hits(&pool->state->caches);
	}
	sum.used -= min(sum.used, sum.cached);
	return sum;
}

static unsigned int longest_run(struct io_tlb_mem *mem)
{
	struct io_tlb_pool *pool = NULL;
	unsigned int longest = 0;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(mem, pool)))
		longest = max(longest, swiotlb_space_longest_run(&pool->state->space));
	return longest;
}

static unsigned int max_slots(struct device *dev)
{
	struct io_tlb_pool *pool = NULL;
	unsigned int most = 0;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(dev->dma_io_tlb_mem, pool)))
		most = max(most, swiotlb_max_slots(dev, pool));
	return most;
}

/* Number of slots that are mapped. Cached ones count as free. */
unsigned long swiotlb_bitmap_used(struct io_tlb_mem *mem)
{
	unsigned long used = get_totals(mem).used;

#ifdef CONFIG_DEBUG_FS
	used += atomic_long_read(&mem->transient_nslabs);
#endif
	return used;
}

/**
 * swiotlb_bitmap_failed() - count a failed allocation and say why it failed
 * @dev:	Device which asked for it.
 * @size:	Size of the buffer.
 * @alloc_size:	The same, with padding.
 * @attrs:	DMA attributes of the request.
 */
void swiotlb_bitmap_failed(struct device *dev, size_t size, size_t alloc_size,
			   unsigned long attrs)
{
	struct io_tlb_mem *mem = dev->dma_io_tlb_mem;
	unsigned long nslots = DIV_ROUND_UP(max(size, alloc_size), IO_TLB_SIZE);
	enum io_tlb_failure why;

	if (swiotlb_bitmap_refuses(size) || nslots > max_slots(dev))
		why = IO_TLB_TOO_LARGE;
	else if (get_totals(mem).used + max(nslots, 1UL) > READ_ONCE(mem->nslabs))
		why = IO_TLB_FULL;
	else
		why = IO_TLB_FRAGMENTED;

	atomic_long_inc(&mem->failures[why]);

	/* The arguments are only evaluated for a message that is printed. */
	if (!(attrs & DMA_ATTR_NO_WARN))
		dev_warn_ratelimited(dev,
				     "swiotlb: %s: need %lu slots, largest free run %u\n",
				     failure_names[why], nslots, longest_run(mem));
}

/* Add a mapping that was made while tracking was off to the exact count. */
static void count_mapping(struct io_tlb_mem *mem, struct io_tlb_desc *desc)
{
	/* Pairs with atomic_set_release() in swiotlb_bitmap_publish(). */
	int state = atomic_read_acquire(&desc->state);
	int nslots;

	if (!state || state & DESC_COUNTED)
		return;

	/* Count first: the unmap may subtract as soon as the flag is set. */
	nslots = FIELD_GET(DESC_NSLOTS, READ_ONCE(desc->layout));
	swiotlb_count_used(mem, nslots);
	if (!atomic_try_cmpxchg(&desc->state, &state, state | DESC_COUNTED))
		swiotlb_count_used(mem, -nslots);
}

/**
 * swiotlb_bitmap_track_hiwater() - keep an exact high-water mark from now on
 * @mem:	The allocator, which may be in use.
 *
 * Every map and unmap then updates one counter that all CPUs share.
 */
void swiotlb_bitmap_track_hiwater(struct io_tlb_mem *mem)
{
	static DEFINE_MUTEX(track_mutex);
	struct io_tlb_pool *pool = NULL;
	unsigned long i;

	guard(mutex)(&track_mutex);

	if (!IS_ENABLED(CONFIG_DEBUG_FS) || mem->track_hiwater)
		return;

	WRITE_ONCE(mem->track_hiwater, true);
	synchronize_rcu();

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(mem, pool)))
		for (i = 0; i < pool->nslabs; i++)
			count_mapping(mem, &pool->state->descs[i]);
}

/**
 * swiotlb_bitmap_uncounted_peak() - what &io_tlb_mem.used_hiwater may lack
 * @mem:	The allocator.
 *
 * Without tracking, the shared counter sees only transient pools. Adding each
 * area's own peak gives a mark that is never too low, and so is safe to size a
 * pool by. It is too high by what the caches held, and where areas peaked at
 * different times.
 *
 * Return: Number of slots to add; zero if the mark is exact.
 */
unsigned long swiotlb_bitmap_uncounted_peak(struct io_tlb_mem *mem)
{
	return swiotlb_tracks_hiwater(mem) ? 0 : get_totals(mem).peak;
}

static int io_tlb_stats_show(struct seq_file *m, void *unused)
{
	struct io_tlb_mem *mem = m->private;
	struct io_tlb_totals sum = get_totals(mem);

	seq_printf(m, "cache_hits %lu\n", sum.hits);
	seq_printf(m, "cache_misses %lu\n", sum.misses);
	seq_printf(m, "cached_slots %lu\n", sum.cached);
	seq_printf(m, "largest_free_run %u\n", longest_run(mem));
	seq_printf(m, "failed_too_large %ld\n",
		   atomic_long_read(&mem->failures[IO_TLB_TOO_LARGE]));
	seq_printf(m, "failed_fragmented %ld\n",
		   atomic_long_read(&mem->failures[IO_TLB_FRAGMENTED]));
	seq_printf(m, "failed_full %ld\n",
		   atomic_long_read(&mem->failures[IO_TLB_FULL]));
	seq_printf(m, "bad_calls %ld\n", atomic_long_read(&mem->bad_calls));
	seq_printf(m, "hiwater_exact %d\n", swiotlb_tracks_hiwater(mem));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(io_tlb_stats);

void swiotlb_bitmap_debugfs(struct io_tlb_mem *mem)
{
	debugfs_create_file("io_tlb_stats", 0400, mem->debugfs, mem,
			    &io_tlb_stats_fops);
}
