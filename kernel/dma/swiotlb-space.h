/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KERNEL_DMA_SWIOTLB_SPACE_H
#define _KERNEL_DMA_SWIOTLB_SPACE_H

#include <linux/cache.h>
#include <linux/spinlock.h>
#include <linux/types.h>

#include "swiotlb-area.h"

/**
 * struct io_tlb_space - the areas of one pool
 * @areas:	@nareas times &struct io_tlb_bitmap.
 * @area_size:	Distance between two areas, in bytes.
 * @nareas:	Number of areas. If there are several, each is whole segments.
 * @area_nslots: Number of slots in each.
 * @window:	Slots at the start of each area through which allocations rotate.
 * @delay_reuse: All allocations rotate.
 * @span_lock:	Held to lock several areas.
 *
 * Lock order: either one CPU's cache and then one area, or @span_lock and then
 * areas in ascending order.
 */
struct io_tlb_space {
	void *areas;
	unsigned int area_size;
	unsigned int nareas;
	unsigned int area_nslots;
	unsigned int window;
	bool delay_reuse;

	spinlock_t span_lock ____cacheline_aligned_in_smp;
};

static inline struct io_tlb_bitmap *swiotlb_area(struct io_tlb_space *space,
						 unsigned int nr)
{
	return space->areas + nr * space->area_size;
}

size_t swiotlb_space_size(unsigned int nslots, unsigned int nareas);
void swiotlb_space_init(struct io_tlb_space *space, void *areas,
			unsigned int nslots, unsigned int nareas);
void swiotlb_space_delay_reuse(struct io_tlb_space *space);
int swiotlb_space_alloc(struct io_tlb_space *space,
			const struct io_tlb_fit *fit, unsigned int nareas);
int swiotlb_space_alloc_across(struct io_tlb_space *space,
			       const struct io_tlb_fit *fit);
void swiotlb_space_free_bulk(struct io_tlb_space *space, const unsigned int *indices,
			     unsigned int count, unsigned int nslots);
void swiotlb_space_free(struct io_tlb_space *space, unsigned int index,
			unsigned int nslots, bool was_read);
unsigned int swiotlb_space_longest_run(struct io_tlb_space *space);

#endif /* _KERNEL_DMA_SWIOTLB_SPACE_H */
