/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How to accept a range of memory. The kernel, the decompressor and the tests
 * share this, so it uses no per-CPU data, static keys, tracing or printk.
 */
#ifndef _ASM_X86_SHARED_TDX_ACCEPT_H
#define _ASM_X86_SHARED_TDX_ACCEPT_H

#include <linux/align.h>
#include <linux/compiler.h>
#include <linux/processor.h>
#include <linux/sizes.h>
#include <asm/shared/tdx.h>
#include <asm/shared/tdx_status.h>

/*
 * "Busy" means that the host holds the Secure EPT entry, or has been promised
 * it next. That ends within microseconds unless the host thread is preempted.
 * Giving up is fatal, so allow for that: at about a microsecond a call, this
 * is a second, which is well short of the hard lockup detector's ten.
 */
#define TDX_ACCEPT_BUSY_RETRIES		1000000

typedef u64 (*tdx_accept_call_t)(u64 operand);

void tdx_accept_memory_or_panic(phys_addr_t start, phys_addr_t end);

static __always_inline u64 tdx_ps_bytes(unsigned int size)
{
	return (u64)SZ_4K << (9 * size);
}

static __always_inline bool tdx_status_busy(u64 status)
{
	return TDX_STATUS_CODE(status) == TDX_OPERAND_BUSY ||
	       TDX_STATUS_CODE(status) == TDX_OPERAND_BUSY_HOST_PRIORITY;
}

static __always_inline u64 tdx_accept_page(tdx_accept_call_t call, u64 operand)
{
	unsigned int retries = TDX_ACCEPT_BUSY_RETRIES;
	u64 status;

	while (tdx_status_busy(status = call(operand)) && retries--)
		cpu_relax();

	return status;
}

/**
 * tdx_accept_range() - Accept memory with the largest pages that work.
 * @call: Issues TDG.MEM.PAGE.ACCEPT.
 * @pos: The first address. Advanced past all that is accepted.
 * @end: The first address not to accept.
 * @refused_1g: Whether the module is known not to take 1 GiB. Set when that
 *	turns out to be so. CPUs may share it without a lock.
 *
 * Large pages come first because a small accept makes the host split its
 * mapping for good.
 *
 * Return: 0, or the status of the call that failed at *@pos. "Already accepted"
 * is a failure although the ABI does not flag it as an error: memory that we
 * take for unaccepted and is not may hold live data, which a host could have us
 * zero by remapping the page before the next such call.
 */
static __always_inline u64 tdx_accept_range(tdx_accept_call_t call, phys_addr_t *pos,
					    phys_addr_t end, bool *refused_1g)
{
	unsigned int size = TDX_PS_1G;

	while (*pos < end) {
		u64 bytes = tdx_ps_bytes(size);
		u64 status;

		if (!IS_ALIGNED(*pos, bytes) || end - *pos < bytes ||
		    (size == TDX_PS_1G && READ_ONCE(*refused_1g))) {
			if (size == TDX_PS_4K)
				return TDX_OPERAND_INVALID;
			size--;
			continue;
		}

		status = tdx_accept_page(call, *pos | size);
		if (!status) {
			*pos += bytes;
			size = TDX_PS_1G;
		} else if (size == TDX_PS_1G &&
			   TDX_STATUS_CODE(status) == TDX_OPERAND_INVALID) {
			WRITE_ONCE(*refused_1g, true);
			size--;
		} else if (size != TDX_PS_4K &&
			   TDX_STATUS_CODE(status) == TDX_PAGE_SIZE_MISMATCH) {
			size--;
		} else {
			return status;
		}
	}

	return 0;
}

#endif /* _ASM_X86_SHARED_TDX_ACCEPT_H */
