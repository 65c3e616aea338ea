# SPDX-License-Identifier: GPL-2.0-only
#
# Builds kernel/dma/swiotlb*.c in user space. See Documentation/core-api/swiotlb-bitmap.rst.
#
#   make            the tests, under ASan and UBSan or under TSan
#   make bench      the benchmark; STOCK= names a swiotlb.c to compare with
#   make fuzz       the libFuzzer target, which needs clang

OUTPUT ?= build
TOP := ../../..
SWIOTLB := $(TOP)/kernel/dma/swiotlb.c
STOCK ?= $(SWIOTLB)

# Each is SOURCE-VARIANT. "lists" has the bitmap off, and also takes STOCK=.
TESTS := failures-lists failures-static failures-dynamic \
	pools-static pools-dynamic model-static model-dynamic \
	threads-tsan threads-tsan_dynamic

.PHONY: all bench fuzz clean
all: $(addprefix $(OUTPUT)/,$(TESTS))
bench: $(OUTPUT)/bench
fuzz: $(OUTPUT)/fuzz-clang
clean:
	$(RM) -r $(addprefix $(OUTPUT)/,$(TESTS) bench fuzz-clang include obj)

# shim/kernel.h stands in for these.
EMPTY := $(patsubst %,$(OUTPUT)/include/%.h,trace/events/swiotlb kunit/test-bug $(addprefix linux/, \
	atomic bug cache cc_platform cleanup cpuhotplug cpumask ctype debugfs device dma-direct \
	dma-direction dma-map-ops dma-mapping gfp highmem init io iommu-helper kmsan-checks \
	lockdep memblock minmax mm moduleparam mutex of of_fdt of_reserved_mem percpu pfn \
	preempt prefetch ratelimit rculist rcupdate scatterlist sched seq_file set_memory slab smp spinlock swiotlb \
	workqueue))

$(EMPTY):
	@mkdir -p $(@D) && touch $@

SETUP := Makefile | $(EMPTY)
.SECONDARY:

FLAGS := -std=gnu11 -g -Wall -fno-pie -fno-strict-aliasing -fno-strict-overflow -pthread -MMD -MP \
	-D_GNU_SOURCE -DCONFIG_SWIOTLB -DCONFIG_PHYS_ADDR_T_64BIT -I$(OUTPUT)/include \
	-I$(TOP)/tools/include -I$(TOP)/kernel/dma -include shim/kernel.h $(USERCFLAGS)

vpath %.c shim $(TOP)/tools/lib $(TOP)/kernel/dma $(TOP)/kernel/dma/tests
SHIM := bits boot device memory sync find_bit
BITMAP := $(addprefix swiotlb-,area bitmap cache debugfs space stats)

OURS := -DCONFIG_SWIOTLB_BITMAP -DCONFIG_DEBUG_FS
DYNAMIC := -DCONFIG_SWIOTLB_DYNAMIC
EXTRAS := -DCONFIG_DEBUG_FS -DCONFIG_DMA_RESTRICTED_POOL -DCONFIG_HIGHMEM
ASAN := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -DCONFIG_SHIM_ASAN $(EXTRAS)
TSAN := -O1 -fsanitize=thread -Wno-tsan $(EXTRAS)
# clang 14 takes a guard() for unused, and wants a message in static_assert().
FUZZ := -fsanitize=fuzzer -Wno-unused-variable -Wno-c2x-extensions
# As a distro builds the kernel. Aligned code keeps the variants' luck equal.
FAST := -O2 -fno-tree-vectorize -fstack-protector-strong -falign-functions=64 -DCONFIG_SHIM_BENCH

# Objects for one configuration: $(1) name, $(2) flags, $(3) swiotlb.c, $(4) other sources.
define variant
$(1)-objs := $(patsubst %,$(OUTPUT)/obj/$(1)/%.o,swiotlb $(SHIM) $(4))
$(OUTPUT)/%-$(1) $(OUTPUT)/obj/$(1)/%.o: VARIANT := $(2)
$(OUTPUT)/%-$(1): $(OUTPUT)/obj/$(1)/%.o $$($(1)-objs)
	$$(CC) $$(VARIANT) -no-pie -pthread $$^ -o $$@
$(OUTPUT)/obj/$(1)/swiotlb.o: $(3) $(SETUP)
	$$(call compile,$(3))
$(OUTPUT)/obj/$(1)/%.o: %.c $(SETUP)
	$$(call compile,$$<)
endef
# Without -MT, ccache may name the target by a relative path that make does not match.
compile = mkdir -p $(@D) && $(CC) $(FLAGS) $(VARIANT) -MT $@ -c $(1) -o $@

MODEL := swiotlb-model scenario
$(eval $(call variant,static,$(ASAN) $(OURS),$(SWIOTLB),$(BITMAP) $(MODEL)))
$(eval $(call variant,dynamic,$(ASAN) $(OURS) $(DYNAMIC),$(SWIOTLB),$(BITMAP) $(MODEL)))
$(eval $(call variant,lists,$(ASAN) $(DYNAMIC),$(STOCK),))
$(eval $(call variant,tsan,$(TSAN) $(OURS),$(SWIOTLB),$(BITMAP)))
$(eval $(call variant,tsan_dynamic,$(TSAN) $(OURS) $(DYNAMIC),$(SWIOTLB),$(BITMAP)))
$(eval $(call variant,clang,$(ASAN) $(FUZZ) $(OURS) $(DYNAMIC),$(SWIOTLB), \
	$(BITMAP) $(MODEL)))
$(eval $(call variant,ours,$(FAST) $(OURS),$(SWIOTLB),$(BITMAP) bench-load))
$(eval $(call variant,ours_dynamic,$(FAST) $(OURS) $(DYNAMIC),$(SWIOTLB),$(BITMAP) bench-load))
$(eval $(call variant,stock,$(FAST),$(STOCK),bench-load))
$(eval $(call variant,stock_dynamic,$(FAST) $(DYNAMIC),$(STOCK),bench-load))
$(eval $(call variant,copy,$(FAST) -DCONFIG_COPY_ONLY,$(STOCK),bench-load))

$(OUTPUT)/fuzz-clang: CC := clang

.SECONDEXPANSION:
# Each contestant is a kernel of its own, of which only bench_NAME is visible.
CONTESTANTS := $(patsubst %,$(OUTPUT)/obj/%.o,ours ours_dynamic stock stock_dynamic copy)
$(CONTESTANTS): $(OUTPUT)/obj/%.o: $$($$*-objs)
	$(LD) -r $^ -o $@.all
	objcopy --redefine-sym bench_contestant=bench_$* -G bench_$* $@.all $@

$(OUTPUT)/bench: bench.c bench.h $(CONTESTANTS)
	$(CC) -O2 -g -Wall -no-pie -pthread $(USERCFLAGS) $(filter-out %.h,$^) -o $@

-include $(wildcard $(OUTPUT)/obj/*/*.d)
