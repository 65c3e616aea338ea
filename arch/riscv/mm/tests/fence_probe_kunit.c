// SPDX-License-Identifier: GPL-2.0-only
/* Tests of the boot probe, on every online hart. */

#include <kunit/test.h>
#include <linux/cpu.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>

#include <asm/csr.h>
#include <asm/switch_to.h>
#include <asm/tlbflush.h>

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

static bool in_mask(int harts, unsigned int cpu)
{
	unsigned long hart = cpuid_to_hartid_map(cpu);

	return hart < BITS_PER_TYPE(harts) && (harts & BIT(hart));
}

static void the_probe_finds_what_is_known(struct kunit *test)
{
	unsigned int cpu;

	if (invalid_harts < 0 || rights_harts < 0)
		kunit_skip(test, "needs fence_probe_kunit.invalid_harts= and .rights_harts=");

	for_each_online_cpu(cpu) {
		struct fence_probe probe = probe_on(test, cpu);

		KUNIT_EXPECT_EQ_MSG(test, probe.keeps_invalid, in_mask(invalid_harts, cpu),
				    "CPU %u", cpu);
		KUNIT_EXPECT_EQ_MSG(test, probe.keeps_rights, in_mask(rights_harts, cpu),
				    "CPU %u", cpu);
	}
}

/* Points the first of two pages at the second, fences the wrong one, and reads. */
static long read_after_a_wrong_fence(void *pages)
{
	unsigned long addr = (unsigned long)pages;
	pte_t *ptep = virt_to_kpte(addr), saved = ptep_get(ptep);
	long seen;

	guard(irqsave)();

	set_pte(ptep, __pte(pte_val(saved) & ~_PAGE_GLOBAL));
	local_flush_tlb_all();
	READ_ONCE(*(long *)pages);

	set_pte(ptep, ptep_get(virt_to_kpte(addr + PAGE_SIZE)));
	/* Not local_flush_tlb_page(), which an erratum may widen. */
	asm volatile("sfence.vma %0" : : "r" (addr + PAGE_SIZE) : "memory");
	seen = READ_ONCE(*(long *)pages);

	set_pte(ptep, saved);
	local_flush_tlb_all();
	return seen;
}

/* Without this, the tests of shootdowns would pass on any fence at all. */
static void a_hart_that_keeps_rights_keeps_the_page(struct kunit *test)
{
	unsigned int cpu;
	long *pages;

	if (rights_harts < 0)
		kunit_skip(test, "needs fence_probe_kunit.rights_harts=");

	pages = vzalloc(2 * PAGE_SIZE);
	KUNIT_ASSERT_NOT_NULL(test, pages);
	pages[0] = 1;
	for_each_online_cpu(cpu)
		KUNIT_EXPECT_EQ(test, work_on_cpu(cpu, read_after_a_wrong_fence, pages),
				in_mask(rights_harts, cpu));
	vfree(pages);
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
	KUNIT_CASE(a_hart_that_keeps_rights_keeps_the_page),
	KUNIT_CASE(a_second_probe_agrees_with_the_first),
	{}
};

static struct kunit_suite fence_probe_suite = {
	.name = "riscv_fence_probe",
	.test_cases = fence_probe_cases,
};

kunit_test_suite(fence_probe_suite);
