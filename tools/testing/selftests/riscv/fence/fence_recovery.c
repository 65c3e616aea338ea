// SPDX-License-Identifier: GPL-2.0
/*
 * Every way to reach a page that was mapped or upgraded without a fence. On a
 * hart that kept the old entry, a kernel that does not recover either repeats
 * the fault until the test times out, or fails the access and goes on with
 * wrong data. Boot with riscv_fence=lazy to leave the most entries stale.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/perf_event.h>
#include <linux/userfaultfd.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "../../kselftest_harness.h"
#include "fence_backing.h"

#define RACERS	4

static sigjmp_buf after_segv;

static void on_segv(int signal)
{
	siglongjmp(after_segv, 1);
}

static bool access_segfaults(char *p, bool write)
{
	bool faulted = true;

	signal(SIGSEGV, on_segv);
	if (!sigsetjmp(after_segv, 1)) {
		if (write)
			store(p, 1);
		else
			load(p);
		faulted = false;
	}
	signal(SIGSEGV, SIG_DFL);
	return faulted;
}

static long futex(int *word, int op, int value, int *word2, int value3)
{
	return syscall(SYS_futex, word, op | FUTEX_PRIVATE_FLAG, value, NULL, word2, value3);
}

FIXTURE(memory) {
	char *base;
	size_t size;
	/* Not in the first page, which is where a huge page gets its fence. */
	int *word;
};

FIXTURE_VARIANT(memory) {
	enum backing backing;
};

FIXTURE_VARIANT_ADD(memory, small) { SMALL };
FIXTURE_VARIANT_ADD(memory, large_folio) { FOLIO };
FIXTURE_VARIANT_ADD(memory, thp) { THP };
FIXTURE_VARIANT_ADD(memory, hugetlb) { HUGETLB };
FIXTURE_VARIANT_ADD(memory, napot) { NAPOT };
FIXTURE_VARIANT_ADD(memory, shmem) { SHMEM };

FIXTURE_SETUP(memory)
{
	pin(0);
	self->size = backing_size(variant->backing);
	self->base = map_backing(variant->backing, PROT_RW | PROT_EXEC);
	if (!self->base)
		SKIP(return, "needs %s", backing_needs[variant->backing]);
	self->word = (int *)(self->base + 5 * PAGE + 64);
}

FIXTURE_TEARDOWN(memory)
{
}

TEST_F(memory, read_then_write)
{
	EXPECT_EQ(0, load(self->word));
	EXPECT_EQ(0, sum_pages(self->base, self->size));
	write_pages(self->base, self->size, 1);
	EXPECT_EQ(self->size / PAGE, sum_pages(self->base, self->size));

	/* The same pages again, now as upgrades. */
	fork_and_reap();
	write_pages(self->base, self->size, 2);
	EXPECT_EQ(2 * self->size / PAGE, sum_pages(self->base, self->size));
}

TEST_F(memory, execute)
{
	static const uint32_t code[] = { 0x02a00513 /* li a0, 42 */, 0x00008067 /* ret */ };
	int (*function)(void) = (int (*)(void))self->word;

	memcpy(self->word, code, sizeof(code));
	__builtin___clear_cache((char *)self->word, (char *)self->word + sizeof(code));
	/* Shared memory keeps its contents, so that the fetch is what faults. */
	if (variant->backing == SHMEM)
		ASSERT_EQ(0, madvise(self->base, self->size, MADV_DONTNEED));
	EXPECT_EQ(42, function());
}

TEST_F(memory, system_calls)
{
	int pipe_fd[2], value = -1;

	ASSERT_EQ(0, pipe(pipe_fd));
	ASSERT_EQ(sizeof(value), write(pipe_fd[1], self->word, sizeof(value)));
	ASSERT_EQ(sizeof(value), read(pipe_fd[0], &value, sizeof(value)));
	EXPECT_EQ(0, value);

	value = 42;
	ASSERT_EQ(sizeof(value), write(pipe_fd[1], &value, sizeof(value)));
	ASSERT_EQ(sizeof(value), read(pipe_fd[0], self->word, sizeof(value)));
	EXPECT_EQ(42, load(self->word));
}

/* The futex code tries with faults off, repairs by a software walk, and loops. */
TEST_F(memory, futex)
{
	int other = 0, add_one = FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0);

	EXPECT_EQ(0, futex(&other, FUTEX_WAKE_OP, 0, self->word, add_one));
	EXPECT_EQ(1, load(self->word));

	fork_and_reap();
	EXPECT_EQ(0, futex(&other, FUTEX_WAKE_OP, 0, self->word, add_one));
	EXPECT_EQ(2, load(self->word));

	fork_and_reap();
	EXPECT_EQ(0, futex(self->word + 1, FUTEX_TRYLOCK_PI, 0, NULL, 0));
	EXPECT_EQ(gettid(), load(self->word + 1));
}

struct race {
	pthread_barrier_t start;
	char *base;
	size_t size;
	int next;
};

static void *racer(void *data)
{
	struct race *race = data;
	int id = __atomic_fetch_add(&race->next, 1, __ATOMIC_RELAXED);

	pin(id);
	pthread_barrier_wait(&race->start);
	write_pages(race->base + id, race->size, 1);
	return NULL;
}

/* A hart that loses the race finds the entry already there, and changes nothing. */
TEST_F(memory, racing_faults)
{
	struct race race = { .base = self->base, .size = self->size };
	pthread_t threads[RACERS];

	pthread_barrier_init(&race.start, NULL, RACERS);
	for (int i = 0; i < RACERS; i++)
		threads[i] = start_thread(racer, &race);
	for (int i = 0; i < RACERS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < RACERS; i++)
		EXPECT_EQ(self->size / PAGE, sum_pages(self->base + i, self->size));
}

