// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ways in which swiotlb has failed its users. These run on the free lists too,
 * except where only the bitmap has the cure.
 */

#include "fixture.h"

#ifdef CONFIG_SWIOTLB_BITMAP

/* Packets and pages, of which 1 in 25 joins a ring of 1024. */
TEST(large_maps_fit_after_churn)
{
	static phys_addr_t lasting[1024], brief[32];
	unsigned long room, i;

	boot(.cpus = 8, .nslabs = SLOTS(SZ_64M));
	for (i = 0; i < 100000; i++) {
		phys_addr_t *entry = random() % 25 ? &brief[i % 32] : &lasting[i / 25 % 1024];

		shim_cpu = random() % 8;
		if (*entry)
			unmap(*entry, 0);
		*entry = map(data, random() % 2 ? 1500 : SZ_4K);
		ASSERT_NE(FAILED, *entry);
	}
	room = (SLOTS(SZ_64M) - debugfs("io_tlb_used")) / IO_TLB_SEGSIZE;
	EXPECT_LE(room * 9 / 10, fill(SZ_256K));
}

TEST(maps_above_256k_fit_an_empty_pool)
{
	size_t size;

	boot(.cpus = 256, .nslabs = SLOTS(SZ_64M));
	for (size = SZ_512K; size <= SZ_2M; size *= 2) {
		phys_addr_t addr = map(data, size);

		ASSERT_NE(FAILED, addr);
		memset(phys_to_virt(addr), size / SZ_512K, size);
		unmap(addr, size);
		EXPECT_TRUE(all_are(data, size / SZ_512K, size));
	}
	EXPECT_EQ(0, debugfs("io_tlb_used"));
}

#endif /* CONFIG_SWIOTLB_BITMAP */

/* dma-iommu rounds an allocation up to its granule; the rest is not the caller's. */
TEST(sync_past_the_mapping_writes_nothing)
{
	static const unsigned int align_masks[] = { 0, 0xfff };
	unsigned int i;

	boot(.cpus = 1, .nslabs = 512);
	for (i = 0; i < ARRAY_SIZE(align_masks); i++) {
		phys_addr_t addr = map_aligned(data, 100, align_masks[i]);

		memset(phys_to_virt(addr), 0xee, IO_TLB_SIZE);
		swiotlb_sync_single_for_cpu(dev, addr + 200, 64, DMA_FROM_DEVICE);
		EXPECT_TRUE(all_are(data, 0, SZ_4K));
		EXPECT_EQ(i + 1, shim_warnings);
	}
}

#ifdef CONFIG_SWIOTLB_DYNAMIC
TEST(transient_pool_has_room_for_the_offset)
{
	unsigned int offset;

	boot(.cpus = 1, .nslabs = 128);
	ASSERT_EQ(128, fill(1));
	allow_growth();
	device.parms.min_align_mask = 0xfff;
	for (offset = 0; offset < SZ_4K; offset += 0x200) {
		phys_addr_t addr = map(data + offset, SZ_4K);

		ASSERT_NE(FAILED, addr);
		EXPECT_EQ(offset, addr & 0xfff);
		unmap(addr, 0);
		EXPECT_EQ(128, debugfs("io_tlb_used"));
	}
}
#endif

TEST(full_pool_recovers)
{
	unsigned int i;

	boot(.cpus = 1, .nslabs = 256);
	for (i = 0; i < 159; i++)
		ASSERT_EQ(slot(i), map(data, 1));
	EXPECT_EQ(FAILED, map(data, SZ_256K));
	EXPECT_NE(NULL, strstr(shim_log, "swiotlb buffer is full (sz: 262144 bytes)"));

	for (i = 0; i < 159; i++)
		unmap(slot(i), 0);
	EXPECT_EQ(2, fill(SZ_256K));
}

TEST(scattered_slots_recover)
{
	unsigned int i;

	boot(.cpus = 4, .nslabs = SLOTS(SZ_1G));
	for (i = 0; i < SLOTS(SZ_1G); i++) {
		shim_cpu = i / SLOTS(SZ_256M);
		ASSERT_EQ(slot(i), map(data, 1));
	}
	for (i = 0; i < 724; i++)
		unmap(slot(i * 724), 0);
	EXPECT_EQ(FAILED, map(data, SZ_256K));
	EXPECT_EQ(FAILED, map(data, 3776));

	unmap(slot(725), 0);
	EXPECT_EQ(slot(724), map(data, 3776));
}

/* The second round finds the first one's buffers in the cache. */
TEST(min_align_mask_holds)
{
	static const unsigned int offsets[] = { 0x200, 0x800, 0xa00, 0xe00 };
	unsigned int i;

	boot(.cpus = 1, .nslabs = 4096);
	device.parms.min_align_mask = 0xfff;
	for (i = 0; i < 2 * ARRAY_SIZE(offsets); i++) {
		phys_addr_t addr = map(data + offsets[i % 4], 0x100);

		EXPECT_EQ(offsets[i % 4], addr & 0xfff);
		unmap(addr, 0);
	}
}

TEST(advertised_size_fits_at_every_offset)
{
	unsigned int offset;

	boot(.cpus = 1, .nslabs = 128);
	device.parms.min_align_mask = 0xfff;
	ASSERT_EQ(SZ_256K - SZ_4K, swiotlb_max_mapping_size(dev));
	for (offset = 0; offset < SZ_4K; offset += 31) {
		phys_addr_t addr = map(data + offset, swiotlb_max_mapping_size(dev));

		ASSERT_NE(FAILED, addr);
		unmap(addr, 0);
	}
}

