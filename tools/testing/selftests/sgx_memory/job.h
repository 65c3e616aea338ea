/* SPDX-License-Identifier: GPL-2.0 */
/* What the test enclave and its host agree on. */
#ifndef SGX_JOB_H
#define SGX_JOB_H

/* The enclave starts with this many TCS pages, as many SSA pages, and its code. */
#define NR_THREADS	16

/* Run that ENCLU leaf on each page, with @value as the SECINFO flags. */
#define JOB_ACCEPT	5
#define JOB_EXTEND	6
#define JOB_ACCEPT_COPY	7
/* Write @value, mixed with the address, to all of each page, or to both ends. */
#define JOB_FILL	8
#define JOB_STAMP	9
/* Read both ends back. */
#define JOB_CHECK	10
/* Check that general, SSE and segment registers keep what the entry put there. */
#define JOB_REGISTERS	11
#define JOB_SYSCALL	12
/* Jump to each page, which comes back with "jmp *%rsi". */
#define JOB_JUMP	13

/* The result of a check that failed. */
#define JOB_MISMATCH	1000

#ifndef __ASSEMBLER__

extern char enclave_code[];

/* The job ends after @count pages, at the first @result, or when @stop is set. */
struct job {
	unsigned long op;
	char *addr;
	unsigned long count;
	long step;
	unsigned long value;
	char *source;
	unsigned long done;
	unsigned long result;
	unsigned long stop;
	struct sgx_enclave_run run;
};

#endif

#endif /* SGX_JOB_H */
