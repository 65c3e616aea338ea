// SPDX-License-Identifier: GPL-2.0-only
/* Call what swiotlb has registered, in the order of a kernel's boot. */

static struct {
	const char *name;
	void *thing;
} registry[32];

static bool slab_is_up;

static void *lookup(const char *name)
{
	unsigned int i;

	for (i = 0; registry[i].name; i++)
		if (!strcmp(registry[i].name, name))
			return registry[i].thing;
	return NULL;
}

void shim_register(const char *name, void *thing)
{
	unsigned int i = 0;

	while (registry[i].name && strcmp(registry[i].name, name))
		i++;
	assert(i + 1 < ARRAY_SIZE(registry));
	assert(!registry[i].thing || registry[i].thing == thing);
	registry[i].name = name;
	registry[i].thing = thing;
}

int cpuhp_setup_state_nocalls(int state, const char *name, void *up, void *dead)
{
	if (state == CPUHP_AP_ONLINE_DYN)
		shim_register("cpu_online", up);
	else
		shim_register("cpu_dead", dead);
	return 0;
}

void debugfs_create_file(const char *name, int mode, struct dentry *dir, void *data,
			 const struct shim_file *file)
{
	shim_register(name, (void *)file);
}

bool slab_is_available(void)
{
	return slab_is_up;
}

typedef int (*initcall_t)(void);

static void initcall(const char *level)
{
	initcall_t fn = lookup(level);

	assert(!fn || !fn());
}

static void set_bool(const char *name, const char *wanted)
{
	bool *param = lookup(name);

	if (param)
		*param = wanted && !strcmp(name, wanted);
}

static int remap(void *tlb, unsigned long nslabs)
{
	return 0;
}

struct device *shim_boot(const struct shim_machine *machine, struct shim_device *device)
{
	int (*parse)(char *text) = lookup("swiotlb");
	char text[48];

	shim_cpu = 0;
	shim_nr_cpus = machine->cpus;
	memset(shim_offline, false, sizeof(shim_offline));
	snprintf(text, sizeof(text), "%lu,%u", machine->nslabs, machine->nareas ?: machine->cpus);
	parse(text);
	set_bool("swiotlb.delay_reuse", machine->param);
	set_bool("swiotlb.track_hiwater", machine->param);

	slab_is_up = false;
	if (!machine->late)
		swiotlb_init_remap(true, 0, machine->xen ? remap : NULL);
	slab_is_up = true;
	initcall("early_initcall");
	initcall("core_initcall");
	if (machine->late)
		swiotlb_init_late(swiotlb_size_or_default(), GFP_KERNEL,
				  machine->xen ? remap : NULL);
	initcall("late_initcall");

	*device = (struct shim_device) {
		.dev = { .dma_mask = &device->mask, .dma_parms = &device->parms },
		.mask = DMA_BIT_MASK(64),
	};
	swiotlb_dev_init(&device->dev);
	return &device->dev;
}

void shim_set_cpu_online(unsigned int cpu, bool online)
{
	int (*callback)(unsigned int cpu) = lookup(online ? "cpu_online" : "cpu_dead");

	WRITE_ONCE(shim_offline[cpu], !online);
	assert(!callback || !callback(cpu));
}

int shim_attach_restricted(struct device *dev, struct reserved_mem *rmem)
{
	int (*setup)(struct reserved_mem *rmem) = lookup("restricted-dma-pool");

	return setup(rmem) ?: rmem->ops->device_init(rmem, dev);
}

static u64 read_stat(struct device *dev, const char *name)
{
	const struct shim_file *file = lookup("io_tlb_stats");
	char text[512], *line;
	struct seq_file m = { dev->dma_io_tlb_mem, fmemopen(text, sizeof(text), "w") };

	assert(file && !file->show(&m, NULL));
	fclose(m.out);
	line = strstr(text, name);
	assert(line);
	return strtoull(line + strlen(name), NULL, 10);
}

u64 shim_debugfs_read(struct device *dev, const char *name)
{
	const struct shim_file *file = lookup(name);
	u64 val;

	if (!file)
		return read_stat(dev, name);
	assert(!file->get(dev->dma_io_tlb_mem, &val));
	return val;
}

int shim_debugfs_write(struct device *dev, const char *name, u64 val)
{
	const struct shim_file *file = lookup(name);

	return file->set(dev->dma_io_tlb_mem, val);
}
