// SPDX-License-Identifier: GPL-2.0-only
/*
 * Accept-ahead: accept memory on spare CPUs before anybody asks for it.
 *
 * A zone's surplus is its accepted free pages above the promo watermark. The
 * workers of its node keep that at a reserve which follows the allocation rate.
 * Allocations accept for themselves only when the workers fall far behind, much
 * as they reclaim for themselves only when kswapd does.
 *
 * The workers run at SCHED_IDLE and can be starved for any length of time. So
 * they hold nothing that an allocation could wait for, except with preemption
 * off: no sleeping lock, no chunk (see unaccepted.h) and no claim on a unit.
 *
 * See Documentation/admin-guide/mm/unaccepted-memory.rst.
 */
#define pr_fmt(fmt) "accept_ahead: " fmt

#include <linux/cpuhotplug.h>
#include <linux/freezer.h>
#include <linux/kobject.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/reboot.h>
#include <linux/sched/isolation.h>
#include <linux/sched/stat.h>
#include <linux/slab.h>
#include <linux/unaccepted_claim.h>
#include <linux/workqueue.h>
#include <uapi/linux/sched/types.h>

#include "accept_ahead.h"
#include "accept_demand.h"
#include "unaccepted.h"

#define CHUNK_PAGES	((long)MAX_ORDER_NR_PAGES)
#define CAP_DEFAULT	ULONG_MAX
#define HORIZON_MAX_MS	(60 * MSEC_PER_SEC)

/**
 * struct ahead_zone - Accept-ahead state of a zone.
 * @wake_mark: An allocation that sees a lower surplus wakes a worker.
 * @wanted: One did, and the reserve has not been full since. Zones that nobody
 *	allocates from are left alone.
 * @in_flight: Chunks that workers have started on.
 * @demand: The allocation rate.
 */
struct ahead_zone {
	long wake_mark;
	bool wanted;
	unsigned int in_flight;
	struct accept_demand demand;
};

/**
 * struct ahead_node - Accept-ahead state of a node.
 * @lock: Protects @nr_workers and @zones. Allocations peek without it.
 * @wait: Idle workers.
 * @pgdat: The node.
 * @nr_workers: Live workers, idle or not.
 * @cpus_seq: Moves on after each change to @cpus.
 * @cpus: Where the workers run. Written under spawn_mutex.
 * @zones: The node's zones.
 */
struct ahead_node {
	spinlock_t lock;	/* see above */
	wait_queue_head_t wait;
	pg_data_t *pgdat;
	unsigned int nr_workers;
	unsigned int cpus_seq;
	cpumask_var_t cpus;
	struct ahead_zone zones[MAX_NR_ZONES];
};

static struct ahead_node *ahead_nodes[MAX_NUMNODES] __read_mostly;
static DEFINE_MUTEX(spawn_mutex);

/* The host maps every page that we accept, and stops scaling well before this. */
static unsigned int max_workers = 16;
/* Some sixty units' worth of time for a worker to get a CPU. */
static unsigned int horizon_ms = 250;
static unsigned long cap_pages = CAP_DEFAULT;
static bool background;
static bool background_after_boot __initdata;
static bool stopped;

/**
 * accept_ahead() - Tell the workers about an allocation.
 * @zone: The zone, which has unaccepted memory.
 * @surplus: Its accepted free pages above the promo watermark; may be negative.
 *
 * Context: Interrupts on, which shows that no scheduler lock is held.
 * Return: true if the caller may leave accepting to the workers.
 */
bool accept_ahead(struct zone *zone, long surplus)
{
	/* Pairs with the release in add_node(). */
	struct ahead_node *an = smp_load_acquire(&ahead_nodes[zone_to_nid(zone)]);
	struct ahead_zone *az;

	if (!an || !READ_ONCE(an->nr_workers))
		return false;

	az = &an->zones[zone_idx(zone)];
	if (unlikely(surplus < READ_ONCE(az->wake_mark))) {
		scoped_guard(spinlock_irqsave, &an->lock) {
			/* One wake-up for each chunk used. */
			WRITE_ONCE(az->wake_mark, surplus - CHUNK_PAGES);
			az->wanted = true;
		}
		wake_up(&an->wait);
	}

	/* Have the last of the zone accepted by the time that kswapd wakes. */
	return zone_page_state(zone, NR_UNACCEPTED) > promo_wmark_pages(zone);
}

