/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_UNACCEPTED_CLAIM_H
#define _LINUX_UNACCEPTED_CLAIM_H

#include <linux/bitops.h>
#include <linux/unaccepted_range.h>

bool accept_memory_step(phys_addr_t start, unsigned long size, bool background);

enum unaccepted_pick {
	UNACCEPTED_NONE,
	UNACCEPTED_PICKED,
	UNACCEPTED_BUSY,
};

static inline bool unaccepted_claimed(const struct list_head *claims, unsigned long unit)
{
	const struct accept_range *claim;

	list_for_each_entry(claim, claims, list) {
		if (unit >= claim->start && unit < claim->end)
			return true;
	}
	return false;
}

/**
 * unaccepted_pick() - Choose the units to accept next.
 * @bitmap: The unaccepted units.
 * @claims: The ranges that other CPUs are accepting.
 * @want: The units that the caller needs.
 * @batch: The most units to choose; at least 1.
 * @pick: Set to the choice.
 *
 * The choice is the highest run of unaccepted units that nobody has claimed.
 * Going downwards keeps CPUs out of each other's way. They take neighbouring
 * chunks in ascending order, and the one unit that two of them need is the
 * guard of the lower chunk. The CPU that started first does that unit first,
 * and it is long done when the other CPU gets there last.
 *
 * Return: %UNACCEPTED_PICKED; %UNACCEPTED_NONE if all of @want is accepted; or
 * %UNACCEPTED_BUSY if all that is left is claimed, with one such unit in @pick.
 */
static inline enum unaccepted_pick
unaccepted_pick(const unsigned long *bitmap, const struct list_head *claims,
		const struct accept_range *want, unsigned long batch,
		struct accept_range *pick)
{
	enum unaccepted_pick ret = UNACCEPTED_NONE;
	unsigned long unit = want->end;

	while (unit-- > want->start) {
		if (!test_bit(unit, bitmap))
			continue;

		pick->start = unit;
		pick->end = unit + 1;
		if (unaccepted_claimed(claims, unit)) {
			ret = UNACCEPTED_BUSY;
			continue;
		}

		while (--batch && pick->start > want->start &&
		       test_bit(pick->start - 1, bitmap) &&
		       !unaccepted_claimed(claims, pick->start - 1))
			pick->start--;
		return UNACCEPTED_PICKED;
	}

	return ret;
}

#endif /* _LINUX_UNACCEPTED_CLAIM_H */
