/* SPDX-License-Identifier: GPL-2.0-only */
/* Atomics, locks, RCU and per-CPU data. A thread plays the CPU in shim_cpu. */
#ifndef _SHIM_SYNC_H
#define _SHIM_SYNC_H

#include <pthread.h>

/* ThreadSanitizer does not know address dependencies, so pointer loads acquire. */
#undef READ_ONCE
#undef WRITE_ONCE
#define is_pointer(x)		(__builtin_classify_type((typeof(x))0) == 5)
#define load_as(x, order)	__atomic_load_n(&(x), order)
#define READ_ONCE(x) \
	load_as(x, is_pointer((typeof(x))0) ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED)
#define WRITE_ONCE(x, val)	__atomic_store_n(&(x), val, __ATOMIC_RELAXED)

#undef smp_load_acquire
#undef smp_store_release
/* Builtins, which ThreadSanitizer understands. */
#define smp_load_acquire(p)	__atomic_load_n(p, __ATOMIC_ACQUIRE)
/* Likewise. */
#define smp_store_release(p, v)	__atomic_store_n(p, v, __ATOMIC_RELEASE)

#undef smp_mb
#undef smp_rmb
/* On x86-64 one locked instruction, as in the kernel. */
#define smp_mb()		__atomic_thread_fence(__ATOMIC_SEQ_CST)
/* On x86-64 no instruction. */
#define smp_rmb()		__atomic_thread_fence(__ATOMIC_ACQUIRE)

#define atomic_read(a)		READ_ONCE((a)->counter)
#define atomic_read_acquire(a)	__atomic_load_n(&(a)->counter, __ATOMIC_ACQUIRE)
#define atomic_set_release(a, v) __atomic_store_n(&(a)->counter, v, __ATOMIC_RELEASE)
#define xchg(p, v)		__atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
#define xchg_relaxed(p, v)	__atomic_exchange_n(p, v, __ATOMIC_RELAXED)
#define atomic_xchg(a, v)	xchg(&(a)->counter, v)
#define atomic_try_cmpxchg(a, old, new) \
	__atomic_compare_exchange_n(&(a)->counter, old, new, false, \
				    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)

struct shim_atomic_long {
	unsigned long counter;
};

#define atomic_long_t		struct shim_atomic_long
#define atomic_long_read(a)	((long)READ_ONCE((a)->counter))
#define atomic_long_set(a, v)	WRITE_ONCE((a)->counter, v)
#define atomic_long_add(v, a)	__atomic_add_fetch(&(a)->counter, v, __ATOMIC_SEQ_CST)
#define atomic_long_sub(v, a)	__atomic_sub_fetch(&(a)->counter, v, __ATOMIC_SEQ_CST)
#define atomic_long_inc(a)	atomic_long_add(1, a)
#define atomic_long_add_return	atomic_long_add
#define atomic_long_try_cmpxchg	atomic_try_cmpxchg

extern __thread unsigned int shim_cpu;
extern __thread unsigned int shim_preempt_count;
extern unsigned int shim_nr_cpus;
extern bool shim_offline[256];

unsigned int num_online_cpus(void);

#define cpu_online(cpu)		(!READ_ONCE(shim_offline[cpu]))
#define cond_resched()		assert(!shim_preempt_count)
#define raw_smp_processor_id()	shim_cpu
#define num_possible_cpus()	shim_nr_cpus

static inline bool shim_next_cpu(unsigned int *cpu, unsigned int *next)
{
	*cpu = (*next)++;
	return *cpu < shim_nr_cpus;
}

#define for_each_possible_cpu(cpu) \
	for (unsigned int next__ = 0; shim_next_cpu(&(cpu), &next__);)

/* As in the kernel, a CPU's copy is at a fixed offset, and on pages of its own. */
#define SHIM_PERCPU_UNIT	(5 * SZ_4K)
#define per_cpu_ptr(p, cpu)	((typeof(p))((char *)(p) + (cpu) * SHIM_PERCPU_UNIT))
#define this_cpu_ptr(p)		per_cpu_ptr(p, shim_cpu)
#define alloc_percpu(...)	shim_zalloc(shim_nr_cpus * SHIM_PERCPU_UNIT, SZ_4K)
#define free_percpu		shim_free

