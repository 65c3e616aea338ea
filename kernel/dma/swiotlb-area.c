// SPDX-License-Identifier: GPL-2.0-only
/*
 * The free slots of one swiotlb area: a bitmap, searched lowest address first.
 *
 * Taking the lowest slots that fit reuses memory while it is in the CPU's
 * cache, and packs long-lived buffers together. On its own it would also make
 * every search crawl through the packed part, so a binary tree sits on top.
 * Each leaf holds an upper bound on the score of any free run that starts in
 * one word of the bitmap, and each inner node the maximum of its children.
 * A free raises the bounds at once. An allocation leaves them alone: the next
 * search that reads a word in vain lowers its bound.
 */

#include <linux/bitmap.h>
#include <linux/lockdep.h>
#include <linux/log2.h>
#include <linux/overflow.h>
#include <linux/string.h>

#include "swiotlb-area.h"

/*
 * Scores stop at one segment, the largest size that drivers are told about.
 * That keeps a free from having to measure all the space around it. A run of
 * RUN_REACH slots has the top score wherever it starts.
 */
#define SCORE_MAX	(2 * IO_TLB_SEGSIZE)
#define RUN_REACH	(IO_TLB_SEGSIZE + 1)

/*
 * A run scores two for each slot, less one if it starts at an odd slot. The
 * most common request is for two slots that form a page, and so the tree tells
 * the holes that hold a page from those that only have its size.
 */
static unsigned int run_score(unsigned int start, unsigned int end)
{
	return min(2 * min(end - start, RUN_REACH) - (start & 1), SCORE_MAX);
}

/* The lowest score of a run that can hold @fit. */
static unsigned int fit_score(struct io_tlb_bitmap *area,
			      const struct io_tlb_fit *fit)
{
	bool even = fit->align_mask && !((fit->align_bits - area->base) & 1);

	return run_score(!even, !even + fit->nslots);
}

static unsigned int nr_leaves(unsigned int nslots)
{
	return roundup_pow_of_two(BITS_TO_LONGS(nslots));
}

static void raise_bound(struct io_tlb_bitmap *area, unsigned int word,
			unsigned int score)
{
	unsigned int node = area->nleaves + word;

	for (; node && area->bounds[node] < score; node /= 2)
		WRITE_ONCE(area->bounds[node], score);
}

static void lower_bound(struct io_tlb_bitmap *area, unsigned int word,
			unsigned int score)
{
	unsigned int node = area->nleaves + word;

	for (; node && area->bounds[node] > score; node /= 2) {
		WRITE_ONCE(area->bounds[node], score);
		score = max_t(unsigned int, score, area->bounds[node ^ 1]);
	}
}

/* The first word from @word on whose bound reaches @score, or -1. */
static int next_word(struct io_tlb_bitmap *area, unsigned int word,
		     unsigned int score)
{
	unsigned int node = area->nleaves + word;

	if (word >= area->nleaves)
		return -1;

	while (area->bounds[node] < score) {
		/* Climb to the first left child, and cross to its sibling. */
		node >>= ffz(node);
		if (!node)
			return -1;
		node++;
	}
	while (node < area->nleaves)
		node = 2 * node + (area->bounds[2 * node] < score);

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

/* Record that the slots from @start to @end are free, in words up to @last. */
static void raise_bounds(struct io_tlb_bitmap *area, unsigned int start,
			 unsigned int end, unsigned int last)
{
	for (; start <= last; start = round_up(start + 1, BITS_PER_LONG))
		raise_bound(area, BIT_WORD(start), run_score(start, end));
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

void swiotlb_area_init(struct io_tlb_bitmap *area, unsigned int base,
		       unsigned int nslots)
{
	memset(area, 0, swiotlb_area_size(nslots));
	spin_lock_init(&area->lock);
	area->base = base;
	area->nslots = nslots;
	area->nleaves = nr_leaves(nslots);
	area->bounds = (u16 *)(area->map + BITS_TO_LONGS(nslots));
	raise_bounds(area, 0, nslots, nslots - 1);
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
	return READ_ONCE(area->bounds[1]) >= fit_score(area, fit) &&
	       fit->nslots <= area->nslots - READ_ONCE(area->used);
}

/* Try the starts from @from to the end of its word. Returns a pool index. */
static int search_word(struct io_tlb_bitmap *area, const struct io_tlb_fit *fit,
		       unsigned int from)
{
	unsigned int stop = min(round_up(from + 1, BITS_PER_LONG), area->nslots);
	unsigned int reach = stop + max(fit->nslots, RUN_REACH);
	unsigned int start, end = from, best = 0;

	while ((start = find_next_zero_bit(area->map, stop, end)) < stop) {
		unsigned int index = swiotlb_next_fit(fit, area->base + start,
						      area->base + stop);
		unsigned int first = index - area->base;

		end = run_end(area, start, reach);
		if (first < stop && first + fit->nslots <= end)
			return index;
		best = max(best, run_score(start, end));
	}

	if (IS_ALIGNED(from, BITS_PER_LONG))
		lower_bound(area, BIT_WORD(from), best);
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
	unsigned int score = fit_score(area, fit);
	int word = BIT_WORD(from);

	lockdep_assert_held(&area->lock);

	for (; (word = next_word(area, word, score)) >= 0; word++) {
		int index;

		from = max_t(unsigned int, from, word * BITS_PER_LONG);
		index = search_word(area, fit, from);
		if (index >= 0)
			return index;
	}
	return -1;
}

/* Mark free slots as used. */
void swiotlb_area_take(struct io_tlb_bitmap *area, unsigned int index,
		       unsigned int nslots)
{
	lockdep_assert_held(&area->lock);

	bitmap_set(area->map, index - area->base, nslots);
	area->cursor = index - area->base + nslots;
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
	raise_bounds(area, run_start(area, start, RUN_REACH),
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
	int word;

	runs->open += end;
	runs->longest = max(runs->longest, runs->open);
	if (end == area->nslots)
		return;

	while ((word = next_word(area, BIT_WORD(end),
				 run_score(1, runs->longest + 2))) >= 0) {
		unsigned int start = max_t(unsigned int, end, word * BITS_PER_LONG);

		start = find_next_zero_bit(area->map, area->nslots, start);
		if (start == area->nslots)
			break;
		end = run_end(area, start, area->nslots);
		runs->longest = max(runs->longest, end - start);
	}
	runs->open = swiotlb_area_tail(area, area->nslots);
}
