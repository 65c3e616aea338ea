/* SPDX-License-Identifier: GPL-2.0 */
/* The test enclave. It runs the struct job in %rdi, and needs no stack. */

#include "job.h"

#define OP	0(%r10)
#define ADDR	8(%r10)
#define COUNT	16(%r10)
#define STEP	24(%r10)
#define VALUE	32(%r10)
#define SOURCE	40(%r10)
#define DONE	48(%r10)
#define RESULT	56(%r10)
#define STOP	64(%r10)

/* Each thread keeps its SECINFO in the unused middle of its SSA page. */
#define SECINFO	2048

	.section .rodata
	.balign	4096
	.globl	enclave_code
enclave_code:
	mov	%rcx, %r8
	lea	(NR_THREADS * 4096 + SECINFO)(%rbx), %r9
	mov	%rdi, %r10
	mov	ADDR, %r11
	mov	VALUE, %r12
	mov	%r12, (%r9)
	movq	%r12, %xmm7
	xor	%eax, %eax

.Lpage:
	mov	DONE, %rdx
	cmp	COUNT, %rdx
	jae	.Lexit
	cmpq	$0, STOP
	jne	.Lexit

	mov	OP, %rdx
	mov	%r12, %rsi
	xor	%r11, %rsi
	cmp	$JOB_FILL, %edx
	jb	.Lenclu
	je	.Lfill
	cmp	$JOB_CHECK, %edx
	jb	.Lstamp
	je	.Lcheck
	cmp	$JOB_SYSCALL, %edx
	jb	.Lregisters
	je	.Lsyscall
	lea	.Lnext(%rip), %rsi
	jmp	*%r11

.Lenclu:
	mov	%edx, %eax
	mov	%r9, %rbx
	mov	%r11, %rcx
	mov	SOURCE, %rdx
	enclu
	cmpq	$JOB_EXTEND, OP
	je	.Lnext
	test	%eax, %eax
	jnz	.Lexit
	jmp	.Lnext

.Lfill:
	mov	%rsi, %rax
	mov	%r11, %rdi
	mov	$512, %ecx
	rep stosq
	jmp	.Lnext

.Lstamp:
	mov	%rsi, (%r11)
	mov	%rsi, 4088(%r11)
	jmp	.Lnext

.Lcheck:
	cmp	%rsi, (%r11)
	jne	.Lmismatch
	cmp	%rsi, 4088(%r11)
	jne	.Lmismatch
	jmp	.Lnext

.Lregisters:
	movq	%xmm7, %rsi
	cmp	VALUE, %rsi
	jne	.Lmismatch
	cmp	%rsi, %r12
	jne	.Lmismatch
	cmp	%fs:SECINFO, %rsi
	jne	.Lmismatch
	cmp	%gs:SECINFO, %rsi
	jne	.Lmismatch
	jmp	.Lnext

.Lsyscall:
	mov	$39, %eax		/* getpid */
	syscall

.Lnext:
	xor	%eax, %eax
	add	STEP, %r11
	incq	DONE
	jmp	.Lpage

.Lmismatch:
	mov	$JOB_MISMATCH, %eax
.Lexit:
	mov	%rax, RESULT
	mov	%r8, %rbx
	mov	$4, %eax		/* EEXIT */
	enclu

	.balign	4096