TEST(real_faults_still_fail)
{
	char *p = map_small(PAGE);
	int zero = open("/dev/zero", O_RDONLY), other = 0;

	store(p, 7);
	ASSERT_EQ(0, mprotect(p, PAGE, PROT_READ));
	EXPECT_TRUE(access_segfaults(p, true));
	EXPECT_EQ(-1, read(zero, p, 1));
	EXPECT_EQ(EFAULT, errno);
	EXPECT_EQ(-1, futex(&other, FUTEX_WAKE_OP, 0, (int *)p, 0));
	EXPECT_EQ(EFAULT, errno);
	EXPECT_EQ(7, load(p));

	ASSERT_EQ(0, mprotect(p, PAGE, PROT_NONE));
	EXPECT_TRUE(access_segfaults(p, false));
}

static void *resolve_one_fault(void *data)
{
	struct uffdio_copy copy = { .src = (uintptr_t)map_small(PAGE), .len = PAGE };
	int uffd = *(int *)data;
	struct uffd_msg msg;

	pin(1);
	store((char *)(uintptr_t)copy.src, 42);
	if (read(uffd, &msg, sizeof(msg)) != sizeof(msg))
		err(1, "read from userfaultfd");
	copy.dst = msg.arg.pagefault.address & -PAGE;
	if (ioctl(uffd, UFFDIO_COPY, &copy))
		err(1, "UFFDIO_COPY");
	return NULL;
}

/* Another hart maps the page while this one sleeps in a fault that is then retried. */
TEST(retried_fault)
{
	int uffd = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	struct uffdio_api api = { .api = UFFD_API };
	char *p = map_small(PAGE);
	struct uffdio_register range = {
		.range = { (uintptr_t)p, PAGE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	pthread_t thread;

	if (uffd < 0)
		SKIP(return, "needs userfaultfd");
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_API, &api));
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_REGISTER, &range));

	pin(0);
	thread = start_thread(resolve_one_fault, &uffd);
	EXPECT_EQ(42, load(p));
	pthread_join(thread, NULL);
}

/* Returns an inaccessible page, in a page table that stays, after faulting on it. */
static char *faulted_page(void)
{
	char *p = map_small(3 * PAGE);

	write_pages(p, PAGE, 1);
	write_pages(p + 2 * PAGE, PAGE, 1);
	if (mprotect(p + PAGE, PAGE, PROT_NONE) || !access_segfaults(p + PAGE, false))
		errx(1, "cannot fault on a page");
	return p + PAGE;
}

/* perf follows the frame pointer with faults off, and stops at the first failure. */
TEST(perf_callchain)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN,
		.exclude_kernel = 1,
	};
	struct { void *fp; unsigned long ra; } frames[2] = { [1].ra = 0x12345678 };
	int perf = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	int self_mem = open("/proc/self/mem", O_RDWR);
	char *trigger = map_small(PAGE), *ring, *stack;
	struct perf_event_mmap_page *control;
	const struct sample {
		struct perf_event_header header;
		uint64_t addr, nr, ips[];
	} *sample = NULL;

	if (perf < 0)
		SKIP(return, "needs perf events");
	ring = must_map(9 * PAGE, PROT_RW, MAP_SHARED, perf);
	control = (void *)ring;

	pin(0);
	stack = faulted_page();
	ASSERT_EQ(0, mprotect(stack, PAGE, PROT_RW));
	/* A frame pointer points just past its frame. */
	frames[0].fp = stack + sizeof(frames);
	ASSERT_EQ(sizeof(frames), pwrite(self_mem, frames, sizeof(frames), (uintptr_t)stack));

	asm volatile("mv t0, s0\n"
		     "mv t1, %1\n"
		     "mv s0, %0\n"
		     "sb zero, 0(t1)\n"
		     "mv s0, t0\n"
		     : : "r" (stack + sizeof(frames[0])), "r" (trigger) : "t0", "t1", "memory");

	for (uint64_t at = 0; at < load(&control->data_head); at += sample->header.size) {
		sample = (void *)(ring + PAGE + at);
		if (sample->addr == (uintptr_t)trigger)
			break;
	}
	ASSERT_NE(NULL, sample);
	ASSERT_EQ((uintptr_t)trigger, sample->addr);
	EXPECT_EQ(frames[1].ra, sample->ips[sample->nr - 1]);
}

/*
 * A private PFN mapping has no struct page to copy from, so the kernel reads
 * the user address with faults off, and hands out zeroes if that fails. The
 * physical page is one of this process's own.
 */
TEST(copy_on_write_of_a_pfn_mapping)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY), mem = open("/dev/mem", O_RDONLY);
	char *source = map_small(PAGE), *p;
	uint64_t pfn = 0;

	memset(source, 42, PAGE);
	ASSERT_EQ(0, mlock(source, PAGE));
	if (pread(pagemap, &pfn, sizeof(pfn), (uintptr_t)source / PAGE * sizeof(pfn)) < 0)
		SKIP(return, "needs /proc/self/pagemap");
	pfn &= (1ULL << 55) - 1;
	if (!pfn || mem < 0)
		SKIP(return, "needs root and /dev/mem");

	pin(0);
	p = mmap(faulted_page(), PAGE, PROT_RW, MAP_PRIVATE | MAP_FIXED, mem, pfn * PAGE);
	if (p == MAP_FAILED)
		SKIP(return, "needs CONFIG_STRICT_DEVMEM=n");

	store(p, 1);
	EXPECT_EQ(42, load(p + PAGE - 1));
	EXPECT_EQ(42, load(source));
}

TEST_HARNESS_MAIN
