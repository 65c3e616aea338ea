/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _X86_SGX_AHEAD_H
#define _X86_SGX_AHEAD_H

#include "ahead_policy.h"

struct sgx_encl;
struct vm_area_struct;

#ifdef CONFIG_X86_SGX_FAULT_AHEAD

/**
 * struct sgx_ahead - an enclave's fault-ahead state
 * @runs:	its recent faults, under encl->lock
 * @scan_delay:	windows to refuse before the next full scan, under encl->lock
 * @nr_unused:	pages with the unused mark, under the lock of encl->page_array
 */
struct sgx_ahead {
	struct sgx_runs runs;
	unsigned int scan_delay;
	unsigned int nr_unused;
};

void sgx_fault_ahead(struct vm_area_struct *vma, unsigned long addr);
void sgx_ahead_used(struct sgx_encl *encl, unsigned long addr);
void sgx_ahead_update(struct sgx_encl *encl, unsigned long start, unsigned long end);
bool sgx_ahead_is_unused(struct sgx_encl *encl, unsigned long addr);

#else

struct sgx_ahead { };

static inline void sgx_fault_ahead(struct vm_area_struct *vma, unsigned long addr) { }
static inline void sgx_ahead_used(struct sgx_encl *encl, unsigned long addr) { }
static inline void sgx_ahead_update(struct sgx_encl *encl, unsigned long start,
				    unsigned long end) { }

static inline bool sgx_ahead_is_unused(struct sgx_encl *encl, unsigned long addr)
{
	return false;
}

#endif

#endif /* _X86_SGX_AHEAD_H */
