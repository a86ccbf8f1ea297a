// Integer arithmetic that wraps and never traps. compiler/codegen/Helpers.h describes the form.

// @helper wrap_add integer
$T clk_wrap_add($T a, $T b) { return as_$T(($U)(as_$U(a) + as_$U(b))); }

// @helper wrap_sub integer
$T clk_wrap_sub($T a, $T b) { return as_$T(($U)(as_$U(a) - as_$U(b))); }

// @helper wrap_mul integer
$T clk_wrap_mul($T a, $T b) { return as_$T(as_$U(a) * as_$U(b)); }

// @helper wrap_mul i8 u8 i16 u16
$T clk_wrap_mul($T a, $T b) { return as_$T(convert_$U(convert_uint$N(a) * convert_uint$N(b))); }

// @helper abs signed
$T clk_abs($T a) { return a < ($T)0 ? clk_wrap_sub(($T)0, a) : a; }

// @helper abs unsigned
$T clk_abs($T a) { return a; }

// @helper fmod unsigned scalar
$T clk_fmod($T a, $T b) { return b == 0 ? 0 : a % b; }

// @helper fmod signed scalar
$T clk_fmod($T a, $T b) { return b == 0 || b == -1 ? 0 : a % b; }

// @helper mod unsigned
$T clk_mod($T a, $T b) { return clk_fmod(a, b); }

// @helper mod signed scalar
$T clk_mod($T a, $T b) {
  const $T rest = clk_fmod(a, b);
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

// @helper floordiv unsigned scalar
$T clk_floordiv($T a, $T b) { return b == 0 ? 0 : a / b; }

// @helper floordiv signed scalar
$T clk_floordiv($T a, $T b) {
  if (b == 0 || b == -1)
    return clk_wrap_mul(a, b);
  const $T whole = a / b;
  return whole - (whole * b != a && (a ^ b) < 0);
}

// @helper floordiv_positive unsigned
$T clk_floordiv_positive($T a, $T b) { return a / b; }

// @helper floordiv_positive signed
// For a negative a, floor(a / b) is ~(~a / b).
$T clk_floordiv_positive($T a, $T b) {
  const $T sign = a >> ($BITS - 1);
  return as_$T(($U)(as_$U(($T)(a ^ sign)) / as_$U(b))) ^ sign;
}

// @helper mod_positive integer
$T clk_mod_positive($T a, $T b) {
  return clk_wrap_sub(a, clk_wrap_mul(clk_floordiv_positive(a, b), b));
}

// @helper to_float i8 u8 i16 u16
float$N clk_to_float($T a) { return convert_float$N(a); }

// @helper to_float i8 u8 i16 u16 nvidia
// Conversions share the slow unit of exp and sqrt. The low bits of 2^23 count in ones instead.
float$N clk_to_float($T a) {
  const uint zero = 0x4b000000 | (($E)-1 < 0) << ($BITS - 1);
  return as_float$N(convert_uint$N(as_$U(a)) ^ zero) - as_float(zero);
}

// @helper saturate i8 u8 i16 u16
$T clk_saturate(float$N x) { return convert_$T_sat(x == x ? x : 0.0f); }

// @helper saturate u8 u16 nvidia
$T clk_saturate(float$N x) {
  x = fmin(fmax(x, 0.0f), (float)((1 << $BITS) - 1));
  float *lane = (float *)&x;
  for (int i = 0; i < vec_step(x); ++i)
    asm("add.rz.f32 %0, %0, 0f4b000000;" : "+f"(lane[i]));
  return convert_$T(as_uint$N(x));
}

// @helper saturate u8 u16 cpu
$T clk_saturate(float$N x) {
  const float most = (1 << $BITS) - 1;
  x = x > 0.0f ? x : 0.0f;
  return convert_$T(convert_int$N(x < most ? x : most));
}

// @helper saturate i8 i16 cpu
$T clk_saturate(float$N x) {
  const float least = -(1 << ($BITS - 1)), most = -1 - least;
  x = x == x ? x : 0.0f;
  x = x > least ? x : least;
  return convert_$T(convert_int$N(x < most ? x : most));
}

// @helper pow integer scalar
$T clk_pow($T base, $T exponent) {
  const bool negative = exponent < ($T)1 && exponent != 0;
  if (negative && base != 1 && base != ($T)-1)
    return 0;
  $T result = 1;
  for ($U rest = exponent; rest != 0; rest >>= 1) {
    if (rest & 1)
      result = clk_wrap_mul(result, base);
    base = clk_wrap_mul(base, base);
  }
  return result;
}

// @helper shl integer
$T clk_shl($T a, $T n) { return as_$U(n) < ($U)$BITS ? as_$T(($U)(as_$U(a) << as_$U(n))) : ($T)0; }

// @helper shr unsigned
$T clk_shr($T a, $T n) { return n < ($T)$BITS ? ($T)(a >> n) : ($T)0; }

// @helper shr signed
$T clk_shr($T a, $T n) { return a >> as_$T(min(as_$U(n), ($U)($BITS - 1))); }