static unsigned long total_cap(void)
{
	unsigned long cap = READ_ONCE(cap_pages);

	return cap == CAP_DEFAULT ? accept_default_cap(totalram_pages()) : cap;
}

/* Bring @demand up to date, and return the surplus that @zone should have. */
static long zone_reserve(struct zone *zone, struct accept_demand *demand)
{
	accept_demand_update(demand, zone_page_state(zone, NR_FREE_PAGES), get_jiffies_64(),
			     msecs_to_jiffies(READ_ONCE(horizon_ms)));

	return min(demand->pages,
		   accept_zone_cap(total_cap(), zone_managed_pages(zone), totalram_pages()));
}

/* The pages that @zone is short of, beyond those that workers have started on. */
static long zone_shortfall(struct zone *zone, struct ahead_zone *az)
{
	long surplus, reserve;

	if (!az->wanted)
		return 0;

	surplus = zone_accepted_free_pages(zone, 0) - promo_wmark_pages(zone);
	reserve = zone_reserve(zone, &az->demand);
	if (surplus >= reserve) {
		/* Look again after a chunk at most, in case the rate goes up. */
		WRITE_ONCE(az->wake_mark, max(reserve, surplus - CHUNK_PAGES));
		az->wanted = false;
	}

	return reserve - surplus - az->in_flight * CHUNK_PAGES;
}

/* The zone most in need of another chunk, if any is. */
static struct zone *choose_zone(struct ahead_node *an, bool *more)
{
	struct zone *spare = NULL;

	for (int i = MAX_NR_ZONES - 1; i >= 0; i--) {
		struct zone *zone = &an->pgdat->node_zones[i];
		struct ahead_zone *az = &an->zones[i];
		long left, shortfall;

		left = zone_page_state(zone, NR_UNACCEPTED) - az->in_flight * CHUNK_PAGES;
		if (left <= 0 || !zone_has_unaccepted(zone))
			continue;

		shortfall = zone_shortfall(zone, az);
		if (shortfall > 0) {
			*more = shortfall > CHUNK_PAGES;
			return zone;
		}
		if (!spare && READ_ONCE(background))
			spare = zone;
	}

	*more = spare;
	return spare;
}

static bool node_has_unaccepted(pg_data_t *pgdat)
{
	for (int i = 0; i < MAX_NR_ZONES; i++) {
		struct zone *zone = &pgdat->node_zones[i];

		if (populated_zone(zone) && zone_has_unaccepted(zone))
			return true;
	}
	return false;
}

static unsigned int worker_limit(struct ahead_node *an)
{
	if (READ_ONCE(stopped) || !node_has_unaccepted(an->pgdat))
		return 0;
	return min(READ_ONCE(max_workers), cpumask_weight(an->cpus));
}

/*
 * Returns false if the worker should sleep. Otherwise it has to accept a chunk
 * of *@zone, or to exit if that is NULL, and is already counted as doing so.
 */
static bool next_job(struct ahead_node *an, struct zone **zone)
{
	bool wake_another = true;

	scoped_guard(spinlock_irqsave, &an->lock) {
		if (an->nr_workers > worker_limit(an)) {
			WRITE_ONCE(an->nr_workers, an->nr_workers - 1);
			*zone = NULL;
		} else {
			*zone = choose_zone(an, &wake_another);
			if (!*zone)
				return false;
			an->zones[zone_idx(*zone)].in_flight++;
		}
	}

	if (wake_another)
		wake_up(&an->wait);
	return true;
}

/* One unit, or the chunk's move to the free lists. Returns false when done. */
static bool accept_step(struct zone *zone, unsigned long pfn)
{
	/* stop_workers() waits for this section. */
	guard(preempt)();

	if (READ_ONCE(stopped))
		return false;
	if (accept_memory_step(PFN_PHYS(pfn), ACCEPT_CHUNK_SIZE, true))
		return true;

	free_accepted_chunk(zone, pfn);
	return false;
}

static void accept_one_chunk(struct zone *zone)
{
	unsigned long pfn;

	if (!next_unaccepted_chunk(zone, &pfn))
		return;

	while (accept_step(zone, pfn)) {
		try_to_freeze();

		/*
		 * Even SCHED_IDLE gets a whole slice now and then, which can be
		 * many units. Give it up if anything else could use the CPU.
		 */
		if (!single_task_running())
			yield();
		cond_resched();
	}
}

