// SPDX-License-Identifier: GPL-2.0-only
/*
 * The free slots of one swiotlb area: a bitmap, searched lowest address first.
 *
 * Taking the lowest slots that fit reuses memory while it is in the CPU's
 * cache, and packs long-lived buffers together. On its own it would also make
 * every search crawl through the packed part, so a binary tree sits on top.
 * Each leaf holds upper bounds on the free runs that start in one word of the
 * bitmap, and each inner node the maxima of its children.
 * A free raises the bounds at once. An allocation leaves them alone: the next
 * search that reads a word in vain lowers its bound.
 */

#include <linux/bitmap.h>
#include <linux/build_bug.h>
#include <linux/lockdep.h>
#include <linux/log2.h>
#include <linux/overflow.h>
#include <linux/string.h>

#include "swiotlb-area.h"

/*
 * A score is two lengths: in EVEN of the longest run from an even slot, and in
 * ODD of the longest from an odd one. Page alignment and NVMe's min_align_mask
 * prescribe one or the other, and most holes of two slots suit only one.
 *
 * Lengths stop at IO_TLB_RUN_MAX. That keeps a free from having to measure all
 * the space around it. A run of RUN_REACH slots has the top score.
 */
#define EVEN		GENMASK(7, 0)
#define ODD		GENMASK(15, 8)
#define RUN_REACH	(IO_TLB_RUN_MAX + 1)

static_assert(IO_TLB_RUN_MAX < EVEN);

static unsigned int make_score(bool odd, unsigned int here, unsigned int next)
{
	return odd ? here << 8 | next : next << 8 | here;
}

/* The score of the free slots from @start to @end, for the word of @start. */
static unsigned int run_score(unsigned int start, unsigned int end)
{
	unsigned int next = (start + 1) % BITS_PER_LONG ? end - start - 1 : 0;

	return make_score(start & 1, min(end - start, IO_TLB_RUN_MAX),
			  min(next, IO_TLB_RUN_MAX));
}

/* What @fit needs. No run reaches the length for a start that it rules out. */
static unsigned int fit_score(const struct io_tlb_fit *fit)
{
	unsigned int need = min(fit->nslots, IO_TLB_RUN_MAX);

	return make_score(fit->align_bits & 1, need, fit->align_mask & 1 ? EVEN : need);
}

static bool reaches(unsigned int score, unsigned int need)
{
	return (score & EVEN) >= (need & EVEN) || (score & ODD) >= (need & ODD);
}

static unsigned int best_of(unsigned int a, unsigned int b)
{
	return max(a & EVEN, b & EVEN) | max(a & ODD, b & ODD);
}

static unsigned int nr_leaves(unsigned int nslots)
{
	return 1U << order_base_2(BITS_TO_LONGS(nslots));
}

static void set_bound(struct io_tlb_bitmap *area, unsigned int word,
		      unsigned int score)
{
	unsigned int node = area->nleaves + word;

	for (; node && area->bounds[node] != score; node /= 2) {
		WRITE_ONCE(area->bounds[node], score);
		score = best_of(score, area->bounds[node ^ 1]);
	}
}

/* The first word from @word on whose bound reaches @need, or -1. */
static int next_word(struct io_tlb_bitmap *area, unsigned int word,
		     unsigned int need)
{
	unsigned int node = area->nleaves + word;

	if (word >= area->nleaves)
		return -1;

	while (!reaches(area->bounds[node], need)) {
		/* Climb to the first left child, and cross to its sibling. */
		node >>= ffz(node);
		if (!node)
			return -1;
		node++;
	}
	while (node < area->nleaves)
		node = 2 * node + !reaches(area->bounds[2 * node], need);

	return node - area->nleaves;
}

/* Where the free run that ends at @end starts; @limit slots back at most. */
static unsigned int run_start(struct io_tlb_bitmap *area, unsigned int end,
			      unsigned int limit)
{
	unsigned int lowest = end - min(end, limit);
	unsigned int skip = round_down(lowest, BITS_PER_LONG);
	unsigned int last = skip + find_last_bit(area->map + BIT_WORD(skip),
						 end - skip);

	return last < end ? max(last + 1, lowest) : lowest;
}

/* Where the free run that starts at @start ends; at @limit at most. */
static unsigned int run_end(struct io_tlb_bitmap *area, unsigned int start,
			    unsigned int limit)
{
	return find_next_bit(area->map, min(limit, area->nslots), start);
}

/* Record that the slots from @start to @end are free, in words up to @last's. */
static void note_run(struct io_tlb_bitmap *area, unsigned int start,
		     unsigned int end, unsigned int last)
{
	if (!start)
		WRITE_ONCE(area->head, min(end, IO_TLB_RUN_MAX));
	if (end == area->nslots)
		WRITE_ONCE(area->tail, min(end - start, IO_TLB_RUN_MAX));

	for (; start <= last; start = round_up(start + 1, BITS_PER_LONG)) {
		unsigned int word = BIT_WORD(start);

		set_bound(area, word, best_of(area->bounds[area->nleaves + word],
					      run_score(start, end)));
	}
}

/**
 * swiotlb_area_size() - bytes that an area's descriptor, bitmap and tree take
 * @nslots:	Number of slots in the area.
 *
 * Return: The size, in whole cache lines so that areas share none.
 */
size_t swiotlb_area_size(unsigned int nslots)
{
	return ALIGN(struct_size_t(struct io_tlb_bitmap, map, BITS_TO_LONGS(nslots)) +
		     2 * nr_leaves(nslots) * sizeof(u16), SMP_CACHE_BYTES);
}

