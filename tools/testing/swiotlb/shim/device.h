/* SPDX-License-Identifier: GPL-2.0-only */
/* Devices, their DMA constraints, and the kernel log. */
#ifndef _SHIM_DEVICE_H
#define _SHIM_DEVICE_H

#define dma_addr_t		u64
#define DMA_MAPPING_ERROR	(~(dma_addr_t)0)
#define DMA_BIT_MASK(n)		(~0ULL >> (64 - (n)))
#define DMA_ATTR_SKIP_CPU_SYNC	BIT(5)
#define DMA_ATTR_NO_WARN	BIT(8)

struct device_dma_parameters {
	unsigned int min_align_mask;
	unsigned long segment_boundary_mask;
};

struct device {
	u64 *dma_mask;
	u64 bus_dma_limit;
	struct device_dma_parameters *dma_parms;
	/* Stands for dma_range_map: a DMA address less its physical address. */
	u64 dma_offset;
	struct io_tlb_mem *dma_io_tlb_mem;
	struct list_head dma_io_tlb_pools;
	/* Protects dma_io_tlb_pools. */
	spinlock_t dma_io_tlb_lock;
	bool dma_uses_io_tlb;
	bool dma_skip_sync;
};

static inline unsigned int dma_get_min_align_mask(struct device *dev)
{
	return dev->dma_parms ? dev->dma_parms->min_align_mask : 0;
}

static inline unsigned long dma_get_seg_boundary(struct device *dev)
{
	return (dev->dma_parms ? dev->dma_parms->segment_boundary_mask : 0) ?: ULONG_MAX;
}

static inline dma_addr_t phys_to_dma(struct device *dev, phys_addr_t paddr)
{
	return paddr + dev->dma_offset;
}

static inline bool dma_capable(struct device *dev, dma_addr_t addr, size_t size, bool ram)
{
	return addr + size - 1 <= min_not_zero(*dev->dma_mask, dev->bus_dma_limit);
}

static inline void dma_reset_need_sync(struct device *dev)
{
	if (unlikely(dev->dma_skip_sync))
		dev->dma_skip_sync = false;
}

#define phys_to_dma_unencrypted	phys_to_dma
#define dev_is_dma_coherent(...) true
#define force_dma_unencrypted(...) false
#define arch_sync_dma_for_device(...) ((void)0)
#define dma_alloc_from_pool(...) NULL
#define dma_free_from_pool(...)	false
#define trace_swiotlb_bounced(...) ((void)0)

#define CC_ATTR_MEM_ENCRYPT	0
bool cc_platform_has(int attr);

#include "../../../../include/linux/iommu-helper.h"

/* The most recent messages, and the number of WARNs there have been. */
extern char shim_log[];
extern unsigned int shim_warnings;

void shim_printk(const char *fmt, ...) __printf(1, 2);
/* Unchecked, since u64 is not long long in tools/include. */
void shim_warn(const char *fmt, ...);
void shim_clear_log(void);

struct shim_ratelimit {
	/* Protects the rest. */
	spinlock_t lock;
	long begin;
	unsigned int printed;
};

bool shim_ratelimit(struct shim_ratelimit *state);

#define kunit_get_current_test() NULL
#define pr_info			shim_printk
#define pr_warn			shim_printk
#define pr_warn_once		shim_printk
#define pr_warn_ratelimited	shim_printk
#define dev_warn(dev, ...)	((void)(dev), shim_printk(__VA_ARGS__))
#define dev_err			dev_warn
#define dev_WARN_ONCE(dev, cond, ...) \
	((void)(dev), unlikely(cond) ? shim_warn(__VA_ARGS__) : (void)0)
#define dev_warn_ratelimited(dev, ...)				\
	do {							\
		static struct shim_ratelimit state__;		\
								\
		if (shim_ratelimit(&state__))			\
			dev_warn(dev, __VA_ARGS__);		\
	} while (0)

#endif /* _SHIM_DEVICE_H */
