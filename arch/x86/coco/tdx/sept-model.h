/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Test-only: a Secure EPT, and TDG.MEM.PAGE.ACCEPT on top of it.
 *
 * The behaviour and the order of the checks are those of tdg_mem_page_accept()
 * in version 1.5 of Intel's TDX module. The status values are spelled out here
 * rather than shared with the guest code, so that a mistake there shows.
 *
 * No module accepts 1 GiB today. With @has_1g, that level behaves as the 2 MiB
 * level does. An address beyond RAM is invalid here, where a real module would
 * exit to the host.
 */
#ifndef _X86_COCO_TDX_SEPT_MODEL_H
#define _X86_COCO_TDX_SEPT_MODEL_H

#include <linux/atomic.h>
#include <linux/bitmap.h>
#include <linux/hash.h>
#include <linux/math.h>
#include <linux/sizes.h>

/* Bits 31:0 hold the operand at fault (1 is RCX), or the entry's level. */
#define SEPT_INVALID		0xC000010000000001ULL
#define SEPT_BUSY		0x8000020000000001ULL
#define SEPT_BUSY_HOST		0x8000020400000001ULL
#define SEPT_ALREADY_ACCEPTED	0x00000B0A00000000ULL
#define SEPT_SIZE_MISMATCH	0xC0000B0B00000000ULL

#define SEPT_PAGES(level)	(1UL << (9 * (level)))

enum sept_backing { SEPT_BACKING_4K, SEPT_BACKING_2M, SEPT_BACKING_MIXED };

/**
 * struct sept_region - The state of 2 MiB of guest physical memory.
 * @pending: One bit for each 4 KiB page that is waiting to be accepted.
 * @level: The level of the leaf entries that map the region.
 * @refusals: How often in a row the region has answered "busy".
 */
struct sept_region {
	DECLARE_BITMAP(pending, SEPT_PAGES(1));
	int level;
	unsigned int refusals;
};

/**
 * struct sept_model - A TDX module and its host.
 * @regions: All guest memory, from address 0.
 * @nr_regions: The length of @regions; a whole number of GiB.
 * @backing: The page sizes that the host maps.
 * @has_1g: The module accepts 1 GiB, and a 2 MiB host maps whole GiBs as such.
 * @busy: Each request is answered "busy" this often before it is served.
 * @init_pages: If set, stands for the zeroing, during which the pages are still
 *	pending. Gets the address and the number of 4 KiB pages.
 * @demotions: Large pages that the host split to serve a smaller request.
 */
struct sept_model {
	struct sept_region *regions;
	unsigned long nr_regions;
	enum sept_backing backing;
	bool has_1g;
	unsigned int busy;
	void (*init_pages)(u64 gpa, unsigned long pages);
	atomic_t demotions;
};

/* The host adds [start, end), which is 2 MiB aligned, as pending pages. */
static inline void sept_add(struct sept_model *m, u64 start, u64 end)
{
	for (u64 gpa = start; gpa < end; gpa += SZ_2M) {
		struct sept_region *r = &m->regions[gpa / SZ_2M];
		u64 gib = round_down(gpa, SZ_1G);

		bitmap_fill(r->pending, SEPT_PAGES(1));
		if (m->backing == SEPT_BACKING_4K)
			r->level = 0;
		else if (m->backing == SEPT_BACKING_MIXED)
			r->level = hash_32(gpa / SZ_2M, 1);
		else if (m->has_1g && gib >= start && gib + SZ_1G <= end)
			r->level = 2;
		else
			r->level = 1;
	}
}

/* Is any page of [start, end), which is 4 KiB aligned, still pending? */
static inline bool sept_pending(const struct sept_model *m, u64 start, u64 end)
{
	end = min_t(u64, end, m->nr_regions * SZ_2M);

	while (start < end) {
		u64 base = round_down(start, SZ_2M);
		unsigned long last = min_t(u64, end - base, SZ_2M) / SZ_4K;

		if (find_next_bit(m->regions[base / SZ_2M].pending, last,
				  (start - base) / SZ_4K) < last)
			return true;
		start = base + SZ_2M;
	}
	return false;
}

/*
 * A request inside a larger pending page exits to the host, which splits the
 * page and resumes the guest. The guest sees no status for it.
 */
static inline void sept_demote(struct sept_model *m, unsigned long index, int level)
{
	unsigned long nr = SEPT_PAGES(level - 1), first = round_down(index, nr);

	for (unsigned long i = first; i < first + nr; i++)
		cmpxchg(&m->regions[i].level, level, level - 1);
	atomic_inc(&m->demotions);
}

/*
 * TDG.MEM.PAGE.ACCEPT. Lockless, so that oversubscribed vCPUs do not queue
 * here; of two racing requests for a page, one gets "already accepted".
 */
static inline u64 sept_accept(struct sept_model *m, u64 rcx)
{
	unsigned long index, page;
	int want = rcx & 7, level;
	struct sept_region *r;
	u64 gpa = rcx - want;

	if (want > (m->has_1g ? 2 : 1) || gpa % (SEPT_PAGES(want) * SZ_4K) ||
	    gpa / SZ_2M >= m->nr_regions)
		return SEPT_INVALID;

	index = gpa / SZ_2M;
	page = gpa % SZ_2M / SZ_4K;
	r = &m->regions[index];

	while ((level = READ_ONCE(r->level)) > want) {
		if (!test_bit(page, r->pending))
			return SEPT_ALREADY_ACCEPTED | level;
		sept_demote(m, index, level);
	}

	if (r->refusals < m->busy)
		return r->refusals++ & 1 ? SEPT_BUSY_HOST : SEPT_BUSY;
	r->refusals = 0;

	if (level < want)
		return SEPT_SIZE_MISMATCH | want;
	if (m->init_pages && test_bit(page, r->pending))
		m->init_pages(gpa, SEPT_PAGES(want));
	if (!test_and_clear_bit(page, r->pending))
		return SEPT_ALREADY_ACCEPTED | want;

	for (unsigned long i = 0; i < SEPT_PAGES(want) / SEPT_PAGES(1); i++)
		bitmap_zero(r[i].pending, SEPT_PAGES(1));
	return 0;
}

#endif /* _X86_COCO_TDX_SEPT_MODEL_H */
