// Times graphs through their stub and the C API, for ../interfaces.py. It reads lines of
//
//   GRAPH FOLDER SIZES, and then RANK DIMENSION... FILE for each input
//
// and answers each with a line of `name microseconds` pairs. Each way that downloads leaves its
// result in FOLDER/name.result. With SIZES over 1, it also goes through that many lengths of the
// first axis.
#include "interfaces.clk.h"

#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>

namespace {

using clinker::Tensor;
using clinker::models::interfaces::Model;

template <typename X, typename... Weights>
using Graph = Tensor<float> (Model::*)(const Tensor<X> &, const Tensor<Weights> &...);

void check(clinker_status status) {
  if (status != CLINKER_OK)
    throw std::runtime_error(clinker_last_error());
}

template <typename T> struct Array {
  std::vector<std::int64_t> shape;
  std::vector<T> elements;
};

/// A .npy file ends with its elements.
template <typename T> Array<T> read_input() {
  std::size_t rank = 0, count = 1;
  std::cin >> rank;
  std::vector<std::int64_t> shape(rank);
  for (std::int64_t &dimension : shape) {
    std::cin >> dimension;
    count *= dimension;
  }
  std::string path;
  std::cin >> std::quoted(path);
  std::vector<T> elements(count);
  const auto bytes = static_cast<std::streamsize>(count * sizeof(T));
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(-bytes, std::ios::end).read(reinterpret_cast<char *>(elements.data()), bytes))
    throw std::runtime_error("cannot read " + path);
  return {shape, std::move(elements)};
}

class Bench {
public:
  Bench() {
    check(clinker_device_from_queue(device_.queue(), &c_device_));
    check(clinker_models_interfaces_create(c_device_, &c_model_));
  }

  /// Only the first input travels; the others are weights.
  template <typename X, typename... Weights>
  void measure(Graph<X, Weights...> graph, auto c_function) {
    std::size_t sizes = 0;
    std::cin >> std::quoted(folder_) >> sizes;
    const Array<X> host = read_input<X>();
    const std::tuple weights{upload(read_input<Weights>())...};
    const auto call = [&](const Tensor<X> &x) {
      return std::apply([&](const auto &...w) { return (model_.*graph)(x, w...); }, weights);
    };

    Tensor<X> x = upload(host);
    time("stub", 1, [&] { call(x); });
    std::vector<float> result = call(x).download();
    save("stub", result);
    std::apply([&](const auto &...w) { time_c(c_function, to_c(x), to_c(w)...); }, weights);

    std::fill(result.begin(), result.end(), 0);
    time("kept", 1, [&] {
      x.upload(host.elements);
      call(x).download(result);
    });
    save("kept", result);
    time("fresh", 1, [&] { result = call(upload(host)).download(); });
    save("fresh", result);
    if (device_.info().shares_host_memory)
      time("mapped", 1, [&] {
        x.map();
        call(x).map();
      });
    if (sizes > 1)
      time_sizes<X>(host, sizes, call);
    std::cout << std::endl;
  }

private:
  using CTensor = std::shared_ptr<clinker_tensor>;

  template <typename T> Tensor<T> upload(const Array<T> &array) {
    return device_.upload(array.elements, array.shape);
  }

  CTensor to_c(const clinker::AnyTensor &tensor) {
    clinker_tensor *wrapped = nullptr;
    check(clinker_tensor_wrap(c_device_, tensor.buffer(),
                              static_cast<clinker_dtype>(tensor.dtype()), tensor.shape().size(),
                              tensor.shape().data(), 0, 0, &wrapped));
    return {wrapped, clinker_tensor_release};
  }

  void time_c(auto function, const auto &...inputs) {
    clinker_tensor *y = nullptr;
    time("c", 1, [&] { check(function(c_model_, inputs.get()..., &y)); });
    std::vector<float> result(clinker_tensor_bytes(y) / sizeof(float));
    check(clinker_tensor_download(y, result.data(), clinker_tensor_bytes(y)));
    clinker_tensor_release(y);
    save("c", result);
  }

  /// The same calls in two orders: another size at every call, and each size many times in a row.
  template <typename X>
  void time_sizes(const Array<X> &host, std::size_t sizes,
                  const std::function<Tensor<float>(const Tensor<X> &)> &call) {
    std::vector<Tensor<X>> inputs;
    const std::size_t row = host.elements.size() / host.shape[0];
    for (Array<X> longer = host; inputs.size() < sizes; ++longer.shape[0]) {
      inputs.push_back(upload(longer));
      for (std::size_t i = 0; i < row; ++i)
        longer.elements.push_back(longer.elements[longer.elements.size() - host.elements.size()]);
    }
    constexpr std::size_t repeats = 16;
    for (const bool is_changing : {false, true})
      time(is_changing ? "changing" : "steady", sizes * repeats, [&] {
        for (std::size_t i = 0; i < sizes * repeats; ++i)
          call(inputs[is_changing ? i % sizes : i / repeats]);
      });
    save("changing", call(inputs.back()).download());
  }

  double median_us(const std::function<void()> &work, int rounds, int batches) {
    using Clock = std::chrono::steady_clock;
    std::vector<double> times(batches);
    for (double &time : times) {
      const Clock::time_point start = Clock::now();
      for (int round = 0; round < rounds; ++round)
        work();
      device_.finish();
      time = std::chrono::duration<double, std::micro>(Clock::now() - start).count() / rounds;
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
  }

  /// As the runner's `bench` does, in fewer and shorter batches.
  void time(const char *name, std::size_t calls, const std::function<void()> &work) {
    constexpr double batch_us = 10'000, most_rounds = 500;
    const auto rounds =
        static_cast<int>(std::clamp(batch_us / median_us(work, 1, 3), 1.0, most_rounds));
    std::cout << name << ' ' << median_us(work, rounds, 5) / static_cast<double>(calls) << ' ';
  }

  void save(const std::string &name, const std::vector<float> &result) const {
    std::ofstream(folder_ + "/" + name + ".result", std::ios::binary)
        .write(reinterpret_cast<const char *>(result.data()),
               static_cast<std::streamsize>(result.size() * sizeof(float)));
  }

  clinker::Device device_;
  Model model_{device_};
  clinker_device *c_device_ = nullptr;
  clinker_models_interfaces_model *c_model_ = nullptr;
  std::string folder_;
};

} // namespace

#define GRAPH(name)                                                                                \
  if (graph == #name)                                                                              \
    bench.measure(&Model::name, clinker_models_interfaces_##name);
#define WORKLOAD(name) GRAPH(name) GRAPH(name##_small) GRAPH(name##_large)

int main() try {
  Bench bench;
  for (std::string graph; std::cin >> graph;) {
    WORKLOAD(softmax_rows)
    WORKLOAD(sum_last_axis)
    WORKLOAD(image_normalize)
    WORKLOAD(mlp_infer)
  }
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
