// Inline PTX for what NVIDIA's OpenCL has no built-in for.

// @helper shuffle i32 u32 f32 nvidia
// The value of another work-item of the warp; only the low five bits of `source` count.
$T clk_shuffle($T x, uint source) {
  uint bits = as_uint(x);
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(bits) : "r"(source));
  return as_$T(bits);
}

// @helper shuffle i8 u8 i16 u16 nvidia
$T clk_shuffle($T x, uint source) {
  uint bits = x;
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(bits) : "r"(source));
  return bits;
}

// @helper shuffle i64 u64 f64 nvidia
$T clk_shuffle($T x, uint source) {
  uint low = as_ulong(x), high = as_ulong(x) >> 32;
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(low) : "r"(source));
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(high) : "r"(source));
  return as_$T((ulong)high << 32 | low);
}

// @helper max f32 nvidia scalar
float clk_max(float a, float b) {
#if CLK_COMPUTE_CAPABILITY >= 80
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

// @helper min f32 nvidia scalar
float clk_min(float a, float b) {
#if CLK_COMPUTE_CAPABILITY >= 80
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a < b || a != a ? a : b;
#endif
}
