// SPDX-License-Identifier: GPL-2.0
/*
 * EPCM access control, on an MMU that knows nothing of it.
 *
 * A CPU checks the EPCM when it fills a TLB entry, and flushes the TLB when it
 * enters an enclave. Here the PTE plays the TLB entry. The kernel maps enclave
 * pages without _PAGE_USER, so the first access faults. If the EPCM allows the
 * access, the model grants it: it sets _PAGE_USER, and withholds what the EPCM
 * forbids. The next entry after a change to the EPCM revokes the grant.
 *
 * The model never installs or removes a PTE, so one that the driver has left
 * behind stays, and fails the EPCM check as it would on hardware.
 */

#include <linux/mm.h>
#include <asm/tlbflush.h>
#include "../encl.h"
#include "model.h"

/* What the kernel allows and a grant withholds. The MMU ignores these bits. */
#define _PAGE_WITHHELD_WRITE	BIT_ULL(52)
#define _PAGE_WITHHELD_EXEC	BIT_ULL(53)

pgprot_t sgx_model_page_prot(struct vm_area_struct *vma, pgprot_t prot)
{
	if (vma->vm_ops != &sgx_vm_ops)
		return prot;

	return __pgprot(pgprot_val(prot) & ~_PAGE_USER);
}

/* The PTE as the kernel wrote it. */
static pteval_t ungranted(pteval_t pte)
{
	if (pte & _PAGE_WITHHELD_WRITE)
		pte |= _PAGE_RW;
	if (pte & _PAGE_WITHHELD_EXEC)
		pte &= ~_PAGE_NX;

	return pte & ~(_PAGE_USER | _PAGE_WITHHELD_WRITE | _PAGE_WITHHELD_EXEC);
}

static pteval_t granted(pteval_t pte, u64 flags)
{
	pte = ungranted(pte) | _PAGE_USER;

	/* A dirty PTE without _PAGE_RW would map a shadow stack. */
	if (pte & _PAGE_RW && !(flags & SGX_SECINFO_W))
		pte = (pte & ~(_PAGE_RW | _PAGE_DIRTY)) | _PAGE_WITHHELD_WRITE;
	if (!(pte & _PAGE_NX) && !(flags & SGX_SECINFO_X))
		pte |= (_PAGE_NX & __supported_pte_mask) | _PAGE_WITHHELD_EXEC;

	return pte;
}

/**
 * struct walk - the result of a page walk
 * @ptep:	the PTE
 * @pte:	its value
 * @page:	the EPC page that it maps
 */
struct walk {
	pte_t *ptep;
	pteval_t pte;
	struct sgx_epcm *page;
};

/*
 * Returns whether @address is mapped, and sets @walk->page if it is to the EPC.
 * Like GUP-fast, this keeps the tables alive by having interrupts off.
 */
static bool walk_tables(unsigned long address, struct walk *walk)
{
	pgd_t pgd = pgdp_get(pgd_offset(current->mm, address));
	p4d_t p4d;
	pud_t pud;
	pmd_t pmd;

	lockdep_assert_irqs_disabled();
	walk->page = NULL;

	if (!pgd_present(pgd))
		return false;
	p4d = p4dp_get(p4d_offset(&pgd, address));
	if (!p4d_present(p4d))
		return false;
	pud = pudp_get(pud_offset(&p4d, address));
	if (!pud_present(pud) || pud_leaf(pud))
		return pud_present(pud);
	pmd = pmdp_get(pmd_offset(&pud, address));
	if (!pmd_present(pmd) || pmd_leaf(pmd))
		return pmd_present(pmd);

	walk->ptep = pte_offset_kernel(&pmd, address);
	walk->pte = ptep_get(walk->ptep).pte;
	if (!(walk->pte & _PAGE_PRESENT))
		return false;

	walk->page = sgx_epcm_of_pfn(PHYS_PFN(walk->pte & PTE_PFN_MASK));

	return true;
}

/* Like the MMU, take no lock, and start again if the PTE has changed. */
static int update_pte(struct walk *walk, pteval_t pte)
{
	if (pte != walk->pte && cmpxchg(&walk->ptep->pte, walk->pte, pte) != walk->pte)
		return -EAGAIN;

	walk->pte = pte;

	return 0;
}

static int page_fault(struct sgx_model_cpu *cpu, unsigned long address, unsigned long code)
{
	cpu->fault_address = address;
	cpu->fault_code = code | X86_PF_USER;

	return SGX_MODEL_PF;
}

int sgx_model_epcm_fault(struct sgx_model_cpu *cpu, unsigned long address,
			 unsigned long access)
{
	return page_fault(cpu, address, access | X86_PF_PROT | X86_PF_SGX);
}

/* The check of ordinary paging, which comes before that of the EPCM. */
static int check_pte(struct sgx_model_cpu *cpu, struct walk *walk, unsigned long address,
		     unsigned long access)
{
	pteval_t pte = ungranted(walk->pte);

	if ((access & X86_PF_WRITE && !(pte & _PAGE_RW)) ||
	    (access & X86_PF_INSTR && pte & _PAGE_NX))
		/* The fault handler may widen this PTE, so it must not be a grant. */
		return update_pte(walk, pte) ?: page_fault(cpu, address, access | X86_PF_PROT);

	return update_pte(walk, walk->pte | _PAGE_ACCESSED);
}

