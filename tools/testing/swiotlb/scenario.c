// SPDX-License-Identifier: GPL-2.0-only
/* Turn any string of bytes into a machine, and a run of the model on it. */

#include "tests/swiotlb-model.h"
#include "scenario.h"

/* The bytes that choose the machine. */
struct setup {
	u8 cpus;
	u8 nslabs;
	u8 nareas;
	u8 offset;
	u8 dma_offset;
	u8 kind;
};

/* The bytes that choose a step. */
struct step {
	u8 event;
	u64 choices;
} __packed;

unsigned long scenario_mapped, scenario_refused;

static struct shim_device device;
static struct swiotlb_model model;

static void boot(const struct setup *setup)
{
	static void *memory, *source;
	struct shim_machine machine = {
		.cpus = 1 + setup->cpus % 8,
		.nslabs = MODEL_MAX_SLOTS >> setup->nslabs % 6,
		.nareas = 1 << setup->nareas % 6,
		.xen = setup->kind % 8 == 0,
		.param = setup->kind % 8 == 1 ? "swiotlb.delay_reuse" : NULL,
	};

	if (!memory) {
		memory = shim_reserve(MODEL_MAX_SLOTS * IO_TLB_SIZE + SZ_1M);
		source = shim_reserve(MODEL_SOURCE_SIZE);
	}
	shim_low_memory = memory + setup->offset * PAGE_SIZE;

	memset(&model, 0, sizeof(model));
	model.dev = shim_boot(&machine, &device);
	model.source = source;
	model.segmented = machine.xen;
	device.dev.dma_offset = setup->dma_offset * PAGE_SIZE;

	/* Without growth, as on Xen, maps fail. With it they get transient pools. */
	if (setup->kind % 8 < 6)
		default_swiotlb_base();
}

static void system_event(u8 event)
{
	unsigned int cpu = event / 8 % shim_nr_cpus;

	if (event % 8 == 1 && cpu_online(cpu))
		shim_cpu = cpu;
	else if (event % 32 == 2 && cpu != shim_cpu)
		shim_set_cpu_online(cpu, !cpu_online(cpu));
	else if (event == 3)
		shim_debugfs_write(model.dev, "io_tlb_track_hiwater",
				   !shim_debugfs_read(model.dev, "io_tlb_track_hiwater"));
}

/* Return what swiotlb did wrong, or NULL. */
const char *run_scenario(const u8 *bytes, size_t size)
{
	const struct step *step = (const void *)bytes + sizeof(struct setup);
	const char *error = NULL;
	size_t count;

	if (size < sizeof(struct setup))
		return NULL;

	boot((const struct setup *)bytes);
	for (count = (size - sizeof(struct setup)) / sizeof(*step); count-- && !error; step++) {
		system_event(step->event);
		error = swiotlb_model_step(&model, step->choices);
	}
	error = error ?: swiotlb_model_finish(&model);

	scenario_mapped += model.mapped;
	scenario_refused += model.refused;
	shim_debugfs_write(model.dev, "io_tlb_track_hiwater", false);
	swiotlb_exit();
	rcu_barrier();
	return error ?: shim_allocations ? "memory has leaked" : NULL;
}
