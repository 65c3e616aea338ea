// SPDX-License-Identifier: GPL-2.0-only
/*
 * swiotlb's bitmap allocator: the life of a mapping.
 *
 * A map takes slots from the CPU's cache (swiotlb-cache.c) or from the pool's
 * areas (swiotlb-space.c), and publishes the mapping in the descriptor of the
 * first slot. A sync finds that descriptor, and an unmap claims it.
 *
 * See Documentation/core-api/swiotlb-bitmap.rst.
 */

#include <kunit/test-bug.h>
#include <linux/dma-direct.h>
#include <linux/init.h>
#include <linux/moduleparam.h>
#include <linux/prefetch.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "swiotlb-bitmap.h"
#include "swiotlb-state.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "swiotlb."

static bool delay_reuse;
module_param(delay_reuse, bool, 0444);

static bool track_hiwater;
module_param(track_hiwater, bool, 0444);

/* The default allocator, if its pool was added before per-CPU memory existed. */
static struct io_tlb_mem *early_mem;

static_assert(IO_TLB_MAX_MAPPING <= DESC_SIZE);
static_assert(IO_TLB_MAX_MAPPING >> IO_TLB_SHIFT < DESC_NSLOTS);

size_t swiotlb_bitmap_slots_size(unsigned long nslabs)
{
	return array_size(sizeof(struct io_tlb_desc), nslabs);
}

/* The memory is only word-aligned in a dynamic pool, hence the extra line. */
size_t swiotlb_bitmap_areas_size(unsigned long nslabs, unsigned int nareas)
{
	return SMP_CACHE_BYTES + sizeof(struct io_tlb_state) +
	       swiotlb_space_size(nslabs, nareas);
}

/* Lay the allocator out in the memory at @pool->slots and @pool->areas. */
void swiotlb_bitmap_init(struct io_tlb_pool *pool)
{
	struct io_tlb_state *state = PTR_ALIGN((void *)pool->areas, SMP_CACHE_BYTES);

	memset(state, 0, sizeof(*state));
	state->descs = memset(pool->slots, 0, swiotlb_bitmap_slots_size(pool->nslabs));
	state->seg_mask = UINT_MAX;
	swiotlb_space_init(&state->space, state + 1, pool->nslabs, pool->nareas);
	pool->state = state;
}

/* The pool is contiguous for devices only within each segment, as on Xen PV. */
void swiotlb_bitmap_keep_segments(struct io_tlb_pool *pool)
{
	pool->state->seg_mask = IO_TLB_SEGSIZE - 1;
}

/* Get a pool ready for lasting use. Nothing maps through it yet. */
void swiotlb_bitmap_add_pool(struct io_tlb_mem *mem, struct io_tlb_pool *pool)
{
	struct io_tlb_state *state = pool->state;

	WRITE_ONCE(pool->active, true);
	if (!slab_is_available()) {
		early_mem = mem;
		return;
	}

	if (delay_reuse)
		swiotlb_space_delay_reuse(&state->space);
	else
		swiotlb_cache_init(&state->caches, &state->space);
	if (track_hiwater && pool == &mem->defpool)
		swiotlb_bitmap_track_hiwater(mem, true);
}

static int __init swiotlb_bitmap_add_early_pool(void)
{
	if (early_mem && early_mem->defpool.nslabs)
		swiotlb_bitmap_add_pool(early_mem, &early_mem->defpool);
	return 0;
}
early_initcall(swiotlb_bitmap_add_early_pool);

void swiotlb_bitmap_del_pool(struct io_tlb_pool *pool)
{
	/* swiotlb_next_pool() finds the default pool without the list. */
	WRITE_ONCE(pool->active, false);
	if (IS_ENABLED(CONFIG_SWIOTLB_DYNAMIC))
		synchronize_rcu();
	swiotlb_cache_exit(&pool->state->caches);
}

/* The arguments of a search for slots, which hold for any pool. */
struct io_tlb_request {
	struct device *dev;
	phys_addr_t orig_addr;
	unsigned int nslots;
	unsigned int align_mask;
};

