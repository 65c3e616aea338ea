/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Threads that each make one call, for tests that line up a race. The model
 * holds one of them in an ENCLS leaf, and the others queue for its locks.
 */
#ifndef SGX_ACTOR_H
#define SGX_ACTOR_H

#include <sched.h>
#include <sys/syscall.h>
#include "fixture.h"

struct actor {
	long (*act)(struct actor *actor);
	struct enclave *encl;
	char *addr;
	/* For act_ioctl(). Others take @arg as the enclave's thread. */
	unsigned long arg;
	unsigned long cmd;
	size_t pages;

	bool held;
	long result;
	bool finished;
	pid_t tid;
	pthread_t id;
};

/* Move this thread, and those that it goes on to start. */
static inline bool move_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);

	return !sched_setaffinity(0, sizeof(set), &set);
}

static inline void *actor_main(void *arg)
{
	struct actor *actor = arg;

	if (actor->held)
		move_to_cpu(1);
	STORE(actor->tid, syscall(SYS_gettid));
	actor->result = actor->act(actor);
	STORE(actor->finished, true);

	return NULL;
}

static inline long act_ioctl(struct actor *actor)
{
	return enclave_apply(actor->encl, actor->cmd, actor->addr, actor->pages ?: 1,
			     actor->arg).error;
}

static inline long act_accept(struct actor *actor)
{
	return enclave_grow(actor->encl, actor->arg, actor->addr, 1);
}

/* Is it waiting for a lock in the kernel? */
static inline bool is_blocked(pid_t tid)
{
	char path[64], state = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	file = fopen(path, "r");
	if (file) {
		if (fscanf(file, "%*d (%*[^)]) %c", &state) != 1)
			state = 0;
		fclose(file);
	}

	return state == 'D';
}

/* The stacks are static, since mmap() would have to wait for a held fault. */
static inline bool start(struct actor *actor)
{
	static char stacks[NR_THREADS][256 * 1024] __aligned(PAGE_SIZE);
	static unsigned int used;
	pthread_attr_t attr;

	return used < NR_THREADS && !pthread_attr_init(&attr) &&
	       !pthread_attr_setstack(&attr, stacks[used++], sizeof(*stacks)) &&
	       !pthread_create(&actor->id, &attr, actor_main, actor);
}

/*
 * Start an actor on CPU 1, and wait until the model holds it as @plan says. The
 * rest share CPU 0: with a CPU each, they would spin on its locks and not block.
 */
static inline bool start_held(struct actor *actor, const char *plan)
{
	actor->held = true;

	return move_to_cpu(0) && !inject(plan) && start(actor) && EVENTUALLY(nr_held() == 1);
}

static inline bool start_blocked(struct actor *actor)
{
	return start(actor) && EVENTUALLY(is_blocked(LOAD(actor->tid)));
}

static inline long finish(struct actor *actor)
{
	pthread_join(actor->id, NULL);

	return actor->result;
}

#endif /* SGX_ACTOR_H */
