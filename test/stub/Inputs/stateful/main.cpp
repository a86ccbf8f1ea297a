#include "tally.clk.h"

#include <iostream>

using clinker::models::tally::Model;

static void show(const char *what, const Model &model) {
  std::cout << what << ": " << model.calls().download()[0];
  for (const float element : model.total().download())
    std::cout << ' ' << element;
  std::cout << '\n';
}

static void expect_error(const auto &action) {
  try {
    action();
  } catch (const clinker::Error &error) {
    std::cout << error.what() << '\n';
  }
}

int main() try {
  const clinker::Device device;
  Model model(device, 2);
  const auto x = device.upload<float>({10, 20}, {2});
  const auto first_total = model.total();
  const float first_noise = model.noise().download()[0];
  const auto draw = [&](Model &from) { return from.add(x).download()[0]; };
  std::cout << std::hex << "first draw: " << draw(model) << std::dec << '\n';
  draw(model);
  show("two calls", model);
  std::cout << "an earlier copy: " << first_total.download()[0] << '\n';
  model.save("two.safetensors");

  const std::uint64_t warm_bytes = device.pooled_bytes();
  const std::uint32_t third = draw(model);
  std::cout << "allocated: " << device.pooled_bytes() - warm_bytes << '\n';
  Model other(device, 2, 7);
  show("another model", other);
  std::cout << "another seed: " << (other.noise().download()[0] != first_noise) << '\n';
  other.load("two.safetensors");
  std::cout << "resumed: " << (draw(other) == third) << '\n';

  model.set_total(x);
  draw(model);
  show("set", model);
  std::cout << "its source: " << x.download()[0] << '\n';
  model.reset();
  show("reset", model);
  std::cout << "same start: " << (model.noise().download()[0] == first_noise) << '\n';

  Model wider(device, 3);
  expect_error([&] { wider.load("two.safetensors"); });
  expect_error([&] { wider.set_total(x); });
  expect_error([&] { wider.add(x); });
  expect_error([&] { wider.save("no folder/wider.safetensors"); });
  expect_error([&] { const Model negative(device, -1); });
  show("unchanged", wider);
  wider.load("some.safetensors", clinker::Match::some);
  show("some", wider);

  expect_error([&] {
    wider.put(3);
    device.finish();
  });
  expect_error([&] { wider.spread(4); });
  show("past the end", wider);
  wider.spread(1);
  const std::uint64_t looped_bytes = device.pooled_bytes();
  wider.spread(3);
  std::cout << "allocated by a loop: " << device.pooled_bytes() - looped_bytes << '\n';
  show("spread", wider);
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
