// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A RISC-V hart that keeps what it has walked until a fence covers it.
 *
 * QEMU walks the page tables again after every fault, so it cannot show a
 * missing sfence.vma. The privileged specification (Supervisor Memory-
 * Management Fence Instruction) lets a hart cache any entry, invalid ones
 * included, until a fence names it. This file is such a cache, of unlimited
 * size. It holds rights only and can only refuse an access; QEMU's own walk
 * still does the translation.
 *
 *   -cpu rv64,x-keep=MODE      each mode includes the ones before it:
 *     nothing      count traps and fences, keep no entry
 *     rights       a leaf keeps the rights it had when it was first walked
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
#define ALL_RIGHTS	(PAGE_READ | PAGE_WRITE | PAGE_EXEC)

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

static int pte_rights(RISCVCPU *cpu, uint64_t pte)
{
	bool soft_ad = cpu->test_hart->soft_ad;
	int rights = 0;

	if (!(pte & PTE_V) || (soft_ad && !(pte & PTE_A)))
		return 0;
	if ((pte & PTE_R) || ((pte & PTE_X) && (cpu->env.mstatus & MSTATUS_MXR)))
		rights |= PAGE_READ;
	if ((pte & PTE_W) && (!soft_ad || (pte & PTE_D)))
		rights |= PAGE_WRITE;
	if (pte & PTE_X)
		rights |= PAGE_EXEC;
	return rights;
}

static struct entry walk(RISCVCPU *cpu, vaddr addr, int levels)
{
	hwaddr table = get_field(cpu->env.satp, SATP64_PPN) << PGSHIFT;
	struct entry e;

	for (e.level = levels - 1;; e.level--) {
		e.where = table + PTE_BYTES *
			  extract64(addr, PGSHIFT + e.level * LEVEL_BITS, LEVEL_BITS);
		e.pte = read_pte(cpu, e.where);
		if (!e.level || !is_table(e.pte))
			return e;
		table = (e.pte & PTE_PPN_MASK) >> PTE_PPN_SHIFT << PGSHIFT;
	}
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

/* Returns the PAGE_* rights that the hart believes it has at @addr. */
int test_hart_rights(RISCVCPU *cpu, vaddr addr, int mode)
{
	struct test_hart *hart = cpu->test_hart;
	int vm = get_field(cpu->env.satp, SATP64_MODE);
	int level, levels = vm - VM_1_10_SV39 + 3;
	enum keep keep = hart->keep;
	GHashTable *space;
	struct entry e;

	if (!hart->spaces || mode == PRV_M || vm < VM_1_10_SV39 || vm > VM_1_10_SV57)
		return ALL_RIGHTS;
	/* An address that is not canonical faults without a walk. */
	if (sextract64(addr, 0, PGSHIFT + levels * LEVEL_BITS) != addr)
		return ALL_RIGHTS;
	if (cpu->env.mhartid >= 64 || !extract64(hart->hart_mask, cpu->env.mhartid, 1))
		keep = KEEP_NOTHING;

	space = current_space(cpu);
	for (level = 0; level < levels; level++) {
		struct entry *kept = g_hash_table_lookup(space, key(addr, level));

		if (kept)
			return pte_rights(cpu, kept->pte);
	}

	e = walk(cpu, addr, levels);
	if (!(e.pte & PTE_V)) {
		if (keep >= KEEP_INVALID)
			remember(space, addr, &e);
	} else if (keep >= KEEP_RIGHTS && !(e.pte & PTE_G)) {
		remember(space, addr, &e);
	}
	if (keep >= KEEP_NEIGHBOURS && !e.level && (int64_t)addr >= 0)
		prefetch(cpu, space, addr, e.where);
	return pte_rights(cpu, e.pte);
}

static void fence_page(RISCVCPU *cpu, GHashTable *space, vaddr addr)
{
	int level;

	for (level = 0; level < MAX_LEVELS; level++) {
		struct entry *kept = g_hash_table_lookup(space, key(addr, level));

		if (!kept)
			continue;
		if (cpu->test_hart->keep >= KEEP_TABLES && level &&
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
