// SPDX-License-Identifier: GPL-2.0-only
/* Tests of the RISC-V fence policy. They live here so that UML can run them. */

#include <kunit/test.h>
#include <linux/bitmap.h>
#include <linux/module.h>
#include <linux/prandom.h>

#include "../arch/riscv/mm/fence_policy.h"

#define ASID	7
#define BURST	(FENCE_MAX_DEBT / FENCE_TRAP_COST)

static void probe_results_choose_the_mode(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, fence_mode_for(false, false), FENCE_LAZY);
	KUNIT_EXPECT_EQ(test, fence_mode_for(false, true), FENCE_UPGRADE);
	KUNIT_EXPECT_EQ(test, fence_mode_for(true, false), FENCE_FAULT);
	KUNIT_EXPECT_EQ(test, fence_mode_for(true, true), FENCE_FAULT);
}

static void each_mode_fences_what_it_says(struct kunit *test)
{
	static const struct { bool map, fault, upgrade; } want[NR_FENCE_MODES] = {
		[FENCE_EAGER]	= { .map = true, .upgrade = true },
		[FENCE_FAULT]	= { .fault = true, .upgrade = true },
		[FENCE_UPGRADE]	= { .upgrade = true },
		[FENCE_LAZY]	= { },
	};
	struct fence_policy p;
	int mode;

	for (mode = 0; mode < NR_FENCE_MODES; mode++) {
		fence_policy_init(&p, mode, false);
		KUNIT_EXPECT_EQ(test, fence_policy_map(&p, 1, 16), want[mode].map);
		KUNIT_EXPECT_EQ(test, fence_policy_after_fault(&p), want[mode].fault);
		KUNIT_EXPECT_EQ(test, fence_policy_upgrade(&p, 1, 1), want[mode].upgrade);
		KUNIT_EXPECT_EQ(test, p.mode, mode);
	}
}

static void an_unprobed_hart_stays_eager(struct kunit *test)
{
	struct fence_policy p = {};

	KUNIT_EXPECT_TRUE(test, fence_policy_map(&p, 1, 2 * FENCE_EAGER_PAGES));
	KUNIT_EXPECT_TRUE(test, fence_policy_map(&p, 1, 1));
}

static enum fence_scope retry(struct fence_policy *p, unsigned long page, unsigned long asid)
{
	return fence_policy_retry(p, page, asid, FENCE_MAX_RETRIES);
}

static void repeats_widen_the_fence_and_then_stop(struct kunit *test)
{
	struct fence_policy p = {};
	int i;

	KUNIT_EXPECT_EQ(test, retry(&p, 5, ASID), FENCE_PAGE);
	KUNIT_EXPECT_EQ(test, retry(&p, 5, ASID), FENCE_ASID);
	for (i = 2; i < FENCE_MAX_RETRIES; i++)
		KUNIT_EXPECT_EQ(test, retry(&p, 5, ASID), FENCE_ALL);
	KUNIT_EXPECT_EQ(test, retry(&p, 5, ASID), FENCE_NO_RETRY);
}

static void anything_in_between_is_not_a_repeat(struct kunit *test)
{
	struct fence_policy p = {};

	KUNIT_EXPECT_EQ(test, retry(&p, 5, ASID), FENCE_PAGE);
	KUNIT_EXPECT_EQ(test, retry(&p, 6, ASID), FENCE_PAGE);
	KUNIT_EXPECT_EQ(test, retry(&p, 6, ASID + 1), FENCE_PAGE);
	fence_policy_map(&p, 6, 1);
	KUNIT_EXPECT_EQ(test, retry(&p, 6, ASID + 1), FENCE_PAGE);
	fence_policy_upgrade(&p, 6, 1);
	KUNIT_EXPECT_EQ(test, retry(&p, 6, ASID + 1), FENCE_PAGE);
	fence_policy_real_fault(&p);
	KUNIT_EXPECT_EQ(test, retry(&p, 6, ASID + 1), FENCE_PAGE);
}

/* Returns how many of @nr spurious faults on @page caused a fallback. */
static int charge(struct fence_policy *p, unsigned long page, int nr)
{
	int fallbacks = 0;

	while (nr--)
		fallbacks += fence_policy_charge(p, page);
	return fallbacks;
}

