// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's allocators on top of malloc(), so that sanitizers watch them. */

#include <malloc.h>
#include <sys/mman.h>

void *shim_low_memory;
struct page *shim_highmem_page;
long shim_allocations;
long shim_fail_nth;

/* Memory that is never freed. Huge pages stand for the kernel's direct map. */
void *shim_reserve(size_t size)
{
	void *p = mmap(NULL, size + SZ_4M, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (p == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	madvise(p, size + SZ_4M, MADV_HUGEPAGE);
	return PTR_ALIGN(p, SZ_4M);
}

static void *allocate(size_t size, size_t align, int fill)
{
	bool huge = IS_ENABLED(CONFIG_SHIM_BENCH) && size >= SZ_256K;
	void *p;

	if (shim_fail_nth && !--shim_fail_nth)
		return NULL;
	if (huge) {
		align = SZ_2M;
		size = ALIGN(size, SZ_2M);
	}
	if (posix_memalign(&p, align, size))
		return NULL;
	if (huge)
		madvise(p, size, MADV_HUGEPAGE);
	__atomic_add_fetch(&shim_allocations, 1, __ATOMIC_RELAXED);
	return memset(p, fill, size);
}

void *shim_zalloc(size_t size, size_t align)
{
	return allocate(size, align, 0);
}

void *shim_alloc_pages(gfp_t gfp, unsigned int order)
{
	if (order > MAX_PAGE_ORDER)
		return NULL;
	return allocate(PAGE_SIZE << order, PAGE_SIZE, gfp & __GFP_ZERO ? 0 : 0xa5);
}

void *kvzalloc(size_t size, gfp_t gfp)
{
	return shim_zalloc(size, SMP_CACHE_BYTES);
}

void *kzalloc(size_t size, gfp_t gfp)
{
	return get_order(size) > MAX_PAGE_ORDER ? NULL : kvzalloc(size, gfp);
}

void shim_free(void *p)
{
	if (p)
		__atomic_sub_fetch(&shim_allocations, 1, __ATOMIC_RELAXED);
	free(p);
}

/* AddressSanitizer reports the exact size, which the caller has to know. */
void shim_free_sized(void *p, size_t size)
{
	if (p == shim_low_memory)
		return;
	if (IS_ENABLED(CONFIG_SHIM_ASAN))
		assert(malloc_usable_size(p) == size);
	shim_free(p);
}

void memcpy_from_page(void *to, struct page *page, size_t offset, size_t size)
{
	assert(offset + size <= PAGE_SIZE);
	memcpy(to, (void *)page + offset, size);
}

void memcpy_to_page(struct page *page, size_t offset, const void *from, size_t size)
{
	assert(offset + size <= PAGE_SIZE);
	memcpy((void *)page + offset, from, size);
}

#ifdef CONFIG_SHIM_BENCH
/* The kernel cannot use vector registers. On a CPU with FSRM it copies like this. */
void *shim_memcpy(void *to, const void *from, size_t size)
{
#ifdef __x86_64__
	void *cursor = to;

	asm volatile("rep movsb" : "+D" (cursor), "+S" (from), "+c" (size) : : "memory");
	return to;
#else
	return __builtin_memcpy(to, from, size);
#endif
}
#endif
