// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A RISC-V hart that keeps what it has walked until a fence covers it.
 *
 * QEMU walks the page tables again after every fault, so it cannot show a
 * missing sfence.vma. The privileged specification (Supervisor Memory-
 * Management Fence Instruction) lets a hart cache any entry, invalid ones
 * included, until a fence names it. This file is such a cache, of unlimited
 * size. It stands between QEMU's walk and memory, so a kept entry decides both
 * the rights and the physical address.
 *
 *   -cpu rv64,x-keep=MODE      each mode includes the ones before it:
 *     nothing      count traps and fences, keep no entry
 *     rights       a leaf that is not global keeps its page and its rights
 *     invalid      a translation that faulted keeps faulting
 *     neighbours   a walk in the lower half also keeps the invalid entries
 *                  of its cache line, as a prefetcher does
 *     tables       a fence with an address does not cover an invalid entry
 *                  that has become a pointer to a table
 *   x-keep-harts=MASK          the harts that keep entries (default: all)
 *   x-soft-ad=on               fault on a clear A or D bit, as Svade does
 *
 * The counters are sums over all harts, in read-only user CSRs from 0xcc0.
 * Only single-stage RV64 translation is modelled.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "test_hart.h"

#define CSR_COUNTERS	0xcc0
#define LEVEL_BITS	9
#define MAX_LEVELS	5
#define PTE_BYTES	8
#define LINE_PTES	8

enum keep { KEEP_NOTHING, KEEP_RIGHTS, KEEP_INVALID, KEEP_NEIGHBOURS, KEEP_TABLES };

static const char *const keep_names[] = {
	"nothing", "rights", "invalid", "neighbours", "tables",
};

/* In CSR order. */
enum counter {
	PAGE_FAULTS,
	FENCE_PAGE,		/* one address in one address space */
	FENCE_PAGE_ANY_ASID,	/* one address in every address space */
	FENCE_ASID,
	FENCE_ALL,
	NR_COUNTERS
};

static uint64_t counters[NR_COUNTERS];

struct entry {
	hwaddr where;
	uint64_t pte;
	int level;		/* 0 is the last level */
};

struct test_hart {
	enum keep keep;
	uint64_t hart_mask;
	bool soft_ad;
	/* ASID to (key() to struct entry). NULL until x-keep is given. */
	GHashTable *spaces;
};

/* An entry stands for every address that its place in the tables maps. */
static gpointer key(vaddr addr, int level)
{
	return GSIZE_TO_POINTER((addr >> (PGSHIFT + level * LEVEL_BITS)) * MAX_LEVELS + level);
}

static uint64_t read_pte(RISCVCPU *cpu, hwaddr where)
{
	return address_space_ldq(CPU(cpu)->as, where, MEMTXATTRS_UNSPECIFIED, NULL);
}

static bool is_table(uint64_t pte)
{
	return (pte & (PTE_V | PTE_R | PTE_W | PTE_X)) == PTE_V;
}

/* Whether the access needs an A or D bit that the leaf lacks. */
static bool lacks_ad(uint64_t pte, MMUAccessType access)
{
	if (!(pte & PTE_V) || is_table(pte))
		return false;
	if (access == MMU_DATA_STORE)
		return (pte & PTE_W) && (~pte & (PTE_A | PTE_D));
	return !(pte & PTE_A);
}

static void remember(GHashTable *space, vaddr addr, const struct entry *e)
{
	if (!g_hash_table_contains(space, key(addr, e->level)))
		g_hash_table_insert(space, key(addr, e->level), g_memdup2(e, sizeof(*e)));
}

static void prefetch(RISCVCPU *cpu, GHashTable *space, vaddr addr, hwaddr where)
{
	struct entry e = { .where = ROUND_DOWN(where, LINE_PTES * PTE_BYTES) };
	int i;

	addr = ROUND_DOWN(addr, LINE_PTES * TARGET_PAGE_SIZE);
	for (i = 0; i < LINE_PTES; i++, e.where += PTE_BYTES, addr += TARGET_PAGE_SIZE) {
		e.pte = read_pte(cpu, e.where);
		if (!(e.pte & PTE_V))
			remember(space, addr, &e);
	}
}

static GHashTable *current_space(RISCVCPU *cpu)
{
	gpointer asid = GSIZE_TO_POINTER(get_field(cpu->env.satp, SATP64_ASID));
	GHashTable *space = g_hash_table_lookup(cpu->test_hart->spaces, asid);

	if (!space) {
		space = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		g_hash_table_insert(cpu->test_hart->spaces, asid, space);
	}
	return space;
}

