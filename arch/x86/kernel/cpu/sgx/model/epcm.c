// SPDX-License-Identifier: GPL-2.0
/* The model's EPC, and the map that says what each of its pages is. */

#include <linux/memblock.h>
#include <linux/mm.h>
#include <linux/string.h>
#include "model.h"

DEFINE_RAW_SPINLOCK(sgx_model_lock);

static struct sgx_epcm *epcm __ro_after_init;
static unsigned long epc_pfn __ro_after_init;
static unsigned long epc_pages __ro_after_init;

bool __init sgx_epcm_init(unsigned long size)
{
	unsigned long map_size = PFN_DOWN(size) * sizeof(*epcm);
	phys_addr_t start;

	/* The kernel needs some memory as well. */
	if (size > memblock_phys_mem_size() / 2)
		return false;

	start = memblock_phys_alloc(size + map_size, PAGE_SIZE);
	if (!start)
		return false;

	epcm = memset(__va(start + size), 0, map_size);
	epc_pfn = PHYS_PFN(start);
	epc_pages = PFN_DOWN(size);

	return true;
}

phys_addr_t sgx_epcm_section(unsigned long *size)
{
	*size = PFN_PHYS(epc_pages);

	return PFN_PHYS(epc_pfn);
}

/* Returns NULL for a page outside the EPC. */
struct sgx_epcm *sgx_epcm_of_pfn(unsigned long pfn)
{
	return pfn - epc_pfn < epc_pages ? &epcm[pfn - epc_pfn] : NULL;
}

/* The EPC is RAM, so memremap() gives the driver its place in the direct map. */
struct sgx_epcm *sgx_epcm_of(unsigned long kaddr)
{
	return sgx_epcm_of_pfn(PFN_DOWN(kaddr - PAGE_OFFSET));
}

void *sgx_epcm_data(const struct sgx_epcm *page)
{
	return __va(PFN_PHYS(epc_pfn + (page - epcm)));
}

/* A number that is never 0 and never repeats. */
u64 sgx_model_unique(void)
{
	static u64 last;

	lockdep_assert_held(&sgx_model_lock);

	return ++last;
}

void sgx_epcm_claim(struct sgx_epcm *page, struct sgx_model_enclave *encl, u64 address,
		    u64 flags)
{
	*page = (struct sgx_epcm) {
		.encl = encl,
		.address = address,
		.flags = flags,
		.valid = true,
	};
	if (encl)
		encl->children++;
}

void sgx_epcm_release(struct sgx_epcm *page)
{
	sgx_epcm_restricted(page);
	if (page->encl)
		page->encl->children--;
	*page = (struct sgx_epcm) { };
}

/*
 * The page now allows less than it did. As on hardware, CPUs that are in the
 * enclave may go on using it until they have left and come back.
 */
void sgx_epcm_restricted(struct sgx_epcm *page)
{
	struct sgx_model_stale *stale;

	if (!page->granted)
		return;

	page->granted = false;
	stale = &page->encl->stale;
	stale->start = min_t(u64, stale->start, page->address);
	stale->end = max_t(u64, stale->end, page->address + PAGE_SIZE);
	stale->seq = sgx_model_unique();
}

/* May @encl use @page at @address, with the type and permissions in @flags? */
bool sgx_epcm_allows(const struct sgx_epcm *page, const struct sgx_model_enclave *encl,
		     u64 address, u64 flags)
{
	return sgx_epcm_is(page, sgx_model_type(flags)) && !page->blocked &&
	       !(page->flags & SGX_SECINFO_UNACCEPTED) &&
	       !(flags & ~page->flags & SGX_SECINFO_PERMISSION_MASK) &&
	       page->encl == encl && page->address == (address & PAGE_MASK);
}

/*
 * Has an ETRACK followed a change made in @epoch, and has every CPU left that
 * was inside at that ETRACK? The next ETRACK fails until they have.
 */
bool sgx_model_tracked(const struct sgx_model_enclave *encl, u64 epoch)
{
	if (encl->epoch == epoch + 1)
		return !encl->inside[epoch & 1];

	return encl->epoch > epoch;
}

/* Returns false if a reserved bit is set. */
bool sgx_model_read_secinfo(const struct sgx_secinfo *secinfo, u64 *flags)
{
	*flags = READ_ONCE(secinfo->flags);

	return !(*flags & SGX_SECINFO_RESERVED_MASK & ~(SGX_SECINFO_UNACCEPTED | SGX_SECINFO_PR)) &&
	       mem_is_zero(secinfo->reserved, sizeof(secinfo->reserved));
}
