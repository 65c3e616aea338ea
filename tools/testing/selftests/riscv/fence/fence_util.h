/* SPDX-License-Identifier: GPL-2.0 */
/* CPUs, memory and counters, for the fence tests and the benchmark. */
#ifndef FENCE_UTIL_H
#define FENCE_UTIL_H

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE		4096UL
#define MIB		(1024UL * 1024)
#define PROT_RW		(PROT_READ | PROT_WRITE)
#define STATS_FILE	"/sys/kernel/debug/riscv_fence_stats"
#define MODE_FILE	"/sys/kernel/debug/riscv_fence_mode"

#define load(p)		__atomic_load_n((p), __ATOMIC_ACQUIRE)
#define store(p, v)	__atomic_store_n((p), (v), __ATOMIC_RELEASE)

static cpu_set_t allowed_cpus;

static void __attribute__((constructor)) find_allowed_cpus(void)
{
	if (sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus))
		err(1, "sched_getaffinity");
}

static inline int nr_cpus(void)
{
	return CPU_COUNT(&allowed_cpus);
}

/* Binds the thread to the @nth allowed CPU, wrapping around, and returns that CPU. */
static inline int pin(int nth)
{
	cpu_set_t set;
	int cpu = -1;

	for (nth %= nr_cpus(); nth >= 0; nth -= !!CPU_ISSET(cpu, &allowed_cpus))
		cpu++;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "sched_setaffinity");
	return cpu;
}

static inline pthread_t start_thread(void *(*fn)(void *), void *arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, fn, arg))
		errx(1, "cannot start a thread");
	return thread;
}

static inline pid_t must_fork(void)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	return pid;
}

static inline bool exited_cleanly(pid_t pid)
{
	int status;

	return waitpid(pid, &status, 0) == pid && !status;
}

/* Leaves all private pages read-only, and with no other owner. */
static inline void fork_and_reap(void)
{
	pid_t pid = must_fork();

	if (!pid)
		_exit(0);
	if (!exited_cleanly(pid))
		errx(1, "the child failed");
}

/* Runs this program again, with @arg. */
static inline bool fork_and_exec(const char *arg)
{
	pid_t pid = must_fork();

	if (!pid) {
		execl("/proc/self/exe", "child", arg, NULL);
		_exit(127);
	}
	return exited_cleanly(pid);
}

static inline char *must_map(size_t size, int prot, int flags, int fd)
{
	char *p = mmap(NULL, size, prot, flags, fd, 0);

	if (p == MAP_FAILED)
		err(1, "mmap of %zu bytes", size);
	return p;
}

/* Anonymous memory that faults in one small page at a time. */
static inline char *map_small(size_t size)
{
	char *p = must_map(size, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	/* This fails only where there are no huge pages to avoid. */
	madvise(p, size, MADV_NOHUGEPAGE);
	return p;
}

/* A file in the page cache, every byte of which is 1. */
static inline int make_file(size_t size)
{
	static char ones[16 * PAGE];
	int fd = memfd_create("fence", 0);

	memset(ones, 1, sizeof(ones));
	for (size_t done = 0; done < size; done += sizeof(ones)) {
		if (fd < 0 || write(fd, ones, sizeof(ones)) != sizeof(ones))
			err(1, "cannot fill a file");
	}
	return fd;
}

static inline void write_pages(char *p, size_t size, char value)
{
	for (size_t i = 0; i < size; i += PAGE)
		__atomic_store_n(p + i, value, __ATOMIC_RELAXED);
}

static inline size_t sum_pages(char *p, size_t size)
{
	size_t sum = 0;

	for (size_t i = 0; i < size; i += PAGE)
		sum += __atomic_load_n(p + i, __ATOMIC_RELAXED);
	return sum;
}

/* Returns a counter from STATS_FILE, for one CPU or (@cpu is -1) for all. */
static inline long fence_stat(const char *name, int cpu)
{
	FILE *file = fopen(STATS_FILE, "r");
	char word[32];
	long value;

	while (file && fscanf(file, "%31s", word) == 1) {
		if (strcmp(word, name))
			continue;
		while (fscanf(file, "%ld", &value) == 1) {
			if (cpu-- < 0) {
				fclose(file);
				return value;
			}
		}
	}
	errx(1, "cannot read %s from " STATS_FILE, name);
}

#endif /* FENCE_UTIL_H */
