// Float operators whose NumPy meaning is not OpenCL's, and a faster fmod for CPUs.

// @helper max float
$T clk_max($T a, $T b) { return a > b || a != a ? a : b; }

// @helper min float
$T clk_min($T a, $T b) { return a < b || a != a ? a : b; }

// @helper any_lane float cpu
// The built-in any() would take a branch for each lane.
__attribute__((always_inline)) bool clk_any_lane($S mask) {
  union { $S all; int word[sizeof($T) / sizeof(int)]; } parts = {mask};
  int found = 0;
#pragma unroll
  for (int i = 0; i < sizeof($T) / sizeof(int); ++i)
    found |= parts.word[i];
  return found;
}

// @helper fmod float cpu
// Any whole quotient that leaves a rest in range is the right one, and that rest is exact.
__attribute__((always_inline)) $T clk_fmod($T a, $T b) {
  const $T dividend = fabs(a), divisor = fabs(b), nearest = clk_rint(dividend / divisor);
  const $T whole = fma(-nearest, divisor, dividend) < ($E)0 ? nearest - ($E)1 : nearest;
  const $T rest = fma(-whole, divisor, dividend);
  return clk_any_lane(!(rest >= ($E)0 && rest < divisor)) ? fmod(a, b) : copysign(rest, a);
}

// @helper mod float
$T clk_mod($T a, $T b) {
  const $T zero = 0, rest = clk_fmod(a, b);
  return rest == zero ? copysign(zero, b) : (rest < zero) != (b < zero) ? rest + b : rest;
}

// @helper floordiv float
$T clk_floordiv($T a, $T b) {
  const $T zero = 0, one = 1, rest = clk_fmod(a, b);
  const $T carry = rest != zero && (rest < zero) != (b < zero) ? one : zero;
  const $T whole = clk_rint((a - rest) / b) - carry;
  return b == zero ? a / b : whole == zero ? copysign(zero, a / b) : whole;
}
