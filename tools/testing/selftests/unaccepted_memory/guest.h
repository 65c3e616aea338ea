/* SPDX-License-Identifier: GPL-2.0 */
/* Reading and steering memory acceptance from user space. */
#ifndef SELFTESTS_UNACCEPTED_GUEST_H
#define SELFTESTS_UNACCEPTED_GUEST_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KIB	1024L
#define MIB	(1024 * KIB)
#define GIB	(1024 * MIB)
#define PAGE	(4 * KIB)
#define UNIT	(2 * MIB)
#define CHUNK	(4 * MIB)

#define STATS		"/sys/kernel/debug/unaccepted_memory"
#define TDX_STATS	"/sys/kernel/debug/x86/tdx_accept"
#define MODEL		"/sys/kernel/debug/x86/tdx_accept_model/"
#define AHEAD		"/sys/kernel/mm/accept_ahead/"
#define HUGE_PAGES	"hugepages/hugepages-2048kB/nr_hugepages"

static inline bool exists(const char *path)
{
	return !access(path, F_OK);
}

/* The number after the word @key in a file, or its first number if @key is "". */
static inline long field(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	char word[128] = "";
	long val;

	if (!file)
		err(1, "%s", path);
	while (strcmp(word, key) && fscanf(file, "%127s", word) == 1)
		;
	if (fscanf(file, "%ld", &val) != 1)
		errx(1, "%s has no value %s", path, key);
	fclose(file);
	return val;
}

/* Returns 0 or an errno. */
static inline int try_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY), ret;

	if (fd < 0)
		return errno;
	ret = write(fd, text, strlen(text)) < 0 ? errno : 0;
	close(fd);
	return ret;
}

static inline void set(const char *path, long val)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", val);
	errno = try_write(path, text);
	if (errno)
		err(1, "writing %s to %s", text, path);
}

static inline long unaccepted(void)
{
	return field("/proc/meminfo", "Unaccepted:") * KIB;
}

static inline long now_ns(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * 1000000000L + ts.tv_nsec;
}

/* Untouched memory, aligned for huge pages. */
static inline char *map(long size, bool thp)
{
	char *mem = mmap(NULL, size + UNIT, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (mem == MAP_FAILED)
		err(1, "mapping %ld MiB", size / MIB);
	mem += -(unsigned long)mem % UNIT;
	madvise(mem, size, thp ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	return mem;
}

static inline void use_up_node(const char *meminfo, const char *pool)
{
	long before = field(meminfo, "Unaccepted:"), pages = field(pool, "");

	while (before && field(meminfo, "Unaccepted:") > before - 2 * CHUNK / KIB) {
		pages += 4;
		set(pool, pages);
		if (field(pool, "") < pages)
			break;
	}
}

/*
 * Park the memory that is already accepted in the hugetlb pool, which does not
 * touch it, so that the next allocation has to accept. The workers must be off.
 * The caller shrinks the pool again.
 */
static inline void use_up_accepted(void)
{
	char meminfo[128], pool[128];
	glob_t nodes;

	if (glob("/sys/devices/system/node/node[0-9]*", 0, NULL, &nodes)) {
		use_up_node("/proc/meminfo", "/sys/kernel/mm/" HUGE_PAGES);
		return;
	}
	for (size_t i = 0; i < nodes.gl_pathc; i++) {
		snprintf(meminfo, sizeof(meminfo), "%s/meminfo", nodes.gl_pathv[i]);
		snprintf(pool, sizeof(pool), "%s/" HUGE_PAGES, nodes.gl_pathv[i]);
		if (exists(pool))
			use_up_node(meminfo, pool);
	}
	globfree(&nodes);
}

#endif /* SELFTESTS_UNACCEPTED_GUEST_H */
