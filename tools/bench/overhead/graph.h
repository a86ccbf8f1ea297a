// A model's graph behind one type, whatever its signature, so that one program can time them all.
#pragma once

#include <clinker/clinker.h>
#include <clinker/executable.h>

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

struct Graph {
  /// What `call` passes to the stub. The inputs start empty, and the outputs null.
  std::vector<clinker::AnyTensor *> inputs, outputs;
  std::function<void()> call;
  /// By output: downloads it into a new vector, which lasts until the next time.
  std::vector<std::function<std::span<const std::byte>()>> downloads;
  /// Takes the inputs, and then the outputs.
  std::function<clinker_status(clinker_tensor **)> call_c;
};

using MakeGraph = std::function<Graph(const clinker::Device &, clinker_device *)>;
/// Defined by the file that ../interfaces.py writes.
std::map<std::string, MakeGraph> all_graphs();

inline void check(clinker_status status) {
  if (status != CLINKER_OK)
    throw std::runtime_error(clinker_last_error());
}

template <typename T>
void add_parameter(Graph &graph, const clinker::Device &device, bool is_input,
                   clinker::Tensor<T> &tensor) {
  if (is_input) {
    graph.inputs.push_back(&(tensor = device.empty<T>({0})));
    return;
  }
  graph.outputs.push_back(&tensor);
  graph.downloads.push_back([&tensor, last = decltype(tensor.download())()]() mutable {
    last = tensor.download();
    return std::as_bytes(std::span(last));
  });
}

template <typename Parameter> Parameter c_argument(clinker_tensor **place) {
  if constexpr (std::is_same_v<Parameter, clinker_tensor **>)
    return place;
  else
    return *place;
}

template <typename Model, typename... Tensors, typename CModel, typename... CTensors>
MakeGraph graph_of(void (Model::*method)(Tensors &...),
                   clinker_status (*create)(clinker_device *, CModel **), void (*release)(CModel *),
                   clinker_status (*function)(CModel *, CTensors...)) {
  return [=](const clinker::Device &device, clinker_device *c_device) {
    CModel *created = nullptr;
    check(create(c_device, &created));
    const std::shared_ptr<CModel> c_model(created, release);
    const auto model = std::make_shared<Model>(device);
    const auto tensors = std::make_shared<std::tuple<std::remove_const_t<Tensors>...>>();
    Graph graph;
    [&]<std::size_t... i>(std::index_sequence<i...>) {
      (add_parameter(graph, device, std::is_const_v<Tensors>, std::get<i>(*tensors)), ...);
      graph.call = [=] { (*model.*method)(std::get<i>(*tensors)...); };
      graph.call_c = [=](clinker_tensor **all) {
        return function(c_model.get(), c_argument<CTensors>(all + i)...);
      };
    }(std::index_sequence_for<Tensors...>());
    return graph;
  };
}
