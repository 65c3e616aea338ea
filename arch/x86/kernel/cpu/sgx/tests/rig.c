// SPDX-License-Identifier: GPL-2.0

#include <linux/anon_inodes.h>
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/mman.h>
#include "rig.h"

#define PROT_RW		(PROT_READ | PROT_WRITE)

static void *alloc_zeroed_page(struct kunit *test)
{
	void *page = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, page);

	return page;
}

static unsigned long map_anonymous(struct kunit *test, unsigned long size)
{
	unsigned long addr = kunit_vm_mmap(test, NULL, 0, size, PROT_RW,
					   MAP_PRIVATE | MAP_ANONYMOUS, 0);

	KUNIT_ASSERT_TRUE(test, addr && !IS_ERR_VALUE(addr));

	return addr;
}

int rig_init(struct kunit *test)
{
	unsigned long epc_size;
	struct rig *rig;
	int ms;

	sgx_epcm_section(&epc_size);
	if (!sgx_model_active() || epc_size < RIG_SIZE)
		kunit_skip(test, "needs sgx_model=8M or more");

	/* ksgxd may still be handing out the EPC. */
	for (ms = 0; sgx_stat_read(SGX_STAT_FREE_PAGES) < PFN_DOWN(epc_size) && ms < 10000; ms++)
		fsleep(1000);

	rig = alloc_zeroed_page(test);
	rig->test = test;
	INIT_LIST_HEAD(&rig->taken);
	rig->free_pages = sgx_stat_read(SGX_STAT_FREE_PAGES);
	rig->secs = alloc_zeroed_page(test);
	rig->sig = alloc_zeroed_page(test);
	rig->buffer = alloc_zeroed_page(test);
	rig->user = map_anonymous(test, 2 * PAGE_SIZE);
	rig->base = ALIGN(map_anonymous(test, 2 * RIG_SIZE), RIG_SIZE);

	rig->secs->base = rig->base;
	rig->secs->size = RIG_SIZE;
	rig->secs->ssa_frame_size = 1;
	rig->secs->attributes = SGX_ATTR_MODE64BIT | SGX_ATTR_DEBUG;
	rig->secs->xfrm = 3;

	rig->file = anon_inode_getfile("sgx_enclave", &sgx_encl_fops, NULL, O_RDWR);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig->file);
	KUNIT_ASSERT_EQ(test, sgx_encl_fops.open(file_inode(rig->file), rig->file), 0);
	rig->encl = rig->file->private_data;
	test->priv = rig;

	return 0;
}

static void free_pages_on(struct list_head *list)
{
	struct sgx_epc_page *page, *next;

	list_for_each_entry_safe(page, next, list, list) {
		list_del(&page->list);
		sgx_encl_free_epc_page(page);
	}
}

void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned int leaf;
	int ms;

	if (!rig)
		return;

	for (leaf = 0; leaf <= SGX_MODEL_ENCLU(EACCEPTCOPY); leaf++)
		sgx_model_inject(leaf, 0, 0);
	if (rig->cpu.encl)
		rig_leave(rig);
	free_pages_on(&rig->taken);
	fput(rig->file);

	/* The mapping went with the test's thread, and takes a while to let go. */
	for (ms = 0; ms < 10000; ms++) {
		if (sgx_stat_read(SGX_STAT_FREE_PAGES) == rig->free_pages &&
		    !sgx_stat_read(SGX_STAT_VA_PAGES))
			break;
		fsleep(1000);
	}
	KUNIT_EXPECT_EQ(test, sgx_stat_read(SGX_STAT_FREE_PAGES), rig->free_pages);
	KUNIT_EXPECT_EQ(test, sgx_stat_read(SGX_STAT_VA_PAGES), 0);
}

static u64 to_user(struct rig *rig, unsigned long offset, const void *data, size_t size)
{
	KUNIT_ASSERT_EQ(rig->test, copy_to_user((void __user *)rig->user + offset, data, size), 0);

	return rig->user + offset;
}

static int call_ioctl(struct rig *rig, unsigned int cmd, void *arg)
{
	int ret = sgx_ioctl(rig->file, cmd, to_user(rig, PAGE_SIZE, arg, _IOC_SIZE(cmd)));

	KUNIT_ASSERT_EQ(rig->test, copy_from_user(arg, (void __user *)rig->user + PAGE_SIZE,
						  _IOC_SIZE(cmd)), 0);

	return ret;
}

