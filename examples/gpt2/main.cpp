// Continues a prompt with GPT-2, the model in gpt2.clk.
#include "gpt2.clk.h"
#include "tokenizer.h"

#include <unistd.h>

#include <charconv>
#include <chrono>
#include <iostream>

namespace {

constexpr const char *usage =
    "usage: gpt2 [-n TOKENS] [-k CHOICES] [-t TEMPERATURE] [-s SEED] [-i] PROMPT\n"
    "  -n  add at most this many tokens (50)\n"
    "  -k  draw each from this many of the likeliest; 1 is greedy decoding (40)\n"
    "  -t  above 1 makes the choices more even, and below 1 less (0.8)\n"
    "  -s  the seed of the draws (0)\n"
    "  -i  print the tokens' numbers in place of their text";

constexpr std::int64_t tokens_per_wait = 8;

struct Options {
  std::int64_t count = 50, choices = 40;
  float temperature = 0.8F;
  std::uint64_t seed = 0;
  bool numbers = false;
  std::string prompt;
};

template <typename T> void read_number(std::string_view text, T &value, T least) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !(value >= least))
    throw std::runtime_error("'" + std::string(text) + "' is not a number that fits there\n" +
                             usage);
}

Options read_options(int count, char **words) {
  Options options;
  for (int letter = 0; (letter = getopt(count, words, "n:k:t:s:i")) != -1;) {
    if (letter == 'n')
      read_number(optarg, options.count, std::int64_t{0});
    else if (letter == 'k')
      read_number(optarg, options.choices, std::int64_t{1});
    else if (letter == 't')
      read_number(optarg, options.temperature, 1e-30F);
    else if (letter == 's')
      read_number(optarg, options.seed, std::uint64_t{0});
    else if (letter == 'i')
      options.numbers = true;
    else
      throw std::runtime_error(usage);
  }
  if (optind != count - 1)
    throw std::runtime_error(std::string("give one prompt, in quotes\n") + usage);
  options.prompt = words[optind];
  return options;
}

void continue_text(const Options &options) {
  using Clock = std::chrono::steady_clock;
  const Tokenizer tokenizer(
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("merges.txt"));
  std::vector<Token> prompt = tokenizer.encode(options.prompt);
  if (prompt.empty())
    prompt.push_back(tokenizer.end_of_text());
  const auto print = [&](Token token) {
    std::cout << (options.numbers ? std::to_string(token) + " " : tokenizer.bytes_of(token))
              << std::flush;
  };

  const clinker::Device device;
  clinker::models::gpt2::Model model(device);
  model.reset(options.seed);
  const std::int64_t context = model.keys_0().shape()[1];
  if (options.count > context - std::ssize(prompt))
    throw std::runtime_error("the prompt's " + std::to_string(prompt.size()) + " tokens and " +
                             std::to_string(options.count) + " more do not fit in the model's " +
                             std::to_string(context) + "; shorten it, or lower -n");

  std::int64_t position = 0;
  clinker::Tensor<float> logits;
  for (const Token token : prompt) {
    logits = model.read(device.upload(std::vector{token}, {}), position++);
    print(token);
  }
  // The device draws several tokens between two waits. The first of those batches also builds
  // kernels, so the clock starts after it.
  Clock::time_point start;
  std::int64_t made = 0;
  for (bool ended = false; !ended && made < options.count;) {
    std::vector<clinker::Tensor<Token>> batch;
    for (; made < options.count && std::ssize(batch) < tokens_per_wait; ++made) {
      batch.push_back(model.sample(logits, options.choices, options.temperature));
      model.read(batch.back(), position++, logits);
    }
    for (const clinker::Tensor<Token> &drawn : batch) {
      const Token token = drawn.download()[0];
      ended |= token == tokenizer.end_of_text();
      if (!ended)
        print(token);
    }
    if (made == tokens_per_wait)
      start = Clock::now();
  }
  std::cout << '\n';
  if (made > tokens_per_wait)
    std::cerr << std::chrono::duration<double, std::milli>(Clock::now() - start).count() /
                     double(made - tokens_per_wait)
              << " ms a token on " << device.info().name << '\n';
}

} // namespace

int main(int count, char **words) try {
  continue_text(read_options(count, words));
  return 0;
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
