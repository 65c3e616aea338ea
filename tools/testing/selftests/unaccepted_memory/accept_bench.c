// SPDX-License-Identifier: GPL-2.0
/*
 * Allocate and touch unaccepted memory, in a confidential guest or on the
 * model. Needs root and CONFIG_UNACCEPTED_MEMORY_STATS, and a fresh boot for
 * each run. Prints "name@MiB value" after 1, 2, 4... GiB and at the end: each
 * covers the run from its start, and so stands for a run of that size.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <sys/param.h>
#include <x86intrin.h>

#include "guest.h"

#define MAX_THREADS	256
#define MAX_MARKS	32
#define POOL		"/sys/kernel/mm/" HUGE_PAGES

static long size = GIB, threads = 1, pace_ns, model_cost = -1;
static bool thp;

static char *mem;
static uint32_t *cycles;
static double cycles_per_ns;

struct mark {
	long size, ns, foreground_bytes, foreground_ns, background_bytes, background_ns, wait_ns;
};

struct slice {
	pthread_t thread;
	long first, last;
};

static void show_help(void)
{
	errx(2, "usage: accept_bench [-s MiB] [-t THREADS] [-p NS] [-c NS] [-H]\n"
		"  -s  how much to touch; default 1024\n"
		"  -t  touch from this many threads\n"
		"  -p  touch a page every NS, and report the latency of the touches\n"
		"  -c  set the model's cost for each 4 KiB, once ready to start\n"
		"  -H  use transparent huge pages");
}

static long parse_long(const char *text, long min, long max)
{
	char *end;
	long val = strtol(text, &end, 10);

	if (*end || end == text || val < min || val > max)
		errx(2, "%s: expected a number from %ld to %ld", text, min, max);
	return val;
}

static void parse(int argc, char **argv)
{
	int opt;

	while ((opt = getopt(argc, argv, "s:t:p:c:H")) != -1) {
		if (opt == 's')
			size = parse_long(optarg, 1, GIB) * MIB;
		else if (opt == 't')
			threads = parse_long(optarg, 1, MAX_THREADS);
		else if (opt == 'p')
			pace_ns = parse_long(optarg, 1, 1000000000);
		else if (opt == 'c')
			model_cost = parse_long(optarg, 0, 1000000);
		else if (opt == 'H')
			thp = true;
		else
			show_help();
	}
	if (optind != argc)
		show_help();
}

/* A system call or an emulated timer would cost as much as what it times. */
static void calibrate(void)
{
	long ns = now_ns();
	uint64_t tsc = __rdtsc();

	usleep(100000);
	cycles_per_ns = (double)(__rdtsc() - tsc) / (now_ns() - ns);
}

static void touch_page(long page)
{
	__atomic_store_n(&mem[page * PAGE], 1, __ATOMIC_RELAXED);
}

static void *touch(void *arg)
{
	const struct slice *slice = arg;
	uint64_t due = __rdtsc(), start;

	for (long page = slice->first; page < slice->last; page++) {
		if (!pace_ns) {
			touch_page(page);
			continue;
		}

		/* A fixed schedule: after a stall, the task catches up. */
		due += pace_ns * cycles_per_ns;
		while ((start = __rdtsc()) < due)
			;
		touch_page(page);
		start = __rdtsc() - start;
		cycles[page] = MIN(start, UINT32_MAX);
	}
	return NULL;
}

static void touch_range(long from, long to)
{
	struct slice slices[MAX_THREADS];

	for (long i = threads - 1; i >= 0; i--) {
		slices[i].first = (from + (to - from) * i / threads) / PAGE;
		slices[i].last = (from + (to - from) * (i + 1) / threads) / PAGE;
		if (!i)
			touch(slices);
		else if (pthread_create(&slices[i].thread, NULL, touch, &slices[i]))
			errx(1, "cannot start %ld threads", threads);
	}
	for (long i = 1; i < threads; i++)
		pthread_join(slices[i].thread, NULL);
}

static struct mark take_mark(long done)
{
	struct mark mark = { .size = done, .ns = now_ns() };

	mark.foreground_bytes = field(STATS, "foreground_bytes");
	mark.foreground_ns = field(STATS, "foreground_ns");
	mark.background_bytes = field(STATS, "background_bytes");
	mark.background_ns = field(STATS, "background_ns");
	mark.wait_ns = field(STATS, "wait_ns");
	return mark;
}

static int compare(const void *a, const void *b)
{
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return (x > y) - (x < y);
}

static void report(const struct mark *start, const struct mark *end)
{
	long mib = end->size / MIB, pages = end->size / PAGE;

	printf("ns@%ld %ld\n", mib, end->ns - start->ns);
	printf("foreground_bytes@%ld %ld\n", mib, end->foreground_bytes - start->foreground_bytes);
	printf("foreground_ns@%ld %ld\n", mib, end->foreground_ns - start->foreground_ns);
	printf("background_bytes@%ld %ld\n", mib, end->background_bytes - start->background_bytes);
	printf("background_ns@%ld %ld\n", mib, end->background_ns - start->background_ns);
	printf("wait_ns@%ld %ld\n", mib, end->wait_ns - start->wait_ns);
	if (!pace_ns)
		return;

	/* Sorting a prefix leaves the longer ones with the same samples. */
	qsort(cycles, pages, sizeof(*cycles), compare);
	printf("p50_ns@%ld %.0f\n", mib, cycles[pages / 2] / cycles_per_ns);
	printf("p9999_ns@%ld %.0f\n", mib, cycles[pages - 1 - pages / 10000] / cycles_per_ns);
	printf("max_ns@%ld %.0f\n", mib, cycles[pages - 1] / cycles_per_ns);
}

int main(int argc, char **argv)
{
	struct mark marks[MAX_MARKS];
	long workers = 0, pool, left;
	int nr = 0;

	parse(argc, argv);
	pool = field(POOL, "");
	field(STATS, "wait_ns");

	/* Neither side may start with memory that it accepted beforehand. */
	if (exists(AHEAD)) {
		workers = field(AHEAD "max_workers", "");
		set(AHEAD "max_workers", 0);
	}
	mem = map(size, thp);
	if (pace_ns) {
		cycles = (uint32_t *)map(size / PAGE * sizeof(*cycles), false);
		memset(cycles, 1, size / PAGE * sizeof(*cycles));
		calibrate();
	}
	use_up_accepted();
	left = unaccepted();
	if (model_cost >= 0 && exists(MODEL))
		set(MODEL "cost_ns", model_cost);

	marks[0] = take_mark(0);
	if (exists(AHEAD))
		set(AHEAD "max_workers", workers);
	for (long next = GIB; left >= size && marks[nr].size < size; next *= 2, nr++) {
		next = MIN(next, size);
		touch_range(marks[nr].size, next);
		marks[nr + 1] = take_mark(next);
	}

	set(POOL, pool);
	if (left < size)
		errx(1, "only %ld MiB is still unaccepted", left / MIB);
	for (int i = 1; i <= nr; i++)
		report(marks, &marks[i]);
	return 0;
}
