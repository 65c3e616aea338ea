/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A software model of SGX, after the Intel SDM, volume 3D.
 * Documentation/arch/x86/sgx-model.rst has the design and the differences.
 */
#ifndef _X86_SGX_MODEL_H
#define _X86_SGX_MODEL_H

#include <crypto/sha2.h>
#include <linux/sgx_model.h>
#include <linux/spinlock.h>
#include <asm/enclu.h>
#include <asm/sgx.h>
#include <asm/trap_pf.h>
#include <asm/trapnr.h>

/* The parts of the architecture that the driver has no names for. */
#define EACCEPT				0x05
#define EMODPE				0x06
#define EACCEPTCOPY			0x07

#define SGX_INVALID_SIG_STRUCT		1
#define SGX_INVALID_ATTRIBUTE		2
#define SGX_BLKSTATE			3
#define SGX_INVALID_MEASUREMENT		4
#define SGX_NOTBLOCKABLE		5
#define SGX_PG_INVLD			6
#define SGX_INVALID_SIGNATURE		8
#define SGX_MAC_COMPARE_FAIL		9
#define SGX_PAGE_NOT_BLOCKED		10
#define SGX_VA_SLOT_OCCUPIED		12
#define SGX_ENCLAVE_ACT			14
#define SGX_PREV_TRK_INCMPL		17
#define SGX_PG_IS_SECS			18
#define SGX_PAGE_ATTRIBUTES_MISMATCH	19
#define SGX_PAGE_NOT_DEBUGGABLE		21

#define SGX_SECINFO_PENDING		BIT_ULL(3)
#define SGX_SECINFO_MODIFIED		BIT_ULL(4)
#define SGX_SECINFO_PR			BIT_ULL(5)
#define SGX_SECINFO_RW			(SGX_SECINFO_R | SGX_SECINFO_W)
#define SGX_SECINFO_UNACCEPTED		(SGX_SECINFO_PENDING | SGX_SECINFO_MODIFIED)

/* The end of an SSA frame: EXINFO, then GPRSGX. */
struct sgx_ssa_regs {
	u64 fault_address;
	u32 fault_code;
	u32 reserved1;
	u64 gpr[16];
	u64 flags;
	u64 ip;
	u64 outer_sp;
	u64 outer_bp;
	u32 exit_info;
	u32 reserved2;
	u64 fsbase;
	u64 gsbase;
};

static_assert(sizeof(struct sgx_ssa_regs) == SGX_SSA_MISC_EXINFO_SIZE + SGX_SSA_GPRS_SIZE);

/* What the model enumerates in CPUID. */
#define SGX_MODEL_ATTRIBUTES	(SGX_ATTR_DEBUG | SGX_ATTR_MODE64BIT | SGX_ATTR_PRIV_MASK)
#define SGX_MODEL_XFRM		0x3
#define SGX_MODEL_SIZE_BITS	47

/* A leaf returns 0, an SGX error code, or one of these. */
#define SGX_MODEL_GP		(SGX_ENCLS_FAULT_FLAG | X86_TRAP_GP)
#define SGX_MODEL_PF		(SGX_ENCLS_FAULT_FLAG | X86_TRAP_PF)

/**
 * struct sgx_model_stale - addresses whose PTEs may allow more than the EPCM
 * @start:	the first address
 * @end:	the end, which is not above @start if there are none
 * @seq:	names this state, among all states of all enclaves
 */
struct sgx_model_stale {
	unsigned long start;
	unsigned long end;
	u64 seq;
};

/**
 * struct sgx_model_enclave - the contents of a SECS page
 * @base:	SECS.BASEADDR
 * @size:	SECS.SIZE
 * @attributes:	SECS.ATTRIBUTES.FLAGS
 * @miscselect:	SECS.MISCSELECT
 * @ssa_pages:	SECS.SSAFRAMESIZE
 * @id:		ties a swapped-out page to its enclave
 * @children:	pages of the enclave that are in the EPC
 * @hash:	MRENCLAVE so far
 * @epoch:	advanced by ETRACK
 * @inside:	CPUs in the enclave, by the parity of the epoch they entered in
 * @stale:	what the address space @mm_id has yet to revoke
 * @mm_id:	the last address space to enter; others must revoke everything
 *
 * There are no pointers here, since EWB and ELDU move this page like any other.
 */
struct sgx_model_enclave {
	u64 base;
	u64 size;
	u64 attributes;
	u32 miscselect;
	u32 ssa_pages;
	u64 id;
	u64 children;
	struct sha256_state hash;
	u64 epoch;
	unsigned int inside[2];
	struct sgx_model_stale stale;
	u64 mm_id;
};

