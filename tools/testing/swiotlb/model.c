// SPDX-License-Identifier: GPL-2.0-only
/* Seeded runs against the model. SEEDS= in the environment sets how many. */

#include "harness.h"
#include "scenario.h"

TEST(agrees_with_model)
{
	unsigned int seed, seeds = atoi(getenv("SEEDS") ?: "40"), i;
	static u8 bytes[SZ_8K];

	for (seed = 1; seed <= seeds; seed++) {
		const char *error;

		srandom(seed);
		for (i = 0; i < sizeof(bytes); i++)
			bytes[i] = random();
		error = run_scenario(bytes, sizeof(bytes));
		ASSERT_EQ(NULL, error)
			TH_LOG("seed %u: %s", seed, error);
	}
	EXPECT_LT(100 * seeds, scenario_mapped);
	EXPECT_LT(seeds, scenario_refused);
}

TEST_HARNESS_MAIN
