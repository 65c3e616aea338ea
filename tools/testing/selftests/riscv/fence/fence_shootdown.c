// SPDX-License-Identifier: GPL-2.0
/*
 * A page that only gains rights needs no shootdown. A page that is replaced
 * does, or another hart goes on reading the old one.
 */
#define _GNU_SOURCE
#include "../../kselftest_harness.h"
#include "fence_backing.h"

#define ROUNDS	8

/* A thread on another hart that keeps @word in its TLB, and makes no system call. */
struct sibling {
	pthread_t thread;
	int *word;
	int asked, answered;
	int result;
	bool writes;
};

static void *sibling_loop(void *data)
{
	struct sibling *s = data;
	int asked;

	pin(1);
	while ((asked = load(&s->asked)) >= 0) {
		int seen = load(s->word);

		if (asked == s->answered)
			continue;
		if (s->writes)
			store(s->word, seen + 1);
		store(&s->result, seen);
		store(&s->answered, asked);
	}
	return NULL;
}

/* Returns what the sibling reads after this call has begun. */
static int sibling_read(struct sibling *s)
{
	store(&s->asked, s->asked + 1);
	while (load(&s->answered) != s->asked)
		;
	return load(&s->result);
}

static long remote_fences(int cpu)
{
	return fence_stat("remote_range", cpu) + fence_stat("remote_mm", cpu);
}

FIXTURE(threads) {
	struct sibling *sibling;
	char *base;
	size_t size;
	int cpu;
};

FIXTURE_VARIANT(threads) {
	enum backing backing;
};

FIXTURE_VARIANT_ADD(threads, small) { SMALL };
FIXTURE_VARIANT_ADD(threads, large_folio) { FOLIO };
FIXTURE_VARIANT_ADD(threads, thp) { THP };
FIXTURE_VARIANT_ADD(threads, hugetlb) { HUGETLB };
FIXTURE_VARIANT_ADD(threads, napot) { NAPOT };

FIXTURE_SETUP(threads)
{
	if (nr_cpus() < 2)
		SKIP(return, "needs two CPUs");
	self->cpu = pin(0);
	self->size = backing_size(variant->backing);
	self->base = map_backing(variant->backing, PROT_RW);
	if (!self->base)
		SKIP(return, "needs %s", backing_needs[variant->backing]);
	write_pages(self->base, self->size, 0);

	/* Shared, so that talking to the sibling causes no copy and no shootdown. */
	self->sibling = (void *)must_map(PAGE, PROT_RW, MAP_SHARED | MAP_ANONYMOUS, -1);
	self->sibling->word = (int *)(self->base + 5 * PAGE);
	self->sibling->thread = start_thread(sibling_loop, self->sibling);
	sibling_read(self->sibling);
}

FIXTURE_TEARDOWN(threads)
{
	store(&self->sibling->asked, -1);
	pthread_join(self->sibling->thread, NULL);
}

TEST_F(threads, a_copy_is_seen_by_every_hart)
{
	for (int round = 1; round <= ROUNDS; round++) {
		pid_t child = must_fork();

		/* The child holds on to the old page, so the write must copy. */
		while (!child)
			pause();
		EXPECT_EQ(round - 1, sibling_read(self->sibling));
		store(self->sibling->word, round);
		EXPECT_EQ(round, sibling_read(self->sibling));

		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
}

TEST_F(threads, reuse_after_fork_interrupts_nobody)
{
	long before;

	if (access(STATS_FILE, R_OK) || access(MODE_FILE, R_OK))
		SKIP(return, "needs " STATS_FILE " and " MODE_FILE);

	fork_and_reap();
	/* Reading the counters writes to the heap and the stack, so do that first. */
	remote_fences(self->cpu);
	before = remote_fences(self->cpu);
	write_pages(self->base, self->size, 1);
	/* A large folio that is mapped page by page is copied, not reused. */
	if (variant->backing != FOLIO)
		EXPECT_EQ(before, remote_fences(self->cpu));
	EXPECT_EQ(1, sibling_read(self->sibling));
}

TEST_F(threads, a_new_mapping_interrupts_nobody)
{
	char *p = map_backing(variant->backing, PROT_RW);
	long before;

	if (!p || access(STATS_FILE, R_OK) || access(MODE_FILE, R_OK))
		SKIP(return, "needs more memory of this kind, " STATS_FILE " and " MODE_FILE);

	remote_fences(self->cpu);
	before = remote_fences(self->cpu);
	write_pages(p, self->size, 1);
	EXPECT_EQ(before, remote_fences(self->cpu));
}

TEST_F(threads, a_hart_that_missed_the_upgrade_can_write)
{
	fork_and_reap();
	EXPECT_EQ(0, sibling_read(self->sibling));
	store(self->sibling->word, 1);

	store(&self->sibling->writes, true);
	EXPECT_EQ(1, sibling_read(self->sibling));
	EXPECT_EQ(2, load(self->sibling->word));
}

TEST_HARNESS_MAIN