/* Turn the device's constraints on addresses into constraints on indices. */
static __always_inline void fit_request(struct io_tlb_fit *fit, struct io_tlb_pool *pool,
					const struct io_tlb_request *req)
{
	unsigned int keep_mask = dma_get_min_align_mask(req->dev) & ~req->align_mask;

	fit->nslots = req->nslots;
	fit->seg_mask = pool->state->seg_mask;
	fit->dma_base = phys_to_dma_unencrypted(req->dev, pool->start) >> IO_TLB_SHIFT;
	fit->dma_mask = dma_get_seg_boundary(req->dev) >> IO_TLB_SHIFT;
	fit->align_mask = (req->align_mask | keep_mask) >> IO_TLB_SHIFT;
	fit->align_bits = (((req->orig_addr & keep_mask) >> IO_TLB_SHIFT) -
			   fit->dma_base) & fit->align_mask;
}

/* Form a buffer from slots that have just left their area. */
static void link_slots(struct io_tlb_pool *pool, unsigned int index,
		       unsigned int nslots)
{
	struct io_tlb_desc *desc = pool->state->descs + index;
	unsigned int i;

	WRITE_ONCE(desc->layout, FIELD_PREP(DESC_NSLOTS, nslots));
	for (i = 1; i < nslots; i++)
		WRITE_ONCE(desc[i].layout, FIELD_PREP(DESC_OFFSET, i));
}

/* How far a search goes. Each step is tried on all pools before the next. */
enum io_tlb_reach {
	REACH_OWN_AREA,
	REACH_ALL_AREAS,
	REACH_CACHES,
};

static int find_in_pool(struct io_tlb_pool *pool, const struct io_tlb_request *req,
			enum io_tlb_reach reach)
{
	struct io_tlb_state *state = pool->state;
	struct io_tlb_fit fit;
	int index;

	fit_request(&fit, pool, req);
	if (!swiotlb_ever_fits(&fit, pool->nslabs))
		return -1;

	if (reach == REACH_CACHES)
		swiotlb_cache_drain(&state->caches);
	index = swiotlb_space_alloc(&state->space, &fit,
				    reach == REACH_OWN_AREA ? 1 : pool->nareas);
	if (index < 0 && reach != REACH_OWN_AREA)
		index = swiotlb_space_alloc_across(&state->space, &fit);
	if (index >= 0)
		link_slots(pool, index, fit.nslots);
	return index;
}

/* Takes its arguments by value, so that a cache hit need not put them in memory. */
static noinline int find_free(struct device *dev, phys_addr_t orig_addr,
			      unsigned int nslots, unsigned int align_mask,
			      struct io_tlb_pool **retpool)
{
	const struct io_tlb_request req = { dev, orig_addr, nslots, align_mask };
	struct io_tlb_pool *pool = NULL;
	enum io_tlb_reach reach;

	for (reach = REACH_OWN_AREA; reach <= REACH_CACHES; reach++) {
		while ((pool = swiotlb_next_pool(dev->dma_io_tlb_mem, pool))) {
			int index = find_in_pool(pool, &req, reach);

			if (index >= 0) {
				*retpool = pool;
				return index;
			}
		}
	}
	return -1;
}

static unsigned int request_slots(size_t alloc_size)
{
	return DIV_ROUND_UP(alloc_size, IO_TLB_SIZE) ?: 1;
}

/**
 * swiotlb_bitmap_find() - allocate slots from any pool of a device
 * @dev:	Device which maps the buffer.
 * @orig_addr:	Original (non-bounced) IO buffer address.
 * @alloc_size:	Size of the bounce buffer, including padding.
 * @alloc_align_mask: Required alignment of the first slot.
 * @retpool:	Set to the pool that the slots are in.
 *
 * The caller must pass the slots on to swiotlb_bitmap_publish().
 *
 * Return: Index of the first slot, or -1.
 */
int swiotlb_bitmap_find(struct device *dev, phys_addr_t orig_addr,
			size_t alloc_size, unsigned int alloc_align_mask,
			struct io_tlb_pool **retpool)
{
	const struct io_tlb_request req = {
		dev, orig_addr, request_slots(alloc_size), alloc_align_mask
	};
	struct io_tlb_pool *pool = NULL;
	struct io_tlb_fit fit;
	int index;

