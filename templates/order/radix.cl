// Stable sorts by digits: of a tile by one byte on a GPU, and of a whole row on a CPU.

// @helper split_tile u32 u64
// Orders the tile of a group of 256 by four bits of its keys. A work-item counts its own digits, two
// 16-bit counts to a word, and a scan of all counts gives each item its place. The counts borrow the
// positions' memory, and `sums` has 272 words.
__attribute__((always_inline)) void clk_split_tile(local $E *keys, local uint *positions,
                                                   local uint *sums, uint shift) {
  const uint item = get_local_id(0), raked = clk_spread(item * 8);
  local uint *counts = positions, *own = counts + clk_spread(item);
  const uint apart = clk_spread(256);
  $E key[$N];
  uint position[$N], earlier[$N];
  barrier(CLK_LOCAL_MEM_FENCE);
  clk_take_own(keys, positions, key, position);
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int word = 0; word < 8; ++word)
    own[word * apart] = 0;
#pragma unroll
  for (int i = 0; i < $N; ++i) {
    const uint digit = key[i] >> shift;
    earlier[i] = own[(digit & 7) * apart];
    own[(digit & 7) * apart] = earlier[i] + (digit & 8 ? 0x10000 : 1);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  uint sum = 0;
#pragma unroll
  for (int word = 0; word < 8; ++word)
    sum += counts[raked + word];
  sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < 16) {
    uint running = 0;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const uint one = sums[item * 16 + i];
      sums[item * 16 + i] = running;
      running += one;
    }
    sums[256 + item] = running;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  // The digits of the high halves come after all those of the low halves.
  uint before = sums[item];
#pragma unroll
  for (uint i = 0; i < 16; ++i)
    before += (sums[256 + i] << 16) + (i < item / 16 ? sums[256 + i] : 0);
#pragma unroll
  for (int word = 0; word < 8; ++word) {
    const uint one = counts[raked + word];
    counts[raked + word] = before;
    before += one;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int i = 0; i < $N; ++i) {
    const uint digit = key[i] >> shift, both = earlier[i] + own[(digit & 7) * apart];
    earlier[i] = digit & 8 ? both >> 16 : both & 0xffff;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int i = 0; i < $N; ++i) {
    keys[clk_spread(earlier[i])] = key[i];
    positions[clk_spread(earlier[i])] = position[i];
  }
}

// @helper sort_by_bytes u32 u64 cpu
// Orders the items by their keys. The arrays have room for as many again.
void clk_sort_by_bytes($E *keys, uint *positions, uint count) {
  uint starts[$BITS / 8][256] = {{0}};
  for (uint i = 0; i < count; ++i)
    for (int digit = 0; digit < $BITS / 8; ++digit)
      ++starts[digit][(uchar)(keys[i] >> 8 * digit)];
  size_t from = 0;
  for (int digit = 0; digit < $BITS / 8; ++digit) {
    uint *next = starts[digit], place = count - from;
    if (next[(uchar)(keys[0] >> 8 * digit)] == count)
      continue;
    for (int value = 0; value < 256; ++value) {
      const uint found = next[value];
      next[value] = place;
      place += found;
    }
    for (size_t i = from; i < from + count; ++i) {
      const $E key = keys[i];
      const uint to = next[(uchar)(key >> 8 * digit)]++;
      keys[to] = key;
      positions[to] = positions[i];
    }
    from = count - from;
  }
  for (size_t i = 0; i < from; ++i) {
    keys[i] = keys[from + i];
    positions[i] = positions[from + i];
  }
}

// @helper sort_tile u32 u64 cpu
// Puts the `kept` least of the items first, in order. Insertion does all of it for a few items, and
// after a sort by keys it only mends the order of ties.
void clk_sort_tile($E *keys, uint *positions, uint count, uint kept) {
  if (kept > $BITS * 3 / 2)
    clk_sort_by_bytes(keys, positions, count);
  for (uint i = 1; i < count && kept > 0; ++i) {
    const $E key = keys[i];
    const uint position = positions[i];
    uint place = min(i, kept);
    for (; place > 0 && clk_precedes(key, position, keys[place - 1], positions[place - 1]); --place) {
      keys[place] = keys[place - 1];
      positions[place] = positions[place - 1];
    }
    keys[place] = key;
    positions[place] = position;
  }
}
