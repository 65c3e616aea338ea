/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory. A physical address is a pointer, and so is the struct page for it. */
#ifndef _SHIM_MEMORY_H
#define _SHIM_MEMORY_H

#define PAGE_SHIFT		12
#define PAGE_SIZE		BIT(PAGE_SHIFT)
#define PAGE_MASK		(~(PAGE_SIZE - 1))
#define PAGE_ALIGN(x)		ALIGN(x, PAGE_SIZE)
#define PAGE_ALIGNED(x)		IS_ALIGNED(x, PAGE_SIZE)
#define PFN_DOWN(x)		((x) >> PAGE_SHIFT)
#define PFN_UP(x)		PFN_DOWN(PAGE_ALIGN(x))
#define PHYS_PFN		PFN_DOWN
#define MAX_PAGE_ORDER		10

#define ARCH_LOW_ADDRESS_LIMIT	UINT64_MAX
#define high_memory		((char *)LONG_MAX)
#define zone_dma_limit		0ULL

#define GFP_KERNEL		1
#define GFP_NOWAIT		0
#define GFP_ZONEMASK		6
#define __GFP_DMA		2
#define __GFP_DMA32		4
#define __GFP_NOWARN		8
#define __GFP_ZERO		16
#define gfpflags_allow_blocking(gfp) ((gfp) & GFP_KERNEL)

struct page;

#define __pa(p)			((phys_addr_t)(unsigned long)(p))
#define virt_to_phys		__pa
#define page_to_phys		__pa
#define phys_to_virt(addr)	((void *)(unsigned long)(addr))
#define virt_to_page(p)		((struct page *)(p))
#define pfn_to_page(pfn)	virt_to_page((unsigned long)(pfn) << PAGE_SHIFT)

static inline unsigned int get_order(unsigned long size)
{
	return size > PAGE_SIZE ? __fls(size - 1) + 1 - PAGE_SHIFT : 0;
}

/* The test decides where the early pool goes, and which page is in highmem. */
extern void *shim_low_memory;
extern struct page *shim_highmem_page;

/* Allocations that are live, and the number of the next one to fail (0: none). */
extern long shim_allocations;
extern long shim_fail_nth;

void *shim_reserve(size_t size);
void *shim_zalloc(size_t size, size_t align);
void shim_free(void *p);
void *shim_alloc_pages(gfp_t gfp, unsigned int order);
void *kzalloc(size_t size, gfp_t gfp);
void *kvzalloc(size_t size, gfp_t gfp);
void shim_free_sized(void *p, size_t size);

#define kcalloc(n, size, gfp)	kzalloc(array_size(n, size), gfp)
#define kvcalloc(n, size, gfp)	kvzalloc(array_size(n, size), gfp)
#define kfree			shim_free
#define kvfree			shim_free
#define alloc_pages		shim_alloc_pages
#define __get_free_pages(...)	((unsigned long)shim_alloc_pages(__VA_ARGS__))
#define free_pages(addr, order)	shim_free_sized((void *)(addr), PAGE_SIZE << (order))
#define __free_pages		free_pages
#define memblock_alloc		shim_zalloc
#define memblock_alloc_low(...)	shim_low_memory
#define memblock_free		shim_free_sized
#define memblock_free_late(addr, size) shim_free_sized(phys_to_virt(addr), size)

static inline int set_memory_decrypted(unsigned long addr, int npages)
{
	return 0;
}

#define set_memory_encrypted	set_memory_decrypted
#define kmsan_unpoison_memory(...) ((void)0)

#define PageHighMem(page)	(IS_ENABLED(CONFIG_HIGHMEM) && (page) == shim_highmem_page)

void memcpy_from_page(void *to, struct page *page, size_t offset, size_t size);
void memcpy_to_page(struct page *page, size_t offset, const void *from, size_t size);

#ifdef __x86_64__
#define prefetchw(p)		({ asm volatile("prefetchw (%0)" : : "r" (p)); })
#else
#define prefetchw(p)		__builtin_prefetch(p, 1)
#endif

#ifdef CONFIG_SHIM_BENCH
void *shim_memcpy(void *to, const void *from, size_t size);
#define memcpy			shim_memcpy
#endif

#endif /* _SHIM_MEMORY_H */
