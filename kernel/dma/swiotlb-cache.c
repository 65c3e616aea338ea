// SPDX-License-Identifier: GPL-2.0-only
/*
 * Per-CPU stacks of bounce buffers that were just unmapped.
 *
 * A cached buffer stays marked as used in its area, so a map and an unmap that
 * meet here touch nothing of any other CPU's. Each cache has a lock all the
 * same: a map that is about to fail must be able to empty all caches, and it
 * may run with interrupts off, which rules out IPIs.
 */

#include <linux/cpuhotplug.h>
#include <linux/cpumask.h>
#include <linux/init.h>
#include <linux/lockdep.h>
#include <linux/mutex.h>
#include <linux/string.h>

#include "swiotlb-cache.h"

/* Buffers of each size that a cache holds: what one NAPI poll completes. */
#define CACHE_DEPTH	64

/* Buffers that a map looks at for one with the right alignment. */
#define CACHE_PROBES	8U

/*
 * One unmap in CACHE_RENEWAL bypasses the cache, and the buffer's successor
 * comes from the lowest free slots. Otherwise buffers that a burst has
 * scattered over the pool would circulate for ever and keep it fragmented.
 * It is a prime, so that it does not pick the same entry of a ring each time.
 */
#define CACHE_RENEWAL	127

/**
 * struct io_tlb_cache - one CPU's cache for one pool
 * @lock:	Protects the rest. @nslots, @count and @hits may also be read
 *		without it.
 * @nslots:	Number of slots held.
 * @puts:	Unmaps since the last one that bypassed the cache.
 * @hits:	Maps served.
 * @count:	Number of buffers of each size.
 * @stack:	First slot of each buffer, by size, the oldest first.
 */
struct io_tlb_cache {
	spinlock_t lock;
	unsigned int nslots;
	unsigned int puts;
	unsigned long hits;
	u8 count[IO_TLB_CACHE_SIZES];
	unsigned int stack[IO_TLB_CACHE_SIZES][CACHE_DEPTH];
};

static LIST_HEAD(all_caches);
static DEFINE_MUTEX(all_caches_mutex);

/* Give back the @count oldest buffers of @nslots slots. */
static void evict(struct io_tlb_caches *caches, struct io_tlb_cache *cache,
		  unsigned int nslots, unsigned int count)
{
	unsigned int *stack = cache->stack[nslots - 1];
	unsigned int keep = cache->count[nslots - 1] - count;

	if (!count)
		return;

	swiotlb_space_free(caches->space, stack, count, nslots);
	memmove(stack, stack + count, keep * sizeof(*stack));
	WRITE_ONCE(cache->count[nslots - 1], keep);

	/*
	 * Whoever sees an empty cache must also see the slots in their areas.
	 * Pairs with smp_load_acquire() in swiotlb_cache_drain().
	 */
	smp_store_release(&cache->nslots, cache->nslots - count * nslots);
}

/* Make room for a buffer of @nslots slots, which is within @limit. */
static noinline void make_room(struct io_tlb_caches *caches, struct io_tlb_cache *cache,
			       unsigned int nslots, unsigned int limit)
{
	unsigned int n;

	if (cache->count[nslots - 1] == CACHE_DEPTH)
		evict(caches, cache, nslots, CACHE_DEPTH / 2);

	while (cache->nslots + nslots > limit)
		for (n = 1; n <= IO_TLB_CACHE_SIZES; n++)
			evict(caches, cache, n, DIV_ROUND_UP(cache->count[n - 1], 2));
}

/**
 * swiotlb_cache_get() - take the most recently used buffer that suits a request
 * @caches:	The pool's caches.
 * @fit:	The request.
 *
 * Return: Index of the first slot, or -1.
 */
int swiotlb_cache_get(struct io_tlb_caches *caches, const struct io_tlb_fit *fit)
{
	unsigned int size = fit->nslots - 1, count, i;
	struct io_tlb_cache *cache;
	unsigned int *stack;

	if (size >= IO_TLB_CACHE_SIZES || !caches->cpu)
		return -1;

	/* After a migration this is another CPU's cache, which is just as safe. */
	cache = raw_cpu_ptr(caches->cpu);
	if (!READ_ONCE(cache->count[size]))
		return -1;

	guard(spinlock_irqsave)(&cache->lock);

	stack = cache->stack[size];
	count = cache->count[size];
	for (i = 1; i <= min(count, CACHE_PROBES); i++) {
		unsigned int index = stack[count - i];

		if (!swiotlb_fits_at(fit, index))
			continue;

		stack[count - i] = stack[count - 1];
		WRITE_ONCE(cache->count[size], count - 1);
		WRITE_ONCE(cache->nslots, cache->nslots - fit->nslots);
		WRITE_ONCE(cache->hits, cache->hits + 1);
		return index;
	}
	return -1;
}

/**
 * swiotlb_cache_put() - offer a buffer to this CPU's cache
 * @caches:	The pool's caches.
 * @index:	Index of the first slot.
 * @nslots:	Number of slots.
 *
 * Return: %false if the caller has to free the buffer.
 */
