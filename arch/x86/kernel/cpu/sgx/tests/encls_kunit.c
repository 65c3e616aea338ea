// SPDX-License-Identifier: GPL-2.0
/* The model's system leaves against the SDM. Error codes are the SDM's numbers. */

#include "rig.h"

static int encls(unsigned int leaf, void *rbx, void *rcx, void *rdx)
{
	return __encls_ret_model(leaf, (unsigned long)rbx, rcx, rdx);
}

/* An invalid EPC page, until the test ends. */
static void *free_epc(struct kunit *test)
{
	struct sgx_epc_page *page = sgx_alloc_epc_page(NULL, false);
	struct rig *rig = test->priv;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, page);
	list_add(&page->list, &rig->taken);

	return sgx_get_epc_virt_addr(page);
}

static void *va_page(struct kunit *test)
{
	void *page = free_epc(test);

	KUNIT_ASSERT_EQ(test, __epa(page), 0);

	return page;
}

static void *secs_of(struct rig *rig)
{
	return sgx_get_epc_virt_addr(rig->encl->secs.epc_page);
}

static void ecreate_errors(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct sgx_secs *secs = rig->secs;
	struct sgx_secinfo secinfo = { };
	struct sgx_pageinfo info = { .contents = (u64)secs, .metadata = (u64)&secinfo };
	void *page = free_epc(test);

	EXPECT(encls(ECREATE, (void *)&info + 8, page, NULL), GP);
	EXPECT(__ecreate(&info, page + 8), GP);
	EXPECT(__ecreate(&info, rig->buffer), PF);
	EXPECT_WITH(info.contents, info.contents + 8, __ecreate(&info, page), GP);
	EXPECT_WITH(info.metadata, info.metadata + 8, __ecreate(&info, page), GP);
	EXPECT_WITH(info.addr, PAGE_SIZE, __ecreate(&info, page), GP);
	EXPECT_WITH(info.secs, PAGE_SIZE, __ecreate(&info, page), GP);
	EXPECT_WITH(secinfo.flags, SGX_SECINFO_REG, __ecreate(&info, page), GP);
	EXPECT_WITH(secinfo.reserved[55], 1, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->xfrm, 1, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->miscselect, 2, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->ssa_frame_size, 0, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->size, PAGE_SIZE, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->size, 3 * PAGE_SIZE, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->base, rig->base + PAGE_SIZE, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->base, BIT_ULL(62), __ecreate(&info, page), GP);
	EXPECT_WITH(secs->attributes, secs->attributes | SGX_ATTR_INIT, __ecreate(&info, page), GP);
	EXPECT_WITH(secs->reserved4[0], 1, __ecreate(&info, page), GP);

	EXPECT(__ecreate(&info, page), 0);
	EXPECT(__ecreate(&info, page), PF);
	EXPECT(encls(0x1f, NULL, page, NULL), GP);
}

static void eadd_and_eextend_errors(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct sgx_secinfo secinfo = { RIG_REG_RW };
	struct sgx_pageinfo info = { rig_addr(rig, RIG_HEAP), (u64)rig->buffer, (u64)&secinfo };
	void *page = free_epc(test), *va = va_page(test), *secs;

	rig_add_all(rig);
	secs = secs_of(rig);
	info.secs = (u64)secs;

	EXPECT(__eadd(&info, page + 8), GP);
	EXPECT(__eadd(&info, rig->buffer), PF);
	EXPECT(__eadd(&info, va), PF);
	EXPECT_WITH(info.contents, info.contents + 8, __eadd(&info, page), GP);
	EXPECT_WITH(info.addr, info.addr + 8, __eadd(&info, page), GP);
	EXPECT_WITH(info.addr, rig->base - PAGE_SIZE, __eadd(&info, page), GP);
	EXPECT_WITH(info.addr, rig->base + RIG_SIZE, __eadd(&info, page), GP);
	EXPECT_WITH(info.secs, info.secs + 8, __eadd(&info, page), GP);
	EXPECT_WITH(info.secs, (u64)va, __eadd(&info, page), PF);
	EXPECT_WITH(secinfo.flags, SGX_SECINFO_VA, __eadd(&info, page), GP);
	EXPECT_WITH(secinfo.flags, RIG_REG_RW | BIT(16), __eadd(&info, page), GP);
	EXPECT_WITH(secinfo.flags, SGX_SECINFO_REG | SGX_SECINFO_W, __eadd(&info, page), GP);
	/* The buffer is not zero where a TCS must be. */
	EXPECT_WITH(secinfo.flags, SGX_SECINFO_TCS, __eadd(&info, page), GP);

	EXPECT(__eextend(secs, rig_epc(rig, RIG_DATA) + 128), GP);
	EXPECT(__eextend(va, rig_epc(rig, RIG_DATA)), GP);
	EXPECT(__eextend(rig->buffer, rig_epc(rig, RIG_DATA)), PF);
	EXPECT(__eextend(secs, page), PF);
	EXPECT(__eextend(secs, va), PF);

	/* None of that was measured. */
	rig_sign(rig);
	EXPECT(rig_einit(rig), 0);
	EXPECT(__eadd(&info, page), GP);
	EXPECT(__eextend(secs, rig_epc(rig, RIG_DATA)), GP);
}

