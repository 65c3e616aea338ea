/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _BENCH_H
#define _BENCH_H

#include <stdbool.h>
#include <stddef.h>

#define BENCH_POOL_MAX		(1024UL << 20)
#define BENCH_THREAD_MEMORY	(32UL << 20)

enum bench_flags {
	FROM_DEVICE	= 1 << 0,	/* copy back on unmap */
	NVME		= 1 << 1,	/* min_align_mask 0xfff, at all offsets */
	MIXED		= 1 << 2,	/* random sizes up to @size */
	SHUFFLED	= 1 << 3,	/* unmap a random buffer, not the oldest */
	BURST		= 1 << 4,	/* unmap all, then map all */
	CROSS		= 1 << 5,	/* one thread maps, the other unmaps */
	CROWDED		= 1 << 6,	/* 95% of the pool is taken */
	DYNAMIC		= 1 << 7,	/* CONFIG_SWIOTLB_DYNAMIC */
};

/* Each of @threads keeps @depth buffers of @size bytes mapped. */
struct bench_case {
	char name[40];
	unsigned int size;
	unsigned int depth;
	unsigned int threads;
	unsigned int pool_mib;
	unsigned int cpus;
	unsigned int flags;
};

/* Times of single operations, in nanoseconds. */
struct bench_tail {
	double *ns;
	size_t count;
	size_t room;
};

/**
 * struct bench_contestant - one build of swiotlb, and the loads that run on it
 * @boot:	Make a pool at @memory, with the threads' buffers after it.
 * @shutdown:	Remove it.
 * @run:	Return nanoseconds for each map and unmap, and add to @tail.
 * @fit:	After a churn of small buffers, and large ones if @case->size
 *		is set, return how many of 256 KiB fit. @limit gets the most
 *		that the free space could hold.
 * @fragment:	Leave one slot in every @case->depth mapped.
 * @fail:	Return nanoseconds for a map of @case->size that fails.
 */
struct bench_contestant {
	void (*boot)(const struct bench_case *c, void *memory);
	void (*shutdown)(void);
	double (*run)(const struct bench_case *c, struct bench_tail *tail);
	unsigned int (*fit)(const struct bench_case *c, unsigned int *limit);
	void (*fragment)(const struct bench_case *c);
	double (*fail)(const struct bench_case *c);
};

extern const struct bench_contestant bench_stock, bench_stock_dynamic;
extern const struct bench_contestant bench_ours, bench_ours_dynamic, bench_copy;

#endif /* _BENCH_H */
