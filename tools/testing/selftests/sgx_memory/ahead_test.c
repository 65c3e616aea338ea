// SPDX-License-Identifier: GPL-2.0
/* Fault-ahead. Needs CONFIG_X86_SGX_FAULT_AHEAD, and 16 MiB of EPC. */

#include "faults.h"
#include "fixture.h"

#define NR_PAGES	1024
#define SIZE		(NR_PAGES * PAGE_SIZE)
#define MAX_WINDOW	128
#define MAX_UNUSED	2048

/* The first four faults, five growing windows, and then one fault for each full one. */
#define FEW_FAULTS	(10 + NR_PAGES / MAX_WINDOW)

/* How many pages accepting these adds, or -1. */
static long added_by(struct enclave *encl, long first, size_t pages, long step)
{
	long before = sgx_stat("eaug");

	if (faults_to_accept(encl, heap_page(encl, first), pages, step) < 0)
		return -1;

	return sgx_stat("eaug") - before;
}

static void expect_few_faults(struct __test_metadata *_metadata, long faults)
{
	EXPECT_GT(faults, 0);
	EXPECT_LE(faults, FEW_FAULTS);
}

TEST_SGX(ascending_in_one_large_mapping)
{
	struct enclave *encl = &self->encl;

	/* As Gramine does it: grow, use, protect and trim. */
	ASSERT_EQ(enclave_build(encl, 1UL << 39, ENCLAVE_MAP_FIRST), 0);
	expect_few_faults(_metadata, faults_to_accept(encl, encl->heap, NR_PAGES, 1));
	EXPECT_EQ(enclave_do(encl, 0, JOB_STAMP, encl->heap, NR_PAGES, 1), 0);
	EXPECT_EQ(enclave_do(encl, 0, JOB_EXTEND, encl->heap, NR_PAGES, SGX_SECINFO_X), 0);
	EXPECT_EQ(enclave_apply(encl, SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS, encl->heap, NR_PAGES,
				SGX_SECINFO_R).error, 0);
	EXPECT_EQ(enclave_do(encl, 0, JOB_ACCEPT, encl->heap, NR_PAGES,
			     ACCEPT_RESTRICTED(SGX_SECINFO_R)), 0);
	EXPECT_EQ(enclave_do(encl, 0, JOB_CHECK, encl->heap, NR_PAGES, 1), 0);
	EXPECT_EQ(enclave_trim(encl, 0, encl->heap, NR_PAGES), 0);

	/* What the last window left over serves the next allocation. */
	expect_few_faults(_metadata, faults_to_accept(encl, heap_page(encl, 100), NR_PAGES, 1));
}

TEST_SGX(descending_stays_in_its_mapping)
{
	struct enclave *encl = &self->encl;
	long faults = sgx_stat("faults");

	/* As the Intel SDK does it. The neighbours are mappings of the enclave too. */
	ASSERT_EQ(enclave_build(encl, 3 * SIZE, 0), 0);
	ASSERT_EQ(enclave_mmap(encl, encl->heap + SIZE, SIZE, PROT_READ | PROT_WRITE), 0);
	EXPECT_EQ(added_by(encl, 2 * NR_PAGES - 1, NR_PAGES, -1), NR_PAGES);
	expect_few_faults(_metadata, sgx_stat("faults") - faults - 3);
}

TEST_SGX(accept_copy)
{
	struct job copy = { JOB_ACCEPT_COPY, NULL, NR_PAGES - 1, PAGE_SIZE,
			    SGX_SECINFO_REG | SECINFO_RW };
	struct enclave *encl = &self->encl;

	/* As Enarx does it. */
	ASSERT_EQ(enclave_build(encl, SIZE, 0), 0);
	ASSERT_EQ(enclave_grow(encl, 0, encl->heap, 1), 0);
	copy.source = encl->heap;
	copy.addr = heap_page(encl, 1);
	expect_few_faults(_metadata, faults_in(encl, &copy));
}

TEST_SGX(threads_are_tracked_apart)
{
	struct enclave *encl = &self->encl;
	struct runner runners[3];
	long faults;
	int i;

	ASSERT_EQ(enclave_build(encl, 9 * SIZE, 0), 0);
	faults = sgx_stat("faults");
	for (i = 0; i < 3; i++) {
		runners[i] = (struct runner) { encl, i, {
			JOB_ACCEPT, encl->heap + (1 + 3 * i) * SIZE, NR_PAGES,
			i & 1 ? -PAGE_SIZE : PAGE_SIZE, ACCEPT_NEW } };
		ASSERT_EQ(pthread_create(&runners[i].id, NULL, runner_main, &runners[i]), 0);
	}
	for (i = 0; i < 3; i++) {
		pthread_join(runners[i].id, NULL);
		EXPECT_EQ(runners[i].result, 0);
	}
	EXPECT_LE(sgx_stat("faults") - faults, 3 * (FEW_FAULTS + 3));
}

