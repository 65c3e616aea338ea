/* SPDX-License-Identifier: GPL-2.0 */
/*
 * MADV_WILLNEED on an enclave. This cannot go through fadvise(): an enclave is
 * addressed by virtual address, and every mapping of it may have offset 0.
 */
#ifndef _LINUX_SGX_WILLNEED_H
#define _LINUX_SGX_WILLNEED_H

#include <linux/types.h>

struct vm_area_struct;

#ifdef CONFIG_X86_SGX_WILLNEED

bool vma_is_sgx(const struct vm_area_struct *vma);
long sgx_willneed(struct vm_area_struct *vma, unsigned long start, unsigned long end);

#else

static inline bool vma_is_sgx(const struct vm_area_struct *vma)
{
	return false;
}

static inline long sgx_willneed(struct vm_area_struct *vma, unsigned long start,
				unsigned long end)
{
	return 0;
}

#endif

#endif /* _LINUX_SGX_WILLNEED_H */
