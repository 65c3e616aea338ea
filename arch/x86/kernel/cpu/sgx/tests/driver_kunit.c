// SPDX-License-Identifier: GPL-2.0
/*
 * The driver's error paths. Each failure must leave the EPC as it was, and let
 * the same call succeed next time. Most inject #PF, which hardware raises once
 * it has lost the EPC, and which the driver takes without a warning.
 */

#include <linux/prandom.h>
#include <linux/sched/signal.h>
#include "rig.h"

static unsigned long free_epc_pages(void)
{
	return sgx_stat_read(SGX_STAT_FREE_PAGES);
}

static void ecreate_fails(struct kunit *test)
{
	struct rig *rig = test->priv;

	sgx_model_inject(ECREATE, 1, GP);
	EXPECT(rig_create(rig), -EIO);
	EXPECT(free_epc_pages(), rig->free_pages);
	rig_build(test);
}

/* The driver warns about this one, whatever the reason. */
static void epa_fails(struct kunit *test)
{
	struct rig *rig = test->priv;

	sgx_model_inject(EPA, 1, PF);
	EXPECT(rig_create(rig), -EFAULT);
	EXPECT(free_epc_pages(), rig->free_pages);
	rig_build(test);
}

static void eadd_fails(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned long before;
	int page;

	EXPECT(rig_create(rig), 0);
	for (page = 0; page < RIG_HEAP; page++) {
		before = free_epc_pages();
		sgx_model_inject(EADD, 1, GP);
		EXPECT(rig_add(rig, page), -EIO);
		EXPECT(free_epc_pages(), before);
		EXPECT(rig_add(rig, page), 0);
	}
	rig_sign(rig);
	EXPECT(rig_einit(rig), 0);
}

static void eextend_fails(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned long before;
	int nth;

	EXPECT(rig_create(rig), 0);
	before = free_epc_pages();
	for (nth = 1; nth <= PAGE_SIZE / SGX_EEXTEND_BLOCK_SIZE; nth++) {
		sgx_model_inject(EEXTEND, nth, PF);
		EXPECT(rig_add(rig, RIG_DATA), -EIO);
		EXPECT(free_epc_pages(), before);
	}
}

static void einit_fails(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_add_all(rig);
	rig_sign(rig);
	sgx_model_inject(EINIT, 1, PF);
	EXPECT(rig_einit(rig), -EIO);
	sgx_model_inject(EINIT, 1, SGX_INVALID_SIGNATURE);
	EXPECT(rig_einit(rig), -EPERM);
	sgx_model_inject(EINIT, 1, SGX_UNMASKED_EVENT);
	EXPECT(rig_einit(rig), 0);
}

/* At every size, including the one that takes a new version array. */
static void eaug_fails(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	unsigned long before;
	int page;

	for (page = RIG_HEAP; page < 2 * (SGX_VA_SLOT_COUNT + RIG_HEAP); page += 2) {
		before = free_epc_pages();
		sgx_model_inject(EAUG, 1, GP);
		KUNIT_ASSERT_EQ(test, rig_fault(rig, page), -EFAULT);
		KUNIT_ASSERT_EQ(test, free_epc_pages(), before);
		KUNIT_ASSERT_EQ(test, rig_fault(rig, page), 0);
	}
	EXPECT(sgx_stat_read(SGX_STAT_VA_PAGES), 2);
}

static void eldu_fails(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	unsigned long before;
	int page;

	for (page = 0; page < RIG_HEAP; page++)
		rig_swap_out(rig, page);
	KUNIT_EXPECT_NULL(test, rig->encl->secs.epc_page);

	/* The first ELDU is of the SECS. */
	before = free_epc_pages();
	sgx_model_inject(ELDU, 2, PF);
	EXPECT(rig_fault(rig, RIG_DATA), -EFAULT);
	EXPECT(free_epc_pages(), before - 1);

	EXPECT(rig_fault(rig, RIG_SPARE), 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(rig_epc(rig, RIG_SPARE), 0x5a, PAGE_SIZE));
}

static void eldu_of_secs_fails(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	unsigned long before;
	int page;

	for (page = 0; page < RIG_HEAP; page++)
		rig_swap_out(rig, page);

	before = free_epc_pages();
	sgx_model_inject(ELDU, 1, PF);
	EXPECT(rig_fault(rig, RIG_HEAP), -EFAULT);
	EXPECT(free_epc_pages(), before);
}

/* The reclaimer starts with the oldest page, which is then lost to the enclave. */
static void ewb_fails(struct kunit *test)
{
	struct rig *rig = rig_build(test);

	sgx_model_inject(EWB, 1, PF);
	rig_swap_out(rig, RIG_TCS);

	EXPECT(rig_fault(rig, RIG_TCS), -EFAULT);
	EXPECT(rig_fault(rig, RIG_SPARE), 0);
}

static void sgx2_ioctls_fail(struct kunit *test)
{
	struct rig *rig = rig_build(test);

	rig_accept(rig, RIG_HEAP, 4, RIG_NEW);

	sgx_model_inject(EMODPR, 3, SGX_EPC_PAGE_CONFLICT);
	EXPECT(rig_modify(rig, RESTRICT, RIG_HEAP, 4, SGX_SECINFO_R), -EFAULT);
	KUNIT_EXPECT_TRUE(test, rig->count == 2 && rig->result == SGX_EPC_PAGE_CONFLICT);

	sgx_model_inject(EMODT, 1, GP);
	EXPECT(rig_modify(rig, MODIFY, RIG_HEAP, 4, SGX_PAGE_TYPE_TCS), -EFAULT);
	KUNIT_EXPECT_TRUE(test, !rig->count && !rig->result);
	EXPECT(rig_fault(rig, RIG_HEAP), 0);

	/* The driver sends IPIs and tries again. */
	sgx_model_inject(ETRACK, 1, SGX_PREV_TRK_INCMPL);
	EXPECT(rig_modify(rig, MODIFY, RIG_HEAP, 4, SGX_PAGE_TYPE_TRIM), 0);
	rig_accept(rig, RIG_HEAP, 4, RIG_TRIMMED);

	sgx_model_inject(EMODPR, 2, GP);
	EXPECT(rig_modify(rig, REMOVE, RIG_HEAP, 4, 0), -EPERM);
	EXPECT(rig->count, 1);
	EXPECT(rig_modify(rig, REMOVE, RIG_HEAP + 1, 3, 0), 0);
}

