// SPDX-License-Identifier: GPL-2.0

#include <cpuid.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>
#include "enclave.h"
#include "../sgx/main.h"

#define DEVICE		"/dev/sgx_enclave"

#define SSA_OFFSET	(NR_THREADS * PAGE_SIZE)
#define CODE_OFFSET	(2 * SSA_OFFSET)
#define HEAP_OFFSET	(4 * SSA_OFFSET)

#define PROT_RW		(PROT_READ | PROT_WRITE)

enum { SEGMENT_TCS, SEGMENT_SSA, SEGMENT_CODE, SEGMENT_HEAP, NR_SEGMENTS };

/* For sgx_enter_enclave(). */
vdso_sgx_enter_enclave_t vdso_sgx_enter_enclave;

/* Describe the enclave, and return how many segments it has before EINIT. */
static int describe(const struct enclave *encl, struct encl_segment *segments)
{
	static struct sgx_tcs tcs[NR_THREADS] __aligned(PAGE_SIZE);
	const struct encl_segment all[NR_SEGMENTS] = {
		{ tcs, 0, sizeof(tcs), PROT_RW, SGX_SECINFO_TCS, true },
		{ NULL, SSA_OFFSET, sizeof(tcs), PROT_RW, SGX_SECINFO_REG | SECINFO_RW },
		{ enclave_code, CODE_OFFSET, PAGE_SIZE, PROT_READ | PROT_EXEC,
		  SGX_SECINFO_REG | SGX_SECINFO_R | SGX_SECINFO_X, true },
		{ NULL, HEAP_OFFSET, encl->heap_size, PROT_RW, SGX_SECINFO_REG | SECINFO_RW },
	};
	int i;

	for (i = 0; i < NR_THREADS; i++) {
		tcs[i].ssa_offset = SSA_OFFSET + i * PAGE_SIZE;
		tcs[i].nr_ssa_frames = 1;
		tcs[i].entry_offset = CODE_OFFSET;
		tcs[i].fs_offset = tcs[i].ssa_offset;
		tcs[i].gs_offset = tcs[i].ssa_offset;
		tcs[i].fs_limit = ~0U;
		tcs[i].gs_limit = ~0U;
	}
	memcpy(segments, all, sizeof(all));

	return encl->flags & ENCLAVE_STATIC_HEAP ? NR_SEGMENTS : SEGMENT_HEAP;
}

static int add_segment(struct enclave *encl, const struct encl_segment *segment)
{
	static char zeroes[256 * PAGE_SIZE] __aligned(PAGE_SIZE);
	struct sgx_secinfo secinfo = { .flags = segment->flags };
	size_t done = 0;

	while (done < segment->size) {
		size_t left = segment->size - done;
		struct sgx_enclave_add_pages add = {
			.src = (unsigned long)(segment->src ? segment->src + done : zeroes),
			.offset = segment->offset + done,
			.length = MIN(left, sizeof(zeroes)),
			.secinfo = (unsigned long)&secinfo,
			.flags = segment->measure ? SGX_PAGE_MEASURE : 0,
		};

		if (ioctl(encl->fd, SGX_IOC_ENCLAVE_ADD_PAGES, &add) && errno != EINTR)
			return -1;
		done += add.count;
	}

	return 0;
}

