// Calls two models through their stubs, and prints the results for application.test to check.
#include <cstdio>
#include <ctime>

#include "2d-model.clk.h"
#include "gate.clk.h"

template <typename T> static void print(const char *name, const clinker::Tensor<T> &tensor) {
  std::printf("%s:", name);
  for (const T element : tensor.download())
    std::printf(" %g", static_cast<double>(element));
  std::printf("\n");
}

static clinker::Device device;
static clinker::models::gate::Model model(device);

int main() {
  const std::vector<float> pixels{1, 2, 3, 4};
  auto x = device.upload<float>(pixels, {pixels.size() / 2, 2});
  const auto b = device.upload<float>({10, 20}, {2});
  auto [y, total] = model.gate(x, b, 0.5F);
  print("y", y);
  model.gate(x, b, 2, x, total);
  print("in place", x);
  print("total", total);

  const auto halves = device.upload<clinker::Half>({1, 2}, {2});
  print("f16", model.gate(halves.reshape({1, 2}), halves, 0.25F).total);
  print("filled", model.filled_u8(3));
  try {
    model.gate(b, b, 1);
  } catch (const clinker::Error &error) {
    std::puts(error.what());
  }

  app::odd::Model odd(device);
  const auto one = device.upload<float>({7}, {1});
  const auto result = odd.class_(device.upload<int>({5, 999'999}, {2}), 2, one);
  print("table", result.int_);
  print("negated", odd.Model_2(result.linux_));
}
