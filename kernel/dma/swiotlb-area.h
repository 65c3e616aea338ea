/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KERNEL_DMA_SWIOTLB_AREA_H
#define _KERNEL_DMA_SWIOTLB_AREA_H

#include <linux/minmax.h>
#include <linux/spinlock.h>
#include <linux/swiotlb.h>
#include <linux/types.h>

/* Free runs are measured up to one segment, the most that drivers are told of. */
#define IO_TLB_RUN_MAX	((unsigned int)IO_TLB_SEGSIZE)

/**
 * struct io_tlb_fit - where in a pool an allocation may be placed
 * @nslots:	Number of slots.
 * @align_mask:	Bits of the first slot's index that are prescribed.
 * @align_bits:	The value of those bits.
 * @seg_mask:	Index bits that may vary within the allocation.
 * @dma_base:	DMA address of the pool, in slots.
 * @dma_mask:	Bits of the DMA address, in slots, that may vary within it.
 */
struct io_tlb_fit {
	unsigned int nslots;
	unsigned int align_mask;
	unsigned int align_bits;
	unsigned int seg_mask;
	unsigned long dma_base;
	unsigned long dma_mask;
};

/* Number of slots that follow @index before the next boundary. */
static inline unsigned int swiotlb_fit_room(const struct io_tlb_fit *fit,
					    unsigned int index)
{
	return min_t(unsigned long, ~(fit->dma_base + index) & fit->dma_mask,
		     ~index & fit->seg_mask);
}

/* May the allocation start at @index? */
static inline bool swiotlb_fits_at(const struct io_tlb_fit *fit,
				   unsigned int index)
{
	return (index & fit->align_mask) == fit->align_bits &&
	       fit->nslots - 1 <= swiotlb_fit_room(fit, index);
}

/* Lowest index from @index on where it may start; at least @end if none. */
static inline unsigned int swiotlb_next_fit(const struct io_tlb_fit *fit,
					    unsigned int index, unsigned int end)
{
	for (;;) {
		index += (fit->align_bits - index) & fit->align_mask;
		if (index >= end || swiotlb_fits_at(fit, index))
			return index;
		index += swiotlb_fit_room(fit, index) + 1;
	}
}

/* Would the allocation fit into a pool of @nslots slots that is empty? */
static inline bool swiotlb_ever_fits(const struct io_tlb_fit *fit, unsigned int nslots)
{
	/* After this many slots the allowed starts only repeat, or all fit. */
	unsigned int end = min(nslots, 4 * (fit->nslots + fit->align_mask + IO_TLB_SEGSIZE));
	unsigned int index;

	if (fit->nslots - 1 > min_t(unsigned long, fit->dma_mask, fit->seg_mask))
		return false;
	index = swiotlb_next_fit(fit, 0, end);
	return index < end && fit->nslots <= nslots - index;
}

/**
 * struct io_tlb_bitmap - the slots of one area
 * @lock:	Protects everything that changes. @used, @peak, @head, @tail,
 *		@nallocs and the root of @bounds may also be read without it.
 * @base:	Index of the area's first slot in the pool.
 * @nslots:	Number of slots in the area.
 * @nleaves:	Number of words in @map, rounded up to a power of two.
 * @used:	Number of bits set in @map.
 * @peak:	Highest value that @used has had.
 * @cursor:	Where a search that avoids the lowest slots goes on, from @base.
 * @head:	Free slots at the start of the area, up to IO_TLB_RUN_MAX.
 * @tail:	The same at its end.
 * @rotate:	Hint that large buffers should avoid them. Needs no lock.
 * @nallocs:	Allocations that began here, for statistics.
 * @bounds:	Binary tree that leads a search past words without room.
 * @map:	A bit for each slot, set while the slot is mapped or cached.
 */
struct io_tlb_bitmap {
	spinlock_t lock;	/* for the order, see struct io_tlb_space */

	/* A CPU that spins must not keep taking these from the one that frees. */
	unsigned int base ____cacheline_aligned_in_smp;
	unsigned int nslots;
	unsigned int nleaves;
	unsigned int used;
	unsigned int peak;
	unsigned int cursor;
	u8 head;
	u8 tail;
	bool rotate;
	unsigned long nallocs;
	u16 *bounds;
	unsigned long map[];
};

/**
 * struct io_tlb_runs - state of a search for a pool's longest free run
 * @longest:	Longest run so far.
 * @open:	Length of the run that ends with the last area seen.
 */
struct io_tlb_runs {
	unsigned int longest;
	unsigned int open;
};

size_t swiotlb_area_size(unsigned int nslots);
void swiotlb_area_init(struct io_tlb_bitmap *area, unsigned int base,
		       unsigned int nslots);
bool swiotlb_area_may_fit(struct io_tlb_bitmap *area,
			  const struct io_tlb_fit *fit);

/* These need @area->lock. All indices count from the start of the pool. */
int swiotlb_area_search(struct io_tlb_bitmap *area,
			const struct io_tlb_fit *fit, unsigned int from);
void swiotlb_area_take(struct io_tlb_bitmap *area, unsigned int index,
		       unsigned int nslots);
void swiotlb_area_give(struct io_tlb_bitmap *area, unsigned int index,
		       unsigned int nslots);
unsigned int swiotlb_area_head(struct io_tlb_bitmap *area, unsigned int limit);
unsigned int swiotlb_area_tail(struct io_tlb_bitmap *area, unsigned int limit);
void swiotlb_area_runs(struct io_tlb_bitmap *area, struct io_tlb_runs *runs);

#endif /* _KERNEL_DMA_SWIOTLB_AREA_H */
