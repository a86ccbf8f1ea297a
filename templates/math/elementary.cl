// The f32 elementary functions of the cpu target, its f64 sine and cosine, erf for all targets, and
// tanh for nvidia. A CPU driver's built-ins are several times slower, and may round differently at
// each width. The cpu ones use only operations that IEEE 754 defines, so they give the same bits at
// every width and on every CPU. tools/math/fit.py fits the f32 polynomials.
//
// Adding 0x1.8p23 to a float rounds it to an integer n, which is then also in the sum's low bits.
// With 127 more (0x1.8000fep23), shifting those bits into the exponent gives 2^n.

// @helper exp f32 cpu
$T clk_exp($T x) {
  x = x > 89.0f ? 89.0f : x;
  x = x < -88.0f ? -88.0f : x;
  // x = n ln 2 + r. With n rounded down, 2^n is 0 or infinite just where the result is.
  const $T t = fma(x, ($T)1.442695f, ($T)-0.49999997f) + 0x1.8000fep23f;
  const $T n = t - 0x1.8000fep23f;
  const $T r = fma(n, ($T)-0x1.efa39ep-25f, fma(n, ($T)-0x1.62e42ep-1f, x));
  $T p = fma(r, ($T)0.0019467658f, ($T)0.0077968678f);
  p = fma(r, p, ($T)0.04191104f);
  p = fma(r, p, ($T)0.1666117f);
  p = fma(r, p, ($T)0.50000554f);
  p = fma(r, p, ($T)0.9999998f);
  return fma(r, p, ($T)1.0f) * as_$T(as_$U(t) << 23);
}

// @helper expm1 f32 cpu
$T clk_expm1($T x) {
  x = x > 89.0f ? 89.0f : x;
  x = x < -18.0f ? -18.0f : x;
  // x = n ln 2 + r. The scale is 2^(n - 1), since 2^n may overflow where the result does not.
  const $T t = fma(x, ($T)1.442695f, ($T)0x1.8000fcp23f);
  const $T n = t - 0x1.8000fcp23f, scale = as_$T(as_$U(t) << 23);
  const $T r = fma(n, ($T)-0x1.efa39ep-25f, fma(n, ($T)-0x1.62e42ep-1f, x));
  $T p = fma(r, ($T)0.0013870727f, ($T)0.008366277f);
  p = fma(r, p, ($T)0.041667435f);
  p = fma(r, p, ($T)0.16666546f);
  p = fma(r, p, ($T)0.49999997f);
  const $T result = 2.0f * fma(scale, fma(r * r, p, r), scale - 0.5f);
  return fabs(x) < 0x1p-25f ? x : result;
}

// @helper clip_to_one f32
$T clk_clip_to_one($T x) {
  x = x > 1.0f ? 1.0f : x;
  return x < -1.0f ? -1.0f : x;
}

// @helper clip_to_one f32 nvidia
$T clk_clip_to_one($T x) { return clk_max(clk_min(x, ($T)1.0f), ($T)-1.0f); }

// @helper moderate_quotient f32
// a / b, for a b that is far from both ends of the range.
$T clk_moderate_quotient($T a, $T b) { return a / b; }

// @helper moderate_quotient f32 nvidia scalar
float clk_moderate_quotient(float a, float b) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(b));
  return a * b;
}

// @helper tanh f32 cpu
// Past the bound on z the quotient grows with x, and so is clipped to exactly 1.
$T clk_tanh($T x) {
  const $T square = x * x, z = square > 64.0f ? 64.0f : square;
  $T p = fma(z, ($T)1.5292144e-08f, ($T)2.19389e-05f);
  p = fma(z, p, ($T)0.0035742999f);
  p = fma(z, p, ($T)0.13446784f);
  p = fma(z, p, ($T)1.0f);
  $T q = fma(z, ($T)8.547567e-07f, ($T)0.00034156963f);
  q = fma(z, q, ($T)0.026174754f);
  q = fma(z, q, ($T)0.46780112f);
  q = fma(z, q, ($T)1.0f);
  return clk_clip_to_one(x * p / q);
}

