// SPDX-License-Identifier: GPL-2.0
/* SGX's fault-ahead policy, driven by patterns of access to a simulated enclave. */

#include <kunit/test.h>
#include <linux/bitmap.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include "../arch/x86/kernel/cpu/sgx/ahead_policy.h"

#define NR_PAGES	16384

struct enclave {
	struct sgx_runs runs;
	DECLARE_BITMAP(present, NR_PAGES);
	DECLARE_BITMAP(used, NR_PAGES);
	unsigned int faults;
	unsigned int widest;
	struct rnd_state seed;
};

/* Returns how many pages were added ahead. */
static unsigned int touch(struct enclave *encl, unsigned long page)
{
	unsigned int wanted, nr, i;
	bool skipped = false;
	struct sgx_run *run;

	__set_bit(page, encl->used);
	if (__test_and_set_bit(page, encl->present))
		return 0;

	encl->faults++;
	run = sgx_runs_find(&encl->runs, page);
	for (i = 0; i < run->window; i++)
		skipped |= !test_bit(run->last - (long)i * run->step, encl->used);

	wanted = sgx_run_fault(run, page, skipped);
	for (nr = 0; nr < wanted; nr++) {
		page += run->step;
		if (page >= NR_PAGES || __test_and_set_bit(page, encl->present))
			break;
	}
	sgx_run_added(run, nr);
	encl->widest = max(encl->widest, nr);

	return nr;
}

static unsigned int random_below(struct enclave *encl, unsigned int limit)
{
	return prandom_u32_state(&encl->seed) % limit;
}

static int enclave_init(struct kunit *test)
{
	struct enclave *encl = kunit_kzalloc(test, sizeof(*encl), GFP_KERNEL);

	if (!encl)
		return -ENOMEM;

	prandom_seed_state(&encl->seed, 1);
	/* The clock wraps during each test. */
	encl->runs.clock = U32_MAX - 40;
	test->priv = encl;

	return 0;
}

static void one_run(struct kunit *test, unsigned long page, int step)
{
	struct enclave *encl = test->priv;
	unsigned int covered;

	for (covered = 0; covered < NR_PAGES; covered++, page += step)
		KUNIT_ASSERT_LE(test, touch(encl, page), covered < 4 ? 0 : covered);

	KUNIT_EXPECT_EQ(test, encl->widest, 128);
	KUNIT_EXPECT_LE(test, encl->faults, NR_PAGES / 64);
}

static void ascending(struct kunit *test)
{
	one_run(test, 0, 1);
}

static void descending(struct kunit *test)
{
	one_run(test, NR_PAGES - 1, -1);
}

/* Sixteen threads take random turns, half of them going down. */
static void interleaved(struct kunit *test)
{
	const unsigned int share = NR_PAGES / 16;
	struct enclave *encl = test->priv;
	unsigned int done[16] = { }, left = NR_PAGES, n;

	while (left) {
		n = random_below(encl, 16);
		if (done[n] < share) {
			touch(encl, n * share + (n & 1 ? share - 1 - done[n] : done[n]));
			done[n]++;
			left--;
		}
	}
	KUNIT_EXPECT_LE(test, encl->faults, NR_PAGES / 32);
}

static void run_outlives_random_faults(struct kunit *test)
{
	struct enclave *encl = test->priv;
	unsigned int page, before, faults = 0;

	for (page = 0; page < NR_PAGES / 8; page++) {
		before = encl->faults;
		touch(encl, page);
		faults += encl->faults - before;
		touch(encl, NR_PAGES / 2 + random_below(encl, NR_PAGES / 2));
	}
	KUNIT_EXPECT_LE(test, faults, NR_PAGES / 8 / 64);
}

static void new_runs_replace_ended_ones(struct kunit *test)
{
	struct enclave *encl = test->priv;
	unsigned int start, page;

	for (start = 0; start < NR_PAGES; start += 64) {
		encl->faults = 0;
		for (page = start; page < start + 32; page++)
			touch(encl, page);
		KUNIT_ASSERT_LE(test, encl->faults, 7);
	}
}

static void random_access_adds_nothing(struct kunit *test)
{
	struct enclave *encl = test->priv;
	int i;

	for (i = 0; i < 4 * NR_PAGES; i++)
		touch(encl, random_below(encl, NR_PAGES));
	KUNIT_EXPECT_EQ(test, encl->widest, 0);
}

static void strides_add_nothing(struct kunit *test)
{
	struct enclave *encl = test->priv;
	unsigned int stride, length, page;

	/* Up to four pages together, then a gap. */
	for (length = 1; length <= 4; length++) {
		for (stride = length + 1; stride < 12; stride++) {
			memset(encl, 0, sizeof(*encl));
			for (page = 0; page < 1024; page++)
				if (page % stride < length)
					touch(encl, page);
			KUNIT_EXPECT_EQ(test, encl->widest, 0);
		}
	}
}

static void skipping_a_window_ends_the_run(struct kunit *test)
{
	struct enclave *encl = test->priv;
	unsigned int page;

	for (page = 0; page < 4; page++)
		touch(encl, page);
	KUNIT_ASSERT_EQ(test, touch(encl, 4), 4);
	KUNIT_EXPECT_EQ(test, touch(encl, 9), 0);
	KUNIT_EXPECT_EQ(test, touch(encl, 10), 0);
}

/* Whatever the mix of runs, no more is added in vain than has been used. */
static void waste_is_bounded_by_use(struct kunit *test)
{
	struct enclave *encl = test->priv;
	unsigned long page, length;
	int i, step;

	for (i = 0; i < 2000; i++) {
		if (!(i % 100)) {
			bitmap_zero(encl->present, NR_PAGES);
			bitmap_zero(encl->used, NR_PAGES);
			memset(&encl->runs, 0, sizeof(encl->runs));
		}

		page = random_below(encl, NR_PAGES);
		step = random_below(encl, 2) ? 1 : -1;
		length = 1 + random_below(encl, 1 << random_below(encl, 9));
		for (; length && page < NR_PAGES; length--, page += step)
			touch(encl, page);

		KUNIT_ASSERT_LE(test, bitmap_weight(encl->present, NR_PAGES),
				2 * bitmap_weight(encl->used, NR_PAGES));
	}
}

static struct kunit_case policy_cases[] = {
	KUNIT_CASE(ascending),
	KUNIT_CASE(descending),
	KUNIT_CASE(interleaved),
	KUNIT_CASE(run_outlives_random_faults),
	KUNIT_CASE(new_runs_replace_ended_ones),
	KUNIT_CASE(random_access_adds_nothing),
	KUNIT_CASE(strides_add_nothing),
	KUNIT_CASE(skipping_a_window_ends_the_run),
	KUNIT_CASE(waste_is_bounded_by_use),
	{ }
};

static struct kunit_suite policy_suite = {
	.name = "sgx_ahead_policy",
	.init = enclave_init,
	.test_cases = policy_cases,
};

kunit_test_suite(policy_suite);

MODULE_DESCRIPTION("KUnit tests for SGX's fault-ahead policy");
MODULE_LICENSE("GPL");
