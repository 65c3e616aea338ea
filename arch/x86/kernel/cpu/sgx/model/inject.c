// SPDX-License-Identifier: GPL-2.0
/* Make a leaf fail, or wait, on its nth call. */

#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/uaccess.h>
#include "model.h"

#define NR_LEAVES	SGX_MODEL_ENCLU(EACCEPTCOPY + 1)

/* In place of a result: wait to be released, then run as usual. */
#define HOLD		(-1)
/* A test that dies must not leave the leaf waiting, nor stall RCU. */
#define HOLD_MAX_MS	15000

static const char * const leaf_names[NR_LEAVES] = {
	[ECREATE]			= "ecreate",
	[EADD]				= "eadd",
	[EINIT]				= "einit",
	[EREMOVE]			= "eremove",
	[EDGBRD]			= "edbgrd",
	[EDGBWR]			= "edbgwr",
	[EEXTEND]			= "eextend",
	[ELDU]				= "eldu",
	[EBLOCK]			= "eblock",
	[EPA]				= "epa",
	[EWB]				= "ewb",
	[ETRACK]			= "etrack",
	[EAUG]				= "eaug",
	[EMODPR]			= "emodpr",
	[EMODT]				= "emodt",
	[SGX_MODEL_ENCLU(EENTER)]	= "eenter",
	[SGX_MODEL_ENCLU(ERESUME)]	= "eresume",
	[SGX_MODEL_ENCLU(EEXIT)]	= "eexit",
	[SGX_MODEL_ENCLU(EACCEPT)]	= "eaccept",
	[SGX_MODEL_ENCLU(EMODPE)]	= "emodpe",
	[SGX_MODEL_ENCLU(EACCEPTCOPY)]	= "eacceptcopy",
};

static struct {
	atomic_t countdown;
	int result;
} plans[NR_LEAVES];

static atomic_t nr_held;
static atomic_t nr_releases;

/* Make the @nth call of @leaf from now return @result. An @nth of 0 cancels. */
void sgx_model_inject(unsigned int leaf, unsigned int nth, int result)
{
	WRITE_ONCE(plans[leaf].result, result);
	/* Pairs with the decrement in sgx_model_injected(). */
	atomic_set_release(&plans[leaf].countdown, nth);
}

/* The caller may be atomic, so this spins. */
static void hold(void)
{
	int releases = atomic_read(&nr_releases);
	int ms;

	/* Fully ordered: whoever sees this and releases us changes @releases. */
	atomic_inc_return(&nr_held);
	for (ms = 0; ms < HOLD_MAX_MS && atomic_read(&nr_releases) == releases; ms++)
		mdelay(1);
	atomic_dec(&nr_held);
}

/* Returns what this call of @leaf must fail with, or 0. */
int sgx_model_injected(unsigned int leaf)
{
	int result;

	if (atomic_dec_if_positive(&plans[leaf].countdown))
		return 0;

	result = READ_ONCE(plans[leaf].result);
	if (result != HOLD)
		return result;

	hold();

	return 0;
}

static int parse_result(unsigned int leaf, const char *text, int *result)
{
	bool is_user = leaf >= SGX_MODEL_ENCLU(0);
	u8 code;

	if (!strcmp(text, "gp")) {
		*result = SGX_MODEL_GP;
	} else if (!strcmp(text, "pf")) {
		*result = SGX_MODEL_PF;
	} else if (!strcmp(text, "hold") && !is_user) {
		*result = HOLD;
	} else {
		if (kstrtou8(text, 0, &code) || !code)
			return -EINVAL;
		if (is_user && leaf != SGX_MODEL_ENCLU(EACCEPT) &&
		    leaf != SGX_MODEL_ENCLU(EACCEPTCOPY))
			return -EINVAL;
		*result = code;
	}

	return 0;
}

static int run_command(const char *line)
{
	char name[16], count[16], what[16], extra;
	int leaf, nth, result;

	if (sysfs_streq(line, "clear")) {
		for (leaf = 0; leaf < NR_LEAVES; leaf++)
			sgx_model_inject(leaf, 0, 0);
		atomic_inc(&nr_releases);
		return 0;
	}

	if (sscanf(line, "%15s %15s %15s %c", name, count, what, &extra) != 3 ||
	    kstrtoint(count, 10, &nth) || nth < 1)
		return -EINVAL;

	for (leaf = 0; leaf < NR_LEAVES; leaf++) {
		if (leaf_names[leaf] && !strcmp(name, leaf_names[leaf]) &&
		    !parse_result(leaf, what, &result)) {
			sgx_model_inject(leaf, nth, result);
			return 0;
		}
	}

	return -EINVAL;
}

static ssize_t inject_write(struct file *file, const char __user *from, size_t size,
			    loff_t *pos)
{
	char line[64] = "";

	if (size >= sizeof(line))
		return -EINVAL;
	if (copy_from_user(line, from, size))
		return -EFAULT;

	return run_command(line) ?: (ssize_t)size;
}

static const struct file_operations inject_fops = {
	.write = inject_write,
};

void __init sgx_model_inject_init(struct dentry *dir)
{
	debugfs_create_file("inject", 0200, dir, NULL, &inject_fops);
	debugfs_create_atomic_t("held", 0400, dir, &nr_held);
}