static uint64_t look_up(RISCVCPU *cpu, vaddr addr, const struct entry *e, MMUAccessType access)
{
	struct test_hart *hart = cpu->test_hart;
	GHashTable *space = current_space(cpu);
	struct entry *kept = g_hash_table_lookup(space, key(addr, e->level));

	/* A hart that sets A and D itself must do so on the entry in memory. */
	if (kept && (hart->soft_ad || !lacks_ad(kept->pte, access)))
		return kept->pte;
	if (kept)
		g_hash_table_remove(space, key(addr, e->level));

	if (e->pte & PTE_V ? !is_table(e->pte) && !(e->pte & PTE_G) : hart->keep >= KEEP_INVALID)
		remember(space, addr, e);
	if (hart->keep >= KEEP_NEIGHBOURS && !e->level && (int64_t)addr >= 0)
		prefetch(cpu, space, addr, e->where);
	return e->pte;
}

/* A walk for @addr has read @pte from @where. Returns the entry that the hart uses. */
uint64_t test_hart_entry(RISCVCPU *cpu, vaddr addr, int level, hwaddr where, uint64_t pte,
			 MMUAccessType access)
{
	struct test_hart *hart = cpu->test_hart;
	struct entry e = { .where = where, .pte = pte, .level = level };

	if (hart->keep && cpu->env.mhartid < 64 && extract64(hart->hart_mask, cpu->env.mhartid, 1))
		pte = look_up(cpu, addr, &e, access);
	return hart->soft_ad && lacks_ad(pte, access) ? 0 : pte;
}

static void fence_page(RISCVCPU *cpu, GHashTable *space, vaddr addr)
{
	int level;

	for (level = 0; level < MAX_LEVELS; level++) {
		struct entry *kept = g_hash_table_lookup(space, key(addr, level));

		if (!kept)
			continue;
		if (cpu->test_hart->keep >= KEEP_TABLES && level && !(kept->pte & PTE_V) &&
		    is_table(read_pte(cpu, kept->where)))
			continue;
		g_hash_table_remove(space, key(addr, level));
	}
}

/* Runs after QEMU's own sfence.vma or sinval.vma has passed its checks. */
void helper_test_hart_fence(CPURISCVState *env, uint32_t rs1, uint32_t rs2)
{
	RISCVCPU *cpu = env_archcpu(env);
	GHashTable *spaces = cpu->test_hart->spaces;
	gpointer asid = GSIZE_TO_POINTER(env->gpr[rs2] & 0xffff);
	GHashTableIter iter;
	gpointer space;

	if (!spaces || riscv_cpu_virt_enabled(env))
		return;

	if (rs1 && rs2) {
		qatomic_inc(&counters[FENCE_PAGE]);
		space = g_hash_table_lookup(spaces, asid);
		if (space)
			fence_page(cpu, space, env->gpr[rs1]);
	} else if (rs1) {
		qatomic_inc(&counters[FENCE_PAGE_ANY_ASID]);
		g_hash_table_iter_init(&iter, spaces);
		while (g_hash_table_iter_next(&iter, NULL, &space))
			fence_page(cpu, space, env->gpr[rs1]);
	} else if (rs2) {
		qatomic_inc(&counters[FENCE_ASID]);
		g_hash_table_remove(spaces, asid);
	} else {
		qatomic_inc(&counters[FENCE_ALL]);
		g_hash_table_remove_all(spaces);
	}
}

void test_hart_count_trap(RISCVCPU *cpu)
{
	if (cpu->test_hart->spaces)
		qatomic_inc(&counters[PAGE_FAULTS]);
}

static RISCVException counter_exists(CPURISCVState *env, int csrno)
{
	return RISCV_EXCP_NONE;
}

static RISCVException read_counter(CPURISCVState *env, int csrno, target_ulong *val)
{
	*val = qatomic_read(&counters[csrno - CSR_COUNTERS]);
	return RISCV_EXCP_NONE;
}

static void free_space(gpointer space)
{
	g_hash_table_destroy(space);
}

static void set_keep(Object *obj, const char *name, Error **errp)
{
	riscv_csr_operations ops = { "test_hart_counter", counter_exists, read_counter };
	struct test_hart *hart = RISCV_CPU(obj)->test_hart;
	int i;

	for (i = 0; strcmp(name, keep_names[i]); i++) {
		if (i == KEEP_TABLES) {
			error_setg(errp, "expected nothing, rights, invalid, neighbours or tables");
			return;
		}
	}
	hart->keep = i;
	if (!hart->spaces)
		hart->spaces = g_hash_table_new_full(NULL, NULL, NULL, free_space);
	for (i = 0; i < NR_COUNTERS; i++)
		riscv_set_csr_ops(CSR_COUNTERS + i, &ops);
}

static void set_soft_ad(Object *obj, bool on, Error **errp)
{
	RISCV_CPU(obj)->test_hart->soft_ad = on;
}

void test_hart_init(RISCVCPU *cpu)
{
	cpu->test_hart = g_new0(struct test_hart, 1);
	cpu->test_hart->hart_mask = UINT64_MAX;
	object_property_add_str(OBJECT(cpu), "x-keep", NULL, set_keep);
	object_property_add_uint64_ptr(OBJECT(cpu), "x-keep-harts", &cpu->test_hart->hart_mask,
				       OBJ_PROP_FLAG_READWRITE);
	object_property_add_bool(OBJECT(cpu), "x-soft-ad", NULL, set_soft_ad);
}