static int reserve_range(struct enclave *encl)
{
	char *area = mmap(NULL, 2 * encl->size, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	size_t skip = -(unsigned long)area & (encl->size - 1);

	if (area == MAP_FAILED)
		return -1;

	encl->base = area + skip;
	encl->heap = encl->base + HEAP_OFFSET;
	if (skip)
		munmap(area, skip);

	return munmap(encl->base + encl->size, encl->size - skip);
}

static int find_vdso(void)
{
	void *vdso;

	if (!vdso_sgx_enter_enclave) {
		vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
		vdso_sgx_enter_enclave = vdso ? dlsym(vdso, "__vdso_sgx_enter_enclave") : NULL;
		errno = ENOENT;
	}

	return vdso_sgx_enter_enclave ? 0 : -1;
}

/* Whether or not this succeeds, enclave_destroy() undoes it. */
int enclave_build(struct enclave *encl, size_t heap_size, unsigned int flags)
{
	struct sgx_secs secs = {
		.ssa_frame_size = 1,
		.attributes = SGX_ATTR_MODE64BIT | SGX_ATTR_DEBUG,
		.xfrm = 3,
	};
	struct sgx_enclave_create create = { .src = (unsigned long)&secs };
	struct encl_segment segments[NR_SEGMENTS];
	int i, nr;

	*encl = (struct enclave) { .flags = flags, .size = HEAP_OFFSET, .heap_size = heap_size };
	while (encl->size < HEAP_OFFSET + heap_size)
		encl->size *= 2;

	encl->fd = open(DEVICE, O_RDWR);
	if (encl->fd < 0 || find_vdso() || reserve_range(encl))
		return -1;
	if (flags & ENCLAVE_MAP_FIRST &&
	    enclave_mmap(encl, encl->base, encl->size, PROT_RW | PROT_EXEC))
		return -1;

	secs.base = (unsigned long)encl->base;
	secs.size = encl->size;
	if (ioctl(encl->fd, SGX_IOC_ENCLAVE_CREATE, &create))
		return -1;

	nr = describe(encl, segments);
	for (i = 0; i < nr; i++)
		if (add_segment(encl, &segments[i]))
			return -1;

	if (!(flags & ENCLAVE_NO_INIT) && enclave_init(encl))
		return -1;

	return flags & ENCLAVE_NO_MAP ? 0 : enclave_map(encl);
}

int enclave_init(struct enclave *encl)
{
	/* Signing is slow, so keep the last signature. */
	static struct encl image;
	static size_t signed_heap;
	size_t heap = encl->flags & ENCLAVE_STATIC_HEAP ? encl->heap_size : 0;
	struct sgx_enclave_init init = { .sigstruct = (unsigned long)&image.sigstruct };
	static struct encl_segment segments[NR_SEGMENTS];

	if (image.src_size != encl->size || signed_heap != heap) {
		image.nr_segments = describe(encl, segments);
		image.segment_tbl = segments;
		image.src_size = encl->size;
		signed_heap = heap;
		if (!encl_measure(&image)) {
			image.src_size = 0;
			errno = EKEYREJECTED;
			return -1;
		}
	}

	return ioctl(encl->fd, SGX_IOC_ENCLAVE_INIT, &init);
}

/* At offset 0, as all runtimes do. */
int enclave_mmap(struct enclave *encl, void *addr, size_t size, int prot)
{
	return mmap(addr, size, prot, MAP_SHARED | MAP_FIXED, encl->fd, 0) == MAP_FAILED ? -1 : 0;
}

int enclave_map(struct enclave *encl)
{
	int i, nr = encl->flags & ENCLAVE_MAP_FIRST ? SEGMENT_HEAP : NR_SEGMENTS;
	struct encl_segment segments[NR_SEGMENTS];

	describe(encl, segments);
	for (i = 0; i < nr; i++)
		if (enclave_mmap(encl, encl->base + segments[i].offset, segments[i].size,
				 segments[i].prot))
			return -1;

	return 0;
}

void enclave_destroy(struct enclave *encl)
{
	if (encl->base)
		munmap(encl->base, encl->size);
	if (encl->size && encl->fd >= 0)
		close(encl->fd);
	memset(encl, 0, sizeof(*encl));
}

static long enter(struct job *job, int leaf)
{
	if (sgx_enter_enclave(job, NULL, 0, leaf, NULL, NULL, &job->run))
		return -EINVAL;

	return job->run.function == EEXIT ? (long)job->result : -job->run.exception_vector;
}

long enclave_run(struct enclave *encl, int thread, struct job *job)
{
	job->run.tcs = (unsigned long)encl->base + thread * PAGE_SIZE;

	return enter(job, EENTER);
}

/* After an exception, this is the only way to use that thread again. */
long enclave_resume(struct job *job)
{
	return enter(job, ERESUME);
}

long enclave_do(struct enclave *encl, int thread, int op, char *addr, size_t pages,
		unsigned long value)
{
	struct job job = { op, addr, pages, PAGE_SIZE, value };

	return enclave_run(encl, thread, &job);
}

struct outcome enclave_ioctl(struct enclave *encl, unsigned long cmd, char *addr, size_t pages,
			     unsigned long arg)
{
	union {
		/* Permissions go in a structure of the same shape. */
		struct sgx_enclave_modify_types modify;
		struct sgx_enclave_remove_pages remove;
	} request = { .modify = { addr - encl->base, pages * PAGE_SIZE, arg } };
	struct outcome outcome = { ioctl(encl->fd, cmd, &request) ? errno : 0 };

	if (cmd == SGX_IOC_ENCLAVE_REMOVE_PAGES) {
		outcome.pages = PAGES(request.remove.count);
	} else {
		outcome.result = request.modify.result;
		outcome.pages = PAGES(request.modify.count);
	}

	return outcome;
}

struct outcome enclave_apply(struct enclave *encl, unsigned long cmd, char *addr, size_t pages,
			     unsigned long arg)
{
	struct outcome outcome;
	size_t done = 0;

	do {
		outcome = enclave_ioctl(encl, cmd, addr + done * PAGE_SIZE, pages - done, arg);
		done += outcome.pages;
	} while (outcome.error == EBUSY || outcome.error == EAGAIN);
	outcome.pages = done;

	return outcome;
}

long enclave_grow(struct enclave *encl, int thread, char *addr, size_t pages)
{
	return enclave_do(encl, thread, JOB_ACCEPT, addr, pages, ACCEPT_NEW);
}

long enclave_trim(struct enclave *encl, int thread, char *addr, size_t pages)
{
	return enclave_apply(encl, SGX_IOC_ENCLAVE_MODIFY_TYPES, addr, pages,
			     SGX_PAGE_TYPE_TRIM).error ?:
	       enclave_do(encl, thread, JOB_ACCEPT, addr, pages, ACCEPT_TRIMMED) ?:
	       enclave_apply(encl, SGX_IOC_ENCLAVE_REMOVE_PAGES, addr, pages, 0).error;
}

bool have_sgx(void)
{
	return !access(DEVICE, R_OK | W_OK);
}

bool have_sgx2(void)
{
	unsigned int eax, ebx, ecx, edx;

	__cpuid_count(SGX_CPUID, 0, eax, ebx, ecx, edx);

	return have_sgx() && eax & 2;
}

size_t epc_pages(void)
{
	unsigned int section = SGX_CPUID_EPC, eax, ebx, ecx, edx;
	size_t pages = 0;

	for (;;) {
		__cpuid_count(SGX_CPUID, section++, eax, ebx, ecx, edx);
		if ((eax & SGX_CPUID_EPC_MASK) != SGX_CPUID_EPC_SECTION)
			return pages;
		pages += PAGES((size_t)(edx & 0xfffff) << 32 | ecx);
	}
}

long sgx_stat(const char *name)
{
	FILE *file = fopen("/sys/kernel/debug/x86/sgx_stats", "r");
	long value, found = -1;
	char key[32];

	if (!file)
		return -1;

	while (fscanf(file, "%31s %ld", key, &value) == 2)
		if (!strcmp(key, name))
			found = value;
	fclose(file);

	return found;
}

unsigned long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);

	return now.tv_sec * 1000000000UL + now.tv_nsec;
}
