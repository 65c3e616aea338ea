/* SPDX-License-Identifier: GPL-2.0-only */
/* What swiotlb.c calls in place of its free lists with CONFIG_SWIOTLB_BITMAP. */
#ifndef _KERNEL_DMA_SWIOTLB_BITMAP_H
#define _KERNEL_DMA_SWIOTLB_BITMAP_H

#include <linux/sizes.h>
#include <linux/swiotlb.h>

#define INVALID_PHYS_ADDR	(~(phys_addr_t)0)

/* The largest mapping. Drivers are still told swiotlb_max_mapping_size(). */
#define IO_TLB_MAX_MAPPING	SZ_2M

static inline bool swiotlb_uses_bitmap(void)
{
	return IS_ENABLED(CONFIG_SWIOTLB_BITMAP);
}

static inline bool swiotlb_bitmap_refuses(size_t size)
{
	return swiotlb_uses_bitmap() && size > IO_TLB_MAX_MAPPING;
}

/* Replacements for the free lists; call them only if swiotlb_uses_bitmap(). */
size_t swiotlb_bitmap_slots_size(unsigned long nslabs);
size_t swiotlb_bitmap_areas_size(unsigned long nslabs, unsigned int nareas);
void swiotlb_bitmap_init(struct io_tlb_pool *pool);
int swiotlb_bitmap_find(struct device *dev, phys_addr_t orig_addr,
			size_t alloc_size, unsigned int alloc_align_mask,
			struct io_tlb_pool **retpool);
int swiotlb_bitmap_find_transient(struct device *dev, struct io_tlb_pool *pool,
				  phys_addr_t orig_addr, size_t alloc_size,
				  unsigned int alloc_align_mask);
phys_addr_t swiotlb_bitmap_find_orig(struct device *dev, struct io_tlb_pool *pool,
				     phys_addr_t tlb_addr, size_t *room);
bool swiotlb_bitmap_release(struct device *dev, struct io_tlb_pool *pool,
			    phys_addr_t tlb_addr, bool was_read);
unsigned long swiotlb_bitmap_used(struct io_tlb_mem *mem);
unsigned long swiotlb_bitmap_hiwater(struct io_tlb_mem *mem);

#ifdef CONFIG_SWIOTLB_BITMAP

void swiotlb_bitmap_keep_segments(struct io_tlb_pool *pool);
void swiotlb_bitmap_add_pool(struct io_tlb_mem *mem, struct io_tlb_pool *pool);
void swiotlb_bitmap_del_pool(struct io_tlb_pool *pool);
void swiotlb_bitmap_publish(struct device *dev, struct io_tlb_pool *pool,
			    unsigned int index, phys_addr_t orig_addr,
			    size_t size, unsigned int offset);
void swiotlb_bitmap_failed(struct device *dev, phys_addr_t orig_addr, size_t size,
			   size_t alloc_size, unsigned int alloc_align_mask,
			   unsigned long attrs);

/* In swiotlb.c: add to, or subtract from, &io_tlb_mem.total_used. */
void swiotlb_count_used(struct io_tlb_mem *mem, int nslots);

#else /* !CONFIG_SWIOTLB_BITMAP */

static inline void swiotlb_bitmap_keep_segments(struct io_tlb_pool *pool)
{
}

static inline void swiotlb_bitmap_add_pool(struct io_tlb_mem *mem,
					   struct io_tlb_pool *pool)
{
}

static inline void swiotlb_bitmap_del_pool(struct io_tlb_pool *pool)
{
}

static inline void swiotlb_bitmap_publish(struct device *dev, struct io_tlb_pool *pool,
					  unsigned int index, phys_addr_t orig_addr,
					  size_t size, unsigned int offset)
{
}

static inline void swiotlb_bitmap_failed(struct device *dev, phys_addr_t orig_addr,
					 size_t size, size_t alloc_size,
					 unsigned int alloc_align_mask, unsigned long attrs)
{
}

#endif /* CONFIG_SWIOTLB_BITMAP */

#if defined(CONFIG_SWIOTLB_BITMAP) && defined(CONFIG_DEBUG_FS)

void swiotlb_bitmap_track_hiwater(struct io_tlb_mem *mem, bool on);
void swiotlb_bitmap_debugfs(struct io_tlb_mem *mem);

#else

static inline void swiotlb_bitmap_track_hiwater(struct io_tlb_mem *mem, bool on)
{
}

static inline void swiotlb_bitmap_debugfs(struct io_tlb_mem *mem)
{
}

#endif

#endif /* _KERNEL_DMA_SWIOTLB_BITMAP_H */
