/* SPDX-License-Identifier: GPL-2.0-only */
/* What swiotlb-bitmap.c keeps for each pool, and shares with swiotlb-stats.c. */
#ifndef _KERNEL_DMA_SWIOTLB_STATE_H
#define _KERNEL_DMA_SWIOTLB_STATE_H

#include <linux/atomic.h>
#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/cleanup.h>
#include <linux/dma-mapping.h>
#include <linux/rculist.h>
#include <linux/swiotlb.h>

#include "swiotlb-cache.h"
#include "swiotlb-space.h"

/**
 * struct io_tlb_desc - what is known about one slot
 * @orig_addr:	The address that is bounced.
 * @state:	DESC_MAPPED, DESC_COUNTED and DESC_SIZE. Zero unless a live
 *		mapping starts at this slot. Whoever clears it owns the buffer.
 * @layout:	DESC_NSLOTS and DESC_OFFSET in a buffer's first slot. In the
 *		others DESC_NSLOTS is zero, and DESC_OFFSET is the distance back
 *		to the first. It is left behind when the buffer is freed, and so
 *		means nothing until that first slot's @state has confirmed it.
 *
 * Map and unmap of a cached buffer write its first descriptor and no other.
 */
struct io_tlb_desc {
	phys_addr_t orig_addr;
	atomic_t state;
	u32 layout;
};

#define DESC_SIZE	GENMASK(23, 0)	/* bytes mapped */
#define DESC_MAPPED	BIT(24)
#define DESC_COUNTED	BIT(25)		/* included in &io_tlb_mem.total_used */

#define DESC_NSLOTS	GENMASK(10, 0)	/* including padding */
#define DESC_OFFSET	GENMASK(31, 11)	/* bytes of padding before the data */

/**
 * struct io_tlb_state - allocator state of one pool
 * @descs:	A descriptor for each slot.
 * @seg_mask:	Index bits that may vary within a buffer.
 * @caches:	Buffers that are not mapped, but not free either.
 * @space:	Free slots.
 */
struct io_tlb_state {
	struct io_tlb_desc *descs;
	unsigned int seg_mask;
	struct io_tlb_caches caches;
	struct io_tlb_space space;
};

#ifdef CONFIG_SWIOTLB_DYNAMIC

DEFINE_LOCK_GUARD_0(io_tlb_pools, rcu_read_lock(), rcu_read_unlock())

/*
 * The pool after @pool, or the first if @pool is NULL. Transient pools are not
 * visited. Needs guard(io_tlb_pools).
 */
static inline struct io_tlb_pool *swiotlb_next_pool(struct io_tlb_mem *mem,
						    struct io_tlb_pool *pool)
{
	return list_next_or_null_rcu(&mem->pools, pool ? &pool->node : &mem->pools,
				     struct io_tlb_pool, node);
}

static inline bool swiotlb_is_transient(struct io_tlb_pool *pool)
{
	return pool->transient;
}

#else /* !CONFIG_SWIOTLB_DYNAMIC */

DEFINE_LOCK_GUARD_0(io_tlb_pools, (void)0, (void)0)

static inline struct io_tlb_pool *swiotlb_next_pool(struct io_tlb_mem *mem,
						    struct io_tlb_pool *pool)
{
	return pool ? NULL : &mem->defpool;
}

static inline bool swiotlb_is_transient(struct io_tlb_pool *pool)
{
	return false;
}

#endif /* CONFIG_SWIOTLB_DYNAMIC */

/* The most slots that one buffer for @dev can have in @pool, even when empty. */
static inline unsigned int swiotlb_max_slots(struct device *dev,
					     struct io_tlb_pool *pool)
{
	unsigned long last = min(dma_get_seg_boundary(dev) >> IO_TLB_SHIFT,
				 pool->nslabs - 1);

	return min3(last, (unsigned long)pool->state->seg_mask, DESC_NSLOTS - 1) + 1;
}

static inline bool swiotlb_tracks_hiwater(struct io_tlb_mem *mem)
{
	return IS_ENABLED(CONFIG_DEBUG_FS) && READ_ONCE(mem->track_hiwater);
}

#endif /* _KERNEL_DMA_SWIOTLB_STATE_H */
