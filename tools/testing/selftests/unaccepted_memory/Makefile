# SPDX-License-Identifier: GPL-2.0
CFLAGS += -O2 -Wall -pthread $(KHDR_INCLUDES)

TEST_GEN_PROGS := accept_test

# These use up all unaccepted memory, replace the kernel, or only measure.
TEST_GEN_PROGS_EXTENDED := exhaust_test kexec_test accept_bench

LOCAL_HDRS := guest.h fixture.h

include ../lib.mk
