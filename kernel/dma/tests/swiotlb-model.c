// SPDX-License-Identifier: GPL-2.0-only
/*
 * Drive swiotlb, and hold each result against the DMA API's rules. The model
 * does not predict where a buffer goes. It checks that the place is allowed,
 * and that a map fails only if trying every slot finds no such place.
 *
 * KUnit, and the tests and the fuzzer in tools/testing/swiotlb, share this file.
 */

#include <linux/dma-direct.h>
#include <linux/io.h>
#include <linux/string.h>
#include <linux/swiotlb.h>

#include "../swiotlb-bitmap.h"
#include "../swiotlb-state.h"
#include "swiotlb-model.h"

/* More than a cache holds of one size. */
#define MAX_BURST	80

static unsigned int choose(struct swiotlb_model *model, unsigned int count)
{
	unsigned int choice = (u32)model->choices % count, bits = order_base_2(count);

	model->choices = ror64(model->choices, bits);
	return choice;
}

static unsigned int padding(const struct model_mapping *map)
{
	return virt_to_phys(map->data) & map->min_align_mask &
	       (map->alloc_align_mask | (IO_TLB_SIZE - 1));
}

static size_t footprint(const struct model_mapping *map)
{
	return ALIGN(ALIGN(padding(map) + map->size, map->alloc_align_mask + 1), IO_TLB_SIZE);
}

static phys_addr_t first_slot(const struct model_mapping *map)
{
	return map->addr - padding(map);
}

static bool overlaps(struct swiotlb_model *model, phys_addr_t start, size_t size)
{
	struct model_mapping *map;

	for (map = model->live; map < model->live + model->nlive; map++)
		if (start < first_slot(map) + footprint(map) && first_slot(map) < start + size)
			return true;
	return false;
}

/* May the slots for @map begin @offset bytes into @pool? */
static bool allowed(struct swiotlb_model *model, const struct model_mapping *map,
		    struct io_tlb_pool *pool, size_t offset)
{
	dma_addr_t dma = phys_to_dma_unencrypted(model->dev, pool->start + offset);
	size_t last = footprint(map) - 1;
	unsigned int align_mask = map->alloc_align_mask;

	if (!align_mask && !map->min_align_mask && map->size >= PAGE_SIZE)
		align_mask = PAGE_SIZE - 1;

	return IS_ALIGNED(offset, IO_TLB_SIZE) && offset + last < pool->end - pool->start &&
	       !(dma & align_mask) &&
	       !(((dma + padding(map)) ^ virt_to_phys(map->data)) & map->min_align_mask) &&
	       (dma & map->boundary_mask) + last <= map->boundary_mask &&
	       (!model->segmented || (offset ^ (offset + last)) < IO_TLB_SEGSIZE * IO_TLB_SIZE);
}

static void mark_taken(struct swiotlb_model *model, struct io_tlb_pool *pool)
{
	struct model_mapping *map;

	memset(model->taken, false, pool->nslabs);
	for (map = model->live; map < model->live + model->nlive; map++)
		if (map->addr >= pool->start && map->addr < pool->end)
			memset(model->taken + ((first_slot(map) - pool->start) >> IO_TLB_SHIFT),
			       true, footprint(map) >> IO_TLB_SHIFT);
}

static bool has_room(struct swiotlb_model *model, const struct model_mapping *want,
		     struct io_tlb_pool *pool)
{
	size_t slot, run = 0;

	mark_taken(model, pool);
	for (slot = pool->nslabs; slot--;) {
		run = model->taken[slot] ? 0 : run + IO_TLB_SIZE;
		if (run >= footprint(want) && allowed(model, want, pool, slot * IO_TLB_SIZE))
			return true;
	}
	return false;
}

static const char *check_failure(struct swiotlb_model *model, const struct model_mapping *map)
{
	struct io_tlb_pool *pool = NULL;

	model->refused++;
	if (map->size > SZ_2M)
		return NULL;

	guard(io_tlb_pools)();
	while ((pool = swiotlb_next_pool(model->dev->dma_io_tlb_mem, pool)))
		if (has_room(model, map, pool))
			return "a map failed although there is room";
	return NULL;
}

static u8 *bounce_buffer(struct swiotlb_model *model, phys_addr_t addr)
{
	struct io_tlb_pool *pool = swiotlb_find_pool(model->dev, addr);

	return pool ? pool->vaddr + (addr - pool->start) : NULL;
}

