// What externs.py calls. It uses macros, tables, types and names that kernels have too.
#define KNEE 0.04045f
#define item 2.4f
#pragma OPENCL FP_CONTRACT ON

typedef struct {
  float low, high;
} bounds;
enum { steps = 4 };
constant float table[steps + 1] = {0, 1, 4, 9, 16};

static inline float power(float x) { return pow(x, item); }

float to_linear(float v) { return v <= KNEE ? v / 12.92f : power((v + 0.055f) / 1.055f); }

float to_linear_back(float g, float y, float v) {
  return g * (v <= KNEE ? 1 / 12.92f : item * y / (v + 0.055f));
}

static bounds around(int cell) {
  bounds found = {table[cell], table[cell + 1]};
  return found;
}

inline float looked_up(float x) {
  const float at = clamp(x, 0.0f, 1.0f) * steps;
  const int cell = min((int)at, steps - 1);
  const bounds b = around(cell);
  return b.low + (b.high - b.low) * (at - cell);
}

float huber(float a, float b) {
  const float d = fabs(a - b);
  return d < 1 ? 0.5f * d * d : d - 0.5f;
}

// It never ends for 0.
int collatz(uint n) {
  int count = 0;
#pragma unroll 2
  for (; n != 1; ++count)
    n = n % 2 ? 3 * n + 1 : n / 2;
  return count;
}

bool is_negative(float x) { return as_int(x) < 0; }
float pole(bool is_up, float x) { return is_up ? INFINITY : x > 0 ? NAN : -HUGE_VALF; }
uchar brighter(uchar x, char by) { return convert_uchar_sat(x + by); }
ulong mixed(ulong x) { return (x ^ x >> 31) * 0x9E3779B97F4A7C15UL; }
float turn(void) { return 2 * M_PI_F; }
float residual(float a, float b) { return a * b - 1; }
double precise(double x) { return 1 + x * 1e-12; }
