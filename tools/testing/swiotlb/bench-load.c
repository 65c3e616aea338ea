// SPDX-License-Identifier: GPL-2.0-only
/*
 * The benchmark's loads, built once for each contestant. With CONFIG_COPY_ONLY each
 * buffer has a fixed bounce buffer, which gives the cost of the copy alone.
 */

#include <sched.h>
#include <time.h>

#include "bench.h"

#define MAX_DEPTH	256
#define WARM_NS		6000000
#define TIMED_NS	14000000
#define TAIL_NS		10000000
/* Operations between two looks at the clock, or at the other thread. */
#define BATCH		32

struct buffer {
	dma_addr_t addr;
	unsigned int size;
};

struct worker {
	const struct bench_case *c;
	struct bench_tail tail;
	pthread_t thread;
	unsigned int cpu;
	unsigned int stride;
	unsigned int step;
	char *data;
	char *bounce;
	u64 seed;
	double ns;
	struct buffer ring[MAX_DEPTH];
} __aligned(SZ_4K);

static struct shim_device device __aligned(SMP_CACHE_BYTES);
static struct device *const dev = &device.dev;
static struct worker workers[2];
static char *memory;
static pthread_barrier_t start_line;

/* How far the two sides of a CROSS load have come. */
static unsigned int produced __aligned(SZ_128);
static unsigned int consumed __aligned(SZ_128);
static bool finished __aligned(SZ_128);

static u64 now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec * 1000000000ULL + ts.tv_nsec;
}

static unsigned int random_below(u64 *seed, unsigned int limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 32) * limit >> 32;
}

static dma_addr_t try_map(unsigned int size)
{
	return swiotlb_map(dev, __pa(memory + BENCH_POOL_MAX), size, DMA_TO_DEVICE, 0);
}

/* What dma_direct_unmap_page() does. */
static __always_inline void unmap(struct buffer *buf, enum dma_data_direction dir)
{
	swiotlb_sync_single_for_cpu(dev, buf->addr, buf->size, dir);
	swiotlb_tbl_unmap_single(dev, buf->addr, buf->size, dir, DMA_ATTR_SKIP_CPU_SYNC);
}