/* A transient pool counts in full. */
static unsigned long slots_used(struct swiotlb_model *model, const struct model_mapping *map)
{
	struct io_tlb_pool *pool = swiotlb_find_pool(model->dev, map->addr);

	return swiotlb_is_transient(pool) ? pool->nslabs : footprint(map) >> IO_TLB_SHIFT;
}

/* Make both ends of @size bytes differ from @other, if there is one. */
static void scribble(u8 *bytes, const u8 *other, size_t size)
{
	bytes[0] = (other ?: bytes)[0] + 1;
	bytes[size - 1] = (other ?: bytes)[size - 1] + 3;
}

static const char *map_one(struct swiotlb_model *model, struct model_mapping map)
{
	struct io_tlb_pool *pool;

	if (model->nlive == MODEL_MAX_MAPPINGS)
		return NULL;

	scribble(map.data, NULL, map.size);
	model->dev->dma_parms->min_align_mask = map.min_align_mask;
	model->dev->dma_parms->segment_boundary_mask = map.boundary_mask;
	map.addr = swiotlb_tbl_map_single(model->dev, virt_to_phys(map.data), map.size,
					  map.alloc_align_mask, DMA_BIDIRECTIONAL,
					  DMA_ATTR_NO_WARN);
	if (map.addr == (phys_addr_t)DMA_MAPPING_ERROR)
		return check_failure(model, &map);

	pool = swiotlb_find_pool(model->dev, map.addr);
	if (!pool || map.size > SZ_2M ||
	    !allowed(model, &map, pool, first_slot(&map) - pool->start))
		return "a mapping breaks a constraint";
	if (overlaps(model, first_slot(&map), footprint(&map)))
		return "two mappings share a slot";
	if (memcmp(bounce_buffer(model, map.addr), map.data, map.size))
		return "a map did not copy its data";

	model->mapped++;
	model->used += slots_used(model, &map);
	model->live[model->nlive++] = map;
	return NULL;
}

static const char *do_map(struct swiotlb_model *model, unsigned int count)
{
	static const unsigned int min_masks[] = { 0, 0, 0, 0, 0x1ff, 0xfff, 0xfff, 0x3fff };
	static const unsigned long boundaries[] = { SZ_16K - 1, SZ_64K - 1, SZ_1M - 1 };
	static const unsigned int limits[] = {
		SZ_2K, SZ_2K, SZ_4K, SZ_4K, SZ_16K, SZ_32K, SZ_256K, SZ_2M + SZ_64K
	};
	unsigned int limit = limits[choose(model, ARRAY_SIZE(limits))];
	unsigned int boundary = choose(model, 16);
	struct model_mapping map = {};
	const char *error = NULL;

	map.min_align_mask = min_masks[choose(model, ARRAY_SIZE(min_masks))];
	map.alloc_align_mask = choose(model, 8) ? 0 : SZ_4K - 1;
	map.boundary_mask = boundary < ARRAY_SIZE(boundaries) ? boundaries[boundary] : ULONG_MAX;
	map.data = model->source + 1 + choose(model, SZ_16K);
	map.size = choose(model, 4) ? 1 + choose(model, limit) : rounddown_pow_of_two(limit);

	if (map.size > SZ_32K)
		count = 1;
	while (count-- && !error)
		error = map_one(model, map);
	return error;
}

/* Let a sync, or the unmap, copy part of @map. Just that part must arrive. */
static const char *transfer(struct swiotlb_model *model, struct model_mapping *map,
			    enum dma_data_direction dir, bool unmap)
{
	size_t offset = unmap ? 0 : choose(model, map->size);
	size_t size = unmap ? map->size : 1 + choose(model, map->size - offset);
	u8 *bounce = bounce_buffer(model, map->addr) + offset, *data = map->data + offset;
	u8 before = data[-1], after = data[size];

	if (dir == DMA_TO_DEVICE) {
		scribble(data, bounce, size);
		swiotlb_sync_single_for_device(model->dev, map->addr + offset, size, dir);
	} else {
		scribble(bounce, data, size);
		if (unmap)
			swiotlb_tbl_unmap_single(model->dev, map->addr, size, dir, 0);
		else
			swiotlb_sync_single_for_cpu(model->dev, map->addr + offset, size, dir);
	}

