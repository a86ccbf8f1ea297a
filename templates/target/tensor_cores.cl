// Inline PTX for tensor cores, from compute capability 8.0. Local memory goes by its 32-bit address.

// @helper swizzle u32 nvidia
uint clk_swizzle(uint offset, uint mask) { return offset ^ ((offset >> 3) & mask); }

// @helper copy_async u16 nvidia
// Starts a copy of 16 bytes, or of zeros where the source does not exist.
void clk_copy_async(uint to, global const ushort *from, long offset, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               : : "r"(to), "l"(from + (exists ? offset : 0)), "r"(exists ? 16 : 0) : "memory");
}

// @helper store_tile u16 nvidia
void clk_store_tile(uint to, ushort8 values) {
  const uint4 v = as_uint4(values);
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};"
               : : "r"(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
}

// @helper pack f16 bf16 nvidia
uint clk_pack(float low, float high) {
  uint pair;
  asm("cvt.rn.$Dx2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// @helper store_split bf16 nvidia
// Writes three planes of bf16, each of what the ones before it left over.
void clk_store_split(uint to, uint plane_bytes, float$N values) {
  float x[$N];
  vstore$N(values, 0, x);
#pragma unroll
  for (uint plane = 0; plane < 3; ++plane) {
    uint pairs[4];
#pragma unroll
    for (uint i = 0; i < $N; i += 2) {
      pairs[i / 2] = clk_pack(x[i], x[i + 1]);
      x[i] -= as_float(pairs[i / 2] << 16);
      x[i + 1] -= as_float(pairs[i / 2] & 0xffff0000u);
    }
    if ($N == 4)
      asm volatile("st.shared.v2.b32 [%0], {%1, %2};"
                   : : "r"(to + plane * plane_bytes), "r"(pairs[0]), "r"(pairs[1]) : "memory");
    else
      asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};"
                   : : "r"(to + plane * plane_bytes), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]),
                       "r"(pairs[3]) : "memory");
  }
}

// @helper load_matrices u16 nvidia
uint4 clk_load_matrices(uint from) {
  uint a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(from) : "memory");
  return (uint4)(a, b, c, d);
}

// @helper load_turned_matrices u16 nvidia
uint4 clk_load_turned_matrices(uint from) {
  uint a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(from) : "memory");
  return (uint4)(a, b, c, d);
}

// @helper mma f16 bf16 nvidia
void clk_mma(float *sum, uint4 a, uint2 b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.$D.$D.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// @helper add f32 nvidia
float clk_add(float a, float b) { return a + b; }

// @helper add_array f32 nvidia
__attribute__((always_inline)) void clk_add_array(float *to, const float *from, int count) {
#pragma unroll
  for (int i = 0; i < count; ++i)
    to[i] += from[i];
}

// @helper weight f32 nvidia
// 2^x, to well within the 16 bits that a weight is rounded to.
float clk_weight(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}
