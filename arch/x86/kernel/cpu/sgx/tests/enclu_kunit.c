// SPDX-License-Identifier: GPL-2.0
/* The model's user leaves and AEX against the SDM. Codes are the SDM's numbers. */

#include <linux/mman.h>
#include "rig.h"

static void expect_fault(struct rig *rig, int ret, unsigned long page, unsigned long code)
{
	struct kunit *test = rig->test;

	EXPECT(ret, PF);
	EXPECT(rig->cpu.fault_address & PAGE_MASK, rig_addr(rig, page));
	EXPECT(rig->cpu.fault_code, code);
}

static void aex(struct rig *rig, int trapnr)
{
	guard(irqsave)();
	sgx_model_aex(&rig->cpu, &rig->regs, trapnr);
}

static int resume(struct rig *rig)
{
	return rig_enclu(rig, ERESUME, rig_addr(rig, RIG_TCS), rig->user);
}

static void leaves_need_their_mode(struct kunit *test)
{
	struct rig *rig = rig_build(test);

	EXPECT(rig_enclu(rig, EEXIT, rig->user, 0), GP);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_SPARE, RIG_NEW), GP);
	EXPECT(rig_page_leaf(rig, EMODPE, RIG_SPARE, 0), GP);
	EXPECT(rig_page_leaf(rig, EACCEPTCOPY, RIG_SPARE, RIG_REG_RW), GP);

	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(rig_enter(rig), GP);
	EXPECT(resume(rig), GP);
	EXPECT(rig_enclu(rig, 0x1f, 0, 0), GP);
	EXPECT(rig_enclu(rig, EEXIT, BIT_ULL(62), 0), GP);
}

static void eenter_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	struct sgx_tcs *tcs = rig_epc(rig, RIG_TCS);
	struct sgx_model_cpu first;

	EXPECT(rig_enclu(rig, EENTER, rig->base + 8, rig->user), GP);
	EXPECT(rig_enclu(rig, EENTER, rig->base, BIT_ULL(62)), GP);
	EXPECT(rig_enclu(rig, EENTER, rig->user, rig->user), PF);
	expect_fault(rig, rig_enclu(rig, EENTER, rig_addr(rig, RIG_DATA), 0), RIG_DATA, 0x8007);
	expect_fault(rig, rig_enclu(rig, EENTER, rig_addr(rig, RIG_HEAP), 0), RIG_HEAP, 0x6);
	EXPECT_WITH(tcs->flags, 0x100, rig_enter(rig), GP);
	EXPECT_WITH(tcs->ssa_index, 1, rig_enter(rig), GP);
	EXPECT_WITH(tcs->ssa_offset, PAGE_SIZE + 8, rig_enter(rig), GP);
	EXPECT_WITH(tcs->ssa_offset, RIG_TCS * PAGE_SIZE, rig_enter(rig), PF);
	EXPECT_WITH(tcs->fs_offset, 8, rig_enter(rig), GP);
	EXPECT_WITH(tcs->gs_offset, BIT_ULL(62), rig_enter(rig), GP);
	EXPECT_WITH(tcs->entry_offset, BIT_ULL(62), rig_enter(rig), GP);
	EXPECT(resume(rig), GP);

	rig->regs.ip = 0x1000;
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(rig->regs.ip, rig->base + RIG_ENTRY);
	EXPECT(rig->regs.ax, 0);
	EXPECT(rig->regs.cx, 0x1003);

	/* Another CPU finds the TCS busy. */
	first = rig->cpu;
	memset(&rig->cpu, 0, sizeof(rig->cpu));
	EXPECT(rig_enter(rig), GP);
	rig->cpu = first;

	EXPECT(rig_enclu(rig, EEXIT, 0x2000, 0), 0);
	EXPECT(rig->regs.ip, 0x2000);
	EXPECT(rig->regs.cx, rig->user);

	EXPECT(__eblock(rig_epc(rig, RIG_SSA)), 0);
	expect_fault(rig, rig_enter(rig), RIG_SSA, 0x8007);
	EXPECT(__eblock(tcs), 0);
	expect_fault(rig, rig_enter(rig), RIG_TCS, 0x8007);
}

static void eenter_needs_einit(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_add_all(rig);
	EXPECT(vm_mmap(rig->file, rig->base, RIG_SIZE, PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_FIXED, 0), rig->base);
	EXPECT(rig_fault(rig, RIG_TCS) ?: rig_fault(rig, RIG_SSA), 0);
	EXPECT(rig_enter(rig), GP);
}

