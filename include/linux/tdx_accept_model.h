/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _LINUX_TDX_ACCEPT_MODEL_H
#define _LINUX_TDX_ACCEPT_MODEL_H

#include <linux/types.h>

struct page;

#if defined(CONFIG_INTEL_TDX_ACCEPT_MODEL) && !defined(__BOOT_COMPRESSED)

void tdx_accept_model_init(void);
bool tdx_accept_model_active(void);
u64 tdx_accept_model_call(u64 operand);
void tdx_accept_model_check(struct page *page, unsigned int order);

#else

static inline void tdx_accept_model_init(void)
{
}

static inline bool tdx_accept_model_active(void)
{
	return false;
}

static inline u64 tdx_accept_model_call(u64 operand)
{
	return 0;
}

static inline void tdx_accept_model_check(struct page *page, unsigned int order)
{
}

#endif
#endif /* _LINUX_TDX_ACCEPT_MODEL_H */
