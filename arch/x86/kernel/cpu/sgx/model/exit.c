// SPDX-License-Identifier: GPL-2.0
/*
 * Traps and exits: where the model takes over the real CPU.
 *
 * As on hardware, enclave mode belongs to a CPU and not to a task. It ends with
 * an asynchronous exit (AEX) on every entry to the kernel, other than the traps
 * that the model itself runs on, and those it handles with interrupts off. So
 * the scheduler, signals, ptrace and the vDSO's exception fixup only ever see
 * a thread that is about to execute ERESUME.
 */

#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <asm/fpu/api.h>
#include <asm/fsgsbase.h>
#include <asm/insn-eval.h>
#include <asm/insn.h>
#include <asm/msr.h>
#include <asm/vdso.h>
#include "../../../fpu/legacy.h"
#include "model.h"

DEFINE_PER_CPU(bool, sgx_model_exit_deferred);
static DEFINE_PER_CPU(struct sgx_model_cpu, sgx_model_cpu);

static const u8 enclu_opcode[] = { 0x0f, 0x01, 0xd7 };

static void swap_segment_bases(struct sgx_model_cpu *cpu)
{
	unsigned long fsbase = x86_fsbase_read_cpu();
	unsigned long gsbase = x86_gsbase_read_cpu_inactive();

	x86_fsbase_write_cpu(cpu->fsbase);
	x86_gsbase_write_cpu_inactive(cpu->gsbase);
	cpu->fsbase = fsbase;
	cpu->gsbase = gsbase;
}

static void switch_in(struct sgx_model_cpu *cpu, bool resume)
{
	/* From here until the exit, the task's FPU state is in the registers. */
	if (test_thread_flag(TIF_NEED_FPU_LOAD))
		switch_fpu_return();
	/* This fails only if user space has spoiled the frame since the check. */
	if (resume)
		fxrstor_safe(cpu->xsave);

	swap_segment_bases(cpu);
	/* SYSCALL raises #UD in an enclave. */
	msr_clear_bit(MSR_EFER, _EFER_SCE);
}

static void switch_out(struct sgx_model_cpu *cpu)
{
	msr_set_bit(MSR_EFER, _EFER_SCE);
	swap_segment_bases(cpu);
}

static void exit_enclave(struct sgx_model_cpu *cpu, struct pt_regs *regs, int trapnr)
{
	static struct fxregs_state synthetic = { .cwd = 0x37f, .mxcsr = 0x1fb0 };

	if (!cpu->encl)
		return;

	fxsave(cpu->xsave);
	fxrstor(&synthetic);
	switch_out(cpu);
	cpu->ssa->fsbase = cpu->fsbase;
	cpu->ssa->gsbase = cpu->gsbase;
	sgx_model_aex(cpu, regs, trapnr);
}

void __sgx_model_interrupt(struct pt_regs *regs)
{
	if (__this_cpu_read(sgx_model_exit_deferred))
		__this_cpu_write(sgx_model_exit_deferred, false);
	else
		exit_enclave(this_cpu_ptr(&sgx_model_cpu), regs, -1);
}

static void raise_fault(struct sgx_model_cpu *cpu, struct pt_regs *regs, int fault)
{
	exit_enclave(cpu, regs, fault & ~SGX_ENCLS_FAULT_FLAG);

	if (fault == SGX_MODEL_PF) {
		sgx_model_raise_page_fault(regs, cpu->fault_code, cpu->fault_address);
		return;
	}

	local_irq_enable();
	if (!fixup_vdso_exception(regs, X86_TRAP_GP, 0, 0)) {
		current->thread.error_code = 0;
		current->thread.trap_nr = X86_TRAP_GP;
		force_sig(SIGSEGV);
	}
	local_irq_disable();
}

/* Returns 0 for ENCLU, -EILSEQ for another instruction, or why it is not known. */
static int fetch_inside(struct sgx_model_cpu *cpu, unsigned long ip)
{
	struct sgx_epcm *page;
	int ret, i;

	if (!sgx_model_in_range(cpu->encl, ip))
		return SGX_MODEL_GP;

	for (i = 0; i < sizeof(enclu_opcode); i++, ip++) {
		if (!i || PAGE_ALIGNED(ip)) {
			ret = sgx_model_translate(cpu, ip, X86_PF_INSTR, &page);
			if (ret)
				return ret;
		}
		if (((u8 *)sgx_epcm_data(page))[offset_in_page(ip)] != enclu_opcode[i])
			return -EILSEQ;
	}

	return 0;
}

