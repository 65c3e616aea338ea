// SPDX-License-Identifier: GPL-2.0
/*
 * Test-only: give an ordinary x86 machine unaccepted memory.
 *
 * This stands in for the firmware, which hands over a bitmap of unaccepted
 * memory, and for the TDCALL instruction. Everything between the two is the
 * code that a TDX guest runs. See
 * Documentation/admin-guide/mm/unaccepted-memory.rst.
 */
#define pr_fmt(fmt) "tdx_accept_model: " fmt

#include <linux/cc_platform.h>
#include <linux/debugfs.h>
#include <linux/efi.h>
#include <linux/kexec.h>
#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/syscore_ops.h>
#include <linux/tdx_accept_model.h>
#include <asm/efi.h>
#include <asm/tsc.h>

#include "sept-model.h"

/* Real firmware leaves the low memory, where it loads the kernel, accepted. */
#define ACCEPTED_BY_FIRMWARE	SZ_64M

#define CALIBRATION_LOOPS	5000
#define CALIBRATION_RUNS	200

static struct sept_model sept;
static struct efi_unaccepted_memory *table __ro_after_init;
static u32 zero;
static bool requested __initdata;
static u64 stale_gpa __initdata;

/* Jun Miao measured 133 s for touching 64 GiB: about 8 us for each 4 KiB. */
static u32 cost_ns = 8000;
static unsigned long loops_per_ms;
static unsigned long pages_owed;
static atomic_t violations;

#define violation(fmt, ...) do {					\
	atomic_inc(&violations);					\
	WARN_ONCE(1, pr_fmt(fmt), ##__VA_ARGS__);			\
} while (0)

bool tdx_accept_model_active(void)
{
	return table;
}

/*
 * A fixed amount of work rather than a delay: a vCPU that is off its core must
 * make no progress, or vCPUs would seem to accept in parallel on one core.
 *
 * A chain of multiplications waits on their latency alone. It runs at the same
 * speed whatever the core's other thread is doing, and hides an emulator's cost
 * for each loop.
 */
static noinline void work(unsigned long loops)
{
	u64 x = loops;

	while (loops--)
		asm volatile(".rept 16; imul %0, %0; .endr" : "+r" (x) : : "cc");
}

static void charge(unsigned long pages)
{
	unsigned long loops = loops_per_ms * READ_ONCE(cost_ns) / NSEC_PER_MSEC;

	if (loops_per_ms)
		work(pages * loops);
	else
		pages_owed += pages;
}

/* One word of each cache line is enough to wreck data that was stored early. */
static void init_pages(u64 gpa, unsigned long pages)
{
	u64 size = READ_ONCE(zero) ? pages * SZ_4K : 0;

	for (u64 offset = 0; offset < size; offset += L1_CACHE_BYTES)
		*(u64 *)__va(gpa + offset) = 0;
	charge(pages);
}

u64 tdx_accept_model_call(u64 operand)
{
	u64 status = sept_accept(&sept, operand);

	/* A failed call is charged as one page, which overstates it. */
	if (status)
		charge(1);

	if (status >> 32 == SEPT_ALREADY_ACCEPTED >> 32) {
		atomic_inc(&violations);
		pr_err("double accept, operand %#llx\n", operand);
	}
	return status;
}

/* load_unaligned_zeropad() may read the page after the last one in use. */
static void check_usable(phys_addr_t start, phys_addr_t end, const char *what)
{
	if (sept_pending(&sept, PAGE_ALIGN_DOWN(start), PAGE_ALIGN(end) + PAGE_SIZE))
		violation("%s %pa-%pa, or the page after it, is unaccepted\n",
			  what, &start, &end);
}

void tdx_accept_model_check(struct page *page, unsigned int order)
{
	phys_addr_t start = page_to_phys(page);

	if (table)
		check_usable(start, start + (PAGE_SIZE << order), "allocation");
}

static void check_kexec_image(void)
{
#ifdef CONFIG_KEXEC_CORE
	for (unsigned long i = 0; kexec_in_progress && i < kexec_image->nr_segments; i++) {
		const struct kexec_segment *seg = &kexec_image->segment[i];

		if (sept_pending(&sept, seg->mem, seg->mem + seg->memsz))
			violation("kexec destination %#lx is unaccepted\n", seg->mem);
	}
#endif
}

/* The next kernel inherits the bitmap, so it has to be true of every page. */
static void model_shutdown(void *unused)
{
	check_kexec_image();

	for (unsigned long i = 0; i < sept.nr_regions; i++) {
		unsigned int pending = bitmap_weight(sept.regions[i].pending, SEPT_PAGES(1));

		if (pending != (test_bit(i, table->bitmap) ? SEPT_PAGES(1) : 0))
			violation("unit %lu is in flight at shutdown\n", i);
	}
	pr_notice("%d violations at shutdown\n", atomic_read(&violations));
}

static const struct syscore_ops model_syscore_ops = {
	.shutdown = model_shutdown,
};

static struct syscore model_syscore = {
	.ops = &model_syscore_ops,
};