static void aex_and_eresume(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct pt_regs *regs = &rig->regs, inside;
	struct fxregs_state *xsave;
	u64 *gprsgx;

	rig->secs->miscselect = SGX_MISC_EXINFO;
	rig_build(test);
	xsave = rig_epc(rig, RIG_SSA);
	gprsgx = (void *)xsave + PAGE_SIZE - 184;

	regs->sp = 0x5000;
	regs->bp = 0x6000;
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	regs->sp = 4;
	regs->di = 7;
	regs->r15 = 15;
	regs->flags = X86_EFLAGS_CF;
	EXPECT(rig_enclu(rig, EACCEPT, rig_addr(rig, RIG_HEAP) + 64, rig->base), PF);
	inside = *regs;
	aex(rig, 14);

	KUNIT_EXPECT_TRUE(test, regs->ax == 3 && regs->bx == rig->base && regs->cx == rig->user);
	KUNIT_EXPECT_TRUE(test, regs->ip == rig->user && regs->sp == 0x5000 && regs->bp == 0x6000);
	EXPECT(regs->di | regs->r15 | regs->flags, 0);
	EXPECT(rig->cpu.fault_address, rig_addr(rig, RIG_HEAP));

	KUNIT_EXPECT_TRUE(test, gprsgx[4] == 4 && gprsgx[7] == 7 && gprsgx[15] == 15);
	EXPECT(gprsgx[17], inside.ip);
	EXPECT(gprsgx[20], 0x8000030e);
	EXPECT(gprsgx[-2], rig_addr(rig, RIG_HEAP) + 64);
	EXPECT(gprsgx[-1], 0x4);

	/* The only frame is in use. */
	EXPECT(rig_enter(rig), GP);
	EXPECT_WITH(gprsgx[17], BIT_ULL(62), resume(rig), GP);
	EXPECT_WITH(gprsgx[21], BIT_ULL(62), resume(rig), GP);
	EXPECT_WITH(xsave->mxcsr, BIT(31), resume(rig), GP);

	gprsgx[16] |= X86_EFLAGS_IOPL;
	KUNIT_ASSERT_EQ(test, resume(rig), 0);
	KUNIT_EXPECT_MEMEQ(test, regs, &inside, sizeof(inside));

	aex(rig, -1);
	EXPECT(gprsgx[20], 0);
}

static void eaccept_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	unsigned long secinfo = rig_addr(rig, RIG_DATA), page = rig_addr(rig, RIG_HEAP);

	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	expect_fault(rig, rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_NEW), RIG_HEAP, 0x4);
	EXPECT(rig_fault(rig, RIG_HEAP), 0);

	EXPECT(rig_enclu(rig, EACCEPT, secinfo + 32, page), GP);
	EXPECT(rig_enclu(rig, EACCEPT, rig->user, page), GP);
	EXPECT(rig_enclu(rig, EACCEPT, secinfo, page + 64), GP);
	EXPECT(rig_enclu(rig, EACCEPT, secinfo, rig->base + RIG_SIZE), GP);
	expect_fault(rig, rig_enclu(rig, EACCEPT, page, page), RIG_HEAP, 0x8005);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_NEW | BIT(6)), GP);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_REG_RW), GP);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_NEW | SGX_SECINFO_MODIFIED), GP);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_TRIMMED | SGX_SECINFO_PR), GP);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_NEW | SGX_SECINFO_X), 19);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_TRIMMED), 19);
	EXPECT(rig->regs.flags, X86_EFLAGS_ZF);

	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_NEW), 0);
	EXPECT(rig->regs.flags, 0);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_NEW), 19);
	EXPECT(__eblock(rig_epc(rig, RIG_HEAP)), 0);
	expect_fault(rig, rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_NEW), RIG_HEAP, 0x8005);
}

static void eaccept_needs_tracking(struct kunit *test)
{
	const u64 restricted = SGX_SECINFO_REG | SGX_SECINFO_R | SGX_SECINFO_PR;
	struct sgx_secinfo secinfo = { SGX_SECINFO_R | SGX_SECINFO_X };
	struct rig *rig = rig_build(test);

	/* EMODPR adds no permission. */
	EXPECT(__emodpr(&secinfo, rig_epc(rig, RIG_SPARE)), 0);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_SPARE, restricted), 11);
	EXPECT(__etrack(sgx_get_epc_virt_addr(rig->encl->secs.epc_page)), 0);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_SPARE, restricted), 11);
	aex(rig, -1);
	KUNIT_ASSERT_EQ(test, resume(rig), 0);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_SPARE, restricted), 0);
}

