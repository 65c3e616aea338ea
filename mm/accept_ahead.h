/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _MM_ACCEPT_AHEAD_H
#define _MM_ACCEPT_AHEAD_H

#include <linux/errno.h>
#include <linux/types.h>

struct zone;

#ifdef CONFIG_UNACCEPTED_MEMORY_AHEAD

bool accept_ahead(struct zone *zone, long surplus);
int accept_ahead_parse(const char *mode);

#else

static inline bool accept_ahead(struct zone *zone, long surplus)
{
	return false;
}

static inline int accept_ahead_parse(const char *mode)
{
	return -EINVAL;
}

#endif /* CONFIG_UNACCEPTED_MEMORY_AHEAD */
#endif /* _MM_ACCEPT_AHEAD_H */
