/* SPDX-License-Identifier: GPL-2.0 */
/* Untouched, zeroed memory of each kind that has its own fault path. */
#ifndef FENCE_BACKING_H
#define FENCE_BACKING_H

#include <stdint.h>

#include "fence_util.h"

#define HUGE_SIZE	(2 * MIB)
#define FOLIO_SIZE	(16 * PAGE)

enum backing { SMALL, FOLIO, THP, HUGETLB, NAPOT, SHMEM };

/* The boot parameters that make each kind available. */
static const char * const backing_needs[] = {
	[FOLIO]		= "thp_anon=64K:madvise",
	[THP]		= "thp_anon=2M:madvise",
	[HUGETLB]	= "hugepagesz=2M hugepages=4",
	[NAPOT]		= "Svnapot, and hugepagesz=64K hugepages=8",
};

static inline size_t backing_size(enum backing backing)
{
	return backing == THP || backing == HUGETLB ? HUGE_SIZE : 2 * FOLIO_SIZE;
}

static inline char *map_advised(size_t size, int prot)
{
	char *room = must_map(size + 2 * HUGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	char *p = (char *)(((uintptr_t)room + HUGE_SIZE) & -HUGE_SIZE);

	return mprotect(p, size, prot) || madvise(p, size, MADV_HUGEPAGE) ? NULL : p;
}

/* Returns NULL if one fault does not map @unit bytes of such memory. */
static inline char *map_transparent(size_t size, size_t unit, int prot)
{
	char *trial = map_advised(size, PROT_RW);
	unsigned char resident;

	if (!trial)
		return NULL;
	store(trial, 1);
	if (mincore(trial + unit - PAGE, PAGE, &resident) || munmap(trial, size))
		err(1, "mincore");
	return resident & 1 ? map_advised(size, prot) : NULL;
}

static inline char *map_hugetlb(size_t size, size_t unit, int prot)
{
	int flags = MAP_HUGETLB | __builtin_ctzl(unit) << MAP_HUGE_SHIFT;
	char *p = mmap(NULL, size, prot, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	return p == MAP_FAILED ? NULL : p;
}

/* Returns NULL if this system has no such memory. */
static inline char *map_backing(enum backing backing, int prot)
{
	size_t size = backing_size(backing);
	char *p;

	switch (backing) {
	case FOLIO:
		return map_transparent(size, FOLIO_SIZE, prot);
	case THP:
		return map_transparent(size, HUGE_SIZE, prot);
	case HUGETLB:
		return map_hugetlb(size, HUGE_SIZE, prot);
	case NAPOT:
		return map_hugetlb(size, FOLIO_SIZE, prot);
	case SHMEM:
		return must_map(size, prot, MAP_SHARED | MAP_ANONYMOUS, -1);
	default:
		p = map_small(size);
		return mprotect(p, size, prot) ? NULL : p;
	}
}

#endif /* FENCE_BACKING_H */
