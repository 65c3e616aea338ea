/* SPDX-License-Identifier: GPL-2.0 */
/* Build the test enclave, run jobs in it, and manage its memory as runtimes do. */
#ifndef SGX_ENCLAVE_H
#define SGX_ENCLAVE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/types.h>
#include "../sgx/defines.h"
#include "job.h"

#define MIB			0x100000UL
#define PAGES(bytes)		((bytes) / PAGE_SIZE)

#define SECINFO_RW		(SGX_SECINFO_R | SGX_SECINFO_W)
/* SECINFO flags with which to accept a page that is new, trimmed or restricted. */
#define ACCEPT_NEW		(SGX_SECINFO_REG | SECINFO_RW | 1 << 3)
#define ACCEPT_TRIMMED		(SGX_SECINFO_TRIM | 1 << 4)
#define ACCEPT_RESTRICTED(perm)	(SGX_SECINFO_REG | (perm) | 1 << 5)

#define SGX_PAGE_ATTRIBUTES_MISMATCH	19

/* What a job returns after an exception. */
#define INVALID_OPCODE		(-6)
#define PROTECTION_FAULT	(-13)
#define PAGE_FAULT		(-14)

/* Add the heap before EINIT, which needs no SGX2. */
#define ENCLAVE_STATIC_HEAP	0x1
/* Map the whole range before ECREATE, readable, writable and executable. */
#define ENCLAVE_MAP_FIRST	0x2
/* Leave enclave_init() or enclave_map() to the caller. */
#define ENCLAVE_NO_INIT		0x4
#define ENCLAVE_NO_MAP		0x8

struct enclave {
	int fd;
	unsigned int flags;
	char *base;
	size_t size;
	char *heap;
	size_t heap_size;
};

/* What one of the three SGX2 ioctls reported. */
struct outcome {
	int error;
	unsigned long result;
	unsigned long pages;
};

/* These return 0, or -1 with errno set. */
int enclave_build(struct enclave *encl, size_t heap_size, unsigned int flags);
int enclave_init(struct enclave *encl);
int enclave_map(struct enclave *encl);
int enclave_mmap(struct enclave *encl, void *addr, size_t size, int prot);
void enclave_destroy(struct enclave *encl);

static inline char *heap_page(const struct enclave *encl, long index)
{
	return encl->heap + index * PAGE_SIZE;
}

/* These return the job's result, or minus the vector of an exception. */
long enclave_run(struct enclave *encl, int thread, struct job *job);
long enclave_resume(struct job *job);
long enclave_do(struct enclave *encl, int thread, int op, char *addr, size_t pages,
		unsigned long value);

/* One call, and as many as a runtime would make. @arg is the permissions or type. */
struct outcome enclave_ioctl(struct enclave *encl, unsigned long cmd, char *addr, size_t pages,
			     unsigned long arg);
struct outcome enclave_apply(struct enclave *encl, unsigned long cmd, char *addr, size_t pages,
			     unsigned long arg);

/* Whole operations, on both sides. They return 0 on success. */
long enclave_grow(struct enclave *encl, int thread, char *addr, size_t pages);
long enclave_trim(struct enclave *encl, int thread, char *addr, size_t pages);

bool have_sgx(void);
bool have_sgx2(void);
size_t epc_pages(void);

/* A line of the kernel's sgx_stats, or -1 if there is none. */
long sgx_stat(const char *name);
unsigned long now_ns(void);

#endif /* SGX_ENCLAVE_H */