// @helper tanh f32 nvidia scalar
// The built-in branches between the two forms, which keeps the lanes from overlapping.
float clk_tanh(float x) {
  const float z = x * x;
  float p = fma(z, 0.015640892f, -0.052231405f);
  p = fma(z, p, 0.13313527f);
  p = fma(z, p, -0.33332622f);
  float growth = fabs(x) * 2.88539f; // e^2x as a power of 2
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(growth));
  const float far = fma(clk_moderate_quotient(1.0f, growth + 1.0f), -2.0f, 1.0f);
  return z > 0.36f ? copysign(far, x) : x * fma(z, p, 1.0f);
}

// @helper erf f32
$T clk_erf($T x) {
  const $T square = x * x, z = square < 16.0f ? square : 16.0f;
  $T p = fma(z, ($T)1.8125837e-06f, ($T)0.00028780036f);
  p = fma(z, p, ($T)0.0043369653f);
  p = fma(z, p, ($T)0.05450309f);
  p = fma(z, p, ($T)0.20508555f);
  p = fma(z, p, ($T)1.1283791f);
  $T q = fma(z, ($T)3.576969e-05f, ($T)0.0012819627f);
  q = fma(z, q, ($T)0.016130399f);
  q = fma(z, q, ($T)0.12000494f);
  q = fma(z, q, ($T)0.515084f);
  q = fma(z, q, ($T)1.0f);
  return clk_clip_to_one(clk_moderate_quotient(x * p, q));
}

// @helper split f32 cpu
// Gives the f of a positive x = 2^exponent (1 + f), where 1 + f is within a factor sqrt(2) of 1.
$T clk_split($T x, $T *exponent) {
  const $T normal = x < FLT_MIN ? x * 0x1p23f : x;
  const $U excess = (as_$U(normal) - 0x3f3504f3u) & 0xff800000u;
  *exponent = fma(convert_$T(as_$S(excess)), ($T)0x1p-23f, x < FLT_MIN ? ($T)-23.0f : ($T)0.0f);
  return as_$T(as_$U(normal) - excess) - 1.0f;
}

// @helper log_mantissa f32 cpu
// log(1 + f), for the f of that split.
$T clk_log_mantissa($T x, $T *exponent) {
  const $T f = clk_split(x, exponent);
  $T p = fma(f, ($T)-0.0762317f, ($T)0.12914729f);
  p = fma(f, p, ($T)-0.132475f);
  p = fma(f, p, ($T)0.14180596f);
  p = fma(f, p, ($T)-0.1660843f);
  p = fma(f, p, ($T)0.20002013f);
  p = fma(f, p, ($T)-0.2500161f);
  p = fma(f, p, ($T)0.33333325f);
  p = fma(f, p, ($T)-0.49999988f);
  return fma(f * f, p, f);
}

// @helper log_or_limit f32 cpu
// `result` where x is positive and finite, and otherwise what any logarithm of x is.
$T clk_log_or_limit($T x, $T result) {
  const $T limit = x == 0.0f ? ($T)-INFINITY : ($T)NAN;
  return x > 0.0f ? (x < INFINITY ? result : x) : limit;
}

// @helper log f32 cpu
$T clk_log($T x) {
  $T exponent;
  const $T rest = clk_log_mantissa(x, &exponent);
  return clk_log_or_limit(x, fma(exponent, ($T)0.6931472f, rest));
}

// @helper log2 f32 cpu
$T clk_log2($T x) {
  $T exponent;
  const $T rest = clk_log_mantissa(x, &exponent);
  return clk_log_or_limit(x, fma(rest, ($T)1.442695f, exponent));
}

// @helper log1p f32 cpu
// The logarithm of the rounded sum, corrected for that rounding.
$T clk_log1p($T x) {
  const $T sum = x + 1.0f, correction = (x - (sum - 1.0f)) / sum;
  $T exponent;
  const $T rest = clk_log_mantissa(sum, &exponent);
  const $T small = rest + fma(exponent, ($T)0x1.efa39ep-25f, correction);
  return x == 0.0f ? x : clk_log_or_limit(sum, fma(exponent, ($T)0x1.62e42ep-1f, small));
}

