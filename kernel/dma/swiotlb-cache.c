// SPDX-License-Identifier: GPL-2.0-only
/*
 * Per-CPU stacks of bounce buffers that were just unmapped.
 *
 * A cached buffer stays marked as used in its area, so a map and an unmap that
 * meet here touch nothing of any other CPU's. But a map that is about to fail
 * must be able to empty all caches, and it may run with interrupts off, which
 * rules out IPIs. So only a stack's own CPU pushes, any CPU may take an entry
 * with xchg(), and entries move only under a lock that other CPUs hold to take.
 */

#include <linux/cpuhotplug.h>
#include <linux/cpumask.h>
#include <linux/init.h>
#include <linux/mutex.h>
#include <linux/string.h>

#include "swiotlb-cache.h"

static LIST_HEAD(all_caches);
static DEFINE_MUTEX(all_caches_mutex);

/* Number of slots in @cache. Whoever sees none also sees them in their areas. */
static unsigned int held(struct io_tlb_cache *cache)
{
	/* Pairs with smp_store_release() in drain_cpu(). */
	unsigned int drained = smp_load_acquire(&cache->drained);

	/* Pairs with smp_store_release() in halve(). */
	return smp_load_acquire(&cache->nslots) - drained;
}

/* Close the holes in this CPU's stack for @size, and give back its older half. */
static void halve(struct io_tlb_caches *caches, struct io_tlb_cache *cache,
		  unsigned int size)
{
	unsigned int *stack = cache->stack[size];
	unsigned int count = 0, old, i;

	for (i = 0; i < cache->count[size]; i++)
		if (stack[i] != IO_TLB_HOLE)
			stack[count++] = stack[i];

	old = DIV_ROUND_UP(count, 2);
	if (old)
		swiotlb_space_free_bulk(caches->space, stack, old, size + 1);
	memmove(stack, stack + old, (count - old) * sizeof(*stack));
	WRITE_ONCE(cache->count[size], count - old);

	/* Pairs with smp_load_acquire() in held(). */
	smp_store_release(&cache->nslots, cache->nslots - old * (size + 1));
}

/* Make room in this CPU's cache, as its user, if that pays. @nslots is within @limit. */
bool swiotlb_cache_make_room(struct io_tlb_caches *caches, unsigned int nslots,
			     unsigned int limit)
{
	struct io_tlb_cache *cache = this_cpu_ptr(caches->cpu);
	unsigned long flags;
	unsigned int size;

	/* Giving back a handful costs more than freeing the newcomer. */
	if (limit < 8 * nslots && cache->count[nslots - 1] &&
	    cache->count[nslots - 1] < IO_TLB_CACHE_DEPTH)
		return false;

	spin_lock_irqsave(&cache->lock, flags);
	if (cache->count[nslots - 1] == IO_TLB_CACHE_DEPTH)
		halve(caches, cache, nslots - 1);

	while (held(cache) + nslots > limit)
		for (size = 0; size < IO_TLB_CACHE_SIZES; size++)
			if (cache->count[size])
				halve(caches, cache, size);
	spin_unlock_irqrestore(&cache->lock, flags);
	return true;
}

/* Empty the cache of @cpu, which may be in use, if it holds over @limit slots. */
static void drain_cpu(struct io_tlb_caches *caches, unsigned int cpu, unsigned int limit)
{
	struct io_tlb_cache *cache = per_cpu_ptr(caches->cpu, cpu);
	unsigned int nslots = 0, size, i;
	unsigned long flags;

	if (held(cache) <= limit)
		return;

	spin_lock_irqsave(&cache->lock, flags);
	for (size = 0; size < IO_TLB_CACHE_SIZES; size++) {
		/* Pairs with smp_store_release() in swiotlb_cache_put(). */
		for (i = smp_load_acquire(&cache->count[size]); i--;) {
			unsigned int index = xchg(&cache->stack[size][i], IO_TLB_HOLE);

			if (index != IO_TLB_HOLE) {
				swiotlb_space_free_bulk(caches->space, &index, 1, size + 1);
				nslots += size + 1;
			}
		}
	}

	/* Pairs with smp_load_acquire() in held(). */
	smp_store_release(&cache->drained, cache->drained + nslots);
	spin_unlock_irqrestore(&cache->lock, flags);
}

/* On return, every buffer that was cached before the call is back in its area. */
void swiotlb_cache_drain(struct io_tlb_caches *caches)
{
	unsigned int cpu;

	if (caches->cpu)
		for_each_possible_cpu(cpu)
			drain_cpu(caches, cpu, 0);
}

unsigned long swiotlb_cache_slots(struct io_tlb_caches *caches)
{
	unsigned long sum = 0;
	unsigned int cpu;

	if (caches->cpu)
		for_each_possible_cpu(cpu)
			sum += held(per_cpu_ptr(caches->cpu, cpu));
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

	if (!fair_share(space))
		return;
	percpu = alloc_percpu(struct io_tlb_cache);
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