int rig_create(struct rig *rig)
{
	struct sgx_enclave_create create = { to_user(rig, 0, rig->secs, PAGE_SIZE) };
	struct {
		char tag[8];
		u32 ssa_frame_size;
		u64 size;
		u8 zeroes[44];
	} __packed record = { "ECREATE", 1, RIG_SIZE };

	sha256_init(&rig->hash);
	sha256_update(&rig->hash, (u8 *)&record, sizeof(record));

	return call_ioctl(rig, SGX_IOC_ENCLAVE_CREATE, &create);
}

int rig_add(struct rig *rig, unsigned long page)
{
	struct sgx_secinfo secinfo = { page == RIG_TCS ? SGX_SECINFO_TCS : RIG_REG_RW };
	struct sgx_enclave_add_pages add = {
		.offset = page * PAGE_SIZE,
		.length = PAGE_SIZE,
		.secinfo = to_user(rig, PAGE_SIZE + 512, &secinfo, sizeof(secinfo)),
		.flags = SGX_PAGE_MEASURE,
	};
	struct {
		char tag[8];
		u64 offset;
		u64 secinfo[6];
	} record = { "EADD", add.offset, { secinfo.flags } };
	struct sgx_tcs *tcs = memset(rig->buffer, 0, PAGE_SIZE);
	int ret, i;

	if (page == RIG_TCS) {
		tcs->ssa_offset = RIG_SSA * PAGE_SIZE;
		tcs->nr_ssa_frames = 1;
		tcs->entry_offset = RIG_ENTRY;
	} else if (page == RIG_SPARE) {
		memset(rig->buffer, 0x5a, PAGE_SIZE);
	}
	add.src = to_user(rig, 0, rig->buffer, PAGE_SIZE);
	ret = call_ioctl(rig, SGX_IOC_ENCLAVE_ADD_PAGES, &add);
	if (ret)
		return ret;

	sha256_update(&rig->hash, (u8 *)&record, sizeof(record));
	for (i = 0; i < PAGE_SIZE; i += 256) {
		record = (typeof(record)) { "EEXTEND", add.offset + i };
		sha256_update(&rig->hash, (u8 *)&record, sizeof(record));
		sha256_update(&rig->hash, rig->buffer + i, 256);
	}

	return 0;
}

void rig_add_all(struct rig *rig)
{
	int page;

	KUNIT_ASSERT_EQ(rig->test, rig_create(rig), 0);
	for (page = 0; page < RIG_HEAP; page++)
		KUNIT_ASSERT_EQ(rig->test, rig_add(rig, page), 0);
}

/*
 * Sign without a private key, by choosing the public one to fit. If the
 * signature is 2^1024 and the modulus is 2^3072 - M, then the cube of the
 * signature leaves the remainder M.
 */
void rig_seal(struct sgx_sigstruct *sig)
{
	static const u8 sha256_id[] = "\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02"
				      "\x01\x05\x00\x04\x20";
	u8 message[SGX_MODULUS_SIZE] = { 0, 1 };
	u8 *digest = message + sizeof(message) - SHA256_DIGEST_SIZE;
	u8 *id = digest - (sizeof(sha256_id) - 1);
	struct sha256_state hash;
	unsigned int carry, i;

	memset(message + 2, 0xff, id - message - 3);
	memcpy(id, sha256_id, digest - id);
	sha256_init(&hash);
	sha256_update(&hash, (u8 *)&sig->header, sizeof(sig->header));
	sha256_update(&hash, (u8 *)&sig->body, sizeof(sig->body));
	sha256_final(&hash, digest);

	for (carry = 1, i = 0; i < SGX_MODULUS_SIZE; i++, carry >>= 8) {
		carry += 0xff - message[SGX_MODULUS_SIZE - 1 - i];
		sig->modulus[i] = carry;
	}
	sig->signature[1024 / 8] = 1;
	sig->q2[0] = 1;
}

void rig_sign(struct rig *rig)
{
	struct sgx_sigstruct *sig = memset(rig->sig, 0, sizeof(*sig));
	struct sha256_state hash = rig->hash;

	memcpy(sig->header.header1, "\6\0\0\0\xe1\0\0\0\0\0\1\0\0\0\0\0", 16);
	memcpy(sig->header.header2, "\1\1\0\0\x60\0\0\0\x60\0\0\0\1\0\0\0", 16);
	sig->exponent = 3;
	sha256_final(&hash, sig->body.mrenclave);
	rig_seal(sig);
}

int rig_einit(struct rig *rig)
{
	struct sgx_enclave_init init = { to_user(rig, 0, rig->sig, sizeof(*rig->sig)) };

	return call_ioctl(rig, SGX_IOC_ENCLAVE_INIT, &init);
}