/* In tests, threads may share a CPU. They then stand for interrupts. */
static inline unsigned int shim_cpu_add(unsigned int *counter, unsigned int count)
{
	if (IS_ENABLED(CONFIG_SHIM_BENCH))
		return *counter += count;
	return __atomic_add_fetch(counter, count, __ATOMIC_ACQ_REL);
}

#define this_cpu_inc_return(var) shim_cpu_add(this_cpu_ptr(&(var)), 1)
#define this_cpu_dec(var)	shim_cpu_add(this_cpu_ptr(&(var)), -1)

struct shim_spinlock {
	int locked;
};

#define spinlock_t		struct shim_spinlock
#define __SPIN_LOCK_UNLOCKED(...) {}
#define spin_lock_init(lock)	((lock)->locked = 0)
#define spin_lock_irqsave(lock, flags) ((flags) = shim_lock_irqsave(lock))
#define spin_lock_nest_lock(lock, outer) (lockdep_assert_held(outer), spin_lock(lock))
#define local_irq_save(flags)	((flags) = 0)
#define local_irq_restore(flags) ((void)(flags))

void spin_lock(spinlock_t *lock);
void spin_unlock(spinlock_t *lock);
unsigned long shim_lock_irqsave(spinlock_t *lock);
void spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags);

static inline void lockdep_assert_held(spinlock_t *lock)
{
	if (!IS_ENABLED(CONFIG_SHIM_BENCH))
		assert(READ_ONCE(lock->locked) == (int)shim_cpu + 1);
}

#define DEFINE_MUTEX(name)	pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER

struct rcu_head {
	struct rcu_head *next;
	void (*func)(struct rcu_head *head);
};

#undef synchronize_rcu
void rcu_read_lock(void);
void rcu_read_unlock(void);
void synchronize_rcu(void);
void call_rcu(struct rcu_head *head, void (*func)(struct rcu_head *head));
void rcu_barrier(void);

/* What matters about preemption here is that synchronize_rcu() waits for it. */
static inline void shim_preempt_add(int count)
{
	if (IS_ENABLED(CONFIG_SHIM_BENCH))
		WRITE_ONCE(shim_preempt_count, shim_preempt_count + count);
	else if (count > 0)
		rcu_read_lock();
	else
		rcu_read_unlock();
}

#define preempt_disable()	shim_preempt_add(1)
#define preempt_enable()	shim_preempt_add(-1)
#define migrate_disable		preempt_disable
#define migrate_enable		preempt_enable

DEFINE_GUARD(mutex, pthread_mutex_t *, pthread_mutex_lock(_T), pthread_mutex_unlock(_T))
DEFINE_LOCK_GUARD_0(preempt, preempt_disable(), preempt_enable())
DEFINE_LOCK_GUARD_1(spinlock_irqsave, spinlock_t, spin_lock_irqsave(_T->lock, _T->flags),
		    spin_unlock_irqrestore(_T->lock, _T->flags), unsigned long flags)

/* Only now, so that it uses the accessors above. */
#include <linux/list.h>

#define __rcu
#define __KERNEL__
#define rcu_assign_pointer(p, v) __atomic_store_n(&(p), v, __ATOMIC_RELEASE)
#define rcu_dereference_raw	READ_ONCE
#define __list_add_valid(...)	true
#define ASSERT_EXCLUSIVE_ACCESS(var) ((void)(var))
#include "../../../../include/linux/rculist.h"
#undef __KERNEL__

struct work_struct {
	void (*func)(struct work_struct *work);
	const char *what;
};

#define __WORK_INITIALIZER(name, fn) { .func = fn, .what = #name }

void schedule_work(struct work_struct *work);
void cancel_work_sync(struct work_struct *work);

/* Run the work that is scheduled. Nothing else does. */
void shim_run_work(void);

#endif /* _SHIM_SYNC_H */
