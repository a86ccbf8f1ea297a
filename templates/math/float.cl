// Float operators whose NumPy meaning is not OpenCL's.

// @helper max float
$T clk_max($T a, $T b) { return a > b || a != a ? a : b; }

// @helper min float
$T clk_min($T a, $T b) { return a < b || a != a ? a : b; }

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