static enum dma_data_direction direction(struct worker *w)
{
	return w->c->flags & FROM_DEVICE ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

static __always_inline size_t data_offset(struct worker *w, unsigned int i)
{
	return (size_t)i * w->stride + (w->c->flags & NVME ? i * 5 % 8 * 512 : 0);
}

static __always_inline void map_entry(struct worker *w, unsigned int i)
{
	struct buffer *buf = &w->ring[i];
	char *data = w->data + data_offset(w, i);

	buf->size = w->c->size;
	/* Each power of two is equally likely, from 1/1024 of the size. */
	if (w->c->flags & MIXED) {
		buf->size >>= random_below(&w->seed, 10) + 1;
		buf->size += random_below(&w->seed, buf->size);
	}

	if (IS_ENABLED(CONFIG_COPY_ONLY)) {
		size_t offset = w->c->flags & NVME ? data_offset(w, i) :
				(size_t)i * ALIGN(w->stride, IO_TLB_SIZE);

		buf->addr = __pa(memcpy(w->bounce + offset, data, buf->size));
		return;
	}
	buf->addr = swiotlb_map(dev, __pa(data), buf->size, direction(w), 0);
	assert(buf->addr != DMA_MAPPING_ERROR);
}

static __always_inline void unmap_entry(struct worker *w, unsigned int i)
{
	struct buffer *buf = &w->ring[i];

	if (!IS_ENABLED(CONFIG_COPY_ONLY))
		unmap(buf, direction(w));
	else if (w->c->flags & FROM_DEVICE)
		memcpy(w->data + data_offset(w, i), phys_to_virt(buf->addr), buf->size);
}

/* One map and one unmap, or in a burst two of either. */
static __always_inline void step(struct worker *w)
{
	unsigned int depth = w->c->depth, flags = w->c->flags;
	unsigned int i = w->step++ & (depth - 1);

	if (flags & CROSS) {
		map_entry(w, i);
	} else if (!(flags & BURST)) {
		if (flags & SHUFFLED)
			i = random_below(&w->seed, depth);
		unmap_entry(w, i);
		map_entry(w, i);
	} else if (i < depth / 2) {
		unmap_entry(w, 2 * i);
		unmap_entry(w, 2 * i + 1);
	} else {
		map_entry(w, 2 * i - depth);
		map_entry(w, 2 * i - depth + 1);
	}
}

/* Run for @ns, timing each step if @each is set. Returns the time per step. */
static __always_inline double run_for(struct worker *w, u64 ns, bool each)
{
	bool cross = w->c->flags & CROSS;
	unsigned int first = w->step, i;
	u64 begin = now(), end;

	do {
		/* Steps that take nanoseconds must not wait for the clock. */
		unsigned int batches = w->c->size < SZ_32K ? 2 * MAX_DEPTH / BATCH : 1;

		while (batches--) {
			/* Pairs with the release in consume(). */
			while (cross && w->step - smp_load_acquire(&consumed) > w->c->depth - BATCH)
				;
			for (i = 0; i < BATCH; i++) {
				u64 before = each ? now() : 0;

				step(w);
				if (each && w->tail.count < w->tail.room)
					w->tail.ns[w->tail.count++] = now() - before;
			}
			if (cross)
				/* Pairs with the acquire in consume(). */
				smp_store_release(&produced, w->step);
		}
		end = now();
	} while (end - begin < ns);

	return (double)(end - begin) / (w->step - first);
}

/* Unmap what worker 0 maps, as an interrupt on another CPU would. */
static void consume(struct worker *w)
{
	unsigned int done = 0, i;

	for (;;) {
		/* Pairs with the release in work(). */
		bool last = smp_load_acquire(&finished);

		/* Pairs with the release in run_for(). */
		if (smp_load_acquire(&produced) == done) {
			if (last)
				return;
			continue;
		}
		for (i = 0; i < BATCH; i++)
			unmap_entry(w, done++ & (w->c->depth - 1));
		/* Pairs with the acquire in run_for(). */
		smp_store_release(&consumed, done);
	}
}

static void pin_to_nth_cpu(unsigned int n)
{
	cpu_set_t set;
	int cpu = 0;

	assert(!sched_getaffinity(0, sizeof(set), &set));
	for (n %= CPU_COUNT(&set); !CPU_ISSET(cpu, &set) || n--;)
		cpu++;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	assert(!sched_setaffinity(0, sizeof(set), &set));
}

static void *work(void *arg)
{
	struct worker *w = arg;
	unsigned int i, depth = w->c->flags & CROSS ? 0 : w->c->depth;

	shim_cpu = w->cpu;
	pin_to_nth_cpu(w->cpu);
	for (i = 0; i < depth; i++)
		map_entry(w, i);
	pthread_barrier_wait(&start_line);

	if (w->c->flags & CROSS && w->cpu) {
		consume(&workers[0]);
		return NULL;
	}

	run_for(w, WARM_NS, false);
	w->ns = run_for(w, TIMED_NS, false);
	run_for(w, TAIL_NS, true);

	/* Pairs with the acquire in consume(). */
	smp_store_release(&finished, true);
	for (i = 0; i < depth; i++)
		unmap_entry(w, i);
	return NULL;
}

static double run(const struct bench_case *c, struct bench_tail *tail)
{
	unsigned int i, timed = c->flags & CROSS ? 1 : c->threads;
	double ns = 0;

	produced = 0;
	consumed = 0;
	finished = false;
	pthread_barrier_init(&start_line, NULL, c->threads);
	for (i = 0; i < c->threads; i++) {
		workers[i] = (struct worker) {
			.c = c,
			.cpu = i,
			.seed = i + 1,
			.stride = c->flags & NVME ? PAGE_ALIGN(c->size) + PAGE_SIZE :
				  ALIGN(c->size, SMP_CACHE_BYTES),
			.data = memory + BENCH_POOL_MAX + i * BENCH_THREAD_MEMORY,
			.bounce = memory + i * BENCH_THREAD_MEMORY,
			.tail = i ? (struct bench_tail){} : *tail,
		};
		assert(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	}
	for (i = 0; i < c->threads; i++) {
		pthread_join(workers[i].thread, NULL);
		ns += workers[i].ns;
	}
	pthread_barrier_destroy(&start_line);
	*tail = workers[0].tail;
	return ns / timed;
}

/* Map until the pool is full. Small packets and pages if @size is 0. */
static struct buffer *fill(unsigned int size, size_t *count)
{
	struct buffer *all = calloc(dev->dma_io_tlb_mem->nslabs + 1, sizeof(*all));
	u64 seed = 1;

	for (*count = 0;; ++*count) {
		struct buffer *buf = &all[*count];

		shim_cpu = *count % shim_nr_cpus;
		buf->size = size ?: random_below(&seed, 2) ? 1500 : SZ_4K;
		buf->addr = try_map(buf->size);
		if (buf->addr == DMA_MAPPING_ERROR)
			return all;
	}
}

static void crowd(void)
{
	size_t count, i;
	struct buffer *all = fill(0, &count);
	u64 seed = 2;

	for (i = 0; i < count; i++) {
		shim_cpu = i % shim_nr_cpus;
		if (!random_below(&seed, 20))
			unmap(&all[i], DMA_TO_DEVICE);
	}
	free(all);
}

static void boot(const struct bench_case *c, void *where)
{
	memory = where;
	shim_low_memory = where;
	if (IS_ENABLED(CONFIG_COPY_ONLY))
		return;

	shim_boot(&(struct shim_machine) {
			.cpus = c->cpus,
			.nslabs = c->pool_mib * (SZ_1M / IO_TLB_SIZE),
		  }, &device);
	if (c->flags & CROWDED)
		crowd();
	device.parms.min_align_mask = c->flags & NVME ? 0xfff : 0;
}

static void replace(struct buffer *buf, unsigned int size)
{
	if (buf->size)
		unmap(buf, DMA_TO_DEVICE);
	buf->addr = size ? try_map(size) : DMA_MAPPING_ERROR;
	buf->size = buf->addr == DMA_MAPPING_ERROR ? 0 : size;
}

/* Packets and pages on random CPUs, of which 1 in 25 joins a ring of 1024. */
static unsigned int fit(const struct bench_case *c, unsigned int *limit)
{
	struct buffer lasting[1024] = {}, brief[MAX_DEPTH] = {}, large[128] = {};
	unsigned long unused = dev->dma_io_tlb_mem->nslabs;
	unsigned int i, next = 0;
	size_t count;
	u64 seed = 3;

	for (i = 0; i < 400000; i++) {
		unsigned int size = random_below(&seed, 2) ? 1500 : SZ_4K;

		shim_cpu = random_below(&seed, c->cpus);
		if (!random_below(&seed, 25))
			replace(&lasting[next++ % ARRAY_SIZE(lasting)], size);
		else if (c->size && !random_below(&seed, 25))
			replace(&large[random_below(&seed, ARRAY_SIZE(large))],
				random_below(&seed, c->size) + 1);
		else
			replace(&brief[i % c->depth], size);
	}
	for (i = 0; i < ARRAY_SIZE(brief); i++)
		replace(&brief[i], 0);
	for (i = 0; i < ARRAY_SIZE(large); i++)
		replace(&large[i], 0);
	for (i = 0; i < ARRAY_SIZE(lasting); i++)
		unused -= DIV_ROUND_UP(lasting[i].size, IO_TLB_SIZE);

	*limit = unused / IO_TLB_SEGSIZE;
	free(fill(SZ_256K, &count));
	return count;
}

static void fragment(const struct bench_case *c)
{
	size_t count, i;
	struct buffer *all = fill(64, &count);

	for (i = 0; i < count; i++)
		if ((all[i].addr - __pa(memory)) / IO_TLB_SIZE % c->depth)
			unmap(&all[i], DMA_TO_DEVICE);
	free(all);
}

/* The pool changes between the searches, so that none can just repeat the last. */
static double fail(const struct bench_case *c)
{
	struct buffer small[8] = {};
	u64 begin = now(), total = 0, seed = 4;
	unsigned int count;

	for (count = 0; now() - begin < TIMED_NS; count++) {
		u64 before;

		shim_cpu = random_below(&seed, c->cpus);
		replace(&small[count % ARRAY_SIZE(small)], 1500);
		replace(&small[(count + 3) % ARRAY_SIZE(small)], 0);

		before = now();
		assert(try_map(c->size) == DMA_MAPPING_ERROR);
		total += now() - before;
	}
	for (seed = 0; seed < ARRAY_SIZE(small); seed++)
		replace(&small[seed], 0);
	return (double)total / count;
}

const struct bench_contestant bench_contestant = {
	.boot		= boot,
	.shutdown	= swiotlb_exit,
	.run		= run,
	.fit		= fit,
	.fragment	= fragment,
	.fail		= fail,
};