static int einit_as(struct rig *rig, const void *key, void *secs)
{
	u64 hash[4];

	sha256(key, SGX_MODULUS_SIZE, (u8 *)hash);
	guard(preempt)();
	sgx_update_lepubkeyhash(hash);

	return __einit(rig->sig, rig->buffer, secs);
}

static int einit(struct rig *rig)
{
	return einit_as(rig, rig->sig->modulus, secs_of(rig));
}

static int seal_and_einit(struct rig *rig)
{
	rig_seal(rig->sig);

	return einit(rig);
}

static void einit_errors(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct sgx_sigstruct *sig = rig->sig;

	rig_add_all(rig);
	rig_sign(rig);
	memset(rig->buffer, 0, PAGE_SIZE);

	EXPECT(__einit((void *)sig + 8, rig->buffer, secs_of(rig)), GP);
	EXPECT(__einit(sig, rig->buffer + 256, secs_of(rig)), GP);
	EXPECT(einit_as(rig, sig->modulus, rig_epc(rig, RIG_DATA)), PF);
	EXPECT_WITH(sig->header.header1[0], 7, einit(rig), 1);
	EXPECT_WITH(sig->header.vendor, 1, einit(rig), 1);
	EXPECT_WITH(sig->exponent, 65537, einit(rig), 1);
	EXPECT_WITH(sig->body.isvsvn, 1, einit(rig), 8);
	EXPECT_WITH(sig->signature[0], 1, einit(rig), 8);
	EXPECT_WITH(sig->modulus[100], sig->modulus[100] ^ 1, einit(rig), 8);
	EXPECT_WITH(sig->q1[0], 1, einit(rig), 8);
	EXPECT_WITH(sig->q2[0], 0, einit(rig), 8);
	EXPECT(einit_as(rig, rig->buffer, secs_of(rig)), 16);
	EXPECT_WITH(sig->body.mrenclave[31], sig->body.mrenclave[31] ^ 1, seal_and_einit(rig), 4);
	EXPECT_WITH(sig->body.attributes_mask, SGX_ATTR_DEBUG, seal_and_einit(rig), 2);
	EXPECT_WITH(sig->body.xfrm_mask, 3, seal_and_einit(rig), 2);

	EXPECT(seal_and_einit(rig), 0);
	EXPECT(einit(rig), GP);
}

static void eremove_and_epa_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	void *page = free_epc(test);

	EXPECT(encls(EPA, (void *)SGX_PAGE_TYPE_REG, page, NULL), GP);
	EXPECT(__epa(page + 8), GP);
	EXPECT(__epa(rig->buffer), PF);
	EXPECT(__epa(rig_epc(rig, RIG_SPARE)), PF);

	EXPECT(__eremove(page + 8), GP);
	EXPECT(__eremove(rig->buffer), PF);
	EXPECT(__eremove(page), 0);
	EXPECT(__eremove(secs_of(rig)), 13);

	/* While a CPU is inside, only a page that it has agreed to trim can go. */
	EXPECT(rig_modify(rig, MODIFY, RIG_SPARE, 1, SGX_PAGE_TYPE_TRIM), 0);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(__eremove(rig_epc(rig, RIG_DATA)), 14);
	EXPECT(__eremove(rig_epc(rig, RIG_SPARE)), 14);
	EXPECT(rig_page_leaf(rig, EACCEPT, RIG_SPARE, RIG_TRIMMED), 0);
	EXPECT(__eremove(rig_epc(rig, RIG_SPARE)), 0);
}