static int fetch_outside(unsigned long ip)
{
	u8 opcode[sizeof(enclu_opcode)];
	unsigned long missing;

	local_irq_enable();
	missing = copy_from_user(opcode, (void __user *)ip, sizeof(opcode));
	local_irq_disable();

	return missing || memcmp(opcode, enclu_opcode, sizeof(opcode)) ? -EILSEQ : 0;
}

static int execute(struct pt_regs *regs, struct sgx_model_stale *revoked)
{
	struct sgx_model_cpu *cpu = this_cpu_ptr(&sgx_model_cpu);
	u32 leaf = regs->ax;
	int ret;

	ret = sgx_model_enclu(cpu, regs, revoked);
	if (ret)
		return ret;

	if (leaf == EENTER || leaf == ERESUME)
		switch_in(cpu, leaf == ERESUME);
	else if (leaf == EEXIT)
		switch_out(cpu);

	return 0;
}

/* Returns true if this #UD was ENCLU, and is dealt with. */
bool sgx_model_invalid_op(struct pt_regs *regs)
{
	struct sgx_model_cpu *cpu = this_cpu_ptr(&sgx_model_cpu);
	struct sgx_model_stale revoked = { };
	int ret;

	if (!user_mode(regs))
		return false;

	if (!user_64bit_mode(regs))
		ret = -EILSEQ;
	else
		ret = cpu->encl ? fetch_inside(cpu, regs->ip) : fetch_outside(regs->ip);

	ret = ret ?: execute(regs, &revoked);
	if (ret == -ESTALE) {
		local_irq_enable();
		sgx_model_revoke(&revoked);
		local_irq_disable();
		ret = execute(regs, &revoked);
	}

	/* The task may have moved while interrupts were on. */
	cpu = this_cpu_ptr(&sgx_model_cpu);
	if (ret == -EILSEQ) {
		exit_enclave(cpu, regs, X86_TRAP_UD);
		return false;
	}
	if (ret > 0)
		raise_fault(cpu, regs, ret);

	return true;
}

/* From outside an enclave, the EPC reads as all ones and ignores writes. */
static bool emulate_abort_page(struct pt_regs *regs)
{
	u8 bytes[MAX_INSN_SIZE];
	enum insn_mmio_type type;
	int fetched, size, width;
	unsigned long *reg;
	struct insn insn;

	fetched = insn_fetch_from_user(regs, bytes);
	if (fetched <= 0 || !insn_decode_from_regs(&insn, regs, bytes, fetched))
		return false;

	type = insn_decode_mmio(&insn, &size);
	if (type == INSN_MMIO_DECODE_FAILED || type == INSN_MMIO_MOVS)
		return false;

	if (type != INSN_MMIO_WRITE && type != INSN_MMIO_WRITE_IMM) {
		reg = insn_get_modrm_reg_ptr(&insn, regs);
		width = type == INSN_MMIO_READ ? size : insn.opnd_bytes;
		/* The decoder takes AH to BH for other registers. */
		if (!reg || (width == 1 && !insn.rex_prefix.nbytes &&
			     X86_MODRM_REG(insn.modrm.value) >= 4))
			return false;

		memset(reg, 0, width == 4 ? sizeof(*reg) : width);
		memset(reg, 0xff, type == INSN_MMIO_READ_ZERO_EXTEND ? size : width);
	}
	regs->ip += insn.length;

	return true;
}

/*
 * Returns true if hardware would not have raised this page fault. If it would,
 * change the arguments to what it would have reported.
 */
bool sgx_model_page_fault(struct pt_regs *regs, unsigned long *error_code,
			  unsigned long *address)
{
	struct sgx_model_cpu *cpu = this_cpu_ptr(&sgx_model_cpu);
	unsigned long access = *error_code & (X86_PF_WRITE | X86_PF_INSTR);
	int ret = -ENOENT;

	if (!user_mode(regs))
		return false;

	cpu->fault_code = *error_code;
	cpu->fault_address = *address;
	if (*error_code == (access | X86_PF_USER | X86_PF_PROT) && *address < TASK_SIZE_MAX)
		ret = sgx_model_grant(cpu, *address, access);

	if (!ret || ret == -EAGAIN)
		return true;

	if (ret == -EPERM) {
		local_irq_enable();
		ret = !(access & X86_PF_INSTR) && emulate_abort_page(regs);
		local_irq_disable();
		*error_code |= X86_PF_SGX;
		return ret;
	}

	exit_enclave(cpu, regs, X86_TRAP_PF);
	*error_code = cpu->fault_code;
	*address = cpu->fault_address;

	return false;
}
