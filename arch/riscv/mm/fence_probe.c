// SPDX-License-Identifier: GPL-2.0-only
/* Find out, by trying, which page table entries a hart keeps after a fault. */

#include <linux/delay.h>
#include <linux/irqflags.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include <asm/csr.h>
#include <asm/tlbflush.h>

#include "fence_probe.h"

/* The majority decides: firmware or a hypervisor may evict an entry at any time. */
#define PROBE_ROUNDS	7

/*
 * The kernel's trap handler would cure the very fault that we look for, so
 * point stvec just past the store. With interrupts off, a trap changes nothing
 * that is live.
 */
static bool store_faults(u32 *addr)
{
	unsigned long faulted, stvec;

	asm volatile("	lla	%[stvec], 1f\n"
		     "	csrrw	%[stvec], " __stringify(CSR_STVEC) ", %[stvec]\n"
		     "	li	%[faulted], 1\n"
		     "	sw	zero, 0(%[addr])\n"
		     "	li	%[faulted], 0\n"
		     "	.balign	4\n"
		     "1:	csrw	" __stringify(CSR_STVEC) ", %[stvec]\n"
		     : [faulted] "=&r" (faulted), [stvec] "=&r" (stvec)
		     : [addr] "r" (addr)
		     : "memory");
	return faulted;
}

/* Fault on an entry that lacks @bit, set @bit without a fence, and try again. */
static bool faults_twice(u32 *addr, unsigned long bit)
{
	pte_t *ptep = virt_to_kpte((unsigned long)addr);
	pte_t saved = ptep_get(ptep);
	/* Like the user entries in question, this one is not global. */
	unsigned long entry = pte_val(saved) & ~_PAGE_GLOBAL;
	bool twice;

	guard(irqsave)();

	/* On rv32 this copies the vmalloc tables to the address space in use. */
	WRITE_ONCE(*addr, 0);

	set_pte(ptep, __pte(entry & ~bit));
	local_flush_tlb_page((unsigned long)addr);
	twice = store_faults(addr);

	set_pte(ptep, __pte(entry));
	/*
	 * A walk may overtake the store even if nothing is cached. Let the
	 * store drain, as it does on the way back from a real fault.
	 */
	mb();
	udelay(1);
	twice &= store_faults(addr);

	set_pte(ptep, saved);
	local_flush_tlb_page((unsigned long)addr);
	return twice;
}

static bool keeps_entry_without(u32 *addr, unsigned long bit)
{
	int round, kept = 0;

	for (round = 0; round < PROBE_ROUNDS; round++)
		kept += faults_twice(addr, bit);
	return kept > PROBE_ROUNDS / 2;
}

/**
 * fence_probe_hart() - probe the hart that the caller is bound to
 * @result: filled in on success
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
int fence_probe_hart(struct fence_probe *result)
{
	u32 *page = vmalloc(PAGE_SIZE);

	if (!page)
		return -ENOMEM;

	result->keeps_invalid = keeps_entry_without(page, _PAGE_PRESENT);
	result->keeps_rights = keeps_entry_without(page, _PAGE_WRITE);
	vfree(page);
	return 0;
}