static void debug_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	void *spare = rig_epc(rig, RIG_SPARE), *tcs = rig_epc(rig, RIG_TCS), *va = va_page(test);
	unsigned long value = 1;

	EXPECT(__edbgwr(spare + 8, &value), 0);
	EXPECT(__edbgrd(spare, &value), 0);
	EXPECT(value, 0x5a5a5a5a5a5a5a5a);
	EXPECT(__edbgrd(spare + 8, &value), 0);
	EXPECT(value, 1);

	EXPECT(__edbgrd(spare + 4, &value), GP);
	EXPECT(__edbgwr(spare + 4, &value), GP);
	EXPECT(__edbgrd(rig->buffer, &value), PF);
	EXPECT(__edbgrd(secs_of(rig), &value), PF);
	EXPECT(__edbgrd(free_epc(test), &value), PF);
	EXPECT(__edbgwr(va, &value), PF);
	EXPECT(__edbgwr(tcs + offsetof(struct sgx_tcs, flags), &value), 0);
	EXPECT(__edbgwr(tcs + offsetof(struct sgx_tcs, entry_offset), &value), GP);
	EXPECT(__edbgrd(tcs + 2048, &value), GP);
	EXPECT(__edbgrd(va, &value), 0);
	EXPECT(value, 0);

	EXPECT(rig_fault(rig, RIG_HEAP), 0);
	EXPECT(__edbgrd(rig_epc(rig, RIG_HEAP), &value), 21);
	EXPECT(__edbgwr(rig_epc(rig, RIG_HEAP), &value), 21);
}

static void production_enclave_is_closed(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned long value = 0;

	rig->secs->attributes &= ~SGX_ATTR_DEBUG;
	rig_build(test);
	EXPECT(__edbgrd(rig_epc(rig, RIG_SPARE), &value), GP);
	EXPECT(__edbgwr(rig_epc(rig, RIG_SPARE), &value), GP);
}

static void eblock_and_etrack_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	void *secs = secs_of(rig), *spare = rig_epc(rig, RIG_SPARE);

	EXPECT(__eblock(spare + 8), GP);
	EXPECT(__eblock(rig->buffer), PF);
	EXPECT(__eblock(free_epc(test)), 6);
	EXPECT(__eblock(secs), 18);
	EXPECT(__eblock(va_page(test)), 5);
	EXPECT(__eblock(spare), 0);
	EXPECT(__eblock(spare), 3);

	EXPECT(__etrack(secs + 8), GP);
	EXPECT(__etrack(rig->buffer), PF);
	EXPECT(__etrack(spare), PF);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(__etrack(secs), 0);
	EXPECT(__etrack(secs), 17);
	rig_leave(rig);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(__etrack(secs), 0);
}

/* EWB writes the page's address into @info, and wants it clear. */
static int ewb(struct sgx_pageinfo *info, void *page, void *slot)
{
	info->addr = 0;
	info->secs = 0;

	return __ewb(info, page, slot);
}