	if (memcmp(bounce, data, size))
		return "a sync or an unmap did not copy its data";
	if (data[-1] != before || data[size] != after)
		return "a sync or an unmap copied too much";
	return NULL;
}

static const char *do_unmap(struct swiotlb_model *model, unsigned int count)
{
	const char *error = NULL;

	while (count-- && model->nlive && !error) {
		struct model_mapping *map = &model->live[choose(model, model->nlive)];

		model->used -= slots_used(model, map);
		model->dead = *map;
		*map = model->live[--model->nlive];
		error = transfer(model, &model->dead, DMA_FROM_DEVICE, true);
	}
	return error;
}

/* A driver's mistake: use the mapping that ended last, or an address inside it. */
static const char *do_misuse(struct swiotlb_model *model)
{
	atomic_long_t *bad_calls = &model->dev->dma_io_tlb_mem->bad_calls;
	long expected = atomic_long_read(bad_calls) + 2;
	struct model_mapping *map = &model->dead;
	size_t offset = map->size && choose(model, 2) ? choose(model, map->size) : 0;
	phys_addr_t addr = map->addr + offset;
	u8 *bounce = map->size ? bounce_buffer(model, addr) : NULL;
	u8 before;

	/* A transient pool is gone, and a slot that is mapped again is fair game. */
	if (!bounce || overlaps(model, addr, 1))
		return NULL;

	before = map->data[offset];
	*bounce = ~before;
	swiotlb_sync_single_for_cpu(model->dev, addr, 1, DMA_FROM_DEVICE);
	swiotlb_tbl_unmap_single(model->dev, addr, 1, DMA_TO_DEVICE, 0);

	if (map->data[offset] != before)
		return "a sync of a dead mapping wrote to its old buffer";
	if (atomic_long_read(bad_calls) != expected)
		return "a sync or an unmap of a dead mapping went unreported";
	return NULL;
}

static const char *check_counts(struct swiotlb_model *model)
{
	struct io_tlb_mem *mem = model->dev->dma_io_tlb_mem;
	struct io_tlb_pool *pool = NULL;

	if (swiotlb_bitmap_used(mem) != model->used)
		return "the number of used slots is wrong";
#ifdef CONFIG_DEBUG_FS
	if (swiotlb_tracks_hiwater(mem) && atomic_long_read(&mem->total_used) != model->used)
		return "the exact count of used slots is wrong";
#endif

	guard(io_tlb_pools)();
	while ((pool = swiotlb_next_pool(mem, pool)))
		if (swiotlb_cache_slots(&pool->state->caches) > pool->nslabs / 32)
			return "the caches hold more than their share";
	return NULL;
}

static const char *check_longest_run(struct swiotlb_model *model)
{
	struct io_tlb_pool *pool = &model->dev->dma_io_tlb_mem->defpool;
	unsigned int slot, run = 0, longest = 0;

	mark_taken(model, pool);
	for (slot = 0; slot < pool->nslabs; slot++) {
		run = model->taken[slot] ? 0 : run + 1;
		longest = max(longest, run);
	}

	swiotlb_cache_drain(&pool->state->caches);
	if (swiotlb_space_longest_run(&pool->state->space) != longest)
		return "the largest free run is wrong";
	return NULL;
}

static const char *act(struct swiotlb_model *model)
{
	struct model_mapping *map;

	switch (choose(model, 64)) {
	case 0 ... 25:
		return do_map(model, 1);
	case 26 ... 27:
		return do_map(model, choose(model, MAX_BURST));
	case 28 ... 49:
		return do_unmap(model, 1);
	case 50:
		return do_unmap(model, choose(model, MAX_BURST));
	case 51 ... 54:
		return do_misuse(model);
	case 55:
		return check_longest_run(model);
	default:
		if (!model->nlive)
			return NULL;
		map = &model->live[choose(model, model->nlive)];
		return transfer(model, map, choose(model, 2) ? DMA_TO_DEVICE : DMA_FROM_DEVICE,
				false);
	}
}

/* Make the calls that @choices stands for. Every value is valid. */
const char *swiotlb_model_step(struct swiotlb_model *model, u64 choices)
{
	model->choices = choices;
	return act(model) ?: check_counts(model);
}

/* Unmap everything, and check that all slots have come back. */
const char *swiotlb_model_finish(struct swiotlb_model *model)
{
	return do_unmap(model, model->nlive) ?: check_counts(model) ?: check_longest_run(model);
}
