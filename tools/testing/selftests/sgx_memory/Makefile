# SPDX-License-Identifier: GPL-2.0
CFLAGS += -O2 -Wall -pthread -isystem ../sgx/model -I../../../include
ASFLAGS += -Wa,--noexecstack,-I../sgx
LDLIBS += -lcrypto -ldl -lm

ifneq ($(filter x86 x86_64,$(or $(ARCH),$(shell uname -m))),)
TEST_GEN_PROGS := $(basename $(wildcard *_test.c))
TEST_GEN_PROGS_EXTENDED := $(basename $(wildcard creep.c *_bench.c))
endif

LOCAL_HDRS := $(wildcard *.h)
EXTRA_CLEAN = $(OUTPUT)/*.o

include ../lib.mk

# Entering and signing an enclave are borrowed from the other SGX tests.
vpath %.c ../sgx
vpath %.S ../sgx
shared := enclave.o enclave_code.o call.o sigstruct.o sign_key.o

$(TEST_GEN_PROGS) $(TEST_GEN_PROGS_EXTENDED): $(addprefix $(OUTPUT)/,$(shared))
$(OUTPUT)/creep $(OUTPUT)/creep_test: $(OUTPUT)/samples.o $(OUTPUT)/trend.o

$(OUTPUT)/%.o: %.c $(LOCAL_HDRS)
	$(CC) $(CFLAGS) -c $< -o $@

$(OUTPUT)/enclave_code.o: enclave_code.S job.h
	$(COMPILE.S) $< -o $@
