// SPDX-License-Identifier: GPL-2.0-only
/* Which units of the unaccepted memory bitmap are accepted, and by whom. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <linux/sizes.h>
#include <linux/unaccepted_claim.h>

#define UNIT		SZ_2M
#define BASE		SZ_64M
#define NR_UNITS	64
#define MAX_CPUS	8

static const struct efi_unaccepted_memory table = {
	.unit_size = UNIT,
	.phys_base = BASE,
	.size = NR_UNITS / BITS_PER_BYTE,
};

/* Page by page: those that the range touches, and one more. */
static u64 slow_units(phys_addr_t start, unsigned long size)
{
	phys_addr_t last = round_down(start + size - 1, PAGE_SIZE) + PAGE_SIZE;
	u64 units = 0;

	for (phys_addr_t page = round_down(start, PAGE_SIZE); page <= last; page += PAGE_SIZE) {
		if (page >= BASE && page < BASE + NR_UNITS * UNIT)
			units |= BIT_ULL((unsigned long)(page - BASE) / UNIT);
	}
	return units;
}

static u64 range_mask(const struct accept_range *range)
{
	return GENMASK_ULL(range->end - 1, range->start);
}

static void units_cover_pages_and_guard(struct kunit *test)
{
	static const long edges[] = {
		BASE - UNIT, BASE, BASE + UNIT, BASE + 3 * UNIT,
		BASE + NR_UNITS * UNIT, BASE + (NR_UNITS + 1) * UNIT,
	};
	static const long offsets[] = {
		-PAGE_SIZE - 1, -PAGE_SIZE, -PAGE_SIZE + 1, -7, -1, 0, 1, PAGE_SIZE,
	};
	const int nr = ARRAY_SIZE(offsets), points = ARRAY_SIZE(edges) * nr;

	for (int i = 0; i < points; i++) {
		for (int j = i + 1; j < points; j++) {
			unsigned long start = edges[i / nr] + offsets[i % nr];
			unsigned long size = edges[j / nr] + offsets[j % nr] - start;
			struct accept_range units;
			u64 got = 0;

			if (unaccepted_units(&table, start, size, &units)) {
				KUNIT_ASSERT_LE(test, units.end, NR_UNITS);
				got = range_mask(&units);
			}
			KUNIT_ASSERT_EQ_MSG(test, got, slow_units(start, size),
					    "start %#lx, size %#lx", start, size);
		}
	}
}

static void random_range(struct rnd_state *rnd, unsigned int max, struct accept_range *range)
{
	range->start = prandom_u32_state(rnd) % NR_UNITS;
	range->end = min(range->start + 1 + prandom_u32_state(rnd) % max, NR_UNITS);
}

static void pick_is_the_highest_free_run(struct kunit *test)
{
	unsigned int seen = 0;
	struct rnd_state rnd;

	prandom_seed_state(&rnd, 1);
	for (int i = 0; i < 20000; i++) {
		unsigned long batch = i % 3 ? i % 3 : ULONG_MAX;
		struct accept_range want, pick, others[4];
		u64 bits[2], claimed = 0, left, free, run = 0;
		DECLARE_BITMAP(bitmap, NR_UNITS);
		enum unaccepted_pick ret;
		LIST_HEAD(claims);

		prandom_bytes_state(&rnd, bits, sizeof(bits));
		bitmap_from_u64(bitmap, bits[0] | bits[1]);
		random_range(&rnd, 8, &want);
		for (int j = 0; j < ARRAY_SIZE(others); j++) {
			random_range(&rnd, 6, &others[j]);
			list_add(&others[j].list, &claims);
			claimed |= range_mask(&others[j]);
		}

		left = (bits[0] | bits[1]) & range_mask(&want);
		free = left & ~claimed;
		for (u64 bit = free ? BIT_ULL(fls64(free) - 1) : 0;
		     free & bit && hweight64(run) < batch; bit >>= 1)
			run |= bit;

		ret = unaccepted_pick(bitmap, &claims, &want, batch, &pick);
		seen |= BIT(ret);
		if (free) {
			KUNIT_ASSERT_EQ(test, ret, UNACCEPTED_PICKED);
			KUNIT_ASSERT_EQ(test, range_mask(&pick), run);
		} else if (left) {
			KUNIT_ASSERT_EQ(test, ret, UNACCEPTED_BUSY);
			KUNIT_ASSERT_TRUE(test, left & BIT_ULL(pick.start));
		} else {
			KUNIT_ASSERT_EQ(test, ret, UNACCEPTED_NONE);
		}
	}
	KUNIT_EXPECT_EQ(test, hweight32(seen), 3);
}

