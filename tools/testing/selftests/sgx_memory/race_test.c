// SPDX-License-Identifier: GPL-2.0
/* Races and leaks that the driver once had. */

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include "actor.h"

/* An ioctl that changes nothing, and holds the enclave's lock while it is held. */
static struct actor lock_holder(struct enclave *encl)
{
	return (struct actor) { act_ioctl, encl, encl->base + NR_THREADS * PAGE_SIZE, SECINFO_RW,
				SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS };
}

/* Map the code and these threads' pages, so that they fault only where a test wants. */
static long warm_up(struct enclave *encl, int threads)
{
	long result = 0;

	while (threads--)
		result |= enclave_do(encl, threads, JOB_REGISTERS, NULL, 1, 0);

	return result;
}

static long grow_and_accept_trim(struct enclave *encl)
{
	return enclave_grow(encl, 0, encl->heap, 1) ?:
	       enclave_apply(encl, SGX_IOC_ENCLAVE_MODIFY_TYPES, encl->heap, 1,
			     SGX_PAGE_TYPE_TRIM).error ?:
	       enclave_do(encl, 0, JOB_ACCEPT, encl->heap, 1, ACCEPT_TRIMMED);
}

TEST_SGX(two_faults_add_one_page)
{
	struct enclave *encl = &self->encl;
	struct actor holder, first, second;

	if (!have_model())
		SKIP(return, "needs the model");

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_EQ(warm_up(encl, 2), 0);
	holder = lock_holder(encl);
	first = (struct actor) { act_accept, encl, encl->heap, 0 };
	second = (struct actor) { act_accept, encl, encl->heap, 1 };

	ASSERT_TRUE(start_held(&holder, "emodpr 1 hold"));
	EXPECT_TRUE(start_blocked(&first));
	EXPECT_TRUE(start_blocked(&second));
	inject("clear");

	/* One accepts the page, and the other finds it accepted. */
	EXPECT_EQ(finish(&holder), 0);
	EXPECT_EQ(finish(&first) + finish(&second), SGX_PAGE_ATTRIBUTES_MISMATCH);
}

TEST_SGX(fault_waits_for_removal)
{
	struct enclave *encl = &self->encl;
	struct actor remover, toucher;

	if (!have_model())
		SKIP(return, "needs the model");

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_EQ(grow_and_accept_trim(encl), 0);
	remover = (struct actor) { act_ioctl, encl, encl->heap, 0, SGX_IOC_ENCLAVE_REMOVE_PAGES };
	toucher = (struct actor) { act_accept, encl, encl->heap, 0 };

	ASSERT_TRUE(start_held(&remover, "eremove 1 hold"));
	EXPECT_TRUE(start_blocked(&toucher));
	inject("clear");

	EXPECT_EQ(finish(&remover), 0);
	EXPECT_EQ(finish(&toucher), 0);
}

static long act_mprotect(struct actor *actor)
{
	return mprotect(actor->addr, PAGE_SIZE, PROT_READ);
}

/*
 * Run actors[0], an ioctl, in a child. Run actors[1] once it has dropped the
 * enclave's lock and zapped the child's PTE. The ioctl goes on to zap this
 * process, and waits there: mprotect() has our mmap_lock, and is queueing for
 * the lock of another enclave. The actors must be in shared memory.
 */
static void touch_in_gap(struct __test_metadata *_metadata, struct actor *actors)
{
	struct actor *ioctl = &actors[0], *toucher = &actors[1], *locker = &actors[2];
	struct enclave other;
	struct actor holder;
	long faults;
	pid_t child;
	int status;

	ASSERT_TRUE(move_to_cpu(0));
	child = fork();
	if (!child) {
		/* The parent cannot do the polling: its page faults may have to wait. */
		bool ok = EVENTUALLY(is_blocked(LOAD(locker->tid))) && start_blocked(ioctl);

		/* A driver that makes the toucher wait has it fault again and again. */
		faults = sgx_stat("faults");
		ok &= start(toucher) &&
		      EVENTUALLY(LOAD(toucher->finished) || sgx_stat("faults") > faults + 10);
		inject("clear");
		finish(ioctl);
		finish(toucher);
		_exit(!ok);
	}

	ASSERT_EQ(enclave_build(&other, MIB, 0), 0);
	holder = lock_holder(&other);
	*locker = (struct actor) { act_mprotect, &other, other.heap };
	ASSERT_TRUE(start_held(&holder, "emodpr 1 hold"));
	ASSERT_TRUE(start(locker));

	ASSERT_EQ(waitpid(child, &status, 0), child);
	EXPECT_EQ(status, 0);
	EXPECT_EQ(finish(&holder), 0);
	EXPECT_EQ(finish(locker), 0);
	enclave_destroy(&other);
}