// @helper log2_in_two f32 cpu
// log2 of a positive x to about 30 bits, as the sum of the result and `low`.
$T clk_log2_in_two($T x, $T *low) {
  // log(1 + f) is 2 atanh(s), where s = f / (2 + f).
  $T exponent;
  const $T f = clk_split(x, &exponent), inverse = 1.0f / (f + 2.0f);
  const $T s = f * inverse, z = s * s, twice = s + s;
  const $T s_error = fma(-s, f, f - twice) * inverse;
  $T p = fma(z, ($T)0.29872137f, ($T)0.39977553f);
  p = fma(z, p, ($T)0.66666776f);
  const $T tail = fma(s * z, p, s_error * fma(z, ($T)2.0f, ($T)2.0f));
  const $T head = twice * 1.442695f, head_error = fma(twice, ($T)1.442695f, -head);
  const $T sum = exponent + head, sum_error = exponent - sum + head;
  const $T rest = fma(tail, ($T)1.442695f, fma(twice, ($T)1.925963e-08f, head_error + sum_error));
  const $T high = sum + rest;
  *low = sum - high + rest;
  return high;
}

// @helper exp2_of_sum f32 cpu
// 2^(high + low). The scale comes in two halves, since 2^n itself may be out of range.
$T clk_exp2_of_sum($T high, $T low) {
  const $T n = high + 0x1.8p23f - 0x1.8p23f, r = high - n + low;
  $T p = fma(r, ($T)0.00015326493f, ($T)0.0013390812f);
  p = fma(r, p, ($T)0.009618506f);
  p = fma(r, p, ($T)0.0555036f);
  p = fma(r, p, ($T)0.24022648f);
  p = fma(r, p, ($T)0.6931472f);
  const $T first = fma(n, ($T)0.5f, ($T)0x1.8000fep23f);
  const $T second = n - (first - 0x1.8000fep23f) + 0x1.8000fep23f;
  const $T result = fma(r, p, ($T)1.0f) * as_$T(as_$U(first) << 23) * as_$T(as_$U(second) << 23);
  return high > 160.0f ? ($T)INFINITY : high < -160.0f ? ($T)0.0f : result;
}

// @helper pow f32 cpu
$T clk_pow($T x, $T y) {
  const $T a = fabs(x);
  $T low;
  const $T high = clk_log_or_limit(a, clk_log2_in_two(a, &low)), product = y * high;
  $T result = clk_exp2_of_sum(product, fma(y, low, fma(y, high, -product)));
  result = y == 0.0f || x == 1.0f || (a == 1.0f && y == y) ? ($T)1.0f : result;
  // A negative base keeps its sign under an odd power, and has no power that is not whole.
  const $T signed_result = clk_rint(0.5f * y) == 0.5f * y ? result : copysign(result, x);
  const $T fractional = x < 0.0f && a < INFINITY ? ($T)NAN : result;
  return clk_rint(y) == y ? signed_result : fractional;
}

// @helper built_in_circular float cpu
// The sine, cosine or tangent, for a `which` of 0, 1 or 2. It takes a lane at a time, so that the bits
// are the same at every width. PoCL's vector tan is even wrong for a tiny lane beside a large one.
__attribute__((noinline)) $T clk_built_in_circular($T x, uint which) {
  union { $T all; $E lane[vec_step($T)]; } value = {x};
#pragma nounroll
  for (int i = 0; i < vec_step($T); ++i) {
    const $E lane = value.lane[i];
    value.lane[i] = which == 0 ? sin(lane) : which == 1 ? cos(lane) : tan(lane);
  }
  return value.all;
}

// @helper unless_large float cpu
// `result`, except where x is so large that it takes more bits of pi.
__attribute__((always_inline)) $T clk_unless_large($T x, $T result, uint which) {
  const $S large = fabs(x) > ($E)($BITS == 32 ? 0x1p16f : 0x1p30f);
  if (clk_any_lane(large))
    return large ? clk_built_in_circular(x, which) : result;
  return result;
}

// @helper sine_in_quadrant float cpu
// Picks from the sine and the cosine of what is left of x beyond whole quadrants.
$T clk_sine_in_quadrant($U quadrant, $T odd, $T even) {
  const $T magnitude = as_$S(quadrant << ($BITS - 1)) < 0 ? even : odd;
  return as_$T(as_$U(magnitude) ^ (quadrant >> 1 << ($BITS - 1)));
}

