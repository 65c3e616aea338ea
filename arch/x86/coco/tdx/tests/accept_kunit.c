// SPDX-License-Identifier: GPL-2.0
/* tdx_accept_range() against the model of the TDX module. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <asm/shared/tdx_accept.h>

#include "../sept-model.h"

#define KIB		1024L
#define MIB		(1024 * KIB)
#define GIB		((u64)SZ_1G)
#define RAM		(4 * GIB)
#define NR_REGIONS	(RAM / SZ_2M)

/* The call takes no context, and KUnit runs one case at a time. */
static struct {
	struct sept_model sept;
	unsigned long calls[TDX_PS_NR];
	unsigned long ok[TDX_PS_NR];
	bool refused_1g;
	/* If not 0, the answer to every request for @forced_size. */
	u64 forced_status;
	unsigned int forced_size;
	phys_addr_t pos;
	unsigned long zeroed_while_pending;
} td;

static u64 model_call(u64 operand)
{
	unsigned int size = operand & TDX_ACCEPT_SIZE_MASK;
	u64 status;

	if (td.forced_status && size == td.forced_size)
		status = td.forced_status;
	else
		status = sept_accept(&td.sept, operand);

	td.calls[size]++;
	td.ok[size] += !status;
	return status;
}

static u64 accept(u64 start, u64 end)
{
	td.pos = start;
	return tdx_accept_range(model_call, &td.pos, end, &td.refused_1g);
}

static void boot(enum sept_backing backing, bool has_1g)
{
	struct sept_region *regions = td.sept.regions;

	memset(&td, 0, sizeof(td));
	memset(regions, 0, NR_REGIONS * sizeof(*regions));
	td.sept.regions = regions;
	td.sept.nr_regions = NR_REGIONS;
	td.sept.backing = backing;
	td.sept.has_1g = has_1g;
	sept_add(&td.sept, 0, RAM);
}

static int accept_test_init(struct kunit *test)
{
	td.sept.regions = kunit_kcalloc(test, NR_REGIONS, sizeof(*td.sept.regions), GFP_KERNEL);
	return td.sept.regions ? 0 : -ENOMEM;
}

#define EXPECT_CALLS(test, nr_4k, nr_2m, nr_1g) do {			\
	struct kunit *__test = (test);					\
									\
	KUNIT_EXPECT_EQ(__test, td.calls[TDX_PS_4K], nr_4k);		\
	KUNIT_EXPECT_EQ(__test, td.calls[TDX_PS_2M], nr_2m);		\
	KUNIT_EXPECT_EQ(__test, td.calls[TDX_PS_1G], nr_1g);		\
} while (0)

static void model_gives_the_abi_statuses(struct kunit *test)
{
	struct sept_model *m = &td.sept;

	boot(SEPT_BACKING_4K, false);
	KUNIT_EXPECT_EQ(test, sept_accept(m, GIB | 2), 0xC000010000000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_4K | 1), 0xC000010000000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_4K | 8), 0xC000010000000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, RAM), 0xC000010000000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_2M | 1), 0xC0000B0B00000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_4K), 0);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_4K), 0x00000B0A00000000ULL);

	boot(SEPT_BACKING_2M, false);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_2M | 1), 0);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_2M | 1), 0x00000B0A00000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, 2 * MIB + 4 * KIB), 0x00000B0A00000001ULL);

	/* A small request makes the host split the page, and sees no status. */
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_4M), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&m->demotions), 1);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_4M | 1), 0xC0000B0B00000001ULL);

	m->busy = 2;
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_8M | 1), 0x8000020000000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_8M | 1), 0x8000020400000001ULL);
	KUNIT_EXPECT_EQ(test, sept_accept(m, SZ_8M | 1), 0);
}

static void note_zeroing(u64 gpa, unsigned long pages)
{
	for (; pages--; gpa += SZ_4K)
		td.zeroed_while_pending += sept_pending(&td.sept, gpa, gpa + SZ_4K);
}

/* Otherwise the model would miss a page that is handed out during its accept. */
static void model_zeroes_a_page_before_it_is_usable(struct kunit *test)
{
	boot(SEPT_BACKING_MIXED, false);
	td.sept.init_pages = note_zeroing;
	KUNIT_EXPECT_EQ(test, accept(0, SZ_16M), 0);
	KUNIT_EXPECT_GT(test, td.ok[TDX_PS_4K] * td.ok[TDX_PS_2M], 0);
	KUNIT_EXPECT_EQ(test, td.zeroed_while_pending, SZ_16M / SZ_4K);
}

