// Recovers the coefficients of a plane from noisy samples of it, with the model in line.clk.
#include "line.clk.h"

#include <iomanip>
#include <iostream>
#include <random>

namespace {

constexpr std::array slopes{2.0F, -3.0F, 0.5F};
constexpr float intercept = 1.5F;
constexpr float noise = 0.05F;
constexpr std::int64_t features = slopes.size();
constexpr std::int64_t samples = 4000;
constexpr int steps = 100;
constexpr float rate = 0.1F;

} // namespace

int main() try {
  std::mt19937 generator;
  std::normal_distribution<float> normal;
  std::vector<float> points;
  std::vector<float> heights(samples);
  for (float &height : heights) {
    height = intercept + noise * normal(generator);
    for (const float slope : slopes)
      height += slope * points.emplace_back(normal(generator));
  }

  const clinker::Device device;
  clinker::models::line::Model model(device, features);
  const auto x = device.upload(points, {samples, features});
  const auto y = device.upload(heights, {samples});
  clinker::Tensor<float> loss;
  for (int step = 0; step < steps; ++step)
    model.fit(x, y, rate, loss);

  std::cout << std::fixed << std::setprecision(2) << "slopes";
  for (const float slope : model.w().download())
    std::cout << ' ' << slope;
  std::cout << "\nintercept " << model.b().download()[0] << "\nmean squared error "
            << std::setprecision(4) << loss.download()[0] << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