static struct actor *shared_actors(void)
{
	return mmap(NULL, 3 * sizeof(struct actor), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

/* Accept twice. A PTE that the first attempt left behind makes the second fault. */
static long act_accept_until_removed(struct actor *actor)
{
	long result = act_accept(actor);

	if (result != SGX_PAGE_ATTRIBUTES_MISMATCH)
		return result;

	STORE(actor->finished, true);
	while (!LOAD(actor[-1].finished))
		usleep(1000);

	return act_accept(actor);
}

TEST_SGX(fault_in_the_gap_of_removal)
{
	struct actor *actors = shared_actors();
	struct enclave *encl = &self->encl;

	if (!have_model())
		SKIP(return, "needs the model");

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_EQ(grow_and_accept_trim(encl), 0);
	actors[0] = (struct actor) { act_ioctl, encl, encl->heap, 0, SGX_IOC_ENCLAVE_REMOVE_PAGES };
	actors[1] = (struct actor) { act_accept_until_removed, encl, encl->heap, 0 };

	touch_in_gap(_metadata, actors);
	EXPECT_EQ(actors[0].result, 0);
	EXPECT_EQ(actors[1].result, 0);
}

TEST_SGX(fault_in_the_gap_of_a_refused_tcs)
{
	struct actor *actors = shared_actors();
	struct enclave *encl = &self->encl;

	if (!have_model())
		SKIP(return, "needs the model");

	ASSERT_EQ(enclave_build(encl, MIB, ENCLAVE_MAP_FIRST), 0);
	ASSERT_EQ(warm_up(encl, 1), 0);

	/* EMODT refuses a page that is pending, so that page stays as it was. */
	peek(encl->heap);
	actors[0] = (struct actor) { act_ioctl, encl, encl->heap, SGX_PAGE_TYPE_TCS,
				     SGX_IOC_ENCLAVE_MODIFY_TYPES };
	actors[1] = (struct actor) { act_accept, encl, encl->heap, 0 };

	touch_in_gap(_metadata, actors);
	EXPECT_EQ(actors[0].result, EFAULT);
	EXPECT_EQ(actors[1].result, 0);
}

TEST_SGX(trimming_frees_version_arrays)
{
	struct enclave *encl = &self->encl;
	size_t pages = PAGES(2 * MIB);
	long free_pages;
	int i;

	ASSERT_EQ(enclave_build(encl, pages * PAGE_SIZE, 0), 0);
	free_pages = sgx_stat("free_pages");

	for (i = 0; i < 3; i++) {
		ASSERT_EQ(enclave_grow(encl, 0, encl->heap, pages), 0);
		EXPECT_EQ(sgx_stat("va_pages"), 2);
		ASSERT_EQ(enclave_trim(encl, 0, encl->heap, pages), 0);
		EXPECT_EQ(sgx_stat("free_pages"), free_pages);
	}
}

TEST_SGX(version_arrays_in_use_stay)
{
	size_t pages = epc_pages() * 3 / 2, kept = 64;
	struct enclave *encl = &self->encl;

	ASSERT_EQ(enclave_build(encl, pages * PAGE_SIZE, 0), 0);
	ASSERT_EQ(enclave_grow(encl, 0, encl->heap, kept), 0);
	ASSERT_EQ(enclave_do(encl, 0, JOB_STAMP, encl->heap, kept, 5), 0);

	/* This swaps the first pages out, and they stay out while the rest goes. */
	ASSERT_EQ(enclave_grow(encl, 0, heap_page(encl, kept), pages - kept), 0);
	ASSERT_EQ(enclave_trim(encl, 0, heap_page(encl, kept), pages - kept), 0);
	EXPECT_LT(sgx_stat("va_pages"), pages / 512);
	EXPECT_EQ(enclave_do(encl, 0, JOB_CHECK, encl->heap, kept, 5), 0);

	/* With everything loaded again, the next removal leaves no spare. */
	ASSERT_EQ(warm_up(encl, NR_THREADS), 0);
	ASSERT_EQ(enclave_trim(encl, 0, encl->heap, 1), 0);
	EXPECT_EQ(sgx_stat("va_pages"), 1);
}

static long act_mmap(struct actor *actor)
{
	return enclave_mmap(actor->encl, actor->addr, PAGE_SIZE, PROT_READ) ? errno : 0;
}

static void ignore(int signal)
{
}

/* The fixture checks that the enclave goes away. */
TEST_SGX(interrupted_mmap)
{
	struct enclave *encl = &self->encl;
	struct actor holder, mapper;

	if (!have_model())
		SKIP(return, "needs the model");

	ASSERT_EQ(enclave_build(encl, MIB, ENCLAVE_NO_MAP), 0);
	holder = lock_holder(encl);
	mapper = (struct actor) { act_mmap, encl, encl->heap };
	signal(SIGUSR1, ignore);

	ASSERT_TRUE(start_held(&holder, "emodpr 1 hold"));
	EXPECT_TRUE(start_blocked(&mapper));
	pthread_kill(mapper.id, SIGUSR1);
	inject("clear");

	EXPECT_EQ(finish(&holder), 0);
	EXPECT_EQ(finish(&mapper), EINTR);
}

#define NR_SHARED_PAGES	4
#define NR_OPERATIONS	100000

static unsigned long nr_removed;

/* The driver takes one ioctl at a time, and turns the others away. */
static struct outcome ioctl_in_turn(struct enclave *encl, unsigned long cmd, char *page,
				    unsigned long arg)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	struct outcome outcome;

	pthread_mutex_lock(&turn);
	outcome = enclave_ioctl(encl, cmd, page, 1, arg);
	if (cmd == SGX_IOC_ENCLAVE_REMOVE_PAGES)
		nr_removed += outcome.pages;
	pthread_mutex_unlock(&turn);

	return outcome;
}

/* Any step may be out of turn and be refused, but no access may fail. */
static long act_touch_and_trim(struct actor *actor)
{
	struct enclave *encl = actor->encl;
	unsigned int seed = actor->arg;
	struct outcome outcome;
	long result;
	char *page;
	int i;

	for (i = 0; i < NR_OPERATIONS / NR_THREADS; i++) {
		page = heap_page(encl, rand_r(&seed) % NR_SHARED_PAGES);
		outcome.error = 0;
		result = 0;

		switch (rand_r(&seed) % 5) {
		case 0:
			peek(page);
			break;
		case 1:
			result = enclave_grow(encl, actor->arg, page, 1);
			break;
		case 2:
			outcome = ioctl_in_turn(encl, SGX_IOC_ENCLAVE_MODIFY_TYPES, page,
						SGX_PAGE_TYPE_TRIM);
			break;
		case 3:
			result = enclave_do(encl, actor->arg, JOB_ACCEPT, page, 1, ACCEPT_TRIMMED);
			break;
		default:
			outcome = ioctl_in_turn(encl, SGX_IOC_ENCLAVE_REMOVE_PAGES, page, 0);
		}

		if (result && result != SGX_PAGE_ATTRIBUTES_MISMATCH && result != SGX_NOT_TRACKED)
			return result;
		if (outcome.error && outcome.error != EFAULT && outcome.error != EINVAL &&
		    outcome.error != EPERM)
			return outcome.error;
	}

	return 0;
}

TEST_SGX(sixteen_threads_touch_and_trim)
{
	struct enclave *encl = &self->encl;
	struct actor actors[NR_THREADS];
	int i;

	ASSERT_EQ(enclave_build(encl, NR_SHARED_PAGES * PAGE_SIZE, 0), 0);
	for (i = 0; i < NR_THREADS; i++) {
		actors[i] = (struct actor) { act_touch_and_trim, encl, NULL, i };
		ASSERT_TRUE(start(&actors[i]));
	}
	for (i = 0; i < NR_THREADS; i++)
		EXPECT_EQ(finish(&actors[i]), 0);

	TH_LOG("%lu pages were removed", nr_removed);
	EXPECT_GT(nr_removed, NR_OPERATIONS / 100);
}

TEST_HARNESS_MAIN
