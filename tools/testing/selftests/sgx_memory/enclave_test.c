// SPDX-License-Identifier: GPL-2.0
/* What an enclave and its host can observe, on hardware and on the model alike. */

#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include "fixture.h"

#define PATTERN	0x0123456789abcdefUL

static __thread int signals_here;
static unsigned long signals_seen, signal_ip, signal_r12;

static void on_signal(int signal, siginfo_t *info, void *context)
{
	const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

	asm volatile("pcmpeqd %%xmm7, %%xmm7" : : : "xmm7");
	signal_ip = regs[REG_RIP];
	signal_r12 |= regs[REG_R12];
	/* This needs the host's FS base. */
	STORE(signals_seen, ++signals_here);
}

TEST_SGX(signals_interrupt_and_resume)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	struct enclave *encl = &self->encl;
	struct runner runner;
	unsigned long done;
	int i;

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_EQ(sigaction(SIGUSR1, &action, NULL), 0);
	ASSERT_TRUE(runner_start(&runner, encl, 0, JOB_REGISTERS, NULL, PATTERN));

	for (i = 1; i <= 50; i++) {
		pthread_kill(runner.id, SIGUSR1);
		ASSERT_TRUE(EVENTUALLY(LOAD(signals_seen) == i));
		EXPECT_GE(signal_ip - (unsigned long)encl->base, encl->size);
		done = LOAD(runner.job.done);
		ASSERT_TRUE(EVENTUALLY(LOAD(runner.job.done) > done + 1));
	}
	EXPECT_EQ(runner_stop(&runner), 0);
	EXPECT_EQ(signal_r12, 0);
}

TEST_SGX(busy_tcs_and_syscalls_fault)
{
	struct enclave *encl = &self->encl;
	struct runner runner;

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_TRUE(runner_start(&runner, encl, 0, JOB_REGISTERS, NULL, PATTERN));
	EXPECT_EQ(enclave_do(encl, 0, JOB_REGISTERS, NULL, 1, PATTERN), PROTECTION_FAULT);
	EXPECT_EQ(runner_stop(&runner), 0);

	EXPECT_EQ(enclave_do(encl, 1, JOB_SYSCALL, NULL, 1, 0), INVALID_OPCODE);
}

TEST_SGX(killed_inside)
{
	struct job *job = mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct enclave *encl = &self->encl;
	pid_t child;

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	*job = (struct job) { JOB_REGISTERS, NULL, -1UL };
	child = fork();
	if (!child)
		_exit(enclave_run(encl, 0, job));

	EXPECT_TRUE(EVENTUALLY(LOAD(job->done)));
	kill(child, SIGKILL);
	EXPECT_EQ(waitpid(child, NULL, 0), child);

	/* The dead thread does not hold up tracking. */
	ASSERT_EQ(enclave_grow(encl, 1, encl->heap, 2), 0);
	EXPECT_EQ(enclave_trim(encl, 1, encl->heap, 2), 0);
}

TEST_SGX(accept_copy_makes_code)
{
	struct enclave *encl = &self->encl;
	struct job copy = { JOB_ACCEPT_COPY, .count = 1,
			    .value = SGX_SECINFO_REG | SGX_SECINFO_R | SGX_SECINFO_X };
	struct job jump = { JOB_JUMP, .count = 1 };

	ASSERT_EQ(enclave_build(encl, MIB, ENCLAVE_MAP_FIRST), 0);
	copy.source = heap_page(encl, 0);
	copy.addr = heap_page(encl, 1);

	/* jmp *%rsi */
	ASSERT_EQ(enclave_grow(encl, 0, copy.source, 1), 0);
	ASSERT_EQ(enclave_do(encl, 0, JOB_FILL, copy.source, 1, 0xe6ff ^ (long)copy.source), 0);
	ASSERT_EQ(enclave_run(encl, 0, &copy), 0);
	EXPECT_EQ(enclave_do(encl, 0, JOB_JUMP, copy.addr, 1, 0), 0);
	EXPECT_EQ(enclave_do(encl, 1, JOB_STAMP, copy.addr, 1, 0), PAGE_FAULT);

	/* The mapping is executable, but the source is not until the enclave says so. */
	jump.addr = copy.source;
	ASSERT_EQ(enclave_run(encl, 2, &jump), PAGE_FAULT);
	EXPECT_EQ(jump.run.exception_error_code & 0x8003, 0x8001);
	ASSERT_EQ(enclave_do(encl, 0, JOB_EXTEND, copy.source, 1, SGX_SECINFO_X), 0);
	EXPECT_EQ(enclave_resume(&jump), 0);
}

TEST_SGX(host_cannot_widen_permissions)
{
	struct enclave *encl = &self->encl;
	int status;
	pid_t child;

	ASSERT_EQ(enclave_build(encl, PAGE_SIZE, ENCLAVE_STATIC_HEAP), 0);
	ASSERT_EQ(enclave_do(encl, 0, JOB_STAMP, encl->heap, 1, 1), 0);
	ASSERT_EQ(enclave_apply(encl, SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS, encl->heap, 1,
				SGX_SECINFO_R).error, 0);

	/* The child copies page tables that were last used for writing. */
	child = fork();
	if (!child) {
		usleep(100000);
		_exit(enclave_do(encl, 1, JOB_STAMP, encl->heap, 1, 2) != PAGE_FAULT);
	}
	EXPECT_EQ(enclave_do(encl, 0, JOB_CHECK, encl->heap, 1, 1), 0);
	ASSERT_EQ(waitpid(child, &status, 0), child);
	EXPECT_EQ(status, 0);

	ASSERT_EQ(mprotect(encl->heap, PAGE_SIZE, PROT_READ), 0);
	ASSERT_EQ(mprotect(encl->heap, PAGE_SIZE, PROT_READ | PROT_WRITE), 0);
	EXPECT_EQ(enclave_do(encl, 2, JOB_STAMP, encl->heap, 1, 2), PAGE_FAULT);
	EXPECT_EQ(enclave_do(encl, 0, JOB_CHECK, encl->heap, 1, 1), 0);
}

