// Unaligned vectors, and the 16-bit floats. Kernels hold those as bits, so none needs cl_khr_fp16.

// @helper widen f16
float$N clk_widen($T bits) { return vload_half$N(0, (private const half *)&bits); }

// @helper narrow f16
$T clk_narrow(float$N x) {
  $T bits;
  vstore_half$N_rte(x, 0, (private half *)&bits);
  return bits;
}

// @helper narrow_double f16
$T clk_narrow_double(double$N x) {
  $T bits;
  vstore_half$N_rte(x, 0, (private half *)&bits);
  return bits;
}

// @helper widen bf16
float$N clk_widen($T bits) { return as_float$N(convert_uint$N(bits) << 16); }

// @helper narrow bf16
$T clk_narrow(float$N x) {
  const uint$N bits = as_uint$N(x);
  const uint$N rounded = bits + 0x7fffu + ((bits >> 16) & 1u);
  return convert_$T((x == x ? rounded : bits | 0x400000u) >> 16);
}

// @helper unaligned integer float f16 bf16 cpu
// A vector at any address. PoCL's vload and vstore move narrow elements a few at a time.
typedef $T __attribute__((aligned(1))) clk_unaligned;