static void refused_1g_is_asked_once(struct kunit *test)
{
	boot(SEPT_BACKING_2M, false);
	KUNIT_EXPECT_EQ(test, accept(0, 2 * GIB), 0);
	KUNIT_EXPECT_EQ(test, accept(2 * GIB, 3 * GIB), 0);
	EXPECT_CALLS(test, 0, 3 * 512, 1);
}

static void supported_1g_is_used(struct kunit *test)
{
	boot(SEPT_BACKING_2M, true);
	KUNIT_EXPECT_EQ(test, accept(GIB - SZ_2M - SZ_4K, 3 * GIB + 2 * MIB + 4 * KIB), 0);
	EXPECT_CALLS(test, 2, 2, 2);
	KUNIT_EXPECT_EQ(test, td.ok[TDX_PS_1G], 2);
}

static void mismatched_1g_is_asked_again(struct kunit *test)
{
	boot(SEPT_BACKING_2M, true);
	sept_demote(&td.sept, 0, 2);
	KUNIT_EXPECT_EQ(test, accept(0, 2 * GIB), 0);
	EXPECT_CALLS(test, 0, 512, 2);
	KUNIT_EXPECT_EQ(test, td.ok[TDX_PS_1G], 1);
}

static void mismatched_2m_is_asked_once_a_page(struct kunit *test)
{
	boot(SEPT_BACKING_4K, false);
	KUNIT_EXPECT_EQ(test, accept(SZ_2M, 6 * MIB), 0);
	EXPECT_CALLS(test, 1024, 2, 0);
}

static void busy_does_not_split(struct kunit *test)
{
	boot(SEPT_BACKING_2M, false);
	td.sept.busy = 5;
	KUNIT_EXPECT_EQ(test, accept(0, SZ_4M), 0);
	EXPECT_CALLS(test, 0, 2 * 6, 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&td.sept.demotions), 0);
}

static void busy_is_bounded(struct kunit *test)
{
	boot(SEPT_BACKING_2M, false);
	td.sept.busy = TDX_ACCEPT_BUSY_RETRIES;
	KUNIT_EXPECT_EQ(test, accept(0, SZ_2M), 0);

	boot(SEPT_BACKING_2M, false);
	td.sept.busy = TDX_ACCEPT_BUSY_RETRIES + 1;
	KUNIT_EXPECT_TRUE(test, tdx_status_busy(accept(0, SZ_2M)));
	EXPECT_CALLS(test, 0, TDX_ACCEPT_BUSY_RETRIES + 1, 0);
}

static void already_accepted_fails_where_it_is(struct kunit *test)
{
	boot(SEPT_BACKING_4K, false);
	KUNIT_ASSERT_EQ(test, accept(2 * MIB + 8 * KIB, 2 * MIB + 16 * KIB), 0);
	KUNIT_EXPECT_EQ(test, accept(0, SZ_4M), 0x00000B0A00000000ULL);
	KUNIT_EXPECT_EQ(test, td.pos, 2 * MIB + 8 * KIB);
	KUNIT_EXPECT_TRUE(test, sept_pending(&td.sept, 2 * MIB + 16 * KIB, 2 * MIB + 32 * KIB));

	boot(SEPT_BACKING_2M, false);
	KUNIT_ASSERT_EQ(test, accept(SZ_2M, SZ_4M), 0);
	KUNIT_EXPECT_EQ(test, accept(0, SZ_8M), 0x00000B0A00000001ULL);
	KUNIT_EXPECT_EQ(test, td.pos, SZ_2M);
	EXPECT_CALLS(test, 0, 3, 0);
}

static void every_status_at_every_size(struct kunit *test)
{
	static const struct {
		u64 status;
		bool falls_back[TDX_PS_NR];
	} cases[] = {
		{ 0xC000010000000001ULL, { false, false, true } },	/* invalid */
		{ 0xC0000B0B00000001ULL, { false, true, true } },	/* mismatch */
		{ 0xC0000B0B00000002ULL, { false, true, true } },
		{ 0x00000B0A00000000ULL },				/* accepted */
		{ 0x00000B0A00000001ULL },
		{ 0x00000B0A00000002ULL },
		{ 0x8000020000000001ULL },				/* busy for ever */
		{ 0x8000020400000001ULL },
		{ 0xC0000B0D00000001ULL },				/* none of those */
		{ 0x0000000000000001ULL },
	};

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		for (unsigned int size = 0; size < TDX_PS_NR; size++) {
			bool falls_back = cases[i].falls_back[size];
			u64 end = GIB + tdx_ps_bytes(size);

			boot(SEPT_BACKING_2M, true);
			td.forced_status = cases[i].status;
			td.forced_size = size;

			KUNIT_EXPECT_EQ_MSG(test, accept(GIB, end),
					    falls_back ? 0 : cases[i].status,
					    "status %#llx, size %u", cases[i].status, size);
			KUNIT_EXPECT_EQ(test, td.pos, falls_back ? end : GIB);
			KUNIT_EXPECT_EQ(test, sept_pending(&td.sept, GIB, end), !falls_back);
			KUNIT_EXPECT_EQ(test, td.refused_1g, i == 0 && size == TDX_PS_1G);
		}
	}
}

