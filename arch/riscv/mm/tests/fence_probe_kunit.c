// SPDX-License-Identifier: GPL-2.0-only
/* Tests of the boot probe, on every online hart. */

#include <kunit/test.h>
#include <linux/cpu.h>
#include <linux/moduleparam.h>
#include <linux/workqueue.h>

#include <asm/cpufeature.h>
#include <asm/csr.h>

#include "../fence_policy.h"
#include "../fence_probe.h"

static int invalid_harts = -1;
module_param(invalid_harts, int, 0);
MODULE_PARM_DESC(invalid_harts, "Mask of the hart IDs known to keep invalid entries");

static int rights_harts = -1;
module_param(rights_harts, int, 0);
MODULE_PARM_DESC(rights_harts, "Mask of the hart IDs known to keep old rights");

static long probe_here(void *result)
{
	unsigned long stvec = csr_read(CSR_STVEC);
	int ret = fence_probe_hart(result);

	return csr_read(CSR_STVEC) == stvec ? ret : -EIO;
}

static struct fence_probe probe_on(struct kunit *test, unsigned int cpu)
{
	struct fence_probe probe = {};

	KUNIT_EXPECT_EQ(test, work_on_cpu(cpu, probe_here, &probe), 0);
	return probe;
}

static void the_probe_finds_what_is_known(struct kunit *test)
{
	unsigned int cpu;

	if (invalid_harts < 0 || rights_harts < 0)
		kunit_skip(test, "needs fence_probe_kunit.invalid_harts= and .rights_harts=");

	for_each_online_cpu(cpu) {
		struct fence_probe probe = probe_on(test, cpu);
		unsigned long hart = cpuid_to_hartid_map(cpu);
		unsigned int bit = hart < BITS_PER_TYPE(bit) ? BIT(hart) : 0;

		KUNIT_EXPECT_EQ_MSG(test, probe.keeps_invalid, !!(invalid_harts & bit),
				    "hart %lu", hart);
		KUNIT_EXPECT_EQ_MSG(test, probe.keeps_rights, !!(rights_harts & bit),
				    "hart %lu", hart);
	}
}

static void a_second_probe_agrees_with_the_first(struct kunit *test)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct fence_policy *policy = per_cpu_ptr(&riscv_fence_policy, cpu);
		struct fence_probe first = probe_on(test, cpu), second = probe_on(test, cpu);
		bool svvptc = riscv_cpu_has_extension_unlikely(cpu, RISCV_ISA_EXT_SVVPTC);

		KUNIT_EXPECT_MEMEQ(test, &first, &second, sizeof(first));
		if (!policy->forced)
			KUNIT_EXPECT_EQ(test, policy->chosen,
					fence_mode_for(first.keeps_invalid && !svvptc,
						       first.keeps_rights));
	}
}

static struct kunit_case fence_probe_cases[] = {
	KUNIT_CASE(the_probe_finds_what_is_known),
	KUNIT_CASE(a_second_probe_agrees_with_the_first),
	{}
};

static struct kunit_suite fence_probe_suite = {
	.name = "riscv_fence_probe",
	.test_cases = fence_probe_cases,
};

kunit_test_suite(fence_probe_suite);