	if (unlikely(alloc_size > DESC_NSLOTS * IO_TLB_SIZE))
		return -1;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(dev->dma_io_tlb_mem, pool))) {
		fit_request(&fit, pool, &req);
		index = swiotlb_cache_get(&pool->state->caches, &fit);
		if (likely(index >= 0)) {
			*retpool = pool;
			return index;
		}
	}
	return find_free(dev, orig_addr, req.nslots, alloc_align_mask, retpool);
}

/* Like swiotlb_bitmap_find(), in a pool that was made for this request. */
int swiotlb_bitmap_find_transient(struct device *dev, struct io_tlb_pool *pool,
				  phys_addr_t orig_addr, size_t alloc_size,
				  unsigned int alloc_align_mask)
{
	const struct io_tlb_request req = {
		dev, orig_addr, request_slots(alloc_size), alloc_align_mask
	};
	int index = -1;

	if (req.nslots <= DESC_NSLOTS)
		index = find_in_pool(pool, &req, REACH_OWN_AREA);
	if (index >= 0)
		swiotlb_count_used(dev->dma_io_tlb_mem, req.nslots);
	return index;
}

/* Would swiotlb_bitmap_find() succeed if nothing were mapped? */
bool swiotlb_bitmap_ever_fits(struct device *dev, phys_addr_t orig_addr,
			      size_t alloc_size, unsigned int alloc_align_mask)
{
	const struct io_tlb_request req = {
		dev, orig_addr, request_slots(alloc_size), alloc_align_mask
	};
	struct io_tlb_pool *pool = NULL;
	struct io_tlb_fit fit;

	if (alloc_size > DESC_NSLOTS * IO_TLB_SIZE)
		return false;

	guard(io_tlb_pools)();

	while ((pool = swiotlb_next_pool(dev->dma_io_tlb_mem, pool))) {
		fit_request(&fit, pool, &req);
		if (swiotlb_ever_fits(&fit, pool->nslabs))
			return true;
	}
	return false;
}

/**
 * swiotlb_bitmap_publish() - turn allocated slots into a mapping
 * @dev:	Device which maps the buffer.
 * @pool:	Pool that the slots are in.
 * @index:	Index of the first slot.
 * @orig_addr:	Address to bounce, or %INVALID_PHYS_ADDR for none.
 * @size:	Size of the mapping, without padding.
 * @offset:	Bytes of padding before it.
 */
void swiotlb_bitmap_publish(struct device *dev, struct io_tlb_pool *pool,
			    unsigned int index, phys_addr_t orig_addr,
			    size_t size, unsigned int offset)
{
	struct io_tlb_desc *desc = pool->state->descs + index;
	unsigned int nslots = FIELD_GET(DESC_NSLOTS, desc->layout);
	unsigned int state = DESC_MAPPED | size;

	WRITE_ONCE(desc->layout, nslots | FIELD_PREP(DESC_OFFSET, offset));
	WRITE_ONCE(desc->orig_addr, orig_addr);

	/* swiotlb_bitmap_track_hiwater() waits for those that saw it off. */
	guard(preempt)();
	if (unlikely(swiotlb_tracks_hiwater(dev->dma_io_tlb_mem)) &&
	    !swiotlb_is_transient(pool)) {
		swiotlb_count_used(dev->dma_io_tlb_mem, nslots);
		state |= DESC_COUNTED;
	}

	/* Pairs with every atomic_read_acquire() and atomic_xchg() of @state. */
	atomic_set_release(&desc->state, state);
}

/* A live mapping, as find_mapping() saw it. */
struct io_tlb_mapping {
	struct io_tlb_desc *desc;
	phys_addr_t tlb_addr;
	unsigned int index;
	unsigned int nslots;
	unsigned int state;
};

/* Find the mapping whose slots hold @tlb_addr, which may be anywhere in @pool. */
static __always_inline bool find_mapping(struct io_tlb_pool *pool, phys_addr_t tlb_addr,
					 struct io_tlb_mapping *map)
{
	unsigned int slot = (tlb_addr - pool->start) >> IO_TLB_SHIFT;
	u32 layout;

	/* An unmap is near. If another CPU did the map, fetch the line just once. */
	prefetchw(&pool->state->descs[slot]);
	layout = READ_ONCE(pool->state->descs[slot].layout);

