// Atomic sums of integers. OpenCL 1.2 promises only 32-bit atomics, so a 64-bit sum adds its low
// words, and then its high words with the carry. The total is right once all have been added.

// @helper add_to_global i32 u32
void clk_add_to_global(volatile global $T *to, $T value) { atomic_add(to, value); }

// @helper add_to_local i32 u32
void clk_add_to_local(volatile local $T *to, $T value) { atomic_add(to, value); }

// @helper high_word i64 u64
// What goes into the high word, where the low one held `before`.
uint clk_high_word($T value, uint before) {
  return (uint)((ulong)value >> 32) + ((uint)value + before < before);
}

// @helper add_to_global i64 u64
void clk_add_to_global(volatile global $T *to, $T value) {
  volatile global uint *words = (volatile global uint *)to;
  const uint high = clk_high_word(value, atomic_add(words, (uint)value));
  if (high != 0)
    atomic_add(words + 1, high);
}

// @helper add_to_local i64 u64
void clk_add_to_local(volatile local $T *to, $T value) {
  volatile local uint *words = (volatile local uint *)to;
  const uint high = clk_high_word(value, atomic_add(words, (uint)value));
  if (high != 0)
    atomic_add(words + 1, high);
}