/**
 * sgx_model_translate() - Find the EPC page behind an operand of ENCLU
 * @cpu:	receives the details of a page fault
 * @address:	the operand
 * @access:	0 to read, %X86_PF_WRITE or %X86_PF_INSTR
 * @page:	receives the page, whose EPCM entry is for the caller to check
 *
 * Return: 0, a fault, or -EAGAIN to execute the instruction again.
 */
int sgx_model_translate(struct sgx_model_cpu *cpu, unsigned long address,
			unsigned long access, struct sgx_epcm **page)
{
	struct walk walk;

	if (address >= TASK_SIZE_MAX)
		return SGX_MODEL_GP;
	if (!walk_tables(address, &walk))
		return page_fault(cpu, address, access);
	if (!walk.page)
		return sgx_model_epcm_fault(cpu, address, access);

	*page = walk.page;

	return check_pte(cpu, &walk, address, access);
}

/**
 * sgx_model_grant() - Look into a protection fault from user mode
 * @cpu:	the CPU that took it
 * @address:	the address
 * @access:	0 to read, %X86_PF_WRITE or %X86_PF_INSTR
 *
 * Return:
 * - 0 or -EAGAIN:	Execute the instruction again.
 * - %SGX_MODEL_PF:	Hardware would fault too, as @cpu describes.
 * - -ENOENT:		The page is not in the EPC.
 * - -EPERM:		It is, but the CPU is not in an enclave.
 */
int sgx_model_grant(struct sgx_model_cpu *cpu, unsigned long address, unsigned long access)
{
	u64 needed = access & X86_PF_WRITE ? SGX_SECINFO_W :
		     access & X86_PF_INSTR ? SGX_SECINFO_X : SGX_SECINFO_R;
	struct walk walk;
	int ret;

	if (!walk_tables(address, &walk))
		return -EAGAIN;
	if (!walk.page)
		return -ENOENT;
	ret = check_pte(cpu, &walk, address, access);
	if (ret)
		return ret;
	if (!cpu->encl)
		return -EPERM;

	raw_spin_lock(&sgx_model_lock);
	if (sgx_epcm_allows(walk.page, cpu->encl, address, SGX_SECINFO_REG | needed)) {
		walk.page->granted = true;
		ret = update_pte(&walk, granted(walk.pte, walk.page->flags));
	} else {
		ret = sgx_model_epcm_fault(cpu, address, access);
	}
	raw_spin_unlock(&sgx_model_lock);

	return ret;
}

static int revoke_pte(pte_t *ptep, unsigned long address, void *unused)
{
	pteval_t pte = ptep_get(ptep).pte;

	while (pte & _PAGE_USER && !try_cmpxchg(&ptep->pte, &pte, ungranted(pte)))
		;

	return 0;
}

/* Take back the current address space's grants in a range. May sleep. */
void sgx_model_revoke(const struct sgx_model_stale *stale)
{
	VMA_ITERATOR(vmi, current->mm, stale->start);
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	unsigned long start, end;

	mmap_read_lock(mm);
	for_each_vma_range(vmi, vma, stale->end) {
		start = max(vma->vm_start, stale->start);
		end = min(vma->vm_end, stale->end);
		if (vma->vm_ops == &sgx_vm_ops)
			apply_to_existing_page_range(mm, start, end - start, revoke_pte, NULL);
	}
	mmap_read_unlock(mm);
}

/**
 * sgx_model_flush() - Drop stale translations on the way into an enclave
 * @cpu:	this CPU
 * @encl:	the enclave
 * @revoked:	what the caller has passed to sgx_model_revoke(), or zeroes
 *
 * This flushes only the local TLB. An IPI from the model would chase the other
 * CPUs out of the enclave, and so hide one that the driver forgot.
 *
 * Return: false if the caller must first revoke the range now in @revoked.
 */
bool sgx_model_flush(struct sgx_model_cpu *cpu, struct sgx_model_enclave *encl,
		     struct sgx_model_stale *revoked)
{
	u64 mm_id = current->mm->context.ctx_id;

	if (revoked->seq == encl->stale.seq) {
		encl->stale.start = ULONG_MAX;
		encl->stale.end = 0;
		encl->mm_id = mm_id;
	} else if (encl->mm_id != mm_id) {
		revoked->start = encl->base;
		revoked->end = encl->base + encl->size;
		revoked->seq = encl->stale.seq;
		return false;
	} else if (encl->stale.start < encl->stale.end) {
		*revoked = encl->stale;
		return false;
	}

	if (cpu->tlb_mm_id != mm_id || cpu->tlb_seq != encl->stale.seq) {
		cpu->tlb_mm_id = mm_id;
		cpu->tlb_seq = encl->stale.seq;
		flush_tlb_local();
	}

	return true;
}
