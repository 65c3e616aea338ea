// SPDX-License-Identifier: GPL-2.0-only
/* libFuzzer's way into the model. */

#include "scenario.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	const char *error = run_scenario(bytes, size);

	if (error) {
		fprintf(stderr, "swiotlb: %s\n", error);
		abort();
	}
	return 0;
}