bool swiotlb_cache_put(struct io_tlb_caches *caches, unsigned int index,
		       unsigned int nslots)
{
	unsigned int size = nslots - 1, limit;
	struct io_tlb_cache *cache;

	if (size >= IO_TLB_CACHE_SIZES || !caches->cpu)
		return false;

	cache = raw_cpu_ptr(caches->cpu);
	guard(spinlock_irqsave)(&cache->lock);

	limit = READ_ONCE(caches->limit);
	if (unlikely(nslots > limit))
		return false;

	if (unlikely(++cache->puts == CACHE_RENEWAL)) {
		cache->puts = 0;
		return false;
	}

	if (unlikely(cache->count[size] == CACHE_DEPTH || cache->nslots + nslots > limit))
		make_room(caches, cache, nslots, limit);

	cache->stack[size][cache->count[size]] = index;
	WRITE_ONCE(cache->count[size], cache->count[size] + 1);
	WRITE_ONCE(cache->nslots, cache->nslots + nslots);
	return true;
}

/* Empty the cache of @cpu if it holds more than @limit slots. */
static void drain_cpu(struct io_tlb_caches *caches, unsigned int cpu, unsigned int limit)
{
	struct io_tlb_cache *cache = per_cpu_ptr(caches->cpu, cpu);
	unsigned int n;

	guard(spinlock_irqsave)(&cache->lock);

	if (cache->nslots > limit)
		for (n = 1; n <= IO_TLB_CACHE_SIZES; n++)
			evict(caches, cache, n, cache->count[n - 1]);
}

/* On return, every buffer that was cached before the call is back in its area. */
void swiotlb_cache_drain(struct io_tlb_caches *caches)
{
	unsigned int cpu;

	if (!caches->cpu)
		return;

	for_each_possible_cpu(cpu) {
		/* Pairs with smp_store_release() in evict(). */
		if (smp_load_acquire(&per_cpu_ptr(caches->cpu, cpu)->nslots))
			drain_cpu(caches, cpu, 0);
	}
}

unsigned long swiotlb_cache_slots(struct io_tlb_caches *caches)
{
	unsigned long sum = 0;
	unsigned int cpu;

	if (caches->cpu)
		for_each_possible_cpu(cpu)
			sum += READ_ONCE(per_cpu_ptr(caches->cpu, cpu)->nslots);
	return sum;
}

unsigned long swiotlb_cache_hits(struct io_tlb_caches *caches)
{
	unsigned long sum = 0;
	unsigned int cpu;

	if (caches->cpu)
		for_each_possible_cpu(cpu)
			sum += READ_ONCE(per_cpu_ptr(caches->cpu, cpu)->hits);
	return sum;
}

/* Virtual machines often have far more possible CPUs than online ones. */
static unsigned int fair_share(struct io_tlb_space *space)
{
	return space->nareas * space->area_nslots / IO_TLB_CACHE_SHARE / num_online_cpus();
}

/**
 * swiotlb_cache_init() - give a pool caches
 * @caches:	Zeroed, and not in use by any other CPU.
 * @space:	The pool's areas.
 *
 * A pool works without caches, and has none if it is too small for each CPU to
 * get a slot or if memory is short.
 */
void swiotlb_cache_init(struct io_tlb_caches *caches, struct io_tlb_space *space)
{
	struct io_tlb_cache __percpu *percpu;
	unsigned int cpu;

	percpu = fair_share(space) ? alloc_percpu(struct io_tlb_cache) : NULL;
	if (!percpu)
		return;

	for_each_possible_cpu(cpu)
		spin_lock_init(&per_cpu_ptr(percpu, cpu)->lock);

	guard(mutex)(&all_caches_mutex);
	caches->space = space;
	caches->cpu = percpu;
	caches->limit = fair_share(space);
	list_add(&caches->node, &all_caches);
}

void swiotlb_cache_exit(struct io_tlb_caches *caches)
{
	if (!caches->cpu)
		return;

	guard(mutex)(&all_caches_mutex);
	list_del(&caches->node);
	free_percpu(caches->cpu);
}

/* A CPU has come or gone: share each pool out anew. */
static int swiotlb_cache_rebalance(unsigned int unused)
{
	struct io_tlb_caches *caches;
	unsigned int cpu;

	guard(mutex)(&all_caches_mutex);
	list_for_each_entry(caches, &all_caches, node) {
		WRITE_ONCE(caches->limit, fair_share(caches->space));
		for_each_possible_cpu(cpu)
			drain_cpu(caches, cpu, cpu_online(cpu) ? caches->limit : 0);
	}
	return 0;
}

static int __init swiotlb_cache_cpuhp_init(void)
{
	int ret = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "dma/swiotlb:dead",
					    NULL, swiotlb_cache_rebalance);

	if (ret >= 0)
		ret = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "dma/swiotlb:online",
						swiotlb_cache_rebalance, NULL);
	swiotlb_cache_rebalance(0);
	return min(ret, 0);
}
core_initcall(swiotlb_cache_cpuhp_init);