static int __init parse_option(char *opt)
{
	if (!strcmp(opt, "4k"))
		sept.backing = SEPT_BACKING_4K;
	else if (!strcmp(opt, "2m"))
		sept.backing = SEPT_BACKING_2M;
	else if (!strcmp(opt, "mixed"))
		sept.backing = SEPT_BACKING_MIXED;
	else if (!strcmp(opt, "1g"))
		sept.has_1g = true;
	else if (!strcmp(opt, "zero"))
		zero = 1;
	else if (str_has_prefix(opt, "busy="))
		return kstrtouint(opt + strlen("busy="), 0, &sept.busy);
	else if (str_has_prefix(opt, "cost="))
		return kstrtou32(opt + strlen("cost="), 0, &cost_ns);
	else if (str_has_prefix(opt, "stale="))
		return kstrtou64(opt + strlen("stale="), 0, &stale_gpa);
	else
		return -EINVAL;
	return 0;
}

static int __init parse_options(char *opts)
{
	char *opt;

	requested = false;
	while ((opt = strsep(&opts, ","))) {
		if (parse_option(opt)) {
			pr_err("not started: bad option '%s'\n", opt);
			return -EINVAL;
		}
	}
	requested = true;
	return 0;
}
early_param("tdx_accept_model", parse_options);

/* Needs the direct map, since the bitmap is reached through it. */
void __init tdx_accept_model_init(void)
{
	struct efi_unaccepted_memory *new;
	phys_addr_t start, end;
	u64 i, total = 0;

	BUILD_BUG_ON(EFI_UNACCEPTED_UNIT_SIZE != SZ_2M);

	if (!requested)
		return;
	if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT) ||
	    efi.unaccepted != EFI_INVALID_TABLE_ADDR) {
		pr_err("not started: this is a real confidential guest\n");
		return;
	}

	sept.nr_regions = round_up(memblock_end_of_DRAM(), SZ_1G) / SZ_2M;
	sept.regions = memblock_alloc(sept.nr_regions * sizeof(*sept.regions), PAGE_SIZE);
	new = memblock_alloc(sizeof(*new) + bitmap_size(sept.nr_regions), PAGE_SIZE);
	if (!sept.regions || !new)
		panic(pr_fmt("no memory for the page state\n"));

	new->version = 1;
	new->unit_size = SZ_2M;
	new->size = bitmap_size(sept.nr_regions);

	for_each_free_mem_range(i, NUMA_NO_NODE, MEMBLOCK_NONE, &start, &end, NULL) {
		/* Whatever lies before @start may be in use and needs its guard. */
		start = round_up(PAGE_ALIGN(start) + PAGE_SIZE, SZ_2M);
		start = max_t(phys_addr_t, start, ACCEPTED_BY_FIRMWARE);
		end = round_down(end, SZ_2M);
		if (start >= end)
			continue;

		sept_add(&sept, start, end);
		bitmap_set(new->bitmap, start / SZ_2M, (end - start) / SZ_2M);
		total += end - start;
	}

	/* A page that the bitmap calls unaccepted although it is not. */
	while (stale_gpa && sept_pending(&sept, stale_gpa, stale_gpa + SZ_4K))
		sept_accept(&sept, round_down(stale_gpa, SZ_4K));

	sept.init_pages = init_pages;
	table = new;
	efi.unaccepted = __pa(table);
	add_taint(TAINT_TEST, LOCKDEP_STILL_OK);
	pr_notice("MODEL, not TDX: %llu MiB unaccepted, %u ns for each 4 KiB\n",
		  total / SZ_1M, cost_ns);
}

/* The fastest of many short runs is one that nothing interrupted. */
static unsigned long __init calibrate(void)
{
	u64 best = U64_MAX;

	for (int i = 0; i < CALIBRATION_RUNS; i++) {
		u64 start = rdtsc_ordered();

		work(CALIBRATION_LOOPS);
		best = min(best, rdtsc_ordered() - start);
	}
	return (u64)CALIBRATION_LOOPS * tsc_khz / max(best, 1ULL);
}

/* Runs once there is a clock, and while there is still only one CPU. */
static int __init model_start(void)
{
	phys_addr_t start, end;
	u64 i;

	if (!table)
		return 0;

	for_each_reserved_mem_range(i, &start, &end)
		check_usable(start, end, "memblock range");

	loops_per_ms = calibrate();
	if (!loops_per_ms)
		panic(pr_fmt("the TSC frequency is unknown; pass tsc_early_khz=\n"));

	/* Boot has been serial so far, so paying late adds the same time. */
	for (; pages_owed; pages_owed--) {
		charge(1);
		cond_resched();
	}

	register_syscore(&model_syscore);
	return 0;
}
early_initcall(model_start);

static int __init model_debugfs_init(void)
{
	struct dentry *dir;

	if (!table)
		return 0;

	dir = debugfs_create_dir("tdx_accept_model", arch_debugfs_dir);
	debugfs_create_u32("cost_ns", 0644, dir, &cost_ns);
	debugfs_create_u32("zero", 0644, dir, &zero);
	debugfs_create_u32("busy", 0644, dir, &sept.busy);
	debugfs_create_atomic_t("violations", 0444, dir, &violations);
	debugfs_create_atomic_t("demotions", 0444, dir, &sept.demotions);
	return 0;
}
late_initcall(model_debugfs_init);
