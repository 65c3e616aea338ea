// SPDX-License-Identifier: GPL-2.0-only
/* The size of the accept-ahead reserve. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "../accept_demand.h"

#define HORIZON		250
#define FREE		(1000UL * 1000 * 1000)
#define MIB		(SZ_1M / PAGE_SIZE)

/* Use @rate pages a tick for @ticks, with an update every @step. */
static void use(struct accept_demand *d, long rate, unsigned int ticks, unsigned int step)
{
	for (; ticks; ticks -= step)
		accept_demand_update(d, d->free - rate * step, d->time + step, HORIZON);
}

static void follows_the_rate_however_it_is_sampled(struct kunit *test)
{
	static const unsigned int steps[] = { 1, 10, 250, 2000 };
	static const long rates[] = { 1000, 100, 10000 };

	for (int i = 0; i < ARRAY_SIZE(steps); i++) {
		struct accept_demand d = { .free = FREE };

		for (int j = 0; j < ARRAY_SIZE(rates); j++) {
			use(&d, rates[j], 10000, steps[i]);
			KUNIT_EXPECT_GE(test, d.pages, rates[j] * HORIZON * 98 / 100);
			KUNIT_EXPECT_LE(test, d.pages, rates[j] * HORIZON * 102 / 100);
		}
	}
}

static void fades_when_idle(struct kunit *test)
{
	struct accept_demand d = { .free = FREE };

	use(&d, 100, 1000, 10);
	use(&d, 0, 60000, 60000);
	KUNIT_EXPECT_LT(test, d.pages, 100 * HORIZON / 200);
}

static void churn_is_not_demand(struct kunit *test)
{
	struct accept_demand d = { .free = FREE };

	for (int i = 0; i < 1000; i++) {
		use(&d, 1024, 1, 1);
		KUNIT_ASSERT_LE(test, d.pages, 1024);
		use(&d, -1024, 1, 1);
	}
}

/* The reserve is never more than the zone has grown since it was at its emptiest. */
static void bounded_by_growth(struct kunit *test)
{
	struct accept_demand d = { .free = FREE, .time = U64_MAX - 5000 };
	unsigned long most_free = FREE;
	struct rnd_state rnd;

	prandom_seed_state(&rnd, 1);
	for (int i = 0; i < 20000; i++) {
		unsigned long free = d.free + prandom_u32_state(&rnd) % 8192 - 4096;

		accept_demand_update(&d, free, d.time + prandom_u32_state(&rnd) % 4, HORIZON);
		most_free = max(most_free, free);
		KUNIT_ASSERT_LE(test, d.pages, most_free - free);
	}
}

static void no_horizon_no_reserve(struct kunit *test)
{
	struct accept_demand d = { .free = FREE };

	accept_demand_update(&d, FREE - 1000, 0, 0);
	KUNIT_EXPECT_EQ(test, d.pages, 0);
}

static void caps(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, accept_default_cap(1000 * MIB), 20 * MIB);
	KUNIT_EXPECT_EQ(test, accept_default_cap(12800 * MIB), 256 * MIB);
	KUNIT_EXPECT_EQ(test, accept_default_cap(ULONG_MAX), 256 * MIB);

	KUNIT_EXPECT_EQ(test, accept_zone_cap(800, 3000, 8000), 300);
	KUNIT_EXPECT_EQ(test, accept_zone_cap(800, 8001, 8000), 800);
	KUNIT_EXPECT_EQ(test, accept_zone_cap(ULONG_MAX, LONG_MAX, ULONG_MAX - 1), LONG_MAX);
}

static struct kunit_case accept_ahead_cases[] = {
	KUNIT_CASE(follows_the_rate_however_it_is_sampled),
	KUNIT_CASE(fades_when_idle),
	KUNIT_CASE(churn_is_not_demand),
	KUNIT_CASE(bounded_by_growth),
	KUNIT_CASE(no_horizon_no_reserve),
	KUNIT_CASE(caps),
	{}
};

static struct kunit_suite accept_ahead_suite = {
	.name = "unaccepted_ahead",
	.test_cases = accept_ahead_cases,
};

kunit_test_suite(accept_ahead_suite);

MODULE_DESCRIPTION("KUnit tests for the accept-ahead reserve");
MODULE_LICENSE("GPL");