TEST_SGX(window_is_earned)
{
	struct enclave *encl = &self->encl;

	ASSERT_EQ(enclave_build(encl, SIZE, 0), 0);
	EXPECT_EQ(added_by(encl, 0, 4, 1), 4);
	EXPECT_EQ(added_by(encl, 4, 1, 1), 1 + 4);

	/* Skip that window. Page 9 then starts afresh. */
	EXPECT_EQ(added_by(encl, 9, 4, 1), 4);
	EXPECT_EQ(added_by(encl, 100, 100, 2), 100);
}

TEST_SGX(advice_closes_and_opens_the_window)
{
	struct enclave *encl = &self->encl;

	ASSERT_EQ(enclave_build(encl, SIZE, 0), 0);
	ASSERT_EQ(madvise(encl->heap, SIZE, MADV_RANDOM), 0);
	EXPECT_EQ(faults_to_accept(encl, encl->heap, 50, 1), 50);

	ASSERT_EQ(madvise(encl->heap, SIZE, MADV_SEQUENTIAL), 0);
	EXPECT_EQ(added_by(encl, 100, 1, 1), 1 + MAX_WINDOW);
	EXPECT_EQ(faults_to_accept(encl, heap_page(encl, NR_PAGES - 1), 2 * MAX_WINDOW, -1), 2);

	ASSERT_EQ(madvise(encl->heap, SIZE, MADV_NORMAL), 0);
	EXPECT_EQ(added_by(encl, 400, 1, 1), 1);
}

TEST_SGX(stops_at_the_end_of_the_enclave)
{
	struct enclave *encl = &self->encl;
	char *end;

	ASSERT_EQ(enclave_build(encl, PAGE_SIZE, ENCLAVE_MAP_FIRST), 0);
	ASSERT_EQ(madvise(encl->base, encl->size, MADV_SEQUENTIAL), 0);
	end = encl->base + encl->size;
	EXPECT_EQ(added_by(encl, 0, 1, 1), PAGES(end - encl->heap));
}

TEST_SGX(unused_pages_are_capped)
{
	struct enclave *encl = &self->encl;
	const long starts = MAX_UNUSED / MAX_WINDOW + 4, stride = 2 * MAX_WINDOW;
	long i;

	ASSERT_EQ(enclave_build(encl, 8 * SIZE, 0), 0);
	ASSERT_EQ(madvise(encl->heap, 8 * SIZE, MADV_SEQUENTIAL), 0);
	EXPECT_EQ(added_by(encl, 0, starts, stride), starts + MAX_UNUSED);

	/* Once some are used, fault-ahead comes back, at the next scan. */
	for (i = 0; i < 2; i++)
		EXPECT_EQ(added_by(encl, i * stride + 1, MAX_WINDOW, 1), 0);
	EXPECT_LT(faults_to_accept(encl, heap_page(encl, starts * stride), NR_PAGES, 1), 600);
}

/* Here each run ends with its mapping, and no later fault shows that it was all used. */
TEST_SGX(used_windows_do_not_fill_the_cap)
{
	const size_t pages = MAX_WINDOW + 1;
	struct enclave *encl = &self->encl;
	char *addr;
	int i;

	ASSERT_EQ(enclave_build(encl, 8 * SIZE, 0), 0);
	for (i = 0; i < MAX_UNUSED / MAX_WINDOW + 4; i++) {
		addr = heap_page(encl, 2 * i * pages);
		ASSERT_EQ(madvise(addr, pages * PAGE_SIZE, MADV_SEQUENTIAL), 0);
		EXPECT_EQ(faults_to_accept(encl, addr, pages, 1), 1);
	}
}

TEST_SGX(nothing_ahead_under_pressure)
{
	struct enclave *encl = &self->encl, other;
	long swapped;

	ASSERT_EQ(enclave_build(encl, SIZE, 0), 0);
	ASSERT_EQ(madvise(encl->heap, SIZE, MADV_SEQUENTIAL), 0);

	/* Leave about 100 pages free. The reclaimer works until there are 64. */
	ASSERT_EQ(enclave_build(&other, (sgx_stat("free_pages") * 511 / 512 - 135) * PAGE_SIZE,
				ENCLAVE_STATIC_HEAP), 0);
	swapped = sgx_stat("ewb");
	EXPECT_GT(added_by(encl, 0, 1, 1), 1);
	EXPECT_GE(sgx_stat("free_pages"), 64);
	EXPECT_EQ(added_by(encl, 500, 8, 1), 8);
	EXPECT_EQ(sgx_stat("ewb"), swapped);
	enclave_destroy(&other);
}

