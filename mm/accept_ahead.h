/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _MM_ACCEPT_AHEAD_H
#define _MM_ACCEPT_AHEAD_H

#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/types.h>

struct zone;

#ifdef CONFIG_UNACCEPTED_MEMORY_AHEAD

#define ACCEPT_CAP_DEFAULT	ULONG_MAX

/**
 * struct accept_tunables - The settings in /sys/kernel/mm/accept_ahead.
 * @max_workers: The most workers for each node.
 * @horizon_ms: The reserve is what a zone would use in this time.
 * @cap_pages: The most that all reserves add up to, or %ACCEPT_CAP_DEFAULT.
 * @background: Accept all memory.
 */
struct accept_tunables {
	unsigned int max_workers;
	unsigned int horizon_ms;
	unsigned long cap_pages;
	bool background;
};

/* For the page allocator. */
bool accept_ahead(struct zone *zone, unsigned int order);
int accept_ahead_parse(const char *mode);

/* For accept_ahead_sysfs.c. */
extern struct accept_tunables accept_tunables;
unsigned long accept_ahead_cap(void);
unsigned long accept_ahead_reserve(void);
int accept_ahead_update(void);
int accept_ahead_sysfs_init(void);

#else

static inline bool accept_ahead(struct zone *zone, unsigned int order)
{
	return false;
}

static inline int accept_ahead_parse(const char *mode)
{
	return -EINVAL;
}

#endif /* CONFIG_UNACCEPTED_MEMORY_AHEAD */
#endif /* _MM_ACCEPT_AHEAD_H */
