// SPDX-License-Identifier: GPL-2.0
/*
 * Change and swap pages while other threads run in the enclave. These fail if
 * the driver leaves out an EBLOCK, an ETRACK or an IPI. Any other interrupt can
 * stand in for a missing IPI, so each test gives the driver many chances.
 */

#include "fixture.h"

#define ROUNDS	100

TEST_SGX(changes_are_tracked)
{
	struct enclave *encl = &self->encl;
	struct runner bystander;
	int i;

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_TRUE(runner_start(&bystander, encl, 1, JOB_REGISTERS, NULL, 1));

	for (i = 0; i < ROUNDS && __test_passed(_metadata); i++) {
		EXPECT_EQ(enclave_grow(encl, 0, encl->heap, 1), 0);
		EXPECT_EQ(enclave_apply(encl, SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS, encl->heap, 1,
					SGX_SECINFO_R).error, 0);
		EXPECT_EQ(enclave_do(encl, 0, JOB_ACCEPT, encl->heap, 1,
				     ACCEPT_RESTRICTED(SGX_SECINFO_R)), 0);
		EXPECT_EQ(enclave_trim(encl, 0, encl->heap, 1), 0);
	}
	EXPECT_EQ(runner_stop(&bystander), 0);
}

TEST_SGX(no_write_after_restriction)
{
	struct enclave *encl = &self->encl;
	struct runner writer;
	unsigned long done;
	char *page;
	int i;

	ASSERT_EQ(enclave_build(encl, NR_THREADS * PAGE_SIZE, ENCLAVE_STATIC_HEAP), 0);

	for (i = 0; i < NR_THREADS; i++) {
		page = heap_page(encl, i);
		ASSERT_TRUE(runner_start(&writer, encl, i, JOB_STAMP, page, 1));
		EXPECT_EQ(enclave_apply(encl, SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS, page, 1,
					SGX_SECINFO_R).error, 0);
		done = LOAD(writer.job.done);
		pthread_join(writer.id, NULL);

		EXPECT_EQ(writer.result, PAGE_FAULT);
		EXPECT_EQ(writer.job.run.exception_error_code, 0x8007);
		/* It may have been between a write and its count. */
		EXPECT_LE(writer.job.done, done + 1);
	}
}

TEST_SGX(swapping_keeps_data)
{
	size_t pages = epc_pages() * 3 / 2;
	struct enclave *encl = &self->encl;
	struct runner reader;
	long out, in;

	ASSERT_EQ(enclave_build(encl, pages * PAGE_SIZE, 0), 0);
	ASSERT_EQ(enclave_grow(encl, 0, encl->heap, 1), 0);
	ASSERT_EQ(enclave_do(encl, 0, JOB_STAMP, encl->heap, 1, 7), 0);
	ASSERT_TRUE(runner_start(&reader, encl, 1, JOB_CHECK, encl->heap, 7));

	out = sgx_stat("ewb");
	in = sgx_stat("eldu");
	EXPECT_EQ(enclave_grow(encl, 0, heap_page(encl, 1), pages - 1), 0);
	EXPECT_EQ(enclave_do(encl, 0, JOB_STAMP, encl->heap, pages, 7), 0);
	EXPECT_EQ(enclave_do(encl, 0, JOB_CHECK, encl->heap, pages, 7), 0);
	EXPECT_EQ(runner_stop(&reader), 0);

	EXPECT_GE(sgx_stat("ewb") - out, pages - epc_pages());
	EXPECT_GE(sgx_stat("eldu") - in, pages - epc_pages());
}

TEST_HARNESS_MAIN
