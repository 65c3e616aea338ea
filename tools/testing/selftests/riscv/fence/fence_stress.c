// SPDX-License-Identifier: GPL-2.0
/*
 * Threads map, change, fork, exec and lock at random, and check every page
 * against a model. Usage: fence_stress [STEPS [SEED]]
 */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <sys/syscall.h>

#include "../../kselftest.h"
#include "fence_util.h"

#define THREADS		4
#define MAX_PAGES	48
#define COMMON_PAGES	64

struct worker {
	pthread_t thread;
	int id;
	unsigned int seed;
	/* Its own mapping, and what each page of it must hold. */
	char *map;
	size_t pages;
	bool shared;
	long expect[MAX_PAGES];
	/* What it has added to each common page. */
	int added[COMMON_PAGES];
};

/* One of these in each page of private memory that all threads write to. */
struct common {
	int lock;
	int sum;
	int by_worker[THREADS];
};

static char *common;
static long steps = 200;

static struct common *common_page(int page)
{
	return (struct common *)(common + page * PAGE);
}

static long *word(struct worker *w, size_t page)
{
	return (long *)(w->map + page * PAGE) + page;
}

static bool intact(struct worker *w)
{
	for (size_t page = 0; page < w->pages; page++) {
		if (load(word(w, page)) != w->expect[page])
			return false;
	}
	return true;
}

static void require(bool ok, struct worker *w, const char *what)
{
	if (!ok)
		ksft_exit_fail_msg("thread %d: %s\n", w->id, what);
}

static void new_mapping(struct worker *w)
{
	int populate = rand_r(&w->seed) % 2 ? MAP_POPULATE : 0;

	if (w->map)
		munmap(w->map, w->pages * PAGE);
	w->pages = 1 + rand_r(&w->seed) % MAX_PAGES;
	w->shared = rand_r(&w->seed) % 2;
	w->map = must_map(w->pages * PAGE, PROT_RW,
			  MAP_ANONYMOUS | populate | (w->shared ? MAP_SHARED : MAP_PRIVATE), -1);
	if (rand_r(&w->seed) % 2)
		madvise(w->map, w->pages * PAGE, MADV_HUGEPAGE);
	memset(w->expect, 0, sizeof(w->expect));
}

static void write_some(struct worker *w)
{
	for (size_t page = 0; page < w->pages; page += 1 + rand_r(&w->seed) % 3) {
		w->expect[page] = rand_r(&w->seed);
		store(word(w, page), w->expect[page]);
	}
}

static void write_from_the_kernel(struct worker *w)
{
	size_t page = rand_r(&w->seed) % w->pages;
	int fd[2];

	w->expect[page] = rand_r(&w->seed);
	require(!pipe(fd) && write(fd[1], &w->expect[page], sizeof(long)) == sizeof(long) &&
		read(fd[0], word(w, page), sizeof(long)) == sizeof(long), w, "pipe");
	close(fd[0]);
	close(fd[1]);
}

static void drop_pages(struct worker *w)
{
	require(!madvise(w->map, w->pages * PAGE, MADV_DONTNEED), w, "MADV_DONTNEED");
	if (!w->shared)
		memset(w->expect, 0, sizeof(w->expect));
}

/* Makes the pages old, so that the next access is an upgrade. */
static void age_pages(struct worker *w)
{
	require(!madvise(w->map, w->pages * PAGE, MADV_COLD), w, "MADV_COLD");
}

static void protect(struct worker *w)
{
	require(!mprotect(w->map, w->pages * PAGE, PROT_READ), w, "mprotect");
	require(intact(w), w, "wrong data while read-only");
	require(!mprotect(w->map, w->pages * PAGE, PROT_RW), w, "mprotect");
}

static void move(struct worker *w)
{
	size_t size = w->pages * PAGE;

	w->map = mremap(w->map, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, map_small(size));
	require(w->map != MAP_FAILED, w, "mremap");
}

static void change_hart(struct worker *w)
{
	pin(rand_r(&w->seed));
}

/* Parent and child write to their copies at the same time. */
static void fork_and_diverge(struct worker *w)
{
	pid_t child = must_fork();
	bool ok;

	if (!child) {
		ok = intact(w);
		w->seed++;
		if (!w->shared)
			write_some(w);
		_exit(!ok || !intact(w));
	}
	if (!w->shared)
		write_some(w);
	require(exited_cleanly(child), w, "wrong data in the child");
}

static void run_program(struct worker *w)
{
	require(fork_and_exec("0"), w, "exec");
}

/* The kernel takes each lock, in pages that other threads' forks write-protect. */
static void count_under_lock(struct worker *w)
{
	for (int i = 0; i < 8; i++) {
		int page = rand_r(&w->seed) % COMMON_PAGES;
		struct common *c = common_page(page);

		require(!syscall(SYS_futex, &c->lock, FUTEX_LOCK_PI_PRIVATE, 0, NULL), w, "lock");
		store(&c->sum, load(&c->sum) + 1);
		require(!syscall(SYS_futex, &c->lock, FUTEX_UNLOCK_PI_PRIVATE), w, "unlock");
		require(c->by_worker[w->id]++ == w->added[page]++, w, "a write was lost");
	}
}

static void (*const actions[])(struct worker *) = {
	new_mapping, new_mapping, write_some, write_some, write_some, write_from_the_kernel,
	drop_pages, age_pages, protect, move, change_hart, fork_and_diverge, run_program,
	count_under_lock, count_under_lock, count_under_lock,
};

static void *work(void *data)
{
	struct worker *w = data;

	pin(w->id);
	new_mapping(w);
	for (long step = 0; step < steps; step++) {
		actions[rand_r(&w->seed) % ARRAY_SIZE(actions)](w);
		if (rand_r(&w->seed) % 2)
			require(intact(w), w, "wrong data");
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct worker workers[THREADS];
	unsigned int seed = argc > 2 ? atoi(argv[2]) : 1;
	int wrong = 0;
	char *end;

	if (argc > 1) {
		steps = strtol(argv[1], &end, 10);
		if (steps < 0 || *end || end == argv[1])
			errx(KSFT_FAIL, "usage: fence_stress [STEPS [SEED]]");
	}
	/* As run by run_program(). */
	if (!steps)
		return 0;

	ksft_print_header();
	ksft_set_plan(1);
	common = map_small(COMMON_PAGES * PAGE);
	for (int i = 0; i < THREADS; i++) {
		workers[i].id = i;
		workers[i].seed = seed * THREADS + i;
		workers[i].thread = start_thread(work, &workers[i]);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);

	for (int page = 0; page < COMMON_PAGES; page++) {
		int sum = 0;

		for (int i = 0; i < THREADS; i++)
			sum += workers[i].added[page];
		wrong += sum != common_page(page)->sum;
	}
	ksft_test_result(!wrong, "stress with seed %u\n", seed);
	ksft_finished();
}
