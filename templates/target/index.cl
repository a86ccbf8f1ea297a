// Index arithmetic.

// @helper divide u32 u64
// n / d for a divisor that is known only at run time; the host works out its multiplier and shift.
$T clk_divide($T n, $T multiplier, uint shift) { return (mul_hi(n, multiplier) + n) >> shift; }

// @helper divide u32 cpu
// n / d for a divisor that is known only at run time; the host works out its multiplier and shift.
$T clk_divide($T n, $T multiplier, uint shift) {
  return ((uint)((ulong)n * multiplier >> 32) + n) >> shift;
}
