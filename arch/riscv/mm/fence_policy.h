/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * When a hart fences for an entry that became valid or gained rights, and how
 * widely it fences after a spurious fault.
 *
 * This file touches no hardware, so that its tests run on any architecture.
 * Each hart has its own state. An interrupt may update it in the middle of a
 * call; that can misjudge a cost, but not withhold a retry.
 */
#ifndef _RISCV_MM_FENCE_POLICY_H
#define _RISCV_MM_FENCE_POLICY_H

#include <linux/bits.h>
#include <linux/minmax.h>
#include <linux/percpu.h>
#include <linux/types.h>

enum fence_mode {
	FENCE_EAGER,	/* every new entry and upgrade; a hart starts here */
	FENCE_FAULT,	/* the address that faulted, and upgrades */
	FENCE_UPGRADE,	/* upgrades */
	FENCE_LAZY,	/* nothing */
	NR_FENCE_MODES
};

enum fence_scope {
	FENCE_NO_RETRY,
	FENCE_PAGE,
	FENCE_ASID,
	FENCE_ALL,
};

/*
 * A spurious fault costs a trap on top of its fence. Leaving the fence out of
 * a page fault saved a fifth of the fault on silicon, so a trap is worth about
 * five fences. Eight errs towards eager fences, whose cost is known.
 */
#define FENCE_TRAP_COST		8
/* A burst of 128 spurious faults is forgiven. */
#define FENCE_MAX_DEBT		(128 * FENCE_TRAP_COST)
/*
 * Pages that a hart fences after it fell back, before it tries its chosen mode
 * again. One odd workload does not slow it for good, and each failed trial adds
 * a fraction of a percent to its traps.
 */
#define FENCE_EAGER_PAGES	BIT(20)
/*
 * The third retry follows a full fence, after which the architecture leaves no
 * excuse to fault. The further ones allow for separate faults on one address
 * that look like repeats. The limit keeps a malformed entry from becoming an
 * endless loop with interrupts off.
 */
#define FENCE_MAX_RETRIES	16

/**
 * struct fence_policy - one hart's state; all zero is valid, and eager
 * @mode: what the hart does now
 * @chosen: what the probe or the user asked for
 * @forced: the user asked, so never fall back
 * @debt: what spurious faults have cost beyond the fences saved, in fences
 * @eager_left: pages to fence before returning to @chosen
 * @first: lowest page number left unfenced since the last real fault
 * @end: one more than the highest, or 0 if there is none
 * @retry_page: page number of the last spurious fault
 * @retry_asid: its address space
 * @retries: how often it has faulted in a row
 */
struct fence_policy {
	enum fence_mode mode;
	enum fence_mode chosen;
	bool forced;
	unsigned int debt;
	unsigned int eager_left;
	unsigned long first;
	unsigned long end;
	unsigned long retry_page;
	unsigned long retry_asid;
	unsigned int retries;
};

DECLARE_PER_CPU(struct fence_policy, riscv_fence_policy);

static inline enum fence_mode fence_mode_for(bool keeps_invalid, bool keeps_rights)
{
	if (keeps_invalid)
		return FENCE_FAULT;
	return keeps_rights ? FENCE_UPGRADE : FENCE_LAZY;
}

static inline void fence_policy_init(struct fence_policy *p, enum fence_mode mode, bool forced)
{
	*p = (struct fence_policy){ .mode = mode, .chosen = mode, .forced = forced };
}

static inline void fence_policy_skip(struct fence_policy *p, unsigned long page, unsigned int nr)
{
	p->first = p->end ? min(p->first, page) : page;
	p->end = max(p->end, page + nr);
	p->debt -= min(p->debt, nr);
}

/* @nr entries became valid, from page number @page. Returns whether to fence them. */
static inline bool fence_policy_map(struct fence_policy *p, unsigned long page, unsigned int nr)
{
	p->retries = 0;
	if (p->mode != FENCE_EAGER) {
		fence_policy_skip(p, page, nr);
		return false;
	}

	p->eager_left -= min(p->eager_left, nr);
	if (!p->eager_left)
		p->mode = p->chosen;
	return true;
}

/* @nr valid entries gained rights. Returns whether to fence them. */
static inline bool fence_policy_upgrade(struct fence_policy *p, unsigned long page, unsigned int nr)
{
	p->retries = 0;
	if (p->mode != FENCE_LAZY)
		return true;

	fence_policy_skip(p, page, nr);
	return false;
}

/* The hart took a fault that the page tables explain. */
static inline void fence_policy_real_fault(struct fence_policy *p)
{
	p->retries = 0;
	p->end = 0;
}

/* A fault on an invalid entry has been handled. Returns whether to fence its address. */
static inline bool fence_policy_after_fault(const struct fence_policy *p)
{
	return p->mode == FENCE_FAULT;
}

/*
 * The hart took a fault that the page tables do not explain. Returns the fence
 * to issue before retrying. A fence with an address covers only leaf entries,
 * and one with an ASID no global ones, so each repeat widens it.
 */
static inline enum fence_scope fence_policy_retry(struct fence_policy *p, unsigned long page,
						  unsigned long asid, unsigned int max_retries)
{
	if (page != p->retry_page || asid != p->retry_asid)
		p->retries = 0;
	p->retry_page = page;
	p->retry_asid = asid;

	if (p->retries >= max_retries)
		return FENCE_NO_RETRY;
	p->retries++;
	return min_t(unsigned int, p->retries, FENCE_ALL);
}

/*
 * Charge a spurious fault to the hart. Returns true if that made it fall back.
 *
 * A hart that caches invalid entries may hold them for long, so all its faults
 * count. On any other, most come from a race with another hart, which local
 * fences would not have prevented. There only the pages that it has just
 * skipped count: they show that the probe was wrong.
 */
static inline bool fence_policy_charge(struct fence_policy *p, unsigned long page)
{
	if (p->forced || p->mode == FENCE_EAGER)
		return false;
	if (p->mode != FENCE_FAULT && (page < p->first || page >= p->end))
		return false;

	p->debt += FENCE_TRAP_COST;
	if (p->debt <= FENCE_MAX_DEBT)
		return false;

	p->eager_left = FENCE_EAGER_PAGES;
	p->mode = FENCE_EAGER;
	p->debt = 0;
	return true;
}

#endif /* _RISCV_MM_FENCE_POLICY_H */