static void partial_pages_fail(struct kunit *test)
{
	boot(SEPT_BACKING_4K, false);
	KUNIT_EXPECT_EQ(test, accept(SZ_4K, SZ_4K), 0);
	KUNIT_EXPECT_NE(test, accept(SZ_4K + 8, SZ_16K), 0);
	KUNIT_EXPECT_NE(test, accept(SZ_4K, SZ_8K - 1), 0);
	EXPECT_CALLS(test, 0, 0, 0);
}

/* Exactly the range is accepted, and no page is split that did not have to be. */
static void check_range(struct kunit *test, enum sept_backing backing, bool has_1g,
			unsigned int busy, u64 start, u64 end)
{
	unsigned long large = 0;

	boot(backing, has_1g);
	td.sept.busy = busy;
	for (u64 gpa = round_up(start, SZ_2M); gpa + SZ_2M <= end; gpa += SZ_2M)
		large += td.sept.regions[gpa / SZ_2M].level > 0;

	KUNIT_ASSERT_EQ_MSG(test, accept(start, end), 0, "%#llx-%#llx", start, end);
	KUNIT_ASSERT_FALSE(test, sept_pending(&td.sept, start, end));
	KUNIT_ASSERT_EQ(test, td.ok[TDX_PS_2M] + 512 * td.ok[TDX_PS_1G], large);
	KUNIT_ASSERT_EQ(test, td.ok[TDX_PS_4K] + 512 * large, (end - start) / SZ_4K);
	KUNIT_ASSERT_TRUE(test, sept_pending(&td.sept, start - SZ_4K, start));
	KUNIT_ASSERT_TRUE(test, sept_pending(&td.sept, end, end + SZ_4K));
}

static void every_alignment(struct kunit *test)
{
	static const long offsets[] = {
		-SZ_2M - SZ_4K, -SZ_2M, -SZ_4K, 0, SZ_4K, SZ_2M, 2 * MIB + 4 * KIB,
	};

	for (int i = 0; i < ARRAY_SIZE(offsets); i++) {
		u64 start = GIB + offsets[i];

		for (int j = 0; j < ARRAY_SIZE(offsets); j++) {
			check_range(test, SEPT_BACKING_2M, false, 0, start, 2 * GIB + offsets[j]);
			check_range(test, SEPT_BACKING_2M, true, 0, start, 2 * GIB + offsets[j]);
			if (j > i)
				check_range(test, SEPT_BACKING_4K, false, 0, start,
					    GIB + offsets[j]);
		}
	}
}

static void random_ranges(struct kunit *test)
{
	struct rnd_state rnd;

	prandom_seed_state(&rnd, 1);
	for (int i = 0; i < 200; i++) {
		u64 start = GIB - SZ_16M + prandom_u32_state(&rnd) % 8192 * SZ_4K;
		u64 size = prandom_u32_state(&rnd) % 4096 * SZ_4K;

		check_range(test, i % 3, i & 1, i % 5 / 3, start, start + size);
	}
}

static struct kunit_case accept_cases[] = {
	KUNIT_CASE(model_gives_the_abi_statuses),
	KUNIT_CASE(model_zeroes_a_page_before_it_is_usable),
	KUNIT_CASE(refused_1g_is_asked_once),
	KUNIT_CASE(supported_1g_is_used),
	KUNIT_CASE(mismatched_1g_is_asked_again),
	KUNIT_CASE(mismatched_2m_is_asked_once_a_page),
	KUNIT_CASE(busy_does_not_split),
	KUNIT_CASE_SLOW(busy_is_bounded),
	KUNIT_CASE(already_accepted_fails_where_it_is),
	KUNIT_CASE_SLOW(every_status_at_every_size),
	KUNIT_CASE(partial_pages_fail),
	KUNIT_CASE(every_alignment),
	KUNIT_CASE(random_ranges),
	{}
};

static struct kunit_suite accept_suite = {
	.name = "unaccepted_tdx",
	.init = accept_test_init,
	.test_cases = accept_cases,
};

kunit_test_suite(accept_suite);

MODULE_DESCRIPTION("KUnit tests for TDX memory acceptance");
MODULE_LICENSE("GPL");
