/* SPDX-License-Identifier: GPL-2.0 */
/* A small enclave for KUnit tests, built by the real driver on the model. */
#ifndef _X86_SGX_TEST_RIG_H
#define _X86_SGX_TEST_RIG_H

#include <kunit/test.h>
#include "../driver.h"
#include "../encl.h"
#include "../encls.h"
#include "../model/model.h"

/* The pages of the enclave. Those from RIG_HEAP on are not added. */
enum { RIG_TCS, RIG_SSA, RIG_DATA, RIG_SPARE, RIG_HEAP };

#define RIG_PAGES	2048
#define RIG_SIZE	(RIG_PAGES * PAGE_SIZE)
#define RIG_ENTRY	0x123
#define RIG_REG_RW	(SGX_SECINFO_REG | SGX_SECINFO_RW)
#define RIG_NEW		(RIG_REG_RW | SGX_SECINFO_PENDING)
#define RIG_TRIMMED	(SGX_SECINFO_TRIM | SGX_SECINFO_MODIFIED)

#define RESTRICT	SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS
#define MODIFY		SGX_IOC_ENCLAVE_MODIFY_TYPES
#define REMOVE		SGX_IOC_ENCLAVE_REMOVE_PAGES

#define GP		(SGX_ENCLS_FAULT_FLAG | 13)
#define PF		(SGX_ENCLS_FAULT_FLAG | 14)

#define EXPECT(call, result)	KUNIT_EXPECT_EQ(test, call, result)

/* Expect @result from @call while @field is @value, then put the field back. */
#define EXPECT_WITH(field, value, call, result) do {			\
	void *__field = &(field);					\
	typeof(field) __value = (value), __saved;			\
									\
	memcpy(&__saved, __field, sizeof(__saved));			\
	memcpy(__field, &__value, sizeof(__value));			\
	EXPECT(call, result);						\
	memcpy(__field, &__saved, sizeof(__saved));			\
} while (0)

/**
 * struct rig - the state of one test
 * @test:	the test
 * @file:	the open device
 * @encl:	its enclave
 * @base:	where that is
 * @user:	two pages of user memory, for the arguments of ioctls
 * @free_pages:	the free EPC pages when the test began
 * @taken:	EPC pages to free when it ends
 * @hash:	the measurement, worked out apart from the model
 * @cpu:	a CPU to run the enclave on
 * @regs:	its registers
 * @result:	what the last rig_modify() reported
 * @count:	and how many pages it did
 * @secs:	a valid SECS, which a test may change before rig_create()
 * @sig:	a valid SIGSTRUCT, after rig_sign()
 * @buffer:	a page of scratch space
 */
struct rig {
	struct kunit *test;
	struct file *file;
	struct sgx_encl *encl;
	unsigned long base;
	unsigned long user;
	unsigned long free_pages;
	struct list_head taken;
	struct sha256_state hash;
	struct sgx_model_cpu cpu;
	struct pt_regs regs;
	u64 result;
	u64 count;
	struct sgx_secs *secs;
	struct sgx_sigstruct *sig;
	void *buffer;
};

/* For &struct kunit_suite. A test fails unless it gives all its EPC back. */
int rig_init(struct kunit *test);
void rig_exit(struct kunit *test);

static inline unsigned long rig_addr(struct rig *rig, unsigned long page)
{
	return rig->base + page * PAGE_SIZE;
}

/* The steps of rig_build(). They return what the ioctl did. */
int rig_create(struct rig *rig);
int rig_add(struct rig *rig, unsigned long page);
void rig_sign(struct rig *rig);
int rig_einit(struct rig *rig);

void rig_add_all(struct rig *rig);
void rig_seal(struct sgx_sigstruct *sig);
struct rig *rig_build(struct kunit *test);

/* One of the three SGX2 ioctls. @arg is the permissions or the type. */
int rig_modify(struct rig *rig, unsigned int cmd, unsigned long page, unsigned long pages,
	       u64 arg);
int rig_fault(struct rig *rig, unsigned long page);
/* Where a page is in the EPC, or NULL. */
void *rig_epc(struct rig *rig, unsigned long page);
void rig_swap_out(struct rig *rig, unsigned long page);

/* Execute ENCLU as it stands in @rig->regs. Returns a fault, or 0. */
int rig_enclu(struct rig *rig, unsigned int leaf, unsigned long rbx, unsigned long rcx);
int rig_enter(struct rig *rig);
void rig_leave(struct rig *rig);
/* A leaf that takes a SECINFO, from inside. Returns a fault, or RAX. */
int rig_page_leaf(struct rig *rig, unsigned int leaf, unsigned long page, u64 flags);
/* Enter, fault in and accept some pages, and leave. */
void rig_accept(struct rig *rig, unsigned long page, unsigned long pages, u64 flags);

#endif /* _X86_SGX_TEST_RIG_H */
