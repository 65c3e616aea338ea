/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each test starts with no spare accepted memory, and fails if the model saw
 * anything wrong. The tests need an otherwise idle guest.
 */
#ifndef SELFTESTS_UNACCEPTED_FIXTURE_H
#define SELFTESTS_UNACCEPTED_FIXTURE_H

#include <sched.h>
#include <sys/wait.h>

#include "../kselftest_harness.h"
#include "guest.h"

#define TIMEOUT		200
#define MAX_WORKERS	256

enum { SET_BACKGROUND, SET_HORIZON, SET_WORKERS, SET_POOL, SET_COST, SET_ZERO };

/* Put back after each test. */
static const char * const settings[] = {
	[SET_BACKGROUND]	= AHEAD "background",
	[SET_HORIZON]		= AHEAD "horizon_ms",
	[SET_WORKERS]		= AHEAD "max_workers",
	[SET_POOL]		= "/sys/kernel/mm/" HUGE_PAGES,
	[SET_COST]		= MODEL "cost_ns",
	[SET_ZERO]		= MODEL "zero",
};

/* Fills in @pids and returns their number. @busy counts those that are awake. */
static inline int find_workers(pid_t *pids, int *busy)
{
	glob_t tasks;
	int nr = 0;

	*busy = 0;
	if (glob("/proc/[0-9]*/stat", 0, NULL, &tasks))
		errx(1, "no tasks in /proc");
	for (size_t i = 0; i < tasks.gl_pathc && nr < MAX_WORKERS; i++) {
		FILE *file = fopen(tasks.gl_pathv[i], "r");
		char state;

		if (!file)
			continue;
		if (fscanf(file, "%d (kacceptd%*d) %c", &pids[nr], &state) == 2) {
			*busy += state != 'S';
			nr++;
		}
		fclose(file);
	}
	globfree(&tasks);
	return nr;
}

/* Wait until every worker is asleep or gone, and return how many there are. */
static inline int settle(void)
{
	pid_t pids[MAX_WORKERS];
	int nr, busy;
	long before;

	do {
		before = unaccepted();
		usleep(5000);
		nr = find_workers(pids, &busy);
	} while (busy || unaccepted() != before);
	return nr;
}

/* Keep the workers in the middle of a unit, without using up much memory. */
static inline void start_slow_background(void)
{
	if (exists(MODEL))
		set(MODEL "cost_ns", 50000);
	set(AHEAD "background", 1);
}

/* Goes up if anything tried to free memory. */
static inline long reclaim_events(void)
{
	static const char * const events[] = {
		"pageoutrun", "pgscan_direct", "allocstall_normal", "allocstall_movable",
		"oom_kill",
	};
	long sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		sum += field("/proc/vmstat", events[i]);
	return sum;
}

static inline void pin(pid_t pid, int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(pid, sizeof(cpus), &cpus))
		err(1, "moving task %d to CPU %d", pid, cpu);
}

static inline char *fill(char *mem, long size)
{
	for (long i = 0; i < size; i += PAGE)
		*(char **)(mem + i) = mem + i;
	return mem;
}

/* Accepting a page that is in use zeroes it. The model does so with "zero". */
static inline bool intact(char *mem, long size)
{
	for (long i = 0; i < size; i += PAGE) {
		if (*(char **)(mem + i) != mem + i)
			return false;
	}
	return true;
}

static inline bool children_succeed(void)
{
	bool ok = true;
	int status;

	while (wait(&status) > 0)
		ok &= !status;
	return ok;
}

FIXTURE(guest)
{
	long saved[ARRAY_SIZE(settings)];
	long reclaim_events;
	long foreground;
	long background;
	long unsplit;
	long unaccepted;
};

FIXTURE_SETUP(guest)
{
	if (geteuid() || !exists(STATS) || !exists(AHEAD))
		SKIP(return, "needs root, and a guest with accept-ahead and its statistics");
	if (unaccepted() < 384 * MIB)
		SKIP(return, "too little memory is still unaccepted");

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		self->saved[i] = exists(settings[i]) ? field(settings[i], "") : -1;
	self->reclaim_events = reclaim_events();

	set(AHEAD "max_workers", 0);
	ASSERT_EQ(0, settle());
	use_up_accepted();

	/* That was no demand: have the workers fill the watermarks and no more. */
	set(AHEAD "horizon_ms", 0);
	set(AHEAD "max_workers", self->saved[SET_WORKERS]);
	settle();
	set(AHEAD "horizon_ms", self->saved[SET_HORIZON]);

	self->foreground = field(STATS, "foreground_bytes");
	self->background = field(STATS, "background_bytes");
	self->unsplit = field(STATS, "unsplit_bytes");
	self->unaccepted = unaccepted();
}

/* In the parent, so that it also runs after a test that exited early. */
FIXTURE_TEARDOWN_PARENT(guest)
{
	if (!self->unaccepted)
		return;

	/* New workers will replace any that the test has pinned. */
	set(AHEAD "max_workers", 0);
	settle();
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (self->saved[i] >= 0)
			set(settings[i], self->saved[i]);
	}
	EXPECT_EQ(0, try_write(AHEAD "max_reserve_kb", "default"));

	if (unaccepted())
		EXPECT_EQ(self->reclaim_events, reclaim_events());
	if (exists(MODEL))
		EXPECT_EQ(0, field(MODEL "violations", ""));
	EXPECT_LE(field(STATS, "irqs_off_max_bytes"), UNIT);
	EXPECT_EQ(self->unsplit, field(STATS, "unsplit_bytes"));
}

#define GUEST_TEST(name)	TEST_F_TIMEOUT(guest, name, TIMEOUT)

/* Bytes accepted since the test began. */
#define FOREGROUND()	(field(STATS, "foreground_bytes") - self->foreground)
#define BACKGROUND()	(field(STATS, "background_bytes") - self->background)

#endif /* SELFTESTS_UNACCEPTED_FIXTURE_H */
