// SPDX-License-Identifier: GPL-2.0
/*
 * Threads mix advice, faults, trimming, fork(), munmap() and SIGKILL on two
 * enclaves that do not fit in the EPC. Each has a share of a heap, and knows
 * what its pages must hold. The fixture checks that all EPC comes back.
 */

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include "actor.h"

#define NR_WORKERS	4
#define NR_SLOTS	8

/* An allocation. It is there if @value is not 0. */
struct slot {
	char *addr;
	size_t pages;
	unsigned long value;
};

static size_t slot_pages;

static long allocate(struct actor *actor, struct slot *slot, unsigned int *seed)
{
	static const int advice[] = { MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED };
	struct job job = { JOB_ACCEPT, slot->addr, 0, PAGE_SIZE, ACCEPT_NEW };

	slot->pages = slot_pages - rand_r(seed) % (slot_pages / 2);
	slot->value = rand_r(seed) | 1;
	job.count = slot->pages;
	if (rand_r(seed) % 2) {
		job.addr += (slot->pages - 1) * PAGE_SIZE;
		job.step = -PAGE_SIZE;
	}

	return madvise(slot->addr, slot_pages * PAGE_SIZE, advice[rand_r(seed) % 4]) ?:
	       enclave_run(actor->encl, actor->arg, &job) ?:
	       enclave_do(actor->encl, actor->arg, JOB_STAMP, slot->addr, slot->pages, slot->value);
}

/* The child takes advice and faults on the shared enclave until it is killed. */
static long fork_and_kill(struct actor *actor, struct slot *slot, unsigned int *seed)
{
	pid_t child = fork();
	size_t i;
	int status;

	while (!child) {
		madvise(slot->addr, slot_pages * PAGE_SIZE, MADV_WILLNEED);
		munmap(slot->addr, slot_pages * PAGE_SIZE);
		enclave_mmap(actor->encl, slot->addr, slot_pages * PAGE_SIZE, PROT_READ);
		for (i = 0; i < slot_pages; i++)
			peek(slot->addr + i * PAGE_SIZE);
	}
	if (child < 0)
		return -1;

	usleep(rand_r(seed) % 20000);
	kill(child, SIGKILL);

	return waitpid(child, &status, 0) != child || status != SIGKILL;
}

static long change(struct actor *actor, struct slot *slot, unsigned int *seed)
{
	struct enclave *encl = actor->encl;
	size_t size = slot_pages * PAGE_SIZE;

	switch (rand_r(seed) % 6) {
	case 0:
		return madvise(slot->addr, size, MADV_WILLNEED);
	case 1:
		/* This unmaps the old range without leaving a hole for others to take. */
		return enclave_mmap(encl, slot->addr, size, PROT_READ | PROT_WRITE);
	case 2:
		return fork_and_kill(actor, slot, seed);
	case 3:
		return enclave_apply(encl, SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS, slot->addr,
				     slot->pages, SGX_SECINFO_R).error ?:
		       enclave_do(encl, actor->arg, JOB_ACCEPT, slot->addr, slot->pages,
				  ACCEPT_RESTRICTED(SGX_SECINFO_R)) ?:
		       enclave_do(encl, actor->arg, JOB_EXTEND, slot->addr, slot->pages,
				  SECINFO_RW);
	default:
		slot->value = 0;
		return enclave_trim(encl, actor->arg, slot->addr, slot->pages);
	}
}

static long check(struct actor *actor, const struct slot *slot)
{
	return enclave_do(actor->encl, actor->arg, JOB_CHECK, slot->addr,
			  slot->value ? slot->pages : 0, slot->value);
}

static long act_work(struct actor *actor)
{
	const char *text = getenv("SGX_STRESS_STEPS");
	int steps = text ? atoi(text) : 40, i;
	struct slot slots[NR_SLOTS], *slot;
	unsigned int seed = actor->arg;
	long result = 0;

	for (i = 0; i < NR_SLOTS; i++) {
		slots[i] = (struct slot) { actor->addr + i * slot_pages * PAGE_SIZE };
		result = result ?: allocate(actor, &slots[i], &seed);
	}
	while (steps-- > 0 && !result) {
		slot = &slots[rand_r(&seed) % NR_SLOTS];
		result = check(actor, slot) ?:
			 (slot->value ? change : allocate)(actor, slot, &seed);
	}
	for (i = 0; i < NR_SLOTS; i++)
		result = result ?: check(actor, &slots[i]);

	return result;
}

TEST_F_TIMEOUT(sgx, everything_at_once, 3000)
{
	struct enclave other, *both[] = { &self->encl, &other };
	struct actor workers[NR_WORKERS];
	long swapped = sgx_stat("eldu");
	size_t share;
	int i;

	slot_pages = 2 * epc_pages() / (NR_WORKERS * NR_SLOTS);
	share = NR_SLOTS * slot_pages * PAGE_SIZE;
	for (i = 0; i < 2; i++)
		ASSERT_EQ(enclave_build(both[i], NR_WORKERS / 2 * share, 0), 0);

	for (i = 0; i < NR_WORKERS; i++) {
		workers[i] = (struct actor) { act_work, both[i % 2],
					      both[i % 2]->heap + i / 2 * share, i };
		ASSERT_TRUE(start(&workers[i]));
	}
	for (i = 0; i < NR_WORKERS; i++)
		EXPECT_EQ(finish(&workers[i]), 0);

	EXPECT_GT(sgx_stat("eldu"), swapped);
	enclave_destroy(&other);
}

TEST_HARNESS_MAIN
