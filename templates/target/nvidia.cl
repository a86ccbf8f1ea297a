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

// @helper unpack8 i8 u8 nvidia
// NVIDIA's compiler moves a vector of bytes four at a time, and one of words whole.
$E8 clk_unpack8(uint2 w) {
  return ($E8)(($E)w.x, ($E)(w.x >> 8), ($E)(w.x >> 16), ($E)(w.x >> 24),
               ($E)w.y, ($E)(w.y >> 8), ($E)(w.y >> 16), ($E)(w.y >> 24));
}

// @helper unpack16 i8 u8 nvidia
$E16 clk_unpack16(uint4 w) { return ($E16)(clk_unpack8(w.lo), clk_unpack8(w.hi)); }

// @helper pack4 i8 u8 nvidia
uint clk_pack4($E4 bytes) {
  uint low, high, word;
  asm("prmt.b32 %0, %1, %2, 0x40;" : "=r"(low) : "r"((uint)bytes.x), "r"((uint)bytes.y));
  asm("prmt.b32 %0, %1, %2, 0x40;" : "=r"(high) : "r"((uint)bytes.z), "r"((uint)bytes.w));
  asm("prmt.b32 %0, %1, %2, 0x5410;" : "=r"(word) : "r"(low), "r"(high));
  return word;
}

// @helper pack8 i8 u8 nvidia
uint2 clk_pack8($E8 bytes) { return (uint2)(clk_pack4(bytes.lo), clk_pack4(bytes.hi)); }

// @helper pack16 i8 u8 nvidia
uint4 clk_pack16($E16 bytes) { return (uint4)(clk_pack8(bytes.lo), clk_pack8(bytes.hi)); }