static void ewb_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	struct sgx_pcmd *pcmd = (void *)rig->sig;
	struct sgx_pageinfo info = { .contents = (u64)rig->buffer, .metadata = (u64)pcmd };
	void *secs = secs_of(rig), *page = rig_epc(rig, RIG_SPARE), *va = va_page(test);

	EXPECT(ewb(&info, page + 8, va), GP);
	EXPECT(ewb(&info, page, va + 4), GP);
	EXPECT(ewb(&info, va, va), GP);
	EXPECT(ewb(&info, page, secs), PF);
	EXPECT(ewb(&info, page, rig->buffer), PF);
	EXPECT(ewb(&info, free_epc(test), va), PF);
	EXPECT_WITH(info.addr, PAGE_SIZE, __ewb(&info, page, va), GP);
	EXPECT_WITH(info.contents, info.contents + 8, ewb(&info, page, va), GP);
	EXPECT_WITH(info.metadata, info.metadata + 64, ewb(&info, page, va), GP);
	EXPECT(ewb(&info, secs, va), 13);

	/* EBLOCK, then ETRACK, then the exit of each CPU that was inside. */
	EXPECT(__etrack(secs), 0);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(ewb(&info, page, va), 10);
	EXPECT(__eblock(page), 0);
	rig_leave(rig);
	EXPECT(ewb(&info, page, va), 11);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(__etrack(secs), 0);
	EXPECT(ewb(&info, page, va), 11);
	rig_leave(rig);
	KUNIT_ASSERT_EQ(test, rig_enter(rig), 0);
	EXPECT(ewb(&info, page, va), 0);
	EXPECT(info.addr, rig_addr(rig, RIG_SPARE));
	EXPECT(pcmd->secinfo.flags, RIG_REG_RW);

	EXPECT(ewb(&info, va_page(test), va), 12);
}

static void eldu_detects_tampering(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	struct sgx_secinfo secinfo = { };
	struct sgx_pcmd *pcmd = (void *)rig->sig, old_pcmd;
	struct sgx_pageinfo info = { .contents = (u64)rig->secs, .metadata = (u64)&secinfo };
	void *secs = secs_of(rig), *page = rig_epc(rig, RIG_SPARE), *va = va_page(test);
	void *twin = free_epc(test);
	u8 *contents = rig->buffer;

	EXPECT(__ecreate(&info, twin), 0);
	info = (struct sgx_pageinfo) { .contents = (u64)contents, .metadata = (u64)pcmd };
	EXPECT(__eblock(page) ?: __etrack(secs) ?: ewb(&info, page, va), 0);
	info.secs = (u64)secs;

	EXPECT(__eldu(&info, page + 8, va), GP);
	EXPECT(__eldu(&info, page, va + 4), GP);
	EXPECT(__eldu(&info, rig_epc(rig, RIG_DATA), va), PF);
	EXPECT(__eldu(&info, page, secs), PF);
	EXPECT_WITH(info.secs, (u64)va, __eldu(&info, page, va), PF);
	EXPECT_WITH(pcmd->secinfo.flags, SGX_SECINFO_VA, __eldu(&info, page, va), GP);
	EXPECT_WITH(pcmd->secinfo.flags, 9 << 8, __eldu(&info, page, va), GP);

	EXPECT(__eldu(&info, page, va + 8), 9);
	EXPECT_WITH(contents[4095], contents[4095] ^ 1, __eldu(&info, page, va), 9);
	EXPECT_WITH(pcmd->mac[15], pcmd->mac[15] ^ 1, __eldu(&info, page, va), 9);
	EXPECT_WITH(pcmd->secinfo.flags, RIG_REG_RW | SGX_SECINFO_X, __eldu(&info, page, va), 9);
	EXPECT_WITH(info.addr, info.addr + PAGE_SIZE, __eldu(&info, page, va), 9);
	EXPECT_WITH(info.secs, (u64)twin, __eldu(&info, page, va), 9);

	memset(page, 0, PAGE_SIZE);
	EXPECT(__eldu(&info, page, va), 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(page, 0x5a, PAGE_SIZE));

	/* A copy can be loaded once, and an old one not at all. */
	old_pcmd = *pcmd;
	EXPECT(__eldu(&info, free_epc(test), va), 9);
	EXPECT(__eblock(page) ?: __etrack(secs) ?: ewb(&info, page, va), 0);
	info.secs = (u64)secs;
	*pcmd = old_pcmd;
	EXPECT(__eldu(&info, page, va), 9);
}

static void sgx2_needs_einit(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct sgx_pageinfo info = { rig_addr(rig, RIG_HEAP) };
	struct sgx_secinfo secinfo = { SGX_SECINFO_TRIM };

	rig_add_all(rig);
	info.secs = (u64)secs_of(rig);
	EXPECT(__eaug(&info, free_epc(test)), GP);
	EXPECT(__emodpr(&secinfo, rig_epc(rig, RIG_SPARE)), GP);
	EXPECT(__emodt(&secinfo, rig_epc(rig, RIG_SPARE)), GP);
}

