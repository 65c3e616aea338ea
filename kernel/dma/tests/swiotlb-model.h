/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KERNEL_DMA_TESTS_SWIOTLB_MODEL_H
#define _KERNEL_DMA_TESTS_SWIOTLB_MODEL_H

#include <linux/device.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define MODEL_MAX_SLOTS		4096
#define MODEL_MAX_MAPPINGS	1024
#define MODEL_SOURCE_SIZE	(SZ_2M + SZ_128K)

/* The arguments of a map, the device's constraints at the time, and the result. */
struct model_mapping {
	u8 *data;
	size_t size;
	unsigned int min_align_mask;
	unsigned int alloc_align_mask;
	unsigned long boundary_mask;
	phys_addr_t addr;
};

/**
 * struct swiotlb_model - what swiotlb should hold, as a plain list
 * @dev:	The device. No pool of its may have over MODEL_MAX_SLOTS slots.
 * @source:	MODEL_SOURCE_SIZE bytes that are physically contiguous.
 * @segmented:	No mapping may cross a segment, as on Xen PV.
 * @choices:	What is left of the number that steers this step.
 * @mapped:	Number of maps that have succeeded.
 * @refused:	Number of maps that have failed.
 * @used:	Number of slots that the live mappings take.
 * @dead:	The mapping that ended last.
 * @nlive:	Number of live mappings.
 * @live:	The live mappings.
 * @taken:	Scratch space, for the slots of one pool.
 *
 * Set the first three members and zero the rest.
 */
struct swiotlb_model {
	struct device *dev;
	u8 *source;
	bool segmented;

	u64 choices;
	unsigned long mapped;
	unsigned long refused;
	unsigned long used;
	struct model_mapping dead;
	unsigned int nlive;
	struct model_mapping live[MODEL_MAX_MAPPINGS];
	bool taken[MODEL_MAX_SLOTS];
};

/* These return what swiotlb did wrong, or NULL. */
const char *swiotlb_model_step(struct swiotlb_model *model, u64 choices);
const char *swiotlb_model_finish(struct swiotlb_model *model);

#endif /* _KERNEL_DMA_TESTS_SWIOTLB_MODEL_H */