/**
 * struct sgx_epcm - the EPCM entry of one EPC page
 * @encl:	the enclave of a REG, TCS or TRIM page, else NULL
 * @address:	the page's address in that enclave
 * @flags:	type, permissions and pending states, as in a SECINFO
 * @blocked_at:	the epoch of EBLOCK
 * @changed_at:	the epoch of EMODPR or EMODT
 * @valid:	the page is in use
 * @blocked:	the page is on its way out
 * @busy:	a CPU has entered through this TCS
 * @granted:	some PTE may let user mode at the page
 */
struct sgx_epcm {
	struct sgx_model_enclave *encl;
	u64 address;
	u64 flags;
	u64 blocked_at;
	u64 changed_at;
	bool valid;
	bool blocked;
	bool busy;
	bool granted;
};

/**
 * struct sgx_model_cpu - the SGX state of a logical processor
 * @encl:	the enclave that it runs, or NULL
 * @tcs:	the TCS that it came through
 * @epoch:	the enclave's epoch at that time
 * @aep:	where an asynchronous exit goes
 * @xsave:	the start of the current SSA frame
 * @ssa:	the end of that frame
 * @fsbase:	the FS base of the side that is not running
 * @gsbase:	the same for GS
 * @tlb_mm_id:	the address space of the last TLB flush
 * @tlb_seq:	the &sgx_model_stale.seq of that flush
 * @fault_address: describes the last %SGX_MODEL_PF
 * @fault_code:	its error code
 */
struct sgx_model_cpu {
	struct sgx_model_enclave *encl;
	struct sgx_epcm *tcs;
	u64 epoch;
	unsigned long aep;
	struct fxregs_state *xsave;
	struct sgx_ssa_regs *ssa;
	unsigned long fsbase;
	unsigned long gsbase;
	u64 tlb_mm_id;
	u64 tlb_seq;
	unsigned long fault_address;
	unsigned long fault_code;
};

static inline u64 sgx_model_type(u64 flags)
{
	return flags & SGX_SECINFO_PAGE_TYPE_MASK;
}

static inline bool sgx_epcm_is(const struct sgx_epcm *page, u64 type)
{
	return page->valid && sgx_model_type(page->flags) == type;
}

static inline bool sgx_model_write_only(u64 flags)
{
	return (flags & SGX_SECINFO_RW) == SGX_SECINFO_W;
}

static inline bool sgx_model_in_range(const struct sgx_model_enclave *encl, u64 address)
{
	return address - encl->base < encl->size;
}

/* epcm.c. The lock covers the EPCM and every SECS, so each leaf is atomic. */
extern raw_spinlock_t sgx_model_lock;

bool sgx_epcm_init(unsigned long size);
phys_addr_t sgx_epcm_section(unsigned long *size);
struct sgx_epcm *sgx_epcm_of_pfn(unsigned long pfn);
struct sgx_epcm *sgx_epcm_of(unsigned long kaddr);
void *sgx_epcm_data(const struct sgx_epcm *page);
void sgx_epcm_claim(struct sgx_epcm *page, struct sgx_model_enclave *encl, u64 address,
		    u64 flags);
void sgx_epcm_release(struct sgx_epcm *page);
void sgx_epcm_restricted(struct sgx_epcm *page);
bool sgx_epcm_allows(const struct sgx_epcm *page, const struct sgx_model_enclave *encl,
		     u64 address, u64 flags);
bool sgx_model_tracked(const struct sgx_model_enclave *encl, u64 epoch);
bool sgx_model_read_secinfo(const struct sgx_secinfo *secinfo, u64 *flags);
u64 sgx_model_unique(void);

/* sigstruct.c */
int sgx_model_check_sigstruct(const struct sgx_sigstruct *sigstruct);

/* enclu.c */
int sgx_model_enclu(struct sgx_model_cpu *cpu, struct pt_regs *regs,
		    struct sgx_model_stale *revoked);
void sgx_model_aex(struct sgx_model_cpu *cpu, struct pt_regs *regs, int trapnr);

/* mmu.c */
int sgx_model_epcm_fault(struct sgx_model_cpu *cpu, unsigned long address,
			 unsigned long access);
int sgx_model_translate(struct sgx_model_cpu *cpu, unsigned long address,
			unsigned long access, struct sgx_epcm **page);
int sgx_model_grant(struct sgx_model_cpu *cpu, unsigned long address, unsigned long access);
bool sgx_model_flush(struct sgx_model_cpu *cpu, struct sgx_model_enclave *encl,
		     struct sgx_model_stale *revoked);
void sgx_model_revoke(const struct sgx_model_stale *stale);

/* inject.c. ENCLS leaves go by their own numbers. */
#define SGX_MODEL_ENCLU(leaf)	(EMODT + 1 + (leaf))

struct dentry;

void sgx_model_inject(unsigned int leaf, unsigned int nth, int result);
int sgx_model_injected(unsigned int leaf);
void sgx_model_inject_init(struct dentry *dir);

#endif /* _X86_SGX_MODEL_H */
