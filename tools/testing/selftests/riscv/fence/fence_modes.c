// SPDX-License-Identifier: GPL-2.0
/* Each hart runs the fences of its mode, and leaves a mode that does not pay. */
#define _GNU_SOURCE
#include <fcntl.h>

#include "../../kselftest_harness.h"
#include "fence_util.h"

#define PAGES		256
#define FILE_PAGES	4096
/* The kernel forgives 128 beyond those that the skipped fences have paid for. */
#define MAX_SPURIOUS	(FILE_PAGES / 8 + 128)

struct snapshot {
	char mode[16];
	long map, fault, upgrade, skipped, spurious;
};

static struct snapshot snapshot(int cpu)
{
	FILE *file = fopen(MODE_FILE, "r");
	struct snapshot s = {
		.map = fence_stat("local_map", cpu),
		.fault = fence_stat("local_fault", cpu),
		.upgrade = fence_stat("local_upgrade", cpu),
		.skipped = fence_stat("skipped", cpu),
		.spurious = fence_stat("spurious_faults", cpu),
	};
	char line[80];
	int listed;

	while (file && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%d %15s", &listed, s.mode) == 2 && listed == cpu) {
			fclose(file);
			return s;
		}
	}
	errx(1, "no CPU %d in " MODE_FILE, cpu);
}

/* Returns the mode as it is now, and the counts since @before. */
static struct snapshot since(int cpu, struct snapshot before)
{
	struct snapshot s = snapshot(cpu);

	s.map -= before.map;
	s.fault -= before.fault;
	s.upgrade -= before.upgrade;
	s.skipped -= before.skipped;
	s.spurious -= before.spurious;
	return s;
}

static bool in_mode(struct snapshot s, const char *mode)
{
	return !strcmp(s.mode, mode);
}

static bool mode_is_forced(void)
{
	int fd = open("/proc/cmdline", O_RDONLY);
	char cmdline[4096] = "";

	if (read(fd, cmdline, sizeof(cmdline) - 1) < 0)
		err(1, "/proc/cmdline");
	close(fd);
	return strstr(cmdline, "riscv_fence=") && !strstr(cmdline, "riscv_fence=auto");
}

FIXTURE(harts) {
};

FIXTURE_SETUP(harts)
{
	if (access(STATS_FILE, R_OK) || access(MODE_FILE, R_OK))
		SKIP(return, "needs " STATS_FILE " and " MODE_FILE);
}

FIXTURE_TEARDOWN(harts)
{
}

TEST_F(harts, reading_a_file)
{
	int fd = make_file(FILE_PAGES * PAGE);

	for (int i = 0; i < nr_cpus(); i++) {
		char *p = must_map(FILE_PAGES * PAGE, PROT_READ, MAP_SHARED, fd);
		int cpu = pin(i);
		struct snapshot before = snapshot(cpu), s;

		EXPECT_EQ(FILE_PAGES, sum_pages(p, FILE_PAGES * PAGE));
		s = since(cpu, before);
		munmap(p, FILE_PAGES * PAGE);

		/* Each page is counted once. Reading the counters may map a few more. */
		EXPECT_GE(s.map + s.fault + s.skipped, FILE_PAGES);
		EXPECT_LT(s.map + s.fault + s.skipped, FILE_PAGES + PAGES / 2);
		/* Fault-around maps sixteen pages, and only one of them faulted. */
		EXPECT_LE(s.fault, FILE_PAGES / 8);
		if (mode_is_forced()) {
			EXPECT_STREQ(before.mode, s.mode);
			continue;
		}
		EXPECT_LE(s.spurious, MAX_SPURIOUS);
	}
}

TEST_F(harts, first_touch)
{
	for (int i = 0; i < nr_cpus(); i++) {
		char *p = map_small(PAGES * PAGE);
		int cpu = pin(i);
		struct snapshot s;

		/* A hart whose mode does not pay for this leaves it first. */
		write_pages(map_small(PAGES * PAGE), PAGES * PAGE, 1);

		s = snapshot(cpu);
		write_pages(p, PAGES * PAGE, 1);
		s = since(cpu, s);

		if (in_mode(s, "eager")) {
			EXPECT_GE(s.map, PAGES);
		} else {
			EXPECT_EQ(0, s.map);
			/* The fence for the faulting address was put off, but not saved. */
			EXPECT_EQ(!in_mode(s, "fault"), s.skipped >= PAGES);
		}
		EXPECT_EQ(in_mode(s, "fault"), s.fault > 0);
		EXPECT_EQ(in_mode(s, "fault"), s.fault >= PAGES);
	}
}

TEST_F(harts, upgrade)
{
	for (int i = 0; i < nr_cpus(); i++) {
		char *p = map_small(PAGES * PAGE);
		int cpu = pin(i);
		struct snapshot s;

		/* Here, as a page that waits in another CPU's LRU batch is copied, not reused. */
		write_pages(p, PAGES * PAGE, 1);
		fork_and_reap();
		s = snapshot(cpu);
		write_pages(p, PAGES * PAGE, 1);
		s = since(cpu, s);

		if (in_mode(s, "lazy")) {
			EXPECT_EQ(0, s.upgrade);
			EXPECT_GE(s.skipped, PAGES);
		} else {
			EXPECT_GE(s.upgrade, PAGES);
			EXPECT_LT(s.upgrade + s.map + s.fault, 2 * PAGES);
			EXPECT_LT(s.spurious, PAGES / 8);
		}
	}
}

TEST_HARNESS_MAIN