// @helper sine_of_turned f32 cpu
// sin(x + quarters pi / 2), where quarters is 0 or 1.
__attribute__((always_inline)) $T clk_sine_of_turned($T x, uint quarters) {
  // x = n pi / 2 + r, with 72 bits of pi.
  const $T t = fma(x, ($T)0.63661975f, ($T)0x1.8p23f), n = t - 0x1.8p23f;
  $T r = fma(n, ($T)-0x1.921fb4p0f, x);
  r = fma(n, ($T)-0x1.4442dp-24f, r);
  r = fma(n, ($T)-0x1.846988p-48f, r);
  const $T z = r * r;
  $T odd = fma(z, ($T)-0.00019506796f, ($T)0.008332102f);
  odd = fma(z, odd, ($T)-0.16666654f);
  odd = fma(z, odd, ($T)1.0f) * r;
  $T even = fma(z, ($T)2.4430665e-05f, ($T)-0.0013887301f);
  even = fma(z, even, ($T)0.041666646f);
  even = fma(z, even, ($T)-0.5f);
  even = fma(z, even, ($T)1.0f);
  return clk_sine_in_quadrant(as_$U(t) + quarters, odd, even);
}

// @helper sine_of_turned f64 cpu
// The polynomials are Taylor series, cut where the next term is under a tenth of an ULP.
__attribute__((always_inline)) $T clk_sine_of_turned($T x, uint quarters) {
  // x = n pi / 2 + r, with 159 bits of pi.
  const $T t = fma(x, ($T)0x1.45f306dc9c883p-1, ($T)0x1.8p52), n = t - 0x1.8p52;
  $T r = fma(n, ($T)-0x1.921fb54442d18p0, x);
  r = fma(n, ($T)-0x1.1a62633145c06p-54, r);
  r = fma(n, ($T)-0x1.c1cd129024e08p-107, r);
  const $T z = r * r;
  $T odd = fma(z, ($T)(1.0 / 355687428096000), ($T)(-1.0 / 1307674368000));
  odd = fma(z, odd, ($T)(1.0 / 6227020800));
  odd = fma(z, odd, ($T)(-1.0 / 39916800));
  odd = fma(z, odd, ($T)(1.0 / 362880));
  odd = fma(z, odd, ($T)(-1.0 / 5040));
  odd = fma(z, odd, ($T)(1.0 / 120));
  odd = fma(z, odd, ($T)(-1.0 / 6));
  odd = fma(z, odd, ($T)1.0) * r;
  $T even = fma(z, ($T)(1.0 / 20922789888000), ($T)(-1.0 / 87178291200));
  even = fma(z, even, ($T)(1.0 / 479001600));
  even = fma(z, even, ($T)(-1.0 / 3628800));
  even = fma(z, even, ($T)(1.0 / 40320));
  even = fma(z, even, ($T)(-1.0 / 720));
  even = fma(z, even, ($T)(1.0 / 24));
  even = fma(z, even, ($T)-0.5);
  even = fma(z, even, ($T)1.0);
  return clk_sine_in_quadrant(as_$U(t) + quarters, odd, even);
}

// @helper sin float cpu
__attribute__((always_inline)) $T clk_sin($T x) {
  return clk_unless_large(x, clk_sine_of_turned(x, 0), 0);
}

// @helper cos float cpu
__attribute__((always_inline)) $T clk_cos($T x) {
  return clk_unless_large(x, clk_sine_of_turned(x, 1), 1);
}

// @helper tan f32 cpu
__attribute__((always_inline)) $T clk_tan($T x) {
  return clk_unless_large(x, clk_sine_of_turned(x, 0) / clk_sine_of_turned(x, 1), 2);
}

// @helper rint float cpu
// From `whole` on, every value is an integer.
$T clk_rint($T x) {
  const $E whole = $BITS == 32 ? 0x1p23f : 0x1p52f;
  const $T a = fabs(x), shift = a < whole ? ($T)whole : ($T)0.0f;
  return copysign(a + shift - shift, x);
}
