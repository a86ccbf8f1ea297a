// Trains the classifier in classifier.clk on Fashion-MNIST. It saves a checkpoint after each epoch
// and when it is stopped, and goes on from there exactly as if it had not been.
#include "classifier.clk.h"
#include "dataset.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <random>

namespace {

using clinker::Device;
using clinker::Tensor;
using clinker::models::classifier::Model;

// These five are also in classifier.clk.
constexpr std::int64_t training_count = 60000;
constexpr std::int64_t test_count = 10000;
constexpr std::int64_t batch = 128;
constexpr std::int64_t test_batch = 500;
constexpr std::int64_t steps_per_epoch = training_count / batch;

constexpr std::int64_t epochs = 4;
constexpr std::int64_t all_steps = epochs * steps_per_epoch;
constexpr std::int64_t steps_per_report = 12; // each report waits for the device

volatile std::sig_atomic_t is_interrupted = 0;

struct Pictures {
  Pictures(const Device &device, const Dataset &data)
      : images(device.upload(data.pixels, {data.count, Dataset::side, Dataset::side})),
        labels(device.upload(data.labels, {data.count})) {}

  Tensor<std::uint8_t> images;
  Tensor<std::uint8_t> labels;
};

Tensor<std::int32_t> shuffled_batches(const Device &device, std::int64_t epoch) {
  std::vector<std::int32_t> order(training_count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(epoch));
  return device.upload(order.data(), {steps_per_epoch, batch});
}

void show_progress(std::int64_t step, float loss) {
  constexpr std::int64_t width = 40;
  const std::int64_t filled = width * step / all_steps;
  if (isatty(STDERR_FILENO))
    std::cerr << "\r[" << std::string(filled, '#') << std::string(width - filled, ' ') << "] "
              << step << '/' << all_steps << ", loss " << loss << "\033[K";
}

/// Trains from `step` to the end of its epoch, or to `last`, and gives the step that it reached.
std::int64_t train_epoch(const Device &device, Model &model, const Pictures &training,
                         std::int64_t step, std::int64_t last) {
  const std::int64_t epoch = step / steps_per_epoch;
  const auto batches = shuffled_batches(device, epoch);
  Tensor<float> loss;
  while (step < last && step / steps_per_epoch == epoch && !is_interrupted) {
    model.train(training.images, training.labels, batches, all_steps, loss);
    if (++step % steps_per_report == 0)
      show_progress(step, loss.download()[0]);
  }
  if (isatty(STDERR_FILENO))
    std::cerr << "\r\033[K";
  return step;
}

double accuracy(Model &model, const Pictures &test) {
  std::int64_t right = 0;
  for (std::int32_t first = 0; first < test_count; first += test_batch)
    right += model.count_right(test.images, test.labels, first).download()[0];
  return 100.0 * static_cast<double>(right) / test_count;
}

void train(const std::string &checkpoint, std::int64_t last) {
  const Device device;
  Model model(device);
  if (std::filesystem::exists(checkpoint))
    model.load(checkpoint);
  std::int64_t step = model.steps_done().download()[0];
  std::cout << "Training from step " << step << " on " << device.info().name << std::endl;

  const Pictures training(device, read_dataset("train", training_count));
  const Pictures test(device, read_dataset("t10k", test_count));
  std::signal(SIGINT, [](int) { is_interrupted = 1; });
  do {
    step = train_epoch(device, model, training, step, last);
    model.save(checkpoint);
    std::cout << "step " << step << ": test accuracy " << accuracy(model, test) << '%' << std::endl;
  } while (step < last && !is_interrupted);
}

bool parse_step(std::string_view text, std::int64_t &step) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), step);
  return error == std::errc() && end == text.end() && step >= 0;
}

} // namespace

int main(int argc, char **argv) try {
  std::int64_t last = all_steps;
  if (argc < 2 || argc > 3 || !std::string_view(argv[1]).ends_with(".safetensors") ||
      (argc == 3 && !parse_step(argv[2], last))) {
    std::cerr << "usage: fashion-mnist CHECKPOINT.safetensors [LAST_STEP]\n"
                 "Goes on from the checkpoint, if it exists. Ctrl-C saves and stops.\n";
    return 2;
  }
  train(argv[1], std::min(last, all_steps));
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
