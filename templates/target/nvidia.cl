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

// @helper any_in_warp i32 nvidia
bool clk_any_in_warp(int holds) {
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; vote.sync.any.pred p, p, -1; selp.s32 %0, 1, 0, p; }"
               : "+r"(holds));
  return holds;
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

// @helper unpack4 i16 u16 f16 bf16 nvidia
// It also moves 16-bit elements four at a time, and takes a guarded vector of them apart.
$E4 clk_unpack4(uint2 w) {
  $E a, b, c, d;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(a), "=h"(b) : "r"(w.x));
  asm("mov.b32 {%0, %1}, %2;" : "=h"(c), "=h"(d) : "r"(w.y));
  return ($E4)(a, b, c, d);
}

// @helper unpack8 i16 u16 f16 bf16 nvidia
$E8 clk_unpack8(uint4 w) { return ($E8)(clk_unpack4(w.lo), clk_unpack4(w.hi)); }

// @helper unpack16 i16 u16 f16 bf16 nvidia
$E16 clk_unpack16(uint8 w) { return ($E16)(clk_unpack8(w.lo), clk_unpack8(w.hi)); }

// @helper pack4 i16 u16 f16 bf16 nvidia
uint2 clk_pack4($E4 x) {
  uint low, high;
  asm("mov.b32 %0, {%1, %2};" : "=r"(low) : "h"(x.x), "h"(x.y));
  asm("mov.b32 %0, {%1, %2};" : "=r"(high) : "h"(x.z), "h"(x.w));
  return (uint2)(low, high);
}

// @helper pack8 i16 u16 f16 bf16 nvidia
uint4 clk_pack8($E8 x) { return (uint4)(clk_pack4(x.lo), clk_pack4(x.hi)); }

// @helper pack16 i16 u16 f16 bf16 nvidia
uint8 clk_pack16($E16 x) { return (uint8)(clk_pack8(x.lo), clk_pack8(x.hi)); }