TEST_SGX(guard_pages_and_lazy_commit)
{
	struct enclave *encl = &self->encl;
	struct job lazy = { JOB_STAMP, .count = 1 };

	ASSERT_EQ(enclave_build(encl, SIZE, 0), 0);
	ASSERT_EQ(mprotect(heap_page(encl, 7), PAGE_SIZE, PROT_NONE), 0);
	EXPECT_EQ(added_by(encl, 0, 5, 1), 7);
	EXPECT_EQ(enclave_do(encl, 1, JOB_STAMP, heap_page(encl, 7), 1, 0), PAGE_FAULT);

	/* A page that was added ahead faults like one that the access itself adds. */
	lazy.addr = heap_page(encl, 5);
	ASSERT_EQ(enclave_run(encl, 2, &lazy), PAGE_FAULT);
	EXPECT_EQ(lazy.run.exception_error_code, 0x8007);
	ASSERT_EQ(enclave_grow(encl, 0, lazy.addr, 1), 0);
	EXPECT_EQ(enclave_resume(&lazy), 0);
}

#define EXPECT_OUTCOME(cmd, first, nr, arg, want_error, want_result, want_pages) do {	\
	struct outcome __got = enclave_ioctl(encl, SGX_IOC_ENCLAVE_##cmd,		\
					     heap_page(encl, first), nr, arg);		\
											\
	EXPECT_EQ(__got.error, want_error);						\
	EXPECT_EQ(__got.result, want_result);						\
	EXPECT_EQ(__got.pages, want_pages);						\
} while (0)

/* With MADV_RANDOM, nothing is added ahead. The ioctls must not tell the difference. */
TEST_SGX(ioctls_do_not_see_unused_pages)
{
	struct enclave *encl = &self->encl;
	int ahead;

	for (ahead = 0; ahead < 2; ahead++) {
		enclave_destroy(encl);
		ASSERT_EQ(enclave_build(encl, SIZE, 0), 0);
		ASSERT_EQ(madvise(encl->heap, SIZE, ahead ? MADV_SEQUENTIAL : MADV_RANDOM), 0);
		EXPECT_EQ(added_by(encl, 0, 10, 1), ahead ? 1 + MAX_WINDOW : 10);
		peek(heap_page(encl, 20));

		/* Accepted, touched but not accepted, and never touched. */
		EXPECT_OUTCOME(REMOVE_PAGES, 5, 1, 0, EPERM, 0, 0);
		EXPECT_OUTCOME(REMOVE_PAGES, 20, 1, 0, EPERM, 0, 0);
		EXPECT_OUTCOME(REMOVE_PAGES, 10, 1, 0, EFAULT, 0, 0);
		EXPECT_OUTCOME(RESTRICT_PERMISSIONS, 20, 1, SGX_SECINFO_R, EFAULT,
			       SGX_PAGE_NOT_MODIFIABLE, 0);
		EXPECT_OUTCOME(RESTRICT_PERMISSIONS, 8, 5, SGX_SECINFO_R, EFAULT, 0, 2);
		EXPECT_OUTCOME(MODIFY_TYPES, 11, 1, SGX_PAGE_TYPE_TCS, EFAULT, 0, 0);
		EXPECT_OUTCOME(MODIFY_TYPES, 0, 20, SGX_PAGE_TYPE_TRIM, EFAULT, 0, 10);
		EXPECT_EQ(enclave_grow(encl, 0, heap_page(encl, 10), 5), 0);

		/* A new mapping loses the accessed bits, but accepted pages still trim. */
		ASSERT_EQ(enclave_mmap(encl, encl->heap, SIZE, PROT_READ | PROT_WRITE), 0);
		EXPECT_EQ(enclave_trim(encl, 0, heap_page(encl, 10), 5), 0);
	}
}

TEST_SGX(a_failure_ahead_is_harmless)
{
	struct enclave *encl = &self->encl;

	if (!have_model())
		SKIP(return, "needs the model");

	ASSERT_EQ(enclave_build(encl, SIZE, 0), 0);
	ASSERT_EQ(inject("eaug 7 gp"), 0);
	EXPECT_EQ(added_by(encl, 0, 5, 1), 6);
	EXPECT_EQ(added_by(encl, 5, NR_PAGES - 5, 1), NR_PAGES - 6);
}

TEST_HARNESS_MAIN
