/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The places where the software model of SGX stands in for the CPU.
 * See Documentation/arch/x86/sgx-model.rst.
 */
#ifndef _LINUX_SGX_MODEL_H
#define _LINUX_SGX_MODEL_H

#include <linux/instrumentation.h>
#include <linux/mm_types.h>
#include <linux/percpu.h>
#include <linux/ptrace.h>

/* Call these only if sgx_model_active(). */
int sgx_model_encls(unsigned int leaf, unsigned long *rbx, unsigned long rcx,
		    unsigned long rdx);
void sgx_model_cpuid(u32 subleaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
void sgx_model_set_lepubkeyhash(const u64 *hash);
pgprot_t sgx_model_page_prot(struct vm_area_struct *vma, pgprot_t prot);
bool sgx_model_invalid_op(struct pt_regs *regs);
bool sgx_model_page_fault(struct pt_regs *regs, unsigned long *error_code,
			  unsigned long *address);

#ifdef CONFIG_X86_SGX_MODEL

extern bool sgx_model_enabled;
DECLARE_PER_CPU(bool, sgx_model_exit_deferred);

void __sgx_model_interrupt(struct pt_regs *regs);
void sgx_model_raise_page_fault(struct pt_regs *regs, unsigned long error_code,
				unsigned long address);

static __always_inline bool sgx_model_active(void)
{
	return unlikely(sgx_model_enabled);
}

/*
 * Leave enclave mode, if this CPU is in it. That mode belongs to the CPU, so
 * this must come before anything that enables interrupts.
 */
static __always_inline void sgx_model_interrupt(struct pt_regs *regs)
{
	if (sgx_model_active()) {
		instrumentation_begin();
		__sgx_model_interrupt(regs);
		instrumentation_end();
	}
}

/*
 * Stay in enclave mode during the irqentry_enter() that follows. It is then up
 * to sgx_model_invalid_op() or sgx_model_page_fault() to leave it.
 */
static __always_inline void sgx_model_defer_exit(struct pt_regs *regs)
{
	if (sgx_model_active() && user_mode(regs))
		raw_cpu_write(sgx_model_exit_deferred, true);
}

#else

static __always_inline bool sgx_model_active(void) { return false; }
static __always_inline void sgx_model_interrupt(struct pt_regs *regs) { }
static __always_inline void sgx_model_defer_exit(struct pt_regs *regs) { }

#endif

#endif /* _LINUX_SGX_MODEL_H */
