# SPDX-License-Identifier: GPL-2.0
CFLAGS += -O2 -Wall -pthread $(KHDR_INCLUDES)

TEST_GEN_PROGS := bounce_test

include ../lib.mk
