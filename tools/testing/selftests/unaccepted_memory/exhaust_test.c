// SPDX-License-Identifier: GPL-2.0
/* Each of these leaves no memory unaccepted. Choose one for each boot, with -t. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "fixture.h"

#define ALLOCATORS	4

/* Returns false if anything was reclaimed before that, or any data was lost. */
static bool allocate_until_all_is_accepted(long events)
{
	long size = field("/proc/meminfo", "MemTotal:") * KIB, used;
	char *mem = map(size, true);

	for (used = 0; unaccepted(); used += UNIT) {
		fill(mem + used, UNIT);

		/* In this order: what is unaccepted now was so before, too. */
		if (reclaim_events() != events && unaccepted()) {
			warnx("reclaim with %ld MiB unaccepted", unaccepted() / MIB);
			return false;
		}
	}
	return intact(mem, used);
}

GUEST_TEST(near_oom)
{
	long kills = field("/proc/vmstat", "oom_kill");

	for (int i = 0; i < ALLOCATORS; i++) {
		if (!fork()) {
			pin(0, i % get_nprocs());
			_exit(!allocate_until_all_is_accepted(self->reclaim_events));
		}
	}
	EXPECT_TRUE(children_succeed());
	EXPECT_EQ(0, unaccepted());
	EXPECT_EQ(kills, field("/proc/vmstat", "oom_kill"));
	EXPECT_EQ(0, settle());
}

/*
 * Next to a task of nice -20, a worker that has run for one slow unit is owed
 * no more time for minutes. An allocation that waited for it would time out.
 */
GUEST_TEST(starved_workers)
{
	pid_t pids[MAX_WORKERS], hog;
	int nr, busy;

	if (get_nprocs() < 2)
		SKIP(return, "needs two CPUs");

	hog = fork();
	ASSERT_GE(hog, 0);
	while (!hog)
		;
	pin(0, 0);
	pin(hog, 1);
	nr = find_workers(pids, &busy);
	for (int i = 0; i < nr; i++)
		pin(pids[i], 1);

	/* Catch them in the middle of their chunks. */
	start_slow_background();
	while (!BACKGROUND())
		usleep(1000);
	EXPECT_EQ(0, setpriority(PRIO_PROCESS, hog, -20));
	usleep(200000);
	if (exists(MODEL))
		set(MODEL "cost_ns", self->saved[SET_COST]);

	EXPECT_TRUE(allocate_until_all_is_accepted(self->reclaim_events));
	EXPECT_GT(FOREGROUND(), self->unaccepted * 3 / 4);

	/* A worker that had got to finish would have exited. */
	EXPECT_GT(find_workers(pids, &busy), 0);

	kill(hog, SIGKILL);
	waitpid(hog, NULL, 0);
	EXPECT_EQ(0, settle());
}

/* No fixture: the workers have been at it since boot. */
TEST(background_boot)
{
	long total = field("/proc/meminfo", "MemTotal:") * KIB;

	if (!exists(STATS) || !exists(AHEAD) || !field(AHEAD "background", ""))
		SKIP(return, "needs accept_memory=background and the statistics");

	/* The workers exit when there is nothing left. */
	alarm(TIMEOUT);
	EXPECT_EQ(0, settle());
	EXPECT_EQ(0, unaccepted());
	EXPECT_GT(field(STATS, "background_bytes"), total / 2);
	EXPECT_LT(field(STATS, "foreground_bytes"), total / 4);

	EXPECT_TRUE(intact(fill(map(64 * MIB, true), 64 * MIB), 64 * MIB));
	if (exists(MODEL)) {
		EXPECT_EQ(0, field(MODEL "violations", ""));
		EXPECT_EQ(0, field(MODEL "demotions", ""));
	}
}

TEST_HARNESS_MAIN
