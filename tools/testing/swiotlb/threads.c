// SPDX-License-Identifier: GPL-2.0-only
/*
 * Threads that map and unmap at once, for ThreadSanitizer. Two that get the same
 * slot race on its bytes, and so does a handover that lacks a barrier.
 */

#include "fixture.h"

#define THREADS		4
#define MAILBOXES	48

const char *__tsan_default_options(void)
{
	return "halt_on_error=1";
}

/* Maps read the total size without a lock, to see that it is not 0 and to print it. */
const char *__tsan_default_suppressions(void)
{
	return "race_top:add_mem_pool";
}

/* A mapping and its buffer. */
struct io {
	phys_addr_t addr;
	size_t size;
	u8 pattern;
	u8 bytes[];
};

static struct io *mailbox[MAILBOXES];
static atomic_long_t corrupt, mapped, refused, running;
static pthread_barrier_t barrier;
static size_t largest;

static void run_threads(void *(*fn)(void *cpu), void (*meanwhile)(void))
{
	pthread_t thread[THREADS];
	unsigned long cpu;

	pthread_barrier_init(&barrier, NULL, THREADS);
	atomic_long_set(&running, THREADS);
	for (cpu = 0; cpu < THREADS; cpu++)
		assert(!pthread_create(&thread[cpu], NULL, fn, (void *)cpu));
	while (meanwhile && atomic_long_read(&running))
		meanwhile();
	for (cpu = 0; cpu < THREADS; cpu++)
		pthread_join(thread[cpu], NULL);
}

static struct io *start_io(unsigned int *seed)
{
	size_t size = 1 + rand_r(seed) % (rand_r(seed) % 32 ? SZ_4K : largest);
	struct io *io = malloc(sizeof(*io) + size);

	io->size = size;
	io->pattern = rand_r(seed);
	io->addr = map(memset(io->bytes, 0, size), size);
	atomic_long_inc(io->addr == FAILED ? &refused : &mapped);
	if (io->addr != FAILED) {
		memset(phys_to_virt(io->addr), io->pattern, size);
		return io;
	}
	free(io);
	return NULL;
}

static void end_io(struct io *io)
{
	if (!io)
		return;
	unmap(io->addr, io->size);
	if (io->bytes[0] != io->pattern || memcmp(io->bytes, io->bytes + 1, io->size - 1))
		atomic_long_inc(&corrupt);
	free(io);
}

/* Most mappings end on another CPU than they began on. */
static void *trade(void *cpu)
{
	unsigned int seed = (unsigned long)cpu, i;

	for (i = 0; i < 6000; i++) {
		/* Two threads on one CPU's cache is what an interrupt looks like. */
		shim_cpu = i % 64 ? (unsigned long)cpu : rand_r(&seed) % THREADS;
		end_io(__atomic_exchange_n(&mailbox[rand_r(&seed) % MAILBOXES], start_io(&seed),
					   __ATOMIC_ACQ_REL));
	}
	atomic_long_sub(1, &running);
	return NULL;
}

static void administer(void)
{
	unsigned int cpu = 1 + random() % (THREADS - 1);

	shim_set_cpu_online(cpu, !cpu_online(cpu));
	shim_debugfs_write(dev, "io_tlb_track_hiwater", random() % 2);
	debugfs("largest_free_run");
	debugfs("io_tlb_used");
	if (dev->dma_io_tlb_mem->nslabs < 4096)
		shim_run_work();
	rcu_barrier();
	usleep(500);
}

TEST(trade_mappings)
{
	unsigned int i;

	boot(.cpus = THREADS, .nslabs = 1024, .nareas = 8);
#ifdef CONFIG_SWIOTLB_DYNAMIC
	allow_growth();
#endif
	largest = SZ_1M + SZ_512K;
	run_threads(trade, administer);
	for (i = 0; i < MAILBOXES; i++)
		end_io(mailbox[i]);

	EXPECT_EQ(0, atomic_long_read(&corrupt));
	EXPECT_LT(10000, atomic_long_read(&mapped));
	EXPECT_EQ(IS_ENABLED(CONFIG_SWIOTLB_DYNAMIC), !atomic_long_read(&refused));
	EXPECT_EQ(0, shim_warnings);
	EXPECT_EQ(0, debugfs("io_tlb_used"));
	EXPECT_EQ(0, atomic_long_read(&dev->dma_io_tlb_mem->total_used));

	default_swiotlb_base();
	EXPECT_EQ(dev->dma_io_tlb_mem->nslabs, fill(1));
}

/* The threads' shares add up to the whole pool, part of which lies in other CPUs' caches. */
static void *take_share(void *cpu)
{
	phys_addr_t addr[1024 / THREADS];
	unsigned int round, i;

	shim_cpu = (unsigned long)cpu;
	for (round = 0; round < 40; round++) {
		for (i = 0; i < ARRAY_SIZE(addr); i++) {
			addr[i] = map(data, 1);
			atomic_long_inc(addr[i] == FAILED ? &refused : &mapped);
		}
		pthread_barrier_wait(&barrier);
		shim_cpu = random() % shim_nr_cpus;
		for (i = 0; i < ARRAY_SIZE(addr); i++)
			if (addr[i] != FAILED)
				unmap(addr[i], 0);
		pthread_barrier_wait(&barrier);
		shim_cpu = (unsigned long)cpu;
	}
	return NULL;
}

TEST(caches_never_make_the_pool_full)
{
	boot(.cpus = 2 * THREADS, .nslabs = 1024);
	run_threads(take_share, NULL);
	EXPECT_EQ(0, atomic_long_read(&refused));
}

static void *unmap_all(void *cpu)
{
	unsigned int i;

	shim_cpu = (unsigned long)cpu;
	pthread_barrier_wait(&barrier);
	for (i = 0; i < 4096; i++)
		unmap(slot(i), 0);
	return NULL;
}

TEST(one_of_racing_unmaps_wins)
{
	boot(.cpus = THREADS, .nslabs = 4096);
	ASSERT_EQ(4096, fill(1));
	run_threads(unmap_all, NULL);
	EXPECT_EQ((THREADS - 1) * 4096, debugfs("bad_calls"));
	EXPECT_EQ(4096, fill(1));
}

TEST_HARNESS_MAIN
