/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Stands in front of the compiler's <cpuid.h>. The kernel's software model of
 * SGX cannot answer CPUID, so it lists the SGX leaf in debugfs. Without the
 * model, the CPU answers.
 */
#ifndef SGX_MODEL_CPUID_H
#define SGX_MODEL_CPUID_H

#include_next <cpuid.h>
#include <stdio.h>

#define SGX_MODEL_DIR	"/sys/kernel/debug/x86/sgx_model/"

static inline void model_cpuid(unsigned int leaf, unsigned int subleaf, unsigned int *a,
			       unsigned int *b, unsigned int *c, unsigned int *d)
{
	FILE *file = leaf == 0x12 ? fopen(SGX_MODEL_DIR "cpuid", "r") : NULL;
	unsigned int found;

	if (!file) {
		__cpuid_count(leaf, subleaf, *a, *b, *c, *d);
		return;
	}

	while (fscanf(file, "%u %x %x %x %x", &found, a, b, c, d) == 5 && found != subleaf) {
		*a = 0;
		*b = 0;
		*c = 0;
		*d = 0;
	}
	fclose(file);
}

#undef __cpuid_count
#define __cpuid_count(leaf, subleaf, a, b, c, d) \
	model_cpuid(leaf, subleaf, &(a), &(b), &(c), &(d))

#endif /* SGX_MODEL_CPUID_H */