static void a_hart_falls_back_and_tries_again(struct kunit *test)
{
	struct fence_policy p;

	fence_policy_init(&p, FENCE_FAULT, false);
	fence_policy_map(&p, 16, 16);
	KUNIT_EXPECT_EQ(test, charge(&p, 20, BURST), 0);
	KUNIT_EXPECT_EQ(test, charge(&p, 20, 10 * BURST), 1);

	KUNIT_EXPECT_TRUE(test, fence_policy_map(&p, 16, FENCE_EAGER_PAGES - 1));
	KUNIT_EXPECT_TRUE(test, fence_policy_map(&p, 16, 16));
	KUNIT_EXPECT_FALSE(test, fence_policy_map(&p, 16, 16));
	KUNIT_EXPECT_EQ(test, p.mode, FENCE_FAULT);
}

static void a_forced_mode_never_falls_back(struct kunit *test)
{
	struct fence_policy p;

	fence_policy_init(&p, FENCE_LAZY, true);
	fence_policy_map(&p, 16, 16);
	KUNIT_EXPECT_EQ(test, charge(&p, 20, 10 * BURST), 0);
}

static void faults_that_pay_for_themselves_are_tolerated(struct kunit *test)
{
	struct fence_policy p;
	int i, fallbacks = 0;

	fence_policy_init(&p, FENCE_FAULT, false);
	for (i = 0; i < 100 * BURST; i++) {
		fence_policy_map(&p, 16, FENCE_TRAP_COST);
		fallbacks += charge(&p, 16, 1);
	}
	KUNIT_EXPECT_EQ(test, fallbacks, 0);
}

static void changes_by_other_harts_are_not_charged(struct kunit *test)
{
	struct fence_policy p;

	fence_policy_init(&p, FENCE_UPGRADE, false);
	fence_policy_map(&p, 16, 16);
	KUNIT_EXPECT_EQ(test, charge(&p, 15, 10 * BURST), 0);
	KUNIT_EXPECT_EQ(test, charge(&p, 32, 10 * BURST), 0);
	fence_policy_real_fault(&p);
	KUNIT_EXPECT_EQ(test, charge(&p, 20, 10 * BURST), 0);
}

/* A prefetched neighbour may be touched many faults after it was mapped. */
static void a_caching_hart_is_charged_for_late_faults(struct kunit *test)
{
	struct fence_policy p;

	fence_policy_init(&p, FENCE_FAULT, false);
	fence_policy_map(&p, 16, 16);
	fence_policy_real_fault(&p);
	KUNIT_EXPECT_EQ(test, charge(&p, 20, 10 * BURST), 1);
}

#define PAGES	1024
#define AROUND	16
#define LINE	8

/* A hart with one address space. Each stale entry needs a fence of some width. */
struct model {
	const char *name;
	bool keeps_invalid;
	bool prefetches;
	enum fence_scope needs;
};

struct machine {
	const struct model *model;
	struct fence_policy policy;
	DECLARE_BITMAP(valid, PAGES);
	DECLARE_BITMAP(stale, PAGES);
	unsigned int spurious, fallbacks;
};

static void model_fence(struct machine *m, enum fence_scope scope, unsigned int page)
{
	if (scope < m->model->needs)
		return;
	if (scope == FENCE_PAGE)
		__clear_bit(page, m->stale);
	else
		bitmap_zero(m->stale, PAGES);
}

static void model_real_fault(struct machine *m, unsigned int page)
{
	unsigned int i, first = round_down(page, AROUND);

	if (m->model->keeps_invalid)
		__set_bit(page, m->stale);
	if (m->model->prefetches)
		bitmap_set(m->stale, round_down(page, LINE), LINE);

	fence_policy_real_fault(&m->policy);
	bitmap_set(m->valid, first, AROUND);
	if (fence_policy_map(&m->policy, first, AROUND)) {
		for (i = 0; i < AROUND; i++)
			model_fence(m, FENCE_PAGE, first + i);
	}
	if (fence_policy_after_fault(&m->policy))
		model_fence(m, FENCE_PAGE, page);
}

