/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What swiotlb registers with the kernel: boot parameters, initcalls, hotplug
 * callbacks, reserved memory and debugfs files. Tests reach it through these.
 */
#ifndef _SHIM_BOOT_H
#define _SHIM_BOOT_H

void shim_register(const char *name, void *thing);

#define SHIM_REGISTER(id, name, thing)					\
	static void __attribute__((constructor)) register_##id(void)	\
	{								\
		shim_register(name, thing);				\
	}

#define early_param(name, fn)	SHIM_REGISTER(early_param, name, fn)
#define module_param(var, ...)	SHIM_REGISTER(var##_param, MODULE_PARAM_PREFIX #var, &(var))
#define early_initcall(fn)	SHIM_REGISTER(early_initcall, "early_initcall", fn)
#define core_initcall(fn)	SHIM_REGISTER(core_initcall, "core_initcall", fn)
#define late_initcall(fn)	SHIM_REGISTER(late_initcall, "late_initcall", fn)
#define RESERVEDMEM_OF_DECLARE(id, name, fn) SHIM_REGISTER(id, name, fn)

#define CPUHP_BP_PREPARE_DYN	0
#define CPUHP_AP_ONLINE_DYN	1

int cpuhp_setup_state_nocalls(int state, const char *name, void *up, void *dead);
bool slab_is_available(void);

struct reserved_mem {
	const char *name;
	unsigned long fdt_node;
	const struct reserved_mem_ops *ops;
	phys_addr_t base;
	phys_addr_t size;
	void *priv;
};

struct reserved_mem_ops {
	int (*device_init)(struct reserved_mem *rmem, struct device *dev);
	void (*device_release)(struct reserved_mem *rmem, struct device *dev);
};

#define of_get_flat_dt_prop(node, ...) ((void)(node), NULL)

struct seq_file {
	void *private;
	FILE *out;
};

struct shim_file {
	int (*get)(void *data, u64 *val);
	int (*set)(void *data, u64 val);
	int (*show)(struct seq_file *m, void *unused);
};

#define seq_printf(m, ...)	fprintf((m)->out, __VA_ARGS__)
#define DEFINE_DEBUGFS_ATTRIBUTE(name, get, set, ...) \
	static const struct shim_file name = { get, set }
#define DEFINE_SHOW_ATTRIBUTE(name) \
	static const struct shim_file name##_fops = { .show = name##_show }
#define debugfs_create_dir(...)	NULL
#define debugfs_create_ulong(...) ((void)0)

struct dentry;
void debugfs_create_file(const char *name, int mode, struct dentry *dir, void *data,
			 const struct shim_file *file);

/* A device with storage for what its fields point to. */
struct shim_device {
	struct device dev;
	struct device_dma_parameters parms;
	u64 mask;
};

/**
 * struct shim_machine - what to boot
 * @cpus:	Number of possible CPUs.
 * @nslabs:	First number of swiotlb=.
 * @nareas:	Its second number, or 0 for one area for each CPU.
 * @late:	Use swiotlb_init_late().
 * @xen:	Pass a remap function, as Xen does.
 * @param:	A boolean boot parameter to set.
 */
struct shim_machine {
	unsigned int cpus;
	unsigned long nslabs;
	unsigned int nareas;
	bool late;
	bool xen;
	const char *param;
};

/* Boot, and add a device. An early pool is placed at shim_low_memory. */
struct device *shim_boot(const struct shim_machine *machine, struct shim_device *device);
void shim_set_cpu_online(unsigned int cpu, bool online);
int shim_attach_restricted(struct device *dev, struct reserved_mem *rmem);

/* A debugfs file of @dev's allocator, or a line of io_tlb_stats. */
u64 shim_debugfs_read(struct device *dev, const char *name);
int shim_debugfs_write(struct device *dev, const char *name, u64 val);

#endif /* _SHIM_BOOT_H */
