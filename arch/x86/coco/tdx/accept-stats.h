/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _X86_COCO_TDX_ACCEPT_STATS_H
#define _X86_COCO_TDX_ACCEPT_STATS_H

#include <linux/types.h>

#if defined(CONFIG_UNACCEPTED_MEMORY_STATS) && !defined(__BOOT_COMPRESSED)
void tdx_accept_count(u64 operand, u64 status);
#else
static inline void tdx_accept_count(u64 operand, u64 status)
{
}
#endif

#endif /* _X86_COCO_TDX_ACCEPT_STATS_H */
