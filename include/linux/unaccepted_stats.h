/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_UNACCEPTED_STATS_H
#define _LINUX_UNACCEPTED_STATS_H

#include <linux/types.h>

#ifdef CONFIG_UNACCEPTED_MEMORY_STATS

u64 unaccepted_stats_clock(void);
void unaccepted_stats_waited(u64 since);
void unaccepted_stats_accepted(phys_addr_t start, u64 bytes, s64 ns,
			       bool background, bool had_irqs_on);

#else

static inline u64 unaccepted_stats_clock(void)
{
	return 0;
}

static inline void unaccepted_stats_waited(u64 since)
{
}

static inline void unaccepted_stats_accepted(phys_addr_t start, u64 bytes, s64 ns,
					     bool background, bool had_irqs_on)
{
}

#endif /* CONFIG_UNACCEPTED_MEMORY_STATS */
#endif /* _LINUX_UNACCEPTED_STATS_H */