struct rig *rig_build(struct kunit *test)
{
	struct rig *rig = test->priv;
	int page;

	rig_add_all(rig);
	rig_sign(rig);
	KUNIT_ASSERT_EQ(test, rig_einit(rig), 0);
	KUNIT_ASSERT_EQ(test, vm_mmap(rig->file, rig->base, RIG_SIZE, PROT_RW,
				      MAP_SHARED | MAP_FIXED, 0), rig->base);
	/* Each fault is to be for one page. */
	KUNIT_ASSERT_EQ(test, do_madvise(current->mm, rig->base, RIG_SIZE, MADV_RANDOM), 0);
	for (page = 0; page < RIG_HEAP; page++)
		KUNIT_ASSERT_EQ(test, rig_fault(rig, page), 0);

	return rig;
}

int rig_modify(struct rig *rig, unsigned int cmd, unsigned long page, unsigned long pages,
	       u64 arg)
{
	union {
		/* Permissions go in a structure of the same shape. */
		struct sgx_enclave_modify_types modify;
		struct sgx_enclave_remove_pages remove;
	} request = { .modify = { page * PAGE_SIZE, pages * PAGE_SIZE, arg } };
	int ret = call_ioctl(rig, cmd, &request);

	rig->result = request.modify.result;
	rig->count = PFN_DOWN(cmd == SGX_IOC_ENCLAVE_REMOVE_PAGES ? request.remove.count :
								    request.modify.count);

	return ret;
}

int rig_fault(struct rig *rig, unsigned long page)
{
	bool unlocked = false;
	int ret;

	mmap_read_lock(current->mm);
	ret = fixup_user_fault(current->mm, rig_addr(rig, page), 0, &unlocked);
	mmap_read_unlock(current->mm);

	return ret;
}

void *rig_epc(struct rig *rig, unsigned long page)
{
	struct sgx_encl_page *entry;

	entry = xa_load(&rig->encl->page_array, PFN_DOWN(rig_addr(rig, page)));

	return entry && entry->epc_page ? sgx_get_epc_virt_addr(entry->epc_page) : NULL;
}

/* Take EPC pages until the reclaimer has got to this one, then give them back. */
void rig_swap_out(struct rig *rig, unsigned long page)
{
	struct sgx_epc_page *taken;
	LIST_HEAD(hoard);

	while (rig_epc(rig, page)) {
		taken = sgx_alloc_epc_page(NULL, true);
		if (IS_ERR(taken))
			fsleep(1000);
		else
			list_add(&taken->list, &hoard);
	}
	free_pages_on(&hoard);

	/* Let ksgxd finish its batch, which holds references to the enclave. */
	while (kref_read(&rig->encl->refcount) > 2)
		fsleep(1000);
}

int rig_enclu(struct rig *rig, unsigned int leaf, unsigned long rbx, unsigned long rcx)
{
	struct sgx_model_stale revoked = { };
	int ret;

	rig->regs.ax = leaf;
	rig->regs.bx = rbx;
	rig->regs.cx = rcx;

	do {
		scoped_guard(irqsave)
			ret = sgx_model_enclu(&rig->cpu, &rig->regs, &revoked);
		if (ret == -ESTALE)
			sgx_model_revoke(&revoked);
	} while (ret < 0);

	return ret;
}

int rig_enter(struct rig *rig)
{
	return rig_enclu(rig, EENTER, rig_addr(rig, RIG_TCS), rig->user);
}

void rig_leave(struct rig *rig)
{
	KUNIT_EXPECT_EQ(rig->test, rig_enclu(rig, EEXIT, rig->user, 0), 0);
}

int rig_page_leaf(struct rig *rig, unsigned int leaf, unsigned long page, u64 flags)
{
	*(u64 *)rig_epc(rig, RIG_DATA) = flags;

	return rig_enclu(rig, leaf, rig_addr(rig, RIG_DATA), rig_addr(rig, page)) ?:
	       leaf == EMODPE ? 0 : rig->regs.ax;
}

void rig_accept(struct rig *rig, unsigned long page, unsigned long pages, u64 flags)
{
	KUNIT_ASSERT_EQ(rig->test, rig_enter(rig), 0);
	for (; pages; pages--, page++) {
		KUNIT_ASSERT_EQ(rig->test, rig_fault(rig, page), 0);
		KUNIT_ASSERT_EQ(rig->test, rig_page_leaf(rig, EACCEPT, page, flags), 0);
	}
	rig_leave(rig);
}