struct sim_cpu {
	struct accept_range want, claim;
	bool has_chunk, has_claim;
	unsigned int until;
};

struct sim {
	DECLARE_BITMAP(bitmap, NR_UNITS);
	struct list_head claims;
	struct rnd_state rnd;
	unsigned int now, next_chunk, accepted;
};

/* One tick of a CPU that accepts chunk after chunk. Returns true if it must wait. */
static bool sim_tick(struct sim *sim, struct sim_cpu *cpu)
{
	if (sim->now < cpu->until)
		return false;

	if (cpu->has_claim) {
		sim->accepted++;
		__clear_bit(cpu->claim.start, sim->bitmap);
		list_del(&cpu->claim.list);
		cpu->has_claim = false;
	}

	while (cpu->has_chunk || unaccepted_units(&table, BASE + sim->next_chunk++ * 2 * UNIT,
						  2 * UNIT, &cpu->want)) {
		cpu->has_chunk = true;
		switch (unaccepted_pick(sim->bitmap, &sim->claims, &cpu->want, 1, &cpu->claim)) {
		case UNACCEPTED_PICKED:
			list_add(&cpu->claim.list, &sim->claims);
			cpu->has_claim = true;
			cpu->until = sim->now + 10 + prandom_u32_state(&sim->rnd) % 8;
			return false;
		case UNACCEPTED_BUSY:
			return true;
		case UNACCEPTED_NONE:
			cpu->has_chunk = false;
		}
	}

	cpu->until = UINT_MAX;
	return false;
}

/* Whenever they start, and though one unit takes nearly twice as long as another. */
static void neighbours_never_wait(struct kunit *test)
{
	struct sim_cpu *cpus = kunit_kcalloc(test, MAX_CPUS, sizeof(*cpus), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, cpus);

	for (int seed = 0; seed < 200; seed++) {
		int nr_cpus = 2 + seed % (MAX_CPUS - 1);
		struct sim sim = {};

		prandom_seed_state(&sim.rnd, seed);
		INIT_LIST_HEAD(&sim.claims);
		bitmap_fill(sim.bitmap, NR_UNITS);
		for (int i = 0; i < nr_cpus; i++)
			cpus[i] = (struct sim_cpu){ .until = prandom_u32_state(&sim.rnd) % 30 };

		for (; !bitmap_empty(sim.bitmap, NR_UNITS); sim.now++) {
			KUNIT_ASSERT_LT(test, sim.now, 20 * NR_UNITS);
			for (int i = 0; i < nr_cpus; i++) {
				/* The last chunk has no guard to start with. */
				if (sim_tick(&sim, &cpus[i]))
					KUNIT_ASSERT_EQ_MSG(test, cpus[i].want.start, NR_UNITS - 2,
							    "seed %d", seed);
			}
		}
		KUNIT_ASSERT_EQ(test, sim.accepted, NR_UNITS);
	}
}

static struct kunit_case unaccepted_cases[] = {
	KUNIT_CASE(units_cover_pages_and_guard),
	KUNIT_CASE(pick_is_the_highest_free_run),
	KUNIT_CASE(neighbours_never_wait),
	{}
};

static struct kunit_suite unaccepted_suite = {
	.name = "unaccepted_units",
	.test_cases = unaccepted_cases,
};

kunit_test_suite(unaccepted_suite);

MODULE_DESCRIPTION("KUnit tests for the unaccepted memory bitmap");
MODULE_LICENSE("GPL");