static void eaccept_checks_a_tcs(struct kunit *test)
{
	const u64 flags = SGX_SECINFO_TCS | SGX_SECINFO_MODIFIED;
	struct rig *rig = rig_build(test);
	struct sgx_tcs *tcs = rig_epc(rig, RIG_SPARE);

	memcpy(tcs, rig_epc(rig, RIG_TCS), PAGE_SIZE);
	EXPECT(rig_modify(rig, MODIFY, RIG_SPARE, 1, SGX_PAGE_TYPE_TCS), 0);
	EXPECT(rig_fault(rig, RIG_SPARE), 0);
	EXPECT(rig_enclu(rig, EENTER, rig_addr(rig, RIG_SPARE), 0), PF);

	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT_WITH(tcs->reserved[9], 1, rig_page_leaf(rig, EACCEPT, RIG_SPARE, flags), GP);
	EXPECT_WITH(tcs->flags, 1, rig_page_leaf(rig, EACCEPT, RIG_SPARE, flags), GP);
	EXPECT_WITH(tcs->ssa_index, 1, rig_page_leaf(rig, EACCEPT, RIG_SPARE, flags), GP);
	EXPECT_WITH(tcs->state, 1, rig_page_leaf(rig, EACCEPT, RIG_SPARE, flags), GP);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_SPARE, flags), 0);
}

static void eacceptcopy_and_emodpe_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	unsigned long *source = &rig->regs.dx;

	EXPECT(rig_fault(rig, RIG_HEAP), 0);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	expect_fault(rig, rig_page_leaf(rig, EMODPE, RIG_HEAP, 0), RIG_HEAP, 0x8005);
	expect_fault(rig, rig_page_leaf(rig, EMODPE, RIG_TCS, 0), RIG_TCS, 0x8005);

	*source = rig_addr(rig, RIG_SPARE);
	EXPECT_WITH(*source, *source + 8,
		    rig_page_leaf(rig, EACCEPTCOPY, RIG_HEAP, RIG_REG_RW), GP);
	EXPECT_WITH(*source, rig->user, rig_page_leaf(rig, EACCEPTCOPY, RIG_HEAP, RIG_REG_RW), GP);
	EXPECT_WITH(*source, rig->base, rig_page_leaf(rig, EACCEPTCOPY, RIG_HEAP, RIG_REG_RW), PF);
	EXPECT(rig_page_leaf(rig, EACCEPTCOPY, RIG_HEAP, SGX_SECINFO_TCS), GP);
	EXPECT(rig_page_leaf(rig, EACCEPTCOPY, RIG_HEAP, SGX_SECINFO_REG | SGX_SECINFO_W), GP);
	EXPECT(rig_page_leaf(rig, EACCEPTCOPY, RIG_SSA, RIG_REG_RW), 19);
	EXPECT(rig_page_leaf(rig, EACCEPTCOPY, RIG_HEAP, SGX_SECINFO_REG), 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(rig_epc(rig, RIG_HEAP), 0x5a, PAGE_SIZE));

	EXPECT(rig_page_leaf(rig, EMODPE, RIG_HEAP, SGX_SECINFO_W), GP);
	EXPECT(rig_page_leaf(rig, EMODPE, RIG_HEAP, SGX_SECINFO_R | BIT(7)), GP);
	EXPECT(rig_page_leaf(rig, EMODPE, RIG_HEAP, SGX_SECINFO_R), 0);
	EXPECT(rig_page_leaf(rig, EMODPE, RIG_HEAP, SGX_SECINFO_W), 0);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_HEAP, RIG_REG_RW | SGX_SECINFO_PR), 0);
}

static struct kunit_case enclu_cases[] = {
	KUNIT_CASE(leaves_need_their_mode),
	KUNIT_CASE(eenter_errors),
	KUNIT_CASE(eenter_needs_einit),
	KUNIT_CASE(aex_and_eresume),
	KUNIT_CASE(eaccept_errors),
	KUNIT_CASE(eaccept_needs_tracking),
	KUNIT_CASE(eaccept_checks_a_tcs),
	KUNIT_CASE(eacceptcopy_and_emodpe_errors),
	{ }
};

static struct kunit_suite enclu_suite = {
	.name = "sgx_enclu",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = enclu_cases,
};

kunit_test_suite(enclu_suite);
