// SPDX-License-Identifier: GPL-2.0
/*
 * A page fails in the middle of a batch. The ioctl must report what it would
 * have page by page, the pages before must be done and tracked, and the pages
 * after must be untouched.
 */

#include "../batch.h"
#include "rig.h"

#define NR_PAGES	520

/* The first page, the next, and those on either side of a full batch. */
static const unsigned int positions[] = { 0, 1, 511, 512, 513 };

static void describe(const unsigned int *position, char *name)
{
	snprintf(name, KUNIT_PARAM_DESC_SIZE, "at page %u", *position);
}

KUNIT_ARRAY_PARAM(position, positions, describe);

static struct rig *grown(struct kunit *test, unsigned int *bad)
{
	struct rig *rig = rig_build(test);

	*bad = *(const unsigned int *)test->param_value;
	rig_accept(rig, RIG_HEAP, NR_PAGES, RIG_NEW);

	return rig;
}

static u64 epcm_flags(struct rig *rig, unsigned int page)
{
	return sgx_epcm_of((unsigned long)rig_epc(rig, page))->flags;
}

static void expect_rest(struct rig *rig, unsigned int first, u64 flags)
{
	for (; first < NR_PAGES; first++)
		KUNIT_ASSERT_EQ(rig->test, epcm_flags(rig, RIG_HEAP + first), flags);
}

static void restrict_fails(struct kunit *test)
{
	unsigned int bad;
	struct rig *rig = grown(test, &bad);
	unsigned long tracked = sgx_stat_read(SGX_STAT_ETRACK);

	sgx_model_inject(EMODPR, bad + 1, SGX_EPC_PAGE_CONFLICT);
	EXPECT(rig_modify(rig, RESTRICT, RIG_HEAP, NR_PAGES, SGX_SECINFO_R), -EFAULT);
	EXPECT(rig->count, bad);
	EXPECT(rig->result, SGX_EPC_PAGE_CONFLICT);
	EXPECT(sgx_stat_read(SGX_STAT_ETRACK) - tracked, DIV_ROUND_UP(bad, SGX_BATCH_PAGES));

	rig_accept(rig, RIG_HEAP, bad, SGX_SECINFO_REG | SGX_SECINFO_R | SGX_SECINFO_PR);
	expect_rest(rig, bad, RIG_REG_RW);
}

static void trim_fails(struct kunit *test)
{
	unsigned int bad;
	struct rig *rig = grown(test, &bad);

	sgx_model_inject(EMODT, bad + 1, GP);
	EXPECT(rig_modify(rig, MODIFY, RIG_HEAP, NR_PAGES, SGX_PAGE_TYPE_TRIM), -EFAULT);
	EXPECT(rig->count, bad);
	EXPECT(rig->result, 0);

	rig_accept(rig, RIG_HEAP, bad, RIG_TRIMMED);
	expect_rest(rig, bad, RIG_REG_RW);
	EXPECT(rig_modify(rig, MODIFY, RIG_HEAP + bad, NR_PAGES - bad, SGX_PAGE_TYPE_TRIM), 0);
}

static void remove_fails(struct kunit *test)
{
	unsigned int bad;
	struct rig *rig = grown(test, &bad);

	/* One trim is not accepted. */
	EXPECT(rig_modify(rig, MODIFY, RIG_HEAP, NR_PAGES, SGX_PAGE_TYPE_TRIM), 0);
	rig_accept(rig, RIG_HEAP, bad, RIG_TRIMMED);
	rig_accept(rig, RIG_HEAP + bad + 1, NR_PAGES - bad - 1, RIG_TRIMMED);

	EXPECT(rig_modify(rig, REMOVE, RIG_HEAP, NR_PAGES, 0), -EPERM);
	EXPECT(rig->count, bad);
	expect_rest(rig, bad + 1, SGX_SECINFO_TRIM);

	/* No PTE is left of the removed pages, so they can be added again. */
	rig_accept(rig, RIG_HEAP, bad, RIG_NEW);
	rig_accept(rig, RIG_HEAP + bad, 1, RIG_TRIMMED);
	EXPECT(rig_modify(rig, REMOVE, RIG_HEAP + bad, NR_PAGES - bad, 0), 0);
}

static void load_fails(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	int page;

	rig_accept(rig, RIG_HEAP, 8, RIG_NEW);
	for (page = 0; page < RIG_HEAP + 8; page++)
		rig_swap_out(rig, page);
	for (page = 0; page < RIG_HEAP; page++)
		EXPECT(rig_fault(rig, page), 0);

	sgx_model_inject(ELDU, 4, PF);
	EXPECT(rig_modify(rig, MODIFY, RIG_HEAP, 8, SGX_PAGE_TYPE_TRIM), -EFAULT);
	EXPECT(rig->count, 3);
	rig_accept(rig, RIG_HEAP, 3, RIG_TRIMMED);
}

static struct kunit_case batch_cases[] = {
	KUNIT_CASE_PARAM(restrict_fails, position_gen_params),
	KUNIT_CASE_PARAM(trim_fails, position_gen_params),
	KUNIT_CASE_PARAM(remove_fails, position_gen_params),
	KUNIT_CASE(load_fails),
	{ }
};

static struct kunit_suite batch_suite = {
	.name = "sgx_batch",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = batch_cases,
};

kunit_test_suite(batch_suite);
