// Trains the model in logistic.clk, and shows its loss on the way.
#include "logistic.clk.h"

#include <iomanip>
#include <iostream>

int main() try {
  constexpr int steps = 200;
  constexpr int steps_per_line = 50;
  constexpr float rate = 0.05F;

  const clinker::Device device;
  clinker::models::logistic::Model model(device);
  std::cout << std::fixed << std::setprecision(3);
  for (int step = 0; step <= steps; ++step) {
    const auto loss = model.train(rate);
    if (step % steps_per_line == 0) // only a download waits for the device
      std::cout << "step " << step << ": loss " << loss.download()[0] << '\n';
  }
  std::cout << "accuracy " << model.test().download()[0] << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
