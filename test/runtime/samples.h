// A module written without the compiler, so that the tests of the runtime control each of its
// fields, and what those tests share.
#pragma once

#include "runtime/format/module.h"
#include "test/runtime/driver.h"

#include <clinker/executable.h>
#include <gtest/gtest.h>

/// The sample module's entries. Each is graph(x: f32[N], p: f32) -> (y: f32[N]).
enum Sample : std::size_t {
  scale,     ///< y = x * p, which may work in place
  reverse,   ///< y = x[::-1], which may not
  two_steps, ///< y = x * p * p, through scratch memory
  look_up,   ///< y = [10, 20, 30][x], with a fault
  in_f64,
};

clinker::format::Module sample_module();
std::string serialized(const clinker::format::Module &module);
clinker::Executable sample_model(const clinker::Device &device);

/// Has `var w: f32[4]`. Its one entry gives y = x * p ** 3 by a loop, and does `w *= p` in place
/// both before and after that.
clinker::Executable stateful_model(const clinker::Device &device);

using Floats = std::vector<float>;
using FloatTensor = clinker::Tensor<float>;

/// Writes into `y`, unless that is null.
FloatTensor call(clinker::Executable &model, Sample entry, const clinker::AnyTensor &x, float p = 2,
                 FloatTensor y = {});

/// The message of what a function throws.
template <typename Function> std::string failure(Function function) {
  try {
    function();
  } catch (const std::exception &error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_FAILS(statement, part)                                                              \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, failure([&] { statement; }))

struct DriverTest : testing::Test {
  DriverTest() { reset_driver(); }
};
