// Prices an Asian call by Monte Carlo, with the model in asian.clk.
#include "asian.clk.h"

#include <cmath>
#include <iomanip>
#include <iostream>

namespace {

constexpr float spot = 100, strike = 100, rate = 0.05F, volatility = 0.2F, years = 1;
constexpr std::int64_t paths = 200'000, steps = 252;

double normal_cdf(double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }

/// The logarithm of a geometric average of prices is normal, so its option has an exact price.
double exact_geometric_price() {
  const double n = steps, variance_rate = volatility * volatility;
  const double mean = std::log(spot) + (rate - variance_rate / 2) * years * (n + 1) / (2 * n);
  const double variance = variance_rate * years * (n + 1) * (2 * n + 1) / (6 * n * n);
  const double low = (mean - std::log(strike)) / std::sqrt(variance);
  const double payoff = std::exp(mean + variance / 2) * normal_cdf(low + std::sqrt(variance)) -
                        strike * normal_cdf(low);
  return std::exp(-rate * years) * payoff;
}

} // namespace

int main() try {
  const clinker::Device device;
  clinker::models::asian::Model model(device);
  const auto [arithmetic, error, geometric] =
      model.price(spot, strike, rate, volatility, years, paths, steps);
  std::cout << paths << " paths of " << steps << " steps on " << device.info().name << '\n'
            << std::fixed << std::setprecision(3)
            << "arithmetic average: " << arithmetic.download()[0] << " +- " << error.download()[0]
            << "\ngeometric average:  " << geometric.download()[0] << ", exactly "
            << exact_geometric_price() << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