TEST_SGX(touch_from_outside_adds_a_page)
{
	struct enclave *encl = &self->encl;
	long added;

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	added = sgx_stat("eaug");
	EXPECT_EQ(peek(encl->heap), 0xff);
	asm volatile("movb $1, %0" : "=m"(*encl->heap));
	EXPECT_EQ(sgx_stat("eaug"), added + 1);

	ASSERT_EQ(enclave_grow(encl, 0, encl->heap, 1), 0);
	EXPECT_EQ(enclave_do(encl, 0, JOB_CHECK, encl->heap, 1, (long)encl->heap), 0);
}

TEST_SGX(debugger_reads_and_writes)
{
	struct enclave *encl = &self->encl;
	int mem = open("/proc/self/mem", O_RDWR);
	unsigned long word;

	ASSERT_GE(mem, 0);
	ASSERT_EQ(enclave_build(encl, PAGE_SIZE, ENCLAVE_STATIC_HEAP), 0);
	ASSERT_EQ(enclave_do(encl, 0, JOB_FILL, encl->heap, 1, PATTERN), 0);

	ASSERT_EQ(pread(mem, &word, sizeof(word), (off_t)encl->heap + 64), sizeof(word));
	EXPECT_EQ(word, PATTERN ^ (long)encl->heap);
	word++;
	ASSERT_EQ(pwrite(mem, &word, sizeof(word), (off_t)encl->heap), sizeof(word));
	EXPECT_EQ(enclave_do(encl, 0, JOB_CHECK, encl->heap, 1, PATTERN), JOB_MISMATCH);

	/* A page that is pending cannot be debugged. */
	ASSERT_EQ(enclave_mmap(encl, heap_page(encl, 1), PAGE_SIZE, PROT_READ | PROT_WRITE), 0);
	peek(heap_page(encl, 1));
	EXPECT_EQ(pread(mem, &word, sizeof(word), (off_t)heap_page(encl, 1)), -1);
	close(mem);
}

TEST_SGX(counters_follow_one_page)
{
	static const char * const names[] = { "faults", "eaug", "etrack", "ipi_rounds", "zaps" };
	struct enclave *encl = &self->encl;
	long before[ARRAY_SIZE(names)];
	int i;

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_EQ(enclave_do(encl, 0, JOB_REGISTERS, NULL, 1, 0), 0);
	/* The SECS, a version array, the threads and the code. */
	EXPECT_EQ(self->free_pages - sgx_stat("free_pages"), 2 + 2 * NR_THREADS + 1);
	EXPECT_EQ(sgx_stat("va_pages"), 1);

	for (i = 0; i < ARRAY_SIZE(names); i++)
		before[i] = sgx_stat(names[i]);
	ASSERT_EQ(enclave_grow(encl, 0, encl->heap, 1), 0);
	ASSERT_EQ(enclave_trim(encl, 0, encl->heap, 1), 0);
	for (i = 0; i < ARRAY_SIZE(names); i++) {
		EXPECT_EQ(sgx_stat(names[i]), before[i] + 1)
			TH_LOG("in %s", names[i]);
	}
}

TEST_SGX(model_fails_the_nth_call)
{
	static const char * const bad[] = {
		"eaug", "eaug 1", "eaug 0 gp", "eaug -1 gp", "eaug 1 0", "eaug 1 256",
		"eaug 1 gp 2", "eaug x gp", "enope 1 gp", "eenter 1 hold", "eenter 1 7",
	};
	struct job job = { JOB_ACCEPT, NULL, 8, PAGE_SIZE, ACCEPT_NEW };
	struct enclave *encl = &self->encl;
	int i;

	if (!have_model())
		SKIP(return, "needs the model");

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(inject(bad[i]), EINVAL)
			TH_LOG("for '%s'", bad[i]);
	}

	ASSERT_EQ(enclave_build(encl, MIB, 0), 0);
	ASSERT_EQ(madvise(encl->heap, MIB, MADV_RANDOM), 0);
	job.addr = encl->heap;
	ASSERT_EQ(inject("eaug 3 gp\n"), 0);
	EXPECT_EQ(enclave_run(encl, 0, &job), PAGE_FAULT);
	EXPECT_EQ(job.done, 2);
	EXPECT_EQ(enclave_resume(&job), 0);

	ASSERT_EQ(inject("eaccept 1 11"), 0);
	EXPECT_EQ(enclave_grow(encl, 0, heap_page(encl, 8), 1), SGX_NOT_TRACKED);
	ASSERT_EQ(inject("eenter 1 gp"), 0);
	EXPECT_EQ(enclave_grow(encl, 0, heap_page(encl, 8), 1), PROTECTION_FAULT);
	EXPECT_EQ(enclave_grow(encl, 0, heap_page(encl, 8), 1), 0);
}

TEST_HARNESS_MAIN
