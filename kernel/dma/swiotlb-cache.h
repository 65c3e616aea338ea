/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KERNEL_DMA_SWIOTLB_CACHE_H
#define _KERNEL_DMA_SWIOTLB_CACHE_H

#include <linux/list.h>
#include <linux/percpu.h>
#include <linux/types.h>

#include "swiotlb-space.h"

/*
 * Buffers of up to 16 KiB are cached: pages, packets and jumbo frames. Beyond
 * that the copy dwarfs a search of the CPU's own area.
 */
#define IO_TLB_CACHE_SIZES	8

/* All the caches of a pool together hold at most 1/32 of it. */
#define IO_TLB_CACHE_SHARE	32

struct io_tlb_cache;

/**
 * struct io_tlb_caches - the per-CPU caches of one pool
 * @cpu:	The caches, or %NULL if the pool has none.
 * @limit:	Number of slots that each online CPU may hold.
 * @space:	Where they give slots back to.
 * @node:	Member of the list that CPU hotplug walks.
 */
struct io_tlb_caches {
	struct io_tlb_cache __percpu *cpu;
	unsigned int limit;
	struct io_tlb_space *space;
	struct list_head node;
};

void swiotlb_cache_init(struct io_tlb_caches *caches, struct io_tlb_space *space);
void swiotlb_cache_exit(struct io_tlb_caches *caches);
int swiotlb_cache_get(struct io_tlb_caches *caches, const struct io_tlb_fit *fit);
bool swiotlb_cache_put(struct io_tlb_caches *caches, unsigned int index,
		       unsigned int nslots);
void swiotlb_cache_drain(struct io_tlb_caches *caches);
unsigned long swiotlb_cache_slots(struct io_tlb_caches *caches);
unsigned long swiotlb_cache_hits(struct io_tlb_caches *caches);

#endif /* _KERNEL_DMA_SWIOTLB_CACHE_H */
