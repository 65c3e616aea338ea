// SPDX-License-Identifier: GPL-2.0-only
/*
 * swiotlb's bitmap allocator: how full it is, and why a map failed.
 *
 * Map and unmap keep no shared counter. The figures are summed from the areas
 * and caches when someone asks, and are exact unless I/O changes them meanwhile.
 */

#include <linux/ratelimit.h>

#include "swiotlb-bitmap.h"
#include "swiotlb-state.h"

static const char *const failure_names[IO_TLB_NR_FAILURES] = {
	[IO_TLB_TOO_LARGE]	= "too large",
	[IO_TLB_FRAGMENTED]	= "fragmented",
	[IO_TLB_FULL]		= "full",
};

struct io_tlb_totals swiotlb_area_totals(struct io_tlb_mem *mem)
{
	struct io_tlb_totals sum = {};
	struct io_tlb_pool *pool = NULL;
	unsigned int nr;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(mem, pool))) {
		for (nr = 0; nr < pool->nareas; nr++) {
			struct io_tlb_bitmap *area = swiotlb_area(&pool->state->space, nr);

			sum.taken += READ_ONCE(area->used);
			sum.peak += READ_ONCE(area->peak);
			sum.nallocs += READ_ONCE(area->nallocs);
		}
	}
	return sum;
}

/* The sum of @read over the caches of all pools. */
unsigned long swiotlb_cache_total(struct io_tlb_mem *mem,
				  unsigned long (*read)(struct io_tlb_caches *caches))
{
	struct io_tlb_pool *pool = NULL;
	unsigned long sum = 0;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(mem, pool)))
		sum += read(&pool->state->caches);
	return sum;
}

/* The longest run of free slots in any pool, and at most a segment on Xen. */
unsigned int swiotlb_longest_run(struct io_tlb_mem *mem)
{
	struct io_tlb_pool *pool = NULL;
	unsigned int longest = 0;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(mem, pool))) {
		unsigned int run = swiotlb_space_longest_run(&pool->state->space);

		if (run > pool->state->seg_mask)
			run = pool->state->seg_mask + 1;
		longest = max(longest, run);
	}
	return longest;
}

/* Number of slots that are mapped. Cached ones count as free. */
unsigned long swiotlb_bitmap_used(struct io_tlb_mem *mem)
{
	unsigned long used = swiotlb_area_totals(mem).taken;

	used -= min(used, swiotlb_cache_total(mem, swiotlb_cache_slots));
#ifdef CONFIG_DEBUG_FS
	used += atomic_long_read(&mem->transient_nslabs);
#endif
	return used;
}

/**
 * swiotlb_bitmap_failed() - count a failed allocation and say why it failed
 * @dev:	Device which asked for it.
 * @orig_addr:	Original (non-bounced) IO buffer address.
 * @size:	Size of the buffer.
 * @alloc_size:	The same, with padding.
 * @alloc_align_mask: Required alignment of the first slot.
 * @attrs:	DMA attributes of the request.
 */
void swiotlb_bitmap_failed(struct device *dev, phys_addr_t orig_addr, size_t size,
			   size_t alloc_size, unsigned int alloc_align_mask,
			   unsigned long attrs)
{
	struct io_tlb_mem *mem = dev->dma_io_tlb_mem;
	unsigned long nslots = ((max3(size, alloc_size, (size_t)1) - 1) >> IO_TLB_SHIFT) + 1;
	enum io_tlb_failure why;

	/* A search that could have succeeded has just emptied the caches. */
	if (swiotlb_bitmap_refuses(size) ||
	    !swiotlb_bitmap_ever_fits(dev, orig_addr, alloc_size, alloc_align_mask))
		why = IO_TLB_TOO_LARGE;
	else if (swiotlb_area_totals(mem).taken + nslots > READ_ONCE(mem->nslabs))
		why = IO_TLB_FULL;
	else
		why = IO_TLB_FRAGMENTED;

	atomic_long_inc(&mem->failures[why]);

	/* The arguments are only evaluated for a message that is printed. */
	if (!(attrs & DMA_ATTR_NO_WARN))
		dev_warn_ratelimited(dev, "swiotlb: %s: need %lu slots, largest free run %u\n",
				     failure_names[why], nslots, swiotlb_longest_run(mem));
}