/* @base must be even. */
void swiotlb_area_init(struct io_tlb_bitmap *area, unsigned int base,
		       unsigned int nslots)
{
	memset(area, 0, swiotlb_area_size(nslots));
	spin_lock_init(&area->lock);
	area->base = base;
	area->nslots = nslots;
	area->nleaves = nr_leaves(nslots);
	area->bounds = (u16 *)(area->map + BITS_TO_LONGS(nslots));
	note_run(area, 0, nslots, nslots - 1);
}

/**
 * swiotlb_area_may_fit() - check without the lock whether to search an area
 * @area:	The area.
 * @fit:	The request.
 *
 * Return: %false only if the area has no room for @fit.
 */
bool swiotlb_area_may_fit(struct io_tlb_bitmap *area,
			  const struct io_tlb_fit *fit)
{
	return reaches(READ_ONCE(area->bounds[1]), fit_score(fit)) &&
	       fit->nslots <= area->nslots - READ_ONCE(area->used);
}

/*
 * Try the starts from *@from to the end of its word, and return a pool index.
 * On failure, *@from moves past the slots that need no second look.
 */
static int search_word(struct io_tlb_bitmap *area, const struct io_tlb_fit *fit,
		       unsigned int *from)
{
	unsigned int stop = min(round_up(*from + 1, BITS_PER_LONG), area->nslots);
	unsigned int reach = stop + max(fit->nslots, RUN_REACH);
	unsigned int start, end = *from, best = 0;

	while ((start = find_next_zero_bit(area->map, stop, end)) < stop) {
		unsigned int index = swiotlb_next_fit(fit, area->base + start,
						      area->base + stop);
		unsigned int first = index - area->base;

		end = run_end(area, start, reach);
		if (first < stop && first + fit->nslots <= end)
			return index;
		best = best_of(best, run_score(start, end));
	}

	if (IS_ALIGNED(*from, BITS_PER_LONG))
		set_bound(area, BIT_WORD(*from), best);

	/* Skip the whole words of a last run whose rest is too short. */
	*from = round_up(stop, BITS_PER_LONG);
	if (end > stop && end - stop < fit->nslots)
		*from = round_down(end, BITS_PER_LONG);
	return -1;
}

/**
 * swiotlb_area_search() - find the lowest free slots that suit a request
 * @area:	The area, locked.
 * @fit:	The request.
 * @from:	Number of slots to skip at the start of the area.
 *
 * Return: Index of the first slot, or -1.
 */
int swiotlb_area_search(struct io_tlb_bitmap *area,
			const struct io_tlb_fit *fit, unsigned int from)
{
	unsigned int need = fit_score(fit);
	int word, index;

	lockdep_assert_held(&area->lock);

	while ((word = next_word(area, BIT_WORD(from), need)) >= 0) {
		from = max_t(unsigned int, from, word * BITS_PER_LONG);
		index = search_word(area, fit, &from);
		if (index >= 0)
			return index;
	}
	return -1;
}

/* Mark free slots as used. */
void swiotlb_area_take(struct io_tlb_bitmap *area, unsigned int index,
		       unsigned int nslots)
{
	unsigned int start = index - area->base, end = start + nslots;

	lockdep_assert_held(&area->lock);

	bitmap_set(area->map, start, nslots);
	WRITE_ONCE(area->head, min_t(unsigned int, area->head, start));
	WRITE_ONCE(area->tail, min_t(unsigned int, area->tail, area->nslots - end));
	WRITE_ONCE(area->used, area->used + nslots);
	if (area->used > area->peak)
		WRITE_ONCE(area->peak, area->used);
}

/* Mark used slots as free. */
void swiotlb_area_give(struct io_tlb_bitmap *area, unsigned int index,
		       unsigned int nslots)
{
	unsigned int start = index - area->base, end = start + nslots;

	lockdep_assert_held(&area->lock);

	bitmap_clear(area->map, start, nslots);
	note_run(area, run_start(area, start, RUN_REACH),
		 run_end(area, end, end + RUN_REACH), end - 1);
	WRITE_ONCE(area->used, area->used - nslots);
}

/* Number of free slots at the start of the area, @limit at most. */
unsigned int swiotlb_area_head(struct io_tlb_bitmap *area, unsigned int limit)
{
	lockdep_assert_held(&area->lock);

	return run_end(area, 0, limit);
}

/* Number of free slots at the end of the area, @limit at most. */
unsigned int swiotlb_area_tail(struct io_tlb_bitmap *area, unsigned int limit)
{
	lockdep_assert_held(&area->lock);

	return area->nslots - run_start(area, area->nslots, limit);
}

/**
 * swiotlb_area_runs() - look for a longer free run than any seen so far
 * @area:	The area, locked. Areas must be visited in ascending order.
 * @runs:	What the areas before it held; updated.
 */
void swiotlb_area_runs(struct io_tlb_bitmap *area, struct io_tlb_runs *runs)
{
	unsigned int end = swiotlb_area_head(area, area->nslots);

	runs->open += end;
	runs->longest = max(runs->longest, runs->open);
	if (end == area->nslots)
		return;

	for (;;) {
		const struct io_tlb_fit longer = { .nslots = runs->longest + 1 };
		int word = next_word(area, BIT_WORD(end), fit_score(&longer));
		unsigned int start;

		if (word < 0)
			break;
		start = max_t(unsigned int, end, word * BITS_PER_LONG);
		start = find_next_zero_bit(area->map, area->nslots, start);
		if (start == area->nslots)
			break;
		end = run_end(area, start, area->nslots);
		runs->longest = max(runs->longest, end - start);
	}
	runs->open = swiotlb_area_tail(area, area->nslots);
}
