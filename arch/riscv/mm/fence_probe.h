/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _RISCV_MM_FENCE_PROBE_H
#define _RISCV_MM_FENCE_PROBE_H

#include <linux/types.h>

/**
 * struct fence_probe - what a hart keeps after a fault, if nothing fences it
 * @keeps_invalid: it faults again on an entry that has become valid
 * @keeps_rights: it faults again on an entry that has become writable
 */
struct fence_probe {
	bool keeps_invalid;
	bool keeps_rights;
};

int fence_probe_hart(struct fence_probe *result);

#endif /* _RISCV_MM_FENCE_PROBE_H */