/* CVE-2024-35814 */
TEST(coherent_buffers_are_aligned_and_apart)
{
	struct page *page[3];
	unsigned int i;

	boot(.cpus = 1, .nslabs = 128);
	ASSERT_EQ(0, attach_restricted(SZ_4M));
	ASSERT_NE(FAILED, map(data, 100));
	for (i = 0; i < 3; i++) {
		page[i] = swiotlb_alloc(dev, SZ_8K);
		ASSERT_NE(NULL, page[i]);
		EXPECT_TRUE(IS_ALIGNED(page_to_phys(page[i]), SZ_8K));
		memset(page[i], i + 1, SZ_8K);
	}
	for (i = 0; i < 3; i++) {
		EXPECT_TRUE(all_are(page[i], i + 1, SZ_8K));
		EXPECT_TRUE(swiotlb_free(dev, page[i], SZ_8K));
	}
	EXPECT_EQ(1, debugfs("io_tlb_used"));
}

/* CVE-2022-0854. Each buffer finds another one's bytes in its slots. */
TEST(unwritten_bytes_come_back_unchanged)
{
	unsigned int i;

	boot(.cpus = 1, .nslabs = 128);
	for (i = 1; i < 200; i++) {
		size_t written = i % 2 * 100;
		dma_addr_t addr;

		memset(data, i, SZ_4K);
		addr = swiotlb_map(dev, __pa(data), SZ_4K, DMA_FROM_DEVICE,
				   i % 3 ? 0 : DMA_ATTR_SKIP_CPU_SYNC);
		memset(phys_to_virt(addr), 0xee, written);
		swiotlb_tbl_unmap_single(dev, addr, SZ_4K, DMA_FROM_DEVICE, 0);
		ASSERT_TRUE(all_are(data, 0xee, written));
		ASSERT_TRUE(all_are(data + written, i, SZ_4K - written));
	}
}

/* ath9k polls a descriptor like this. */
TEST(write_survives_sync_for_device)
{
	dma_addr_t addr;

	boot(.cpus = 1, .nslabs = 128);
	addr = swiotlb_map(dev, __pa(data), 256, DMA_FROM_DEVICE, 0);
	swiotlb_sync_single_for_cpu(dev, addr, 256, DMA_FROM_DEVICE);
	memset(phys_to_virt(addr), 0xee, 256);
	swiotlb_sync_single_for_device(dev, addr, 256, DMA_FROM_DEVICE);
	swiotlb_sync_single_for_cpu(dev, addr, 256, DMA_FROM_DEVICE);
	EXPECT_TRUE(all_are(data, 0xee, 256));
}

TEST(padding_slots_are_freed)
{
	phys_addr_t addr;

	boot(.cpus = 1, .nslabs = 128);
	device.parms.min_align_mask = 0xfff;
	addr = map_aligned(data + 0xa00, 0x800, 0xfff);
	EXPECT_EQ(slot(0) + 0xa00, addr);
	EXPECT_EQ(4, debugfs("io_tlb_used"));

	unmap(addr, 0x800);
	device.parms.min_align_mask = 0;
	EXPECT_EQ(128, fill(1));
}

TEST(sync_in_small_steps)
{
	unsigned int done;
	phys_addr_t addr;

	boot(.cpus = 1, .nslabs = 128);
	device.parms.min_align_mask = 0xfff;
	addr = map(data + 0x300, SZ_8K);
	for (done = 0; done < SZ_8K; done++)
		*(u8 *)phys_to_virt(addr + done) = done % 251 + 1;
	for (done = 0; done < SZ_8K; done += 128) {
		swiotlb_sync_single_for_cpu(dev, addr + done, 128, DMA_FROM_DEVICE);
		ASSERT_EQ(0, memcmp(data + 0x300, phys_to_virt(addr), done + 128));
		ASSERT_EQ(0, data[0x300 + done + 128]);
	}
	EXPECT_EQ(0, shim_warnings);
}

#ifdef CONFIG_SWIOTLB_DYNAMIC
/* Only transient pools are smaller than a segment. */
TEST(tiny_pools)
{
	static const unsigned int sizes[] = { 1, 3, 127 };
	unsigned int i;

	boot(.cpus = 1, .nslabs = 128);
	ASSERT_EQ(128, fill(1));
	allow_growth();
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i] * IO_TLB_SIZE;
		phys_addr_t addr = map(data, size);

		ASSERT_NE(FAILED, addr);
		EXPECT_EQ(sizes[i], debugfs("io_tlb_transient_nslabs"));
		memset(phys_to_virt(addr), i + 1, size);
		unmap(addr, size);
		EXPECT_TRUE(all_are(data, i + 1, size));
		rcu_barrier();
	}
}
#endif

TEST(restricted_pool_is_no_power_of_two)
{
	boot(.cpus = 4, .nslabs = 512);
	ASSERT_EQ(0, attach_restricted(9 * SZ_256K));
	EXPECT_EQ(9 * 128, fill(1));
}

TEST(restricted_pool_of_512m)
{
	boot(.cpus = 4, .nslabs = 512);
	ASSERT_EQ(0, attach_restricted(SZ_512M + SZ_256K));
	EXPECT_EQ(SLOTS(SZ_512M + SZ_256K), dev->dma_io_tlb_mem->nslabs);
	EXPECT_NE(FAILED, map(data, SZ_256K));
}

TEST_HARNESS_MAIN
