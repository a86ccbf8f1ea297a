// Module files, sizes and 16-bit floats. These need no device.
#include "runtime/format/files.h"
#include "runtime/format/module_file.h"
#include "runtime/format/program_text.h"
#include "runtime/format/sizes.h"
#include "test/runtime/samples.h"

#include <cmath>

using namespace clinker;
using namespace clinker::format;
using Sizes = std::vector<std::int64_t>;

TEST(Format, ModuleSurvivesARoundTripAndConstantsStayInPlace) {
  const Bytes data = own_bytes(serialized(sample_module()));
  const Module parsed = parse_module(data);
  EXPECT_EQ(serialized(parsed), as_text(data.view));
  EXPECT_EQ(parsed.entries[look_up].faults, sample_module().entries[look_up].faults);
  const std::ptrdiff_t offset = parsed.constants[0].view.data() - data.view.data();
  EXPECT_EQ(offset % buffer_alignment, 0U);
  EXPECT_EQ(offset + 12, std::ssize(data.view));
}

TEST(Format, EveryCutAndEveryChangedByteIsRefused) {
  const std::string whole = serialized(sample_module());
  for (std::size_t i = 0; i < whole.size(); ++i) {
    EXPECT_THROW(parse_module(own_bytes(whole.substr(0, i))), format::Error);
    std::string changed = whole;
    changed[i] ^= 4;
    EXPECT_FAILS(parse_module(own_bytes(changed)), i / 8 == 1 ? "format version" : "module");
  }
}

TEST(Format, BadIndicesAreRefused) {
  const auto expect_refused = [](auto change, const char *part) {
    Module module = sample_module();
    change(module.entries[scale], module.entries[scale].plans[0].launches[0]);
    EXPECT_FAILS(validate_module(module), part);
  };
  expect_refused([](Entry &, Launch &l) { l.kernel = 4; }, "bad kernel");
  expect_refused([](Entry &, Launch &l) { l.groups[2] = 7; }, "bad size");
  expect_refused([](Entry &, Launch &l) { l.arguments[0].index = 1; }, "kernel argument");
  expect_refused([](Entry &e, Launch &) { e.sizes[3].a = 3; }, "size expression");
  expect_refused([](Entry &e, Launch &) { e.plans.pop_back(); }, "number of plans");
  const auto with_loop = [](const Loop &loop) {
    return [loop](Entry &e, Launch &) { e.plans[0].loops = {loop}; };
  };
  expect_refused(with_loop({.launches = {0, 9}, .inner_end = 1}), "bad loop");
  expect_refused(with_loop({.launches = {0, 1}, .inner_end = 0}), "bad loop");
  expect_refused(with_loop({.launches = {0, 1}, .inner_end = 1, .condition = 0}), "bad loop");
}

TEST(Format, AProgramHoldsOnlyWhatItsKernelsNeed) {
  const Code code = sample_module().code[0];
  EXPECT_EQ(program_text(code, std::array{1U}),
            "// sample\n\n" + code.helpers[0] + "\n\n" + code.kernels[1].source);
}

/// f(x: u8[H * factor // 2])
static Entry halved(std::int64_t factor) {
  using enum SizeOp;
  return {
      .inputs = {{"x", ParameterKind::tensor, DType::u8, {4}, "u8[H * k // 2]"}},
      .symbols = {"H"},
      .sizes = {
          {symbol, 0}, {constant, factor}, {constant, 2}, {multiply, 0, 1}, {floor_divide, 3, 2}}};
}

static Sizes solve(const Entry &entry, const Sizes &shape) {
  KnownSizes known(entry);
  known.shapes[0] = shape;
  return bind_symbols(entry, known);
}

TEST(Format, SymbolsAreSolvedFromExpressions) {
  EXPECT_EQ(solve(halved(3), {720}), Sizes{480});
  EXPECT_EQ(solve(halved(3), {0}), Sizes{0});
  EXPECT_EQ(solve(halved(3), {1}), Sizes{1});
  EXPECT_FAILS(solve(halved(3), {2}), "no value of H gives that");
  EXPECT_FAILS(solve(halved(1), {5}), "more than one value of H (10 and 11)");
  EXPECT_FAILS(solve(halved(3), {6, 1}), "input 'x' has shape [6, 1], but is declared u8[H");
}

TEST(Format, OverflowAndBrokenRequirementsAreErrors) {
  EXPECT_FAILS(evaluate_sizes(halved(3), Sizes{1LL << 62}, {}), "overflows 64 bits where H =");
  Entry entry = halved(-1);
  EXPECT_EQ(evaluate_sizes(entry, Sizes{5}, {})[4], -3);
  entry.requirements = {{4, "H is {}, not {}", {0, 2}}};
  EXPECT_FAILS(evaluate_sizes(entry, Sizes{5}, {}), "H is 5, not 2");
}

TEST(Format, MultipliersDivide) {
  using enum SizeOp;
  const Entry entry{
      .symbols = {"D"},
      .sizes = {
          {symbol, 0}, {divide_shift, 0}, {divide_multiplier, 0, 32}, {divide_multiplier, 0, 64}}};
  for (const std::int64_t d : {1, 2, 3, 7, 641, 4096, 4097, 0x7fffffff}) {
    const Sizes sizes = evaluate_sizes(entry, Sizes{d}, {});
    for (const int bits : {32, 64}) {
      const __uint128_t multiplier = static_cast<std::uint64_t>(sizes[bits == 32 ? 2 : 3]);
      for (const std::uint64_t n : {0ULL, d - 1ULL, d + 0ULL, ~0ULL >> (65 - bits)})
        EXPECT_EQ((static_cast<std::uint64_t>(n * multiplier >> bits) + n) >> sizes[1], n / d);
    }
  }
}

/// Each value survives, and the midpoint to the next goes to the even one.
template <typename T> static void check_rounding(std::uint16_t infinity) {
  const auto value = [](int bits) -> double {
    return std::bit_cast<T>(static_cast<std::uint16_t>(bits));
  };
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const double middle = (value(bits) + value(bits + 1)) / 2;
    ASSERT_EQ(T(-value(bits)).bits, bits | 0x8000);
    ASSERT_EQ(T(middle).bits, bits + bits % 2);
    ASSERT_EQ(T(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(T(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(T(1e300).bits, infinity);
  EXPECT_EQ(value(infinity), INFINITY);
  EXPECT_TRUE(std::isnan(static_cast<float>(T(NAN))));
}

TEST(Format, ShortFloatsRoundToNearestEven) {
  check_rounding<Half>(0x7c00);
  check_rounding<BFloat16>(0x7f80);
  EXPECT_EQ(Half(65504).bits, 0x7bff);
  EXPECT_EQ(Half(0x1p-24).bits, 1);
  EXPECT_EQ(BFloat16(1.5).bits, 0x3fc0);
}
