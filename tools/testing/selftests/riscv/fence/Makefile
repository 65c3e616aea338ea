# SPDX-License-Identifier: GPL-2.0

CFLAGS += -pthread

TEST_GEN_PROGS := fence_modes fence_recovery fence_shootdown fence_stress
TEST_GEN_PROGS_EXTENDED := fence_bench
LOCAL_HDRS += fence_util.h fence_backing.h

include ../../lib.mk
