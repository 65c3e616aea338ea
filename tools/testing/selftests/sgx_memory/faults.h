/* SPDX-License-Identifier: GPL-2.0 */
/* Count the page faults that a job takes. */
#ifndef SGX_FAULTS_H
#define SGX_FAULTS_H

#include "enclave.h"

/* Leaves out the faults on the code and the thread's pages. Returns -1 if @job fails. */
static inline long faults_in(struct enclave *encl, struct job *job)
{
	long before;

	if (enclave_do(encl, 0, JOB_REGISTERS, NULL, 1, 0))
		return -1;
	before = sgx_stat("faults");

	return enclave_run(encl, 0, job) ? -1 : sgx_stat("faults") - before;
}

/* A bare EACCEPT loop that starts at @addr, and moves by @step pages. */
static inline long faults_to_accept(struct enclave *encl, char *addr, size_t pages, long step)
{
	struct job job = { JOB_ACCEPT, addr, pages, step * PAGE_SIZE, ACCEPT_NEW };

	return faults_in(encl, &job);
}

#endif /* SGX_FAULTS_H */
