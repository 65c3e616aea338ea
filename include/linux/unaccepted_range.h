/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _LINUX_UNACCEPTED_RANGE_H
#define _LINUX_UNACCEPTED_RANGE_H

#include <linux/efi.h>
#include <linux/list.h>
#include <linux/mm.h>

/* The units [start, end) of the unaccepted memory bitmap. */
struct accept_range {
	struct list_head list;
	unsigned long start;
	unsigned long end;
};

/**
 * unaccepted_units() - Find the units that using some memory depends on.
 * @table: The unaccepted memory table.
 * @start: Physical address of the memory.
 * @size: Its size in bytes.
 * @units: Set to the units.
 *
 * These are the units of every page that the memory touches, and of the page
 * after them: see the comment on load_unaligned_zeropad() in
 * drivers/firmware/efi/unaccepted_memory.c.
 *
 * Return: false if the bitmap covers none of them.
 */
static inline bool unaccepted_units(const struct efi_unaccepted_memory *table,
				    phys_addr_t start, unsigned long size,
				    struct accept_range *units)
{
	u64 guard = PAGE_ALIGN(start + size);

	if (guard < table->phys_base)
		return false;

	start = max_t(u64, start, table->phys_base);
	units->start = div_u64(start - table->phys_base, table->unit_size);
	units->end = min(div_u64(guard - table->phys_base, table->unit_size) + 1,
			 table->size * BITS_PER_BYTE);

	return units->start < units->end;
}

#endif /* _LINUX_UNACCEPTED_RANGE_H */