	map->index = slot;
	if (!FIELD_GET(DESC_NSLOTS, layout))
		map->index -= FIELD_GET(DESC_OFFSET, layout);
	map->desc = pool->state->descs + map->index;

	/* Pairs with atomic_set_release() in swiotlb_bitmap_publish(). */
	map->state = atomic_read_acquire(&map->desc->state);
	layout = READ_ONCE(map->desc->layout);

	map->nslots = FIELD_GET(DESC_NSLOTS, layout);
	map->tlb_addr = pool->start + ((phys_addr_t)map->index << IO_TLB_SHIFT) +
			FIELD_GET(DESC_OFFSET, layout);
	return map->state && slot - map->index < map->nslots;
}

static noinline void bad_address(struct device *dev, const char *call,
				 phys_addr_t tlb_addr)
{
	atomic_long_inc(&dev->dma_io_tlb_mem->bad_calls);
	dev_warn_ratelimited(dev, "swiotlb: ignoring %s of %pa, which is not mapped\n",
			     call, &tlb_addr);
	dev_WARN_ONCE(dev, !kunit_get_current_test(), "swiotlb: %s of a free slot\n", call);
}

/**
 * swiotlb_bitmap_find_orig() - translate an address within a bounce buffer
 * @dev:	Device which mapped the buffer.
 * @pool:	Pool that holds @tlb_addr.
 * @tlb_addr:	The address.
 * @room:	Set to the bytes from there to the mapping's end; 0 in padding.
 *
 * Return: The original address, or %INVALID_PHYS_ADDR if there is none.
 */
phys_addr_t swiotlb_bitmap_find_orig(struct device *dev, struct io_tlb_pool *pool,
				     phys_addr_t tlb_addr, size_t *room)
{
	struct io_tlb_mapping map;
	phys_addr_t orig_addr, offset;
	unsigned int size;

	if (unlikely(!find_mapping(pool, tlb_addr, &map)))
		goto bad;
	orig_addr = READ_ONCE(map.desc->orig_addr);

	/*
	 * If the driver races this with the unmap, the slot may be in use again.
	 * Do not apply the old size to the new address. Pairs with the
	 * atomic_xchg() in swiotlb_bitmap_release().
	 */
	smp_rmb();
	if (unlikely((atomic_read(&map.desc->state) ^ map.state) & ~DESC_COUNTED))
		goto bad;

	offset = tlb_addr - map.tlb_addr;
	size = FIELD_GET(DESC_SIZE, map.state);
	if (unlikely(offset >= size || orig_addr == INVALID_PHYS_ADDR)) {
		*room = 0;
		return orig_addr;
	}

	*room = size - offset;
	return orig_addr + offset;

bad:
	bad_address(dev, "sync", tlb_addr);
	return INVALID_PHYS_ADDR;
}

/**
 * swiotlb_bitmap_release() - end a mapping and free its slots
 * @dev:	Device which mapped the buffer.
 * @pool:	Pool that holds @tlb_addr.
 * @tlb_addr:	Address of the mapping. As with the free lists, any address in
 *		the same slot will do.
 * @was_read:	This CPU has probably just read the buffer.
 *
 * Return: %false if no mapping starts there.
 */
bool swiotlb_bitmap_release(struct device *dev, struct io_tlb_pool *pool,
			    phys_addr_t tlb_addr, bool was_read)
{
	struct io_tlb_mapping map;
	unsigned int state = 0;

	/* If two CPUs unmap the same buffer, only one gets a state back. */
	if (likely(find_mapping(pool, tlb_addr, &map) &&
		   (tlb_addr ^ map.tlb_addr) < IO_TLB_SIZE))
		state = atomic_xchg(&map.desc->state, 0);
	if (unlikely(!state)) {
		bad_address(dev, "unmap", tlb_addr);
		return false;
	}

	/* The mapping may have been replaced since find_mapping(); go by ours. */
	map.nslots = FIELD_GET(DESC_NSLOTS, READ_ONCE(map.desc->layout));

	if (unlikely(state & DESC_COUNTED))
		swiotlb_count_used(dev->dma_io_tlb_mem, -map.nslots);
	if (!swiotlb_cache_put(&pool->state->caches, map.index, map.nslots))
		swiotlb_space_free(&pool->state->space, map.index, map.nslots, was_read);
	return true;
}
