// Threefry4x32-20, from "Parallel Random Numbers: As Easy as 1, 2, 3" (Salmon and others, 2011).
// compiler/codegen/Helpers.h describes the form.

// @helper threefry_mix u32
void clk_threefry_mix($T *a, $T *b, uint distance) {
  *a += *b;
  *b = (*b << distance | *b >> (32 - distance)) ^ *a;
}

// @helper threefry_rounds u32
void clk_threefry_rounds($T *x, uint4 first, uint4 second) {
  clk_threefry_mix(&x[0], &x[1], first.s0);
  clk_threefry_mix(&x[2], &x[3], first.s1);
  clk_threefry_mix(&x[0], &x[3], first.s2);
  clk_threefry_mix(&x[2], &x[1], first.s3);
  clk_threefry_mix(&x[0], &x[1], second.s0);
  clk_threefry_mix(&x[2], &x[3], second.s1);
  clk_threefry_mix(&x[0], &x[3], second.s2);
  clk_threefry_mix(&x[2], &x[1], second.s3);
}

// @helper threefry_inject u32
void clk_threefry_inject($T *x, const $T *key, uint turn) {
  x[0] += key[turn % 5];
  x[1] += key[(turn + 1) % 5];
  x[2] += key[(turn + 2) % 5];
  x[3] += key[(turn + 3) % 5] + turn;
}

// @helper threefry u32
// The key is (seed, call) and the counter (draw, block), each with its low word first.
void clk_threefry($T *x, ulong$N seed, ulong$N call, ulong$N draw, ulong$N block) {
  $T key[5] = {convert_$T(seed), convert_$T(seed >> 32), convert_$T(call), convert_$T(call >> 32)};
  key[4] = 0x1bd11bdaU ^ key[0] ^ key[1] ^ key[2] ^ key[3];
  x[0] = convert_$T(draw);
  x[1] = convert_$T(draw >> 32);
  x[2] = convert_$T(block);
  x[3] = convert_$T(block >> 32);
#pragma unroll
  for (uint turn = 0; turn < 5; ++turn) {
    clk_threefry_inject(x, key, turn);
    if (turn % 2 == 0)
      clk_threefry_rounds(x, (uint4)(10, 26, 11, 21), (uint4)(13, 27, 23, 5));
    else
      clk_threefry_rounds(x, (uint4)(6, 20, 17, 11), (uint4)(25, 10, 18, 20));
  }
  clk_threefry_inject(x, key, 5);
}

// @helper threefry_word u32
$T clk_threefry_word(ulong$N seed, ulong$N call, ulong$N draw, ulong$N position) {
  $T x[4];
  clk_threefry(x, seed, call, draw, position >> 2);
  const $T word = convert_$T(position) & 3U;
  return word < 2U ? (word == 0U ? x[0] : x[1]) : (word == 2U ? x[2] : x[3]);
}

// @helper threefry_run4 u32
// The words from a position that begins a block. The wider forms have a block in each lane.
uint4 clk_threefry_run4(ulong seed, ulong call, ulong draw, ulong first) {
  uint x[4];
  clk_threefry(x, seed, call, draw, first >> 2);
  return (uint4)(x[0], x[1], x[2], x[3]);
}

// @helper threefry_run8 u32
uint8 clk_threefry_run8(ulong2 seed, ulong2 call, ulong2 draw, ulong2 first) {
  uint2 x[4];
  clk_threefry(x, seed, call, draw, (first >> 2) + (ulong2)(0, 1));
  return ((uint8)(x[0], x[1], x[2], x[3])).s02461357;
}

// @helper threefry_run16 u32
uint16 clk_threefry_run16(ulong4 seed, ulong4 call, ulong4 draw, ulong4 first) {
  uint4 x[4];
  clk_threefry(x, seed, call, draw, (first >> 2) + (ulong4)(0, 1, 2, 3));
  return ((uint16)(x[0], x[1], x[2], x[3])).s048c159d26ae37bf;
}
