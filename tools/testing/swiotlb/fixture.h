/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests share. Each is a process of its own, and boots its own machine. */
#ifndef _FIXTURE_H
#define _FIXTURE_H

#include "harness.h"

#define FAILED		((phys_addr_t)DMA_MAPPING_ERROR)
#define SLOTS(bytes)	((bytes) / IO_TLB_SIZE)

static struct shim_device device;
static struct device *const dev = &device.dev;
/* 4 MiB to do I/O on, at an address that is as aligned. */
static u8 *data;

/* The pool is aligned to a page and no more, and cannot grow. */
static inline void boot_machine(struct shim_machine machine)
{
	data = shim_reserve(SZ_4M);
	shim_low_memory = shim_reserve(machine.nslabs * IO_TLB_SIZE + PAGE_SIZE) + PAGE_SIZE;
	shim_boot(&machine, &device);
	default_swiotlb_base();
	shim_clear_log();
}

#define boot(...)	boot_machine((struct shim_machine) { __VA_ARGS__ })

static inline phys_addr_t map_aligned(void *buffer, size_t size, unsigned int align_mask)
{
	return swiotlb_tbl_map_single(dev, __pa(buffer), size, align_mask, DMA_BIDIRECTIONAL, 0);
}

static inline phys_addr_t map(void *buffer, size_t size)
{
	return map_aligned(buffer, size, 0);
}

/* With a @size of 0, nothing is copied back. */
static inline void unmap(phys_addr_t addr, size_t size)
{
	swiotlb_tbl_unmap_single(dev, addr, size, DMA_BIDIRECTIONAL, 0);
}

static inline phys_addr_t slot(unsigned long index)
{
	return dev->dma_io_tlb_mem->defpool.start + index * IO_TLB_SIZE;
}

/* Map until a map fails, and return how many did not. */
static inline unsigned long fill(size_t size)
{
	unsigned long count = 0;

	while (map(data, size) != FAILED)
		count++;
	return count;
}

static inline u64 debugfs(const char *name)
{
	return shim_debugfs_read(dev, name);
}

static inline bool all_are(const void *bytes, u8 value, size_t size)
{
	const u8 *byte = bytes;

	while (size && byte[size - 1] == value)
		size--;
	return !size;
}

static inline int attach_restricted(size_t size)
{
	static struct reserved_mem rmem;

	rmem = (struct reserved_mem) {
		.name = "restricted",
		.base = __pa(shim_reserve(size + PAGE_SIZE)) + PAGE_SIZE,
		.size = size,
	};
	return shim_attach_restricted(dev, &rmem);
}

#ifdef CONFIG_SWIOTLB_DYNAMIC
static inline void allow_growth(void)
{
	dev->dma_io_tlb_mem->can_grow = true;
}
#endif

#endif /* _FIXTURE_H */
