// Times graphs through their stub and the C API, for ../interfaces.py. It reads lines of
//
//   GRAPH FOLDER SIZES, and then RANK DIMENSION... FILE for each input
//
// and answers each with a line of `name microseconds` pairs. Each way that downloads leaves its
// results in FOLDER/name.result. With SIZES over 1, it also goes through that many lengths of the
// first axis.
#include "graph.h"

#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>

namespace {

using clinker::AnyTensor;
using Bytes = std::vector<std::byte>;

struct Array {
  clinker::DType dtype;
  std::vector<std::int64_t> shape;
  Bytes elements;
};

/// A .npy file ends with its elements.
Array read_input(clinker::DType dtype) {
  std::size_t rank = 0;
  auto bytes = static_cast<std::streamsize>(size_of(dtype));
  std::cin >> rank;
  std::vector<std::int64_t> shape(rank);
  for (std::int64_t &dimension : shape) {
    std::cin >> dimension;
    bytes *= dimension;
  }
  std::string path;
  std::cin >> std::quoted(path);
  Bytes elements(bytes);
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(-bytes, std::ios::end).read(reinterpret_cast<char *>(elements.data()), bytes))
    throw std::runtime_error("cannot read " + path);
  return {dtype, shape, std::move(elements)};
}

class Bench {
public:
  Bench() { check(clinker_device_from_queue(device_.queue(), &c_device_)); }

  /// Only the first input travels; the others are weights.
  void measure(const MakeGraph &make) {
    std::size_t sizes = 0;
    std::cin >> std::quoted(folder_) >> sizes;
    graph_ = make(device_, c_device_);
    AnyTensor &x = *graph_.inputs[0];
    const Array host = read_input(x.dtype());
    x = upload(host);
    for (AnyTensor *weight : std::span(graph_.inputs).subspan(1))
      *weight = upload(read_input(weight->dtype()));

    time("stub", 1, [&] { call(); });
    std::vector<Bytes> results = download();
    save("stub", results);
    time_c();

    for (Bytes &result : results)
      std::ranges::fill(result, std::byte());
    time("kept", 1, [&] {
      x.write_bytes(host.elements);
      call();
      for (std::size_t i = 0; i < results.size(); ++i)
        graph_.outputs[i]->read_bytes(results[i]);
    });
    save("kept", results);
    time("fresh", 1, [&] {
      x = upload(host);
      call();
      for (const auto &each : graph_.downloads)
        each();
    });
    save("fresh", download());
    if (device_.info().shares_host_memory)
      time("mapped", 1, [&] {
        x.unmap_bytes(x.map_bytes());
        call();
        for (const AnyTensor *y : graph_.outputs)
          y->unmap_bytes(y->map_bytes());
      });
    if (sizes > 1)
      time_sizes(host, sizes);
    std::cout << std::endl;
  }

private:
  AnyTensor upload(const Array &array) {
    AnyTensor tensor = device_.empty(array.dtype, array.shape);
    tensor.write_bytes(array.elements);
    return tensor;
  }

  /// Into new tensors from the pool.
  void call() {
    for (AnyTensor *y : graph_.outputs)
      *y = {};
    graph_.call();
  }

  std::vector<Bytes> download() {
    std::vector<Bytes> results;
    for (const auto &each : graph_.downloads) {
      const std::span<const std::byte> bytes = each();
      results.emplace_back(bytes.begin(), bytes.end());
    }
    return results;
  }

  void time_c() {
    std::vector<clinker_tensor *> all(graph_.inputs.size() + graph_.outputs.size());
    for (std::size_t i = 0; const AnyTensor *x : graph_.inputs)
      check(clinker_tensor_wrap(c_device_, x->buffer(), static_cast<clinker_dtype>(x->dtype()),
                                x->shape().size(), x->shape().data(), 0, 0, &all[i++]));
    time("c", 1, [&] { check(graph_.call_c(all.data())); });
    std::vector<Bytes> results;
    for (clinker_tensor *y : std::span(all).last(graph_.outputs.size())) {
      Bytes &result = results.emplace_back(clinker_tensor_bytes(y));
      check(clinker_tensor_download(y, result.data(), result.size()));
    }
    std::ranges::for_each(all, clinker_tensor_release);
    save("c", results);
  }

  /// The same calls in two orders: another size at every call, and each size many times in a row.
  void time_sizes(const Array &host, std::size_t sizes) {
    std::vector<AnyTensor> inputs;
    const std::size_t row = host.elements.size() / host.shape[0];
    for (Array longer = host; inputs.size() < sizes; ++longer.shape[0]) {
      inputs.push_back(upload(longer));
      for (std::size_t i = 0; i < row; ++i)
        longer.elements.push_back(longer.elements[longer.elements.size() - host.elements.size()]);
    }
    constexpr std::size_t repeats = 16;
    for (const bool is_changing : {false, true})
      time(is_changing ? "changing" : "steady", sizes * repeats, [&] {
        for (std::size_t i = 0; i < sizes * repeats; ++i) {
          *graph_.inputs[0] = inputs[is_changing ? i % sizes : i / repeats];
          call();
        }
      });
    save("changing", download());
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

  void save(const std::string &name, const std::vector<Bytes> &results) const {
    std::ofstream file(folder_ + "/" + name + ".result", std::ios::binary);
    for (const Bytes &result : results)
      file.write(reinterpret_cast<const char *>(result.data()),
                 static_cast<std::streamsize>(result.size()));
  }

  clinker::Device device_;
  clinker_device *c_device_ = nullptr;
  Graph graph_;
  std::string folder_;
};

} // namespace

int main() try {
  Bench bench;
  const std::map<std::string, MakeGraph> graphs = all_graphs();
  for (std::string name; std::cin >> name;)
    bench.measure(graphs.at(name));
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