static int kacceptd(void *data)
{
	struct ahead_node *an = data;
	unsigned int cpus_seq = 0;
	struct zone *zone;

	set_freezable();

	for (;;) {
		/* Pairs with the release in update_workers(). */
		unsigned int seq = smp_load_acquire(&an->cpus_seq);

		if (cpus_seq != seq) {
			cpus_seq = seq;
			set_cpus_allowed_ptr(current, an->cpus);
		}

		if (wait_event_freezable_exclusive(an->wait, next_job(an, &zone)))
			continue;
		if (!zone)
			return 0;

		accept_one_chunk(zone);

		scoped_guard(spinlock_irqsave, &an->lock)
			an->zones[zone_idx(zone)].in_flight--;
		cond_resched();
	}
}

static int spawn_worker(struct ahead_node *an)
{
	const struct sched_param param = {};
	int nid = an->pgdat->node_id;
	struct task_struct *task;

	task = kthread_create_on_node(kacceptd, an, nid, "kacceptd%d", nid);
	if (IS_ERR(task))
		return PTR_ERR(task);

	sched_setscheduler_nocheck(task, SCHED_IDLE, &param);
	scoped_guard(spinlock_irqsave, &an->lock)
		WRITE_ONCE(an->nr_workers, an->nr_workers + 1);
	wake_up_process(task);
	return 0;
}

/* Make the workers of a node match its CPUs and the tunables. */
static int update_workers(struct ahead_node *an)
{
	const struct cpumask *housekeeping = housekeeping_cpumask(HK_TYPE_KTHREAD);
	int ret = 0;

	guard(mutex)(&spawn_mutex);

	/* Under the lock, so that worker_limit() never sees it half built. */
	scoped_guard(spinlock_irqsave, &an->lock) {
		cpumask_and(an->cpus, housekeeping, housekeeping_cpumask(HK_TYPE_DOMAIN));
		if (!cpumask_and(an->cpus, an->cpus, cpu_online_mask))
			cpumask_copy(an->cpus, cpu_online_mask);
		if (cpumask_intersects(an->cpus, cpumask_of_node(an->pgdat->node_id)))
			cpumask_and(an->cpus, an->cpus, cpumask_of_node(an->pgdat->node_id));
	}
	/* Pairs with the acquire in kacceptd(). */
	smp_store_release(&an->cpus_seq, an->cpus_seq + 1);

	while (!ret && READ_ONCE(an->nr_workers) < worker_limit(an))
		ret = spawn_worker(an);

	wake_up_all(&an->wait);
	return ret;
}

static int update_all_workers(void)
{
	int nid, ret = 0;

	for_each_node(nid) {
		if (ahead_nodes[nid])
			ret = update_workers(ahead_nodes[nid]) ?: ret;
	}
	return ret;
}

/* The scheduler moves workers off a CPU that goes down, but not back. */
static int ahead_cpu_online(unsigned int cpu)
{
	update_all_workers();
	return 0;
}

/*
 * A kexec'd kernel inherits the bitmap, which is untrue while a unit is in
 * flight. Wait for those units only, not for workers that may be starved.
 */
static int stop_workers(struct notifier_block *nb, unsigned long action, void *unused)
{
	WRITE_ONCE(stopped, true);
	synchronize_rcu();
	return NOTIFY_DONE;
}

static struct notifier_block reboot_nb = {
	.notifier_call = stop_workers,
};

static ssize_t max_reserve_kb_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", total_cap() * (PAGE_SIZE / SZ_1K));
}

static ssize_t max_reserve_kb_store(struct kobject *kobj, struct kobj_attribute *attr,
				    const char *buf, size_t count)
{
	unsigned long kb, pages = CAP_DEFAULT;
	int ret;

	if (!sysfs_streq(buf, "default")) {
		ret = kstrtoul(buf, 10, &kb);
		if (ret)
			return ret;
		pages = kb / (PAGE_SIZE / SZ_1K);
		if (pages > totalram_pages())
			return -ERANGE;
	}

	WRITE_ONCE(cap_pages, pages);
	return count;
}

