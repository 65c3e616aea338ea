// SPDX-License-Identifier: GPL-2.0-only
/*
 * For the benchmark, these do what an x86-64 distro kernel does: each is a
 * call; a lock reads the flags, counts preemption and takes one locked
 * cmpxchg; an RCU reader counts its nesting. Only cli and sti are missing.
 */

#include <sched.h>

__thread unsigned int shim_cpu;
__thread unsigned int shim_preempt_count;
unsigned int shim_nr_cpus = 1;
bool shim_offline[256];

static __thread unsigned int rcu_nesting;
static pthread_rwlock_t rcu_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct rcu_head *rcu_callbacks;
static struct work_struct *scheduled;

unsigned int num_online_cpus(void)
{
	unsigned int cpu, count = 0;

	for_each_possible_cpu(cpu)
		count += cpu_online(cpu);
	return count;
}

static noinline void wait_for(spinlock_t *lock)
{
	unsigned int spins = 0;

	/* Unlike a CPU, the thread that holds the lock may not be running. */
	while (READ_ONCE(lock->locked))
		if (++spins % 4096 == 0)
			sched_yield();
}

static __always_inline void acquire(spinlock_t *lock)
{
	shim_preempt_count++;
	for (;;) {
		int unlocked = 0;

		if (likely(__atomic_compare_exchange_n(&lock->locked, &unlocked, shim_cpu + 1,
						       false, __ATOMIC_ACQUIRE,
						       __ATOMIC_RELAXED)))
			return;
		wait_for(lock);
	}
}

static __always_inline void release(spinlock_t *lock)
{
	__atomic_store_n(&lock->locked, 0, __ATOMIC_RELEASE);
	shim_preempt_count--;
}

void spin_lock(spinlock_t *lock)
{
	acquire(lock);
}

void spin_unlock(spinlock_t *lock)
{
	release(lock);
}

unsigned long shim_lock_irqsave(spinlock_t *lock)
{
	unsigned long flags = 0;

#ifdef __x86_64__
	flags = __builtin_ia32_readeflags_u64();
#endif
	acquire(lock);
	return flags;
}

void spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags)
{
	release(lock);
}

void rcu_read_lock(void)
{
	if (!rcu_nesting++ && !IS_ENABLED(CONFIG_SHIM_BENCH))
		pthread_rwlock_rdlock(&rcu_lock);
}

void rcu_read_unlock(void)
{
	if (!--rcu_nesting && !IS_ENABLED(CONFIG_SHIM_BENCH))
		pthread_rwlock_unlock(&rcu_lock);
}

void synchronize_rcu(void)
{
	assert(!rcu_nesting && !shim_preempt_count);
	pthread_rwlock_wrlock(&rcu_lock);
	pthread_rwlock_unlock(&rcu_lock);
}

void call_rcu(struct rcu_head *head, void (*func)(struct rcu_head *head))
{
	head->func = func;
	head->next = READ_ONCE(rcu_callbacks);
	while (!__atomic_compare_exchange_n(&rcu_callbacks, &head->next, head, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
}

/* Callbacks run here and nowhere else. */
void rcu_barrier(void)
{
	struct rcu_head *head, *next;

	head = __atomic_exchange_n(&rcu_callbacks, NULL, __ATOMIC_ACQUIRE);
	synchronize_rcu();
	for (; head; head = next) {
		next = head->next;
		head->func(head);
	}
}

void schedule_work(struct work_struct *work)
{
	WRITE_ONCE(scheduled, work);
}

void cancel_work_sync(struct work_struct *work)
{
	WRITE_ONCE(scheduled, NULL);
}

void shim_run_work(void)
{
	struct work_struct *work = __atomic_exchange_n(&scheduled, NULL, __ATOMIC_ACQUIRE);

	if (work)
		work->func(work);
}
