// SPDX-License-Identifier: GPL-2.0
/* Start the model, and describe it as CPUID would. */

#define pr_fmt(fmt) "sgx_model: " fmt

#include <linux/cc_platform.h>
#include <linux/cpufeature.h>
#include <linux/debugfs.h>
#include <linux/mm.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <asm/ia32.h>
#include "model.h"

/* Below this, the reclaimer's watermarks leave an enclave no room to run. */
#define MIN_EPC_SIZE	SZ_1M

bool sgx_model_enabled __ro_after_init;

void sgx_model_cpuid(u32 subleaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
	unsigned long size;
	u64 start = sgx_epcm_section(&size);

	*eax = 0;
	*ebx = 0;
	*ecx = 0;
	*edx = 0;

	switch (subleaf) {
	case 0:
		*eax = BIT(0) | boot_cpu_has(X86_FEATURE_SGX2) << 1;
		*ebx = SGX_MISC_EXINFO;
		*edx = SGX_MODEL_SIZE_BITS << 8;
		break;
	case 1:
		*eax = SGX_MODEL_ATTRIBUTES;
		*ecx = SGX_MODEL_XFRM;
		break;
	case SGX_CPUID_EPC:
		/* The low bits of ECX stay 0: this section is not protected. */
		*eax = lower_32_bits(start) | SGX_CPUID_EPC_SECTION;
		*ebx = upper_32_bits(start);
		*ecx = lower_32_bits(size);
		*edx = upper_32_bits(size);
		break;
	}
}

static const char * __init start_model(const char *arg)
{
	unsigned long size;
	char *end;

	size = memparse(arg, &end);
	if ((*end && strcmp(end, ",sgx1")) || size < MIN_EPC_SIZE || !PAGE_ALIGNED(size))
		return "expected a size of at least 1M in whole pages, then at most ',sgx1'";
	if (sgx_model_enabled)
		return "the model has started already";

	/* Ask the CPU, since "nosgx" hides the feature but not the instructions. */
	if (boot_cpu_data.cpuid_level >= 7 && cpuid_ebx(7) & BIT(X86_FEATURE_SGX % 32))
		return "this CPU has SGX";
	if (cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT) || boot_cpu_has(X86_FEATURE_XENPV))
		return "not possible in a confidential or paravirtual guest";
	if (!sgx_epcm_init(size))
		return "not enough memory";

	setup_force_cpu_cap(X86_FEATURE_SGX);
	setup_force_cpu_cap(X86_FEATURE_SGX_LC);
	setup_force_cpu_cap(X86_FEATURE_SGX1);
	if (!*end)
		setup_force_cpu_cap(X86_FEATURE_SGX2);
	/* INT 0x80 and SYSENTER would enter the kernel without an AEX. */
	ia32_disable();
	sgx_model_enabled = true;

	add_taint(TAINT_TEST, LOCKDEP_STILL_OK);
	pr_warn("SGX is a SOFTWARE MODEL with %lu KiB of EPC. It gives enclaves NO confidentiality or integrity.\n",
		size / SZ_1K);

	return NULL;
}

/* This runs while memblock is still in charge, and before CPU features are final. */
static int __init sgx_model_setup(char *arg)
{
	const char *error = start_model(arg);

	if (error)
		pr_err("ignoring '%s': %s\n", arg, error);

	return 1;
}
__setup("sgx_model=", sgx_model_setup);

static int cpuid_show(struct seq_file *m, void *unused)
{
	u32 subleaf, eax, ebx, ecx, edx;

	for (subleaf = 0; subleaf <= SGX_CPUID_EPC; subleaf++) {
		sgx_model_cpuid(subleaf, &eax, &ebx, &ecx, &edx);
		seq_printf(m, "%u %08x %08x %08x %08x\n", subleaf, eax, ebx, ecx, edx);
	}

	return 0;
}
DEFINE_SHOW_ATTRIBUTE(cpuid);

static int __init sgx_model_debugfs_init(void)
{
	struct dentry *dir;

	if (!sgx_model_active())
		return 0;

	dir = debugfs_create_dir("sgx_model", arch_debugfs_dir);
	debugfs_create_file("cpuid", 0400, dir, NULL, &cpuid_fops);
	sgx_model_inject_init(dir);

	return 0;
}
device_initcall(sgx_model_debugfs_init);
