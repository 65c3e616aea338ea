// SPDX-License-Identifier: GPL-2.0-only
/*
 * A new kernel mapping gets no fence; the first fault on it does. Each test
 * faults on an address before mapping it, so that a hart which caches invalid
 * entries needs that fault.
 */

#include <kunit/test.h>
#include <linux/cacheflush.h>
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/smp.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include <asm/fence_stats.h>

#define PATTERN	0x600dfe9ce5UL

struct reader {
	unsigned long *addr;
	atomic_t matches;
	atomic_t faults;
};

static void read_here(void *data)
{
	struct reader *reader = data;
	unsigned long value;

	if (copy_from_kernel_nofault(&value, reader->addr, sizeof(value)))
		atomic_inc(&reader->faults);
	else if (value == PATTERN)
		atomic_inc(&reader->matches);
}

static void expect_absent_everywhere(struct kunit *test, void *addr)
{
	struct reader reader = { .addr = addr };

	on_each_cpu(read_here, &reader, true);
	KUNIT_EXPECT_EQ(test, atomic_read(&reader.faults), num_online_cpus());
}

static void expect_present_everywhere(struct kunit *test, void *addr)
{
	struct reader reader = { .addr = addr };
	unsigned long value = PATTERN;

	KUNIT_EXPECT_EQ(test, copy_to_kernel_nofault(addr, &value, sizeof(value)), 0);
	on_each_cpu(read_here, &reader, true);
	KUNIT_EXPECT_EQ(test, atomic_read(&reader.matches), num_online_cpus());
}

static void vmalloc_mapping_reaches_every_hart(struct kunit *test)
{
	void *backing = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);
	struct vm_struct *area;
	unsigned long addr;
	struct page *page;

	KUNIT_ASSERT_NOT_NULL(test, backing);
	page = virt_to_page(backing);
	area = get_vm_area(PAGE_SIZE, VM_SPARSE);
	KUNIT_ASSERT_NOT_NULL(test, area);
	addr = (unsigned long)area->addr;

	expect_absent_everywhere(test, area->addr);
	KUNIT_EXPECT_EQ(test, vm_area_map_pages(area, addr, addr + PAGE_SIZE, &page), 0);
	expect_present_everywhere(test, area->addr + offset_in_page(backing));

	/* The mark must not hide a fault that is real. */
	vm_area_unmap_pages(area, addr, addr + PAGE_SIZE);
	mark_new_valid_map();
	expect_absent_everywhere(test, area->addr);
	free_vm_area(area);
}

static void hotplugged_vmemmap_reaches_every_hart(struct kunit *test)
{
	/* The struct pages of memory far above any that exists. */
	unsigned long start = VMEMMAP_END - 2 * PMD_SIZE;

	if (!IS_ENABLED(CONFIG_MEMORY_HOTPLUG)) {
		kunit_skip(test, "needs CONFIG_MEMORY_HOTPLUG");
		return;
	}

	mem_hotplug_begin();
	expect_absent_everywhere(test, (void *)start);
	KUNIT_EXPECT_EQ(test, vmemmap_populate(start, start + PMD_SIZE, numa_node_id(), NULL), 0);
	expect_present_everywhere(test, (void *)start);
	vmemmap_free(start, start + PMD_SIZE, NULL);
	mem_hotplug_done();
}

static void a_mark_buys_one_counted_retry(struct kunit *test)
{
	struct vm_struct *area = get_vm_area(PAGE_SIZE, VM_SPARSE);
	struct reader reader = {};
	unsigned long retries;

	KUNIT_ASSERT_NOT_NULL(test, area);
	reader.addr = area->addr;

	scoped_guard(irqsave) {
		retries = -this_cpu_read(riscv_fence_stats[FENCE_STAT_VMALLOC_FAULTS]);
		mark_new_valid_map();
		read_here(&reader);
		retries += this_cpu_read(riscv_fence_stats[FENCE_STAT_VMALLOC_FAULTS]);
	}
	free_vm_area(area);

	KUNIT_EXPECT_EQ(test, atomic_read(&reader.faults), 1);
	/* Another CPU may map something meanwhile, and so mark this one again. */
	KUNIT_EXPECT_GE(test, retries, 1);
}

static void the_bitmap_has_one_bit_per_cpu(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, sizeof(new_vmalloc), sizeof(struct cpumask));
}

static struct kunit_case new_vmalloc_cases[] = {
	KUNIT_CASE(vmalloc_mapping_reaches_every_hart),
	KUNIT_CASE(hotplugged_vmemmap_reaches_every_hart),
	KUNIT_CASE(a_mark_buys_one_counted_retry),
	KUNIT_CASE(the_bitmap_has_one_bit_per_cpu),
	{}
};

static struct kunit_suite new_vmalloc_suite = {
	.name = "riscv_new_vmalloc",
	.test_cases = new_vmalloc_cases,
};

kunit_test_suite(new_vmalloc_suite);
