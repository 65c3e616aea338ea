/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Unaccepted memory reaches the free lists in chunks of MAX_PAGE_ORDER:
 *
 *	next_unaccepted_chunk()		choose one
 *	accept_memory()			accept it
 *	free_accepted_chunk()		move it to the free lists
 *
 * Nobody owns the chunk in between. It stays on the zone's unaccepted list, so
 * it counts as free, page isolation sees it, and anybody may finish it. It is
 * therefore fine to be preempted, or to give up, between the steps and between
 * units. During the last step it is briefly on no list, as is any page that is
 * being freed.
 */
#ifndef _MM_UNACCEPTED_H
#define _MM_UNACCEPTED_H

#include <linux/mmzone.h>

#define ACCEPT_CHUNK_SIZE	(PAGE_SIZE << MAX_PAGE_ORDER)

#ifdef CONFIG_UNACCEPTED_MEMORY

static inline bool zone_has_unaccepted(struct zone *zone)
{
	return !list_empty(&zone->unaccepted_pages);
}

long zone_accepted_free_pages(struct zone *zone, unsigned int order);
bool next_unaccepted_chunk(struct zone *zone, unsigned long *pfn);
void free_accepted_chunk(struct zone *zone, unsigned long pfn);

#else

static inline bool zone_has_unaccepted(struct zone *zone)
{
	return false;
}

#endif /* CONFIG_UNACCEPTED_MEMORY */
#endif /* _MM_UNACCEPTED_H */
