// Sorts rows that fit a tile. An item is a key and its position, and no two compare equal, so the
// order in which they arrive does not matter. The width is the items that a work-item holds.

// @helper precedes u32
bool clk_precedes(uint key, uint position, uint other_key, uint other_position) {
  return upsample(key, position) < upsample(other_key, other_position);
}

// @helper precedes u64
bool clk_precedes(ulong key, uint position, ulong other_key, uint other_position) {
  return (key < other_key) | ((key == other_key) & (position < other_position));
}

// @helper spread u32 u64
// A tile leaves a gap after every 32 items, so that work-items' runs start in different banks.
uint clk_spread(uint place) { return place + (place >> 5); }

// @helper take_own u32 u64
__attribute__((always_inline)) void clk_take_own(local $E *keys, local uint *positions, $E *key,
                                                 uint *position) {
  const uint first = clk_spread(get_local_id(0) * $N);
#pragma unroll
  for (int i = 0; i < $N; ++i) {
    key[i] = keys[first + i];
    position[i] = positions[first + i];
  }
}

// @helper put_own u32 u64
__attribute__((always_inline)) void clk_put_own(local $E *keys, local uint *positions, $E *key,
                                                uint *position) {
  const uint first = clk_spread(get_local_id(0) * $N);
#pragma unroll
  for (int i = 0; i < $N; ++i) {
    keys[first + i] = key[i];
    positions[first + i] = position[i];
  }
}

// @helper sort_own u32 u64
// Batcher's odd-even merge network.
__attribute__((always_inline)) void clk_sort_own($E *key, uint *position) {
#pragma unroll
  for (int level = 0; level < 4; ++level)
#pragma unroll
    for (int step = 0; step < 4; ++step)
#pragma unroll
      for (int i = 0; i < $N; ++i) {
        const int run = 1 << level, apart = run >> step, j = i + apart;
        if (run >= $N || apart == 0 || j >= $N || i / (2 * run) != j / (2 * run) ||
            ((i & apart) == 0) != (step == 0))
          continue;
        const $E a = key[i], b = key[j];
        const uint p = position[i], q = position[j];
        const bool swap = clk_precedes(b, q, a, p);
        key[i] = swap ? b : a;
        key[j] = swap ? a : b;
        position[i] = swap ? q : p;
        position[j] = swap ? p : q;
      }
}

// @helper merge_own u32 u64
// This work-item's share of the merge of two neighbouring runs, which starts `skipped` items in.
__attribute__((always_inline)) void clk_merge_own(local $E *keys, local uint *positions, uint run,
                                                  uint skipped, $E *key, uint *position) {
  const uint start = get_local_id(0) * $N - skipped, middle = start + run, end = middle + run;
  // Bisect for how many of the skipped items are the first run's.
  uint low = max(skipped, run) - run, high = min(skipped, run);
  while (low < high) {
    const uint guess = (low + high) >> 1;
    const uint x = clk_spread(start + guess), y = clk_spread(middle + skipped - 1 - guess);
    const bool more = clk_precedes(keys[x], positions[x], keys[y], positions[y]);
    low = more ? guess + 1 : low;
    high = more ? high : guess;
  }
  // A run that has ended goes on with items of all ones, which precede nothing.
  uint a = start + low, b = middle + skipped - low;
  $E a_key = a < middle ? keys[clk_spread(a)] : ~($E)0, b_key = b < end ? keys[clk_spread(b)] : ~($E)0;
  uint a_position = a < middle ? positions[clk_spread(a)] : ~0u;
  uint b_position = b < end ? positions[clk_spread(b)] : ~0u;
#pragma unroll
  for (int i = 0; i < $N; ++i) {
    const bool second = clk_precedes(b_key, b_position, a_key, a_position);
    key[i] = second ? b_key : a_key;
    position[i] = second ? b_position : a_position;
    a += !second;
    b += second;
    const uint next = second ? b : a;
    $E next_key = ~($E)0;
    uint next_position = ~0u;
    if (next < (second ? end : middle)) {
      next_key = keys[clk_spread(next)];
      next_position = positions[clk_spread(next)];
    }
    a_key = second ? a_key : next_key;
    b_key = second ? next_key : b_key;
    a_position = second ? a_position : next_position;
    b_position = second ? next_position : b_position;
  }
}

// @helper sort_tile u32 u64
// Puts the `kept` least of every `span` items first, in order. The span is a power of two.
__attribute__((always_inline)) void clk_sort_tile(local $E *keys, local uint *positions, uint span,
                                                  uint kept) {
  $E key[$N];
  uint position[$N];
  clk_take_own(keys, positions, key, position);
  clk_sort_own(key, position);
  clk_put_own(keys, positions, key, position);
  for (uint run = $N; run < span; run *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint skipped = get_local_id(0) * $N & (2 * run - 1);
    if (skipped < kept)
      clk_merge_own(keys, positions, run, skipped, key, position);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (skipped < kept)
      clk_put_own(keys, positions, key, position);
  }
}