static ssize_t reserve_kb_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	unsigned long pages = 0;
	struct zone *zone;

	for_each_populated_zone(zone) {
		struct ahead_node *an = ahead_nodes[zone_to_nid(zone)];
		struct accept_demand demand;

		if (!an || !zone_has_unaccepted(zone))
			continue;

		scoped_guard(spinlock_irqsave, &an->lock)
			demand = an->zones[zone_idx(zone)].demand;
		pages += zone_reserve(zone, &demand);
	}
	return sysfs_emit(buf, "%lu\n", pages * (PAGE_SIZE / SZ_1K));
}

static ssize_t horizon_ms_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(horizon_ms));
}

static ssize_t horizon_ms_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	unsigned int ms;
	int ret = kstrtouint(buf, 10, &ms);

	if (ret)
		return ret;
	if (ms > HORIZON_MAX_MS)
		return -ERANGE;

	WRITE_ONCE(horizon_ms, ms);
	return count;
}

static ssize_t max_workers_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(max_workers));
}

static ssize_t max_workers_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *buf, size_t count)
{
	unsigned int nr;
	int ret = kstrtouint(buf, 10, &nr);

	if (ret)
		return ret;

	WRITE_ONCE(max_workers, nr);
	return update_all_workers() ?: count;
}

static ssize_t background_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(background));
}

static int set_background(bool on)
{
	WRITE_ONCE(background, on);
	return update_all_workers();
}

static ssize_t background_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	bool on;

	return kstrtobool(buf, &on) ?: set_background(on) ?: count;
}

static struct kobj_attribute max_reserve_kb_attr = __ATTR_RW(max_reserve_kb);
static struct kobj_attribute reserve_kb_attr = __ATTR_RO(reserve_kb);
static struct kobj_attribute horizon_ms_attr = __ATTR_RW(horizon_ms);
static struct kobj_attribute max_workers_attr = __ATTR_RW(max_workers);
static struct kobj_attribute background_attr = __ATTR_RW(background);

static struct attribute *ahead_attrs[] = {
	&max_reserve_kb_attr.attr,
	&reserve_kb_attr.attr,
	&horizon_ms_attr.attr,
	&max_workers_attr.attr,
	&background_attr.attr,
	NULL
};

static const struct attribute_group ahead_group = {
	.name = "accept_ahead",
	.attrs = ahead_attrs,
};

/* Boot sends many IPIs, and each would wait out a unit on every worker's CPU. */
static void start_background(struct work_struct *work)
{
	if (system_state < SYSTEM_RUNNING)
		schedule_delayed_work(to_delayed_work(work), HZ / 50);
	else
		set_background(true);
}

static DECLARE_DELAYED_WORK(background_work, start_background);

int __init accept_ahead_parse(const char *mode)
{
	background_after_boot = !strcmp(mode, "background");
	return background_after_boot ? 0 : -EINVAL;
}

static int __init add_node(pg_data_t *pgdat)
{
	struct ahead_node *an = kzalloc_node(sizeof(*an), GFP_KERNEL, pgdat->node_id);

	if (!an || !zalloc_cpumask_var_node(&an->cpus, GFP_KERNEL, pgdat->node_id)) {
		kfree(an);
		return -ENOMEM;
	}

	spin_lock_init(&an->lock);
	init_waitqueue_head(&an->wait);
	an->pgdat = pgdat;
	for (int i = 0; i < MAX_NR_ZONES; i++) {
		an->zones[i].demand.free = zone_page_state(&pgdat->node_zones[i], NR_FREE_PAGES);
		an->zones[i].demand.time = get_jiffies_64();
	}

	/* Pairs with the acquire in accept_ahead(). */
	smp_store_release(&ahead_nodes[pgdat->node_id], an);
	return update_workers(an);
}

/* Whatever fails here, allocations can still accept for themselves. */
static int __init accept_ahead_init(void)
{
	pg_data_t *pgdat;
	int ret;

	if (!global_zone_page_state(NR_UNACCEPTED))
		return 0;

	register_reboot_notifier(&reboot_nb);

	for_each_online_pgdat(pgdat) {
		if (node_has_unaccepted(pgdat) && add_node(pgdat))
			pr_err("cannot start the workers of node %d\n", pgdat->node_id);
	}

	if (background_after_boot)
		schedule_delayed_work(&background_work, 0);

	ret = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "mm/accept_ahead:online",
					ahead_cpu_online, NULL);
	if (ret < 0)
		pr_err("workers will not follow CPU hotplug: %d\n", ret);

	return sysfs_create_group(mm_kobj, &ahead_group);
}
subsys_initcall(accept_ahead_init);