static void eaug_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	struct sgx_pageinfo info = { rig_addr(rig, RIG_HEAP), .secs = (u64)secs_of(rig) };
	void *page = memset(free_epc(test), 0xff, PAGE_SIZE);

	EXPECT(__eaug(&info, page + 8), GP);
	EXPECT(__eaug(&info, rig->buffer), PF);
	EXPECT(__eaug(&info, rig_epc(rig, RIG_SPARE)), PF);
	EXPECT_WITH(info.addr, info.addr + 8, __eaug(&info, page), GP);
	EXPECT_WITH(info.addr, rig->base + RIG_SIZE, __eaug(&info, page), GP);
	EXPECT_WITH(info.contents, PAGE_SIZE, __eaug(&info, page), GP);
	EXPECT_WITH(info.secs, (u64)rig_epc(rig, RIG_SPARE), __eaug(&info, page), PF);

	EXPECT(__eaug(&info, page), 0);
	KUNIT_EXPECT_TRUE(test, mem_is_zero(page, PAGE_SIZE));
	EXPECT(__eremove(page), 0);
}

static void emodpr_and_emodt_errors(struct kunit *test)
{
	struct rig *rig = rig_build(test);
	struct sgx_secinfo read = { SGX_SECINFO_R }, trim = { SGX_SECINFO_TRIM };
	void *page = rig_epc(rig, RIG_SPARE), *tcs = rig_epc(rig, RIG_TCS);

	EXPECT(rig_fault(rig, RIG_HEAP), 0);

	EXPECT(encls(EMODPR, (void *)&read + 8, page, NULL), GP);
	EXPECT(__emodpr(&read, page + 8), GP);
	EXPECT_WITH(read.flags, SGX_SECINFO_W, __emodpr(&read, page), GP);
	EXPECT_WITH(read.reserved[0], 1, __emodpr(&read, page), GP);
	EXPECT(__emodpr(&read, free_epc(test)), PF);
	EXPECT(__emodpr(&read, tcs), PF);
	EXPECT(__emodpr(&read, rig_epc(rig, RIG_HEAP)), 20);

	EXPECT(__emodt(&trim, page + 8), GP);
	EXPECT_WITH(trim.flags, SGX_SECINFO_REG, __emodt(&trim, page), GP);
	EXPECT_WITH(trim.flags, SGX_SECINFO_TCS, __emodt(&trim, tcs), PF);
	EXPECT(__emodt(&trim, free_epc(test)), PF);
	EXPECT(__emodt(&trim, secs_of(rig)), PF);
	EXPECT(__emodt(&trim, rig_epc(rig, RIG_HEAP)), 20);

	/* The driver tells from this whether a trim has been accepted. */
	EXPECT(__emodt(&trim, page) ?: __etrack(secs_of(rig)), 0);
	EXPECT(__emodt(&trim, page), PF);
	EXPECT(__emodpr(&read, page), 20);
	rig_accept(rig, RIG_SPARE, 1, RIG_TRIMMED);
	EXPECT(__emodpr(&read, page), PF);
}

static struct kunit_case encls_cases[] = {
	KUNIT_CASE(ecreate_errors),
	KUNIT_CASE(eadd_and_eextend_errors),
	KUNIT_CASE(einit_errors),
	KUNIT_CASE(eremove_and_epa_errors),
	KUNIT_CASE(debug_errors),
	KUNIT_CASE(production_enclave_is_closed),
	KUNIT_CASE(eblock_and_etrack_errors),
	KUNIT_CASE(ewb_errors),
	KUNIT_CASE(eldu_detects_tampering),
	KUNIT_CASE(sgx2_needs_einit),
	KUNIT_CASE(eaug_errors),
	KUNIT_CASE(emodpr_and_emodt_errors),
	{ }
};

static struct kunit_suite encls_suite = {
	.name = "sgx_encls",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = encls_cases,
};

kunit_test_suite(encls_suite);
