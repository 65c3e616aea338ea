// SPDX-License-Identifier: GPL-2.0
/*
 * Count what the driver does to grow, protect and free 64 MiB. The EPC must
 * hold that much. Prints "name value" lines.
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include "faults.h"

#define SIZE		(64 * MIB)
#define NR_PAGES	PAGES(SIZE)

static struct enclave encl;

static void check(long result, const char *what)
{
	if (result)
		errx(1, "%s failed with %ld", what, result);
}

static void rebuild(void)
{
	enclave_destroy(&encl);
	if (enclave_build(&encl, SIZE, 0))
		err(1, "cannot build an enclave");
}

static void accept_all(const char *name, long step)
{
	long faults = faults_to_accept(&encl, heap_page(&encl, step < 0 ? NR_PAGES - 1 : 0),
				       NR_PAGES, step);

	check(faults < 0, name);
	printf("%s %ld\n", name, faults);
}

static void touch_at_random(void)
{
	long free_pages = sgx_stat("free_pages"), result;
	unsigned short seed[3] = { 1, 2, 3 };
	size_t touched = 0;

	while (touched < NR_PAGES / 100) {
		result = enclave_grow(&encl, 0, heap_page(&encl, nrand48(seed) % NR_PAGES), 1);
		check(result == SGX_PAGE_ATTRIBUTES_MISMATCH ? 0 : result, "sparse");
		touched += !result;
	}
	printf("sparse %ld\n", free_pages - sgx_stat("free_pages"));
}

/* One ioctl over the whole heap, then the enclave's acceptance of it, if any. */
static void change_all(const char *name, unsigned long cmd, unsigned long arg,
		       unsigned long accept)
{
	long tracks = sgx_stat("etrack"), rounds = sgx_stat("ipi_rounds"), zaps = sgx_stat("zaps");

	check(enclave_apply(&encl, cmd, encl.heap, NR_PAGES, arg).error, name);
	printf("%s.etrack %ld\n%s.ipi_rounds %ld\n%s.zaps %ld\n", name, sgx_stat("etrack") - tracks,
	       name, sgx_stat("ipi_rounds") - rounds, name, sgx_stat("zaps") - zaps);
	if (accept)
		check(enclave_do(&encl, 0, JOB_ACCEPT, encl.heap, NR_PAGES, accept), name);
}

int main(void)
{
	if (!have_sgx2() || sgx_stat("free_pages") < (long)(NR_PAGES + NR_PAGES / 16))
		errx(4, "needs SGX2, CONFIG_X86_SGX_STATS and 68 MiB of free EPC");

	rebuild();
	touch_at_random();

	rebuild();
	check(madvise(encl.heap, SIZE, MADV_WILLNEED), "madvise");
	accept_all("willneed", 1);

	rebuild();
	accept_all("ahead-down", -1);

	rebuild();
	accept_all("ahead-up", 1);
	change_all("protect", SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS, SGX_SECINFO_R,
		   ACCEPT_RESTRICTED(SGX_SECINFO_R));
	change_all("trim", SGX_IOC_ENCLAVE_MODIFY_TYPES, SGX_PAGE_TYPE_TRIM, ACCEPT_TRIMMED);
	change_all("remove", SGX_IOC_ENCLAVE_REMOVE_PAGES, 0, 0);

	return 0;
}
