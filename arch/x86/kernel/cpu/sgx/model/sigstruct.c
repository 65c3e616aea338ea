// SPDX-License-Identifier: GPL-2.0
/* EINIT's checks of a SIGSTRUCT's form and of its RSA-3072 signature. */

#include <linux/string.h>
#include "model.h"

#define LIMBS	(SGX_MODULUS_SIZE / sizeof(u64))

/* Little-endian numbers. They are too large for the stack. */
static struct {
	u64 signature[LIMBS];
	u64 modulus[LIMBS];
	u64 quotient[LIMBS];
	u64 power[LIMBS];
	u64 product[2 * LIMBS];
	u64 multiple[2 * LIMBS];
} rsa;

static void multiply(u64 *product, const u64 *a, const u64 *b)
{
	unsigned __int128 sum;
	int i, j;

	memset(product, 0, 2 * SGX_MODULUS_SIZE);
	for (i = 0; i < LIMBS; i++) {
		for (sum = 0, j = 0; j < LIMBS; j++, sum >>= 64) {
			sum += (unsigned __int128)a[i] * b[j] + product[i + j];
			product[i + j] = sum;
		}
		product[i + LIMBS] = sum;
	}
}

/*
 * power = power * signature % modulus. The signer supplies the quotient so that
 * the CPU need not divide. Returns false if it leaves no proper remainder.
 */
static bool raise_power(const u8 *quotient)
{
	__int128 difference = 0;
	int i;

	memcpy(rsa.quotient, quotient, SGX_MODULUS_SIZE);
	multiply(rsa.product, rsa.power, rsa.signature);
	multiply(rsa.multiple, rsa.quotient, rsa.modulus);

	for (i = 0; i < 2 * LIMBS; i++, difference >>= 64) {
		difference += (__int128)rsa.product[i] - rsa.multiple[i];
		rsa.product[i] = difference;
	}
	memcpy(rsa.power, rsa.product, SGX_MODULUS_SIZE);

	return !difference && mem_is_zero(rsa.product + LIMBS, SGX_MODULUS_SIZE);
}

/* Is this @digest, padded by EMSA-PKCS1-v1_5 (RFC 8017) and read backwards? */
static bool is_padded_digest(const u8 *number, const u8 *digest)
{
	static const u8 prefix[] = {
		0x00, 0x30, 0x31, 0x30, 0x0d, 0x06, 0x09, 0x60, 0x86, 0x48,
		0x01, 0x65, 0x03, 0x04, 0x02, 0x01, 0x05, 0x00, 0x04, 0x20,
	};
	const u8 *top = number + SGX_MODULUS_SIZE - 2;
	int i;

	for (i = SHA256_DIGEST_SIZE; i--;)
		if (*number++ != digest[i])
			return false;

	for (i = sizeof(prefix); i--;)
		if (*number++ != prefix[i])
			return false;

	return !memchr_inv(number, 0xff, top - number) && top[0] == 1 && top[1] == 0;
}

static bool is_well_formed(const struct sgx_sigstruct *sig)
{
	const struct sgx_sigstruct_header *header = &sig->header;

	return header->header1[0] == 0x000000e100000006 &&
	       header->header1[1] == 0x0000000000010000 &&
	       header->header2[0] == 0x0000006000000101 &&
	       header->header2[1] == 0x0000000100000060 &&
	       (header->vendor == 0 || header->vendor == 0x8086) &&
	       sig->exponent == 3 &&
	       mem_is_zero(header->reserved1, sizeof(header->reserved1)) &&
	       mem_is_zero(sig->reserved4, sizeof(sig->reserved4));
}

int sgx_model_check_sigstruct(const struct sgx_sigstruct *sig)
{
	u8 digest[SHA256_DIGEST_SIZE];
	struct sha256_state hash;

	lockdep_assert_held(&sgx_model_lock);

	if (!is_well_formed(sig))
		return SGX_INVALID_SIG_STRUCT;

	sha256_init(&hash);
	sha256_update(&hash, (const u8 *)&sig->header, sizeof(sig->header));
	sha256_update(&hash, (const u8 *)&sig->body, sizeof(sig->body));
	sha256_final(&hash, digest);

	memcpy(rsa.modulus, sig->modulus, SGX_MODULUS_SIZE);
	memcpy(rsa.signature, sig->signature, SGX_MODULUS_SIZE);
	memcpy(rsa.power, sig->signature, SGX_MODULUS_SIZE);

	if (!raise_power(sig->q1) || !raise_power(sig->q2) ||
	    !is_padded_digest((u8 *)rsa.power, digest))
		return SGX_INVALID_SIGNATURE;

	return 0;
}
