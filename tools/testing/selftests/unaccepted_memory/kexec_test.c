// SPDX-License-Identifier: GPL-2.0
/*
 * kexec into unaccepted memory while the workers are busy. This REPLACES THE
 * RUNNING KERNEL with a few instructions that print a line on the first serial
 * port and reset the machine, so it insists on the model.
 *
 * The verdict is on the console: "0 violations at shutdown" from the model,
 * then that line.
 */
#define _GNU_SOURCE
#include <linux/kexec.h>
#include <linux/reboot.h>
#include <sys/reboot.h>
#include <sys/syscall.h>

#include "guest.h"

static const char payload[] =
	"\x48\x8d\x35\x15\x00\x00\x00"	/* lea text(%rip), %rsi */
	"\x66\xba\xf8\x03"		/* mov $0x3f8, %dx */
	"\xac"				/* 1: lodsb */
	"\xee"				/* out %al, %dx */
	"\x3c\x0a"			/* cmp $'\n', %al */
	"\x75\xfa"			/* jne 1b */
	"\x66\xba\xf9\x0c"		/* mov $0xcf9, %dx */
	"\xb0\x06"			/* mov $6, %al */
	"\xee"				/* out %al, %dx */
	"\xf4"				/* 2: hlt */
	"\xeb\xfd"			/* jmp 2b */
	"\x90"				/* nop */
	"payload ran\n";		/* text: */

int main(int argc, char **argv)
{
	struct kexec_segment segment = {
		.buf = payload,
		.bufsz = sizeof(payload),
		.memsz = 2 * CHUNK,
	};
	long before;

	if (argc != 2 || !exists(MODEL) || !exists(AHEAD))
		errx(2, "usage, on the model only: %s UNACCEPTED-ADDRESS", argv[0]);
	segment.mem = (void *)strtoul(argv[1], NULL, 0);

	before = field(STATS, "foreground_bytes");
	if (syscall(SYS_kexec_load, segment.mem, 1, &segment, KEXEC_ARCH_DEFAULT))
		err(1, "kexec_load");
	if (field(STATS, "foreground_bytes") - before < 2 * CHUNK)
		errx(1, "the destination was not accepted");

	set(MODEL "cost_ns", 200000);
	set(AHEAD "background", 1);
	before = field(STATS, "background_bytes");
	while (field(STATS, "background_bytes") == before)
		usleep(1000);

	reboot(LINUX_REBOOT_CMD_KEXEC);
	err(1, "kexec");
}
