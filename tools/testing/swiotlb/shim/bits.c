// SPDX-License-Identifier: GPL-2.0-only
/* Bitmap functions that tools/lib/find_bit.c lacks. */

unsigned long find_last_bit(const unsigned long *map, unsigned long size)
{
	unsigned long mask = BITMAP_LAST_WORD_MASK(size), word = BITS_TO_LONGS(size);

	for (; word--; mask = ~0UL)
		if (map[word] & mask)
			return word * BITS_PER_LONG + __fls(map[word] & mask);
	return size;
}

static __always_inline void assign(unsigned long *map, unsigned int start, unsigned int nbits,
				   unsigned long value)
{
	unsigned long mask = BITMAP_FIRST_WORD_MASK(start);
	unsigned int word = BIT_WORD(start);

	for (; word < BIT_WORD(start + nbits - 1); word++, mask = ~0UL)
		map[word] = (map[word] & ~mask) | (value & mask);
	mask &= BITMAP_LAST_WORD_MASK(start + nbits);
	map[word] = (map[word] & ~mask) | (value & mask);
}

void bitmap_set(unsigned long *map, unsigned int start, unsigned int nbits)
{
	assign(map, start, nbits, ~0UL);
}

void __bitmap_clear(unsigned long *map, unsigned int start, int nbits)
{
	assign(map, start, nbits, 0);
}