struct late_reclaimer {
	struct delayed_work work;
	struct sgx_encl_page *page;
};

static void set_reclaiming(struct sgx_encl_page *page, bool on)
{
	guard(mutex)(&page->encl->lock);
	page->desc = (page->desc & PAGE_MASK) | (on ? SGX_ENCL_PAGE_BEING_RECLAIMED : 0);
}

static void let_go(struct work_struct *work)
{
	set_reclaiming(container_of(work, struct late_reclaimer, work.work)->page, false);
}

/* Run an ioctl on four pages while the reclaimer seems to hold the third. */
static void meet_reclaimer(struct rig *rig, unsigned int cmd, u64 arg)
{
	struct kunit *test = rig->test;
	struct late_reclaimer late = {
		.page = xa_load(&rig->encl->page_array, PFN_DOWN(rig_addr(rig, RIG_HEAP + 2))),
	};

	set_reclaiming(late.page, true);
	set_thread_flag(TIF_SIGPENDING);
	EXPECT(rig_modify(rig, cmd, RIG_HEAP, 4, arg), -EAGAIN);
	clear_thread_flag(TIF_SIGPENDING);
	EXPECT(rig->count, 2);

	INIT_DELAYED_WORK_ONSTACK(&late.work, let_go);
	schedule_delayed_work(&late.work, HZ / 10);
	EXPECT(rig_modify(rig, cmd, RIG_HEAP + 2, 2, arg), 0);
	EXPECT(rig->count, 2);
	flush_delayed_work(&late.work);
	destroy_delayed_work_on_stack(&late.work);
}

static void ioctls_wait_for_the_reclaimer(struct kunit *test)
{
	struct rig *rig = rig_build(test);

	rig_accept(rig, RIG_HEAP, 4, RIG_NEW);
	meet_reclaimer(rig, RESTRICT, SGX_SECINFO_R);
	meet_reclaimer(rig, MODIFY, SGX_PAGE_TYPE_TRIM);
	rig_accept(rig, RIG_HEAP, 4, RIG_TRIMMED);
	meet_reclaimer(rig, REMOVE, 0);
}

static void mm_add_fails(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct vm_area_struct copy = { .vm_mm = current->mm, .vm_private_data = rig->encl };

	rig_add_all(rig);
	mmap_write_lock(current->mm);
	set_thread_flag(TIF_SIGPENDING);
	EXPECT(sgx_encl_mm_add(rig->encl, current->mm), -EINTR);

	/* In fork(), the failure leaves a VMA with no enclave. */
	sgx_vm_ops.open(&copy);
	KUNIT_EXPECT_TRUE(test, copy.vm_flags & VM_WIPEONFORK);
	EXPECT(sgx_vm_ops.mprotect(&copy, rig->base, rig->base + PAGE_SIZE, VM_READ), -EACCES);
	clear_thread_flag(TIF_SIGPENDING);
	mmap_write_unlock(current->mm);
	EXPECT(kref_read(&rig->encl->refcount), 1);
}

/* Seeded changes of size: the version arrays are always just enough. */
static void version_arrays_fit(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	unsigned int end = RIG_HEAP, next, i;
	struct rnd_state seed;

	prandom_seed_state(&seed, 1);
	for (i = 0; i < 12; i++, end = next) {
		/* On or next to a boundary, counting the SECS. */
		next = (1 + prandom_u32_state(&seed) % 2) * SGX_VA_SLOT_COUNT - 2 +
		       prandom_u32_state(&seed) % 3;
		if (next > end) {
			rig_accept(rig, end, next - end, RIG_NEW);
		} else if (next < end) {
			EXPECT(rig_modify(rig, MODIFY, next, end - next, SGX_PAGE_TYPE_TRIM), 0);
			rig_accept(rig, next, end - next, RIG_TRIMMED);
			EXPECT(rig_modify(rig, REMOVE, next, end - next, 0), 0);
		}
		EXPECT(sgx_stat_read(SGX_STAT_VA_PAGES), DIV_ROUND_UP(next + 1, SGX_VA_SLOT_COUNT));
	}
}

static struct kunit_case driver_cases[] = {
	KUNIT_CASE(ecreate_fails),
	KUNIT_CASE(epa_fails),
	KUNIT_CASE(eadd_fails),
	KUNIT_CASE(eextend_fails),
	KUNIT_CASE(einit_fails),
	KUNIT_CASE(eaug_fails),
	KUNIT_CASE(eldu_fails),
	KUNIT_CASE(eldu_of_secs_fails),
	KUNIT_CASE(ewb_fails),
	KUNIT_CASE(sgx2_ioctls_fail),
	KUNIT_CASE(ioctls_wait_for_the_reclaimer),
	KUNIT_CASE(mm_add_fails),
	KUNIT_CASE_SLOW(version_arrays_fit),
	{ }
};

static struct kunit_suite driver_suite = {
	.name = "sgx_driver",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = driver_cases,
};

kunit_test_suite(driver_suite);
