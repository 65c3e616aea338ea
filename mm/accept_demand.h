/* SPDX-License-Identifier: GPL-2.0-only */
/* How much memory accept-ahead should hold in reserve. */
#ifndef _MM_ACCEPT_DEMAND_H
#define _MM_ACCEPT_DEMAND_H

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <asm/page.h>

/**
 * struct accept_demand - How fast a zone is filling up.
 * @pages: The pages that it would use in one horizon at its recent rate.
 * @free: Its free pages, accepted or not, at the last update.
 * @time: When that was.
 */
struct accept_demand {
	unsigned long pages;
	unsigned long free;
	u64 time;
};

/*
 * A leaky bucket: net growth flows in, and pages / horizon leaks out for each
 * tick. Solving for the new level, rather than leaking from the old one, makes
 * a steady rate settle at rate * horizon however rarely it is sampled. So no
 * timer is needed, and an idle guest is never woken.
 *
 * Frees count against allocations, because churn needs no new memory.
 * Accepting a page does not change @free, so the workers do not feed back.
 */
static inline void accept_demand_update(struct accept_demand *d, unsigned long free,
					u64 now, unsigned long horizon)
{
	u64 level = max_t(long, d->pages + d->free - free, 0);

	d->pages = horizon ? div64_u64(level * horizon, horizon + (now - d->time)) : 0;
	d->free = free;
	d->time = now;
}

/*
 * The host pays for a reserve that is never used, so keep it to 2% of RAM.
 * 256 MiB is half a second of accepting on one CPU: enough to ride out any
 * delay in scheduling the workers, however large the guest.
 */
static inline unsigned long accept_default_cap(unsigned long total_pages)
{
	return min_t(unsigned long, total_pages / 50, SZ_256M / PAGE_SIZE);
}

/* Accepted memory stays accepted, so zones cannot lend each other their share. */
static inline unsigned long accept_zone_cap(unsigned long cap, unsigned long zone_pages,
					    unsigned long total_pages)
{
	if (zone_pages >= total_pages)
		return cap;
	return mul_u64_u64_div_u64(cap, zone_pages, total_pages);
}

#endif /* _MM_ACCEPT_DEMAND_H */