/* Returns false if the policy gave up on an access that the tables allow. */
static bool model_touch(struct machine *m, unsigned int page)
{
	if (!test_bit(page, m->valid))
		model_real_fault(m, page);

	while (test_bit(page, m->stale)) {
		enum fence_scope scope = retry(&m->policy, page, ASID);

		if (scope == FENCE_NO_RETRY)
			return false;
		m->spurious++;
		model_fence(m, scope, page);
		m->fallbacks += fence_policy_charge(&m->policy, page);
	}
	return true;
}

static void model_run(struct kunit *test, struct machine *m)
{
	struct rnd_state rnd;
	int i;

	prandom_seed_state(&rnd, 0x5fe9ce);
	for (i = 0; i < 20000; i++) {
		unsigned int page = prandom_u32_state(&rnd) % PAGES;
		unsigned int end = min(page + 1 + prandom_u32_state(&rnd) % 32, PAGES);

		if (prandom_u32_state(&rnd) % 16 == 0) {
			bitmap_zero(m->valid, PAGES);
			model_fence(m, FENCE_ALL, 0);
		}
		while (page < end) {
			if (!model_touch(m, page++))
				KUNIT_FAIL_AND_ABORT(test, "gave up in mode %d", m->policy.mode);
		}
	}
}

static const struct model models[] = {
	{ "keeps nothing", false, false, FENCE_PAGE },
	{ "keeps invalid entries", true, false, FENCE_PAGE },
	{ "prefetches", true, true, FENCE_PAGE },
	{ "needs an ASID fence", true, true, FENCE_ASID },
	{ "needs a full fence", true, true, FENCE_ALL },
};

KUNIT_ARRAY_PARAM_DESC(models, models, name);

/* Where page fences do nothing, eager ones do not save the traps either. */
static const struct model page_models[] = {
	{ "keeps nothing", false, false, FENCE_PAGE },
	{ "keeps invalid entries", true, false, FENCE_PAGE },
	{ "prefetches", true, true, FENCE_PAGE },
};

KUNIT_ARRAY_PARAM_DESC(page_models, page_models, name);

static void every_mode_is_right_on_every_hart(struct kunit *test)
{
	int mode;

	for (mode = 0; mode < NR_FENCE_MODES; mode++) {
		struct machine m = { .model = test->param_value };

		fence_policy_init(&m.policy, mode, true);
		model_run(test, &m);
		KUNIT_EXPECT_EQ(test, m.fallbacks, 0);
	}
}

static void the_probed_mode_adds_few_traps(struct kunit *test)
{
	struct machine m = { .model = test->param_value };

	fence_policy_init(&m.policy, fence_mode_for(m.model->keeps_invalid, false), false);
	model_run(test, &m);

	KUNIT_EXPECT_EQ(test, m.fallbacks, m.model->prefetches);
	KUNIT_EXPECT_LE(test, m.spurious, m.fallbacks * 4 * BURST);
}

static struct kunit_case fence_policy_cases[] = {
	KUNIT_CASE(probe_results_choose_the_mode),
	KUNIT_CASE(each_mode_fences_what_it_says),
	KUNIT_CASE(an_unprobed_hart_stays_eager),
	KUNIT_CASE(repeats_widen_the_fence_and_then_stop),
	KUNIT_CASE(anything_in_between_is_not_a_repeat),
	KUNIT_CASE(a_hart_falls_back_and_tries_again),
	KUNIT_CASE(a_forced_mode_never_falls_back),
	KUNIT_CASE(faults_that_pay_for_themselves_are_tolerated),
	KUNIT_CASE(changes_by_other_harts_are_not_charged),
	KUNIT_CASE(a_caching_hart_is_charged_for_late_faults),
	KUNIT_CASE_PARAM(every_mode_is_right_on_every_hart, models_gen_params),
	KUNIT_CASE_PARAM(the_probed_mode_adds_few_traps, page_models_gen_params),
	{}
};

static struct kunit_suite fence_policy_suite = {
	.name = "riscv_fence_policy",
	.test_cases = fence_policy_cases,
};

kunit_test_suite(fence_policy_suite);

MODULE_DESCRIPTION("KUnit tests for the RISC-V fence policy");
MODULE_LICENSE("GPL");
