#include "test/runtime/samples.h"

#include "runtime/format/files.h"
#include "runtime/format/module_file.h"

using namespace clinker;
using namespace clinker::format;

namespace {

enum : SizeId { n, one, four, bytes, three, padded, groups };

Kernel kernel(const std::string &name, const std::string &statement) {
  return {name,
          "kernel void " + name +
              "(global const float *x, global float *y, float p, uint n,\n"
              "    global const float *table, global uint *faults) {\n"
              "  uint i = index();\n  if (i < n) { " +
              statement + " }\n}\n",
          {0}};
}

Launch launch(std::uint32_t kernel, Argument from, Argument to) {
  using enum ArgumentKind;
  return {kernel,
          one,
          {groups, one, one},
          {4, 1, 1},
          {from, to, {scalar, 1}, {size32, n}, {constant, 0}, {faults, 0}}};
}

Entry entry(const std::string &graph, const Plan &plan) {
  using enum SizeOp;
  return {.graph = graph,
          .inputs = {{"x", ParameterKind::tensor, DType::f32, {n}, "f32[N]"},
                     {"p", ParameterKind::scalar, DType::f32, {}, "f32"}},
          .outputs = {{"y", ParameterKind::tensor, DType::f32, {n}, "f32[N]"}},
          .symbols = {"N"},
          .sizes = {{symbol, 0},
                    {constant, 1},
                    {constant, 4},
                    {multiply, n, four},
                    {constant, 3},
                    {add, n, three},
                    {floor_divide, padded, four}},
          .plans = {plan, plan}};
}

} // namespace

Module sample_module() {
  const Argument x{ArgumentKind::input, 0};
  const Argument y{ArgumentKind::output, 0};
  const Argument scratch{ArgumentKind::scratch, 0};
  Code code{.prelude = "// sample",
            .helpers = {"uint index(void) { return get_global_id(0); }", "// unused helper"},
            .kernels = {kernel("scale", "y[i] = x[i] * p;"),
                        kernel("reverse", "y[i] = x[n - 1 - i];"),
                        kernel("look_up", "if (x[i] < 3) y[i] = table[(int)x[i]]; "
                                          "else atomic_min(faults, i);"),
                        kernel("in_f64", "y[i] = x[i] / (double)p;")}};
  code.kernels.back().needs_f64 = true;

  static constexpr std::array<float, 3> table{10, 20, 30};
  Module module{
      .name = "sample",
      .entries = {entry("scale", {{launch(0, x, y)}, {}, {{0, 0}}}),
                  entry("reverse", {{launch(1, x, y)}}),
                  entry("two_steps", {{launch(0, x, scratch), launch(0, scratch, y)}, {bytes}}),
                  entry("look_up", {{launch(2, x, y)}}), entry("in_f64", {{launch(3, x, y)}})},
      .code = {code, code},
      .constants = {{std::as_bytes(std::span(table)), nullptr}}};
  module.entries[look_up].faults = {"sample.clk:3:7: index out of range"};
  module.code[1].target = Target::cpu;
  return module;
}

std::string serialized(const Module &module) {
  std::string data;
  for (const Bytes &piece : serialize_module(module))
    data += as_text(piece.view);
  return data;
}

Executable sample_model(const Device &device) {
  static const Bytes data = own_bytes(serialized(sample_module()));
  return Executable(device, data.view, data.owner);
}

static Module stateful_module() {
  using enum ArgumentKind;
  const Argument x{input, 0}, y{output, 0}, old_w{input, 2}, w{output, 1};
  const Count three_rounds{one, {{{constant, 1}, one}}};
  Entry step =
      entry("step",
            {.launches = {launch(0, old_w, w), launch(0, {carried, 0}, {next, 0}), launch(0, w, w)},
             .scratch = {bytes},
             .in_place = {{2, 1}},
             .loops = {{{1, 2}, {0, 1}, 1, three_rounds}},
             .carried = {{x, y, bytes, {}, {y, {scratch, 0}}}}});
  const Parameter variable{"w", ParameterKind::tensor, DType::f32, {0}, "f32[4]"};
  step.inputs.push_back(variable);
  step.outputs.push_back(variable);
  step.state_inputs = {{StateKind::variable, 0}};
  step.state_outputs = {0};

  static constexpr std::int64_t two = 2;
  Module module = sample_module();
  module.entries = {step};
  module.constants.push_back({std::as_bytes(std::span(&two, 1)), nullptr});
  module.state = {{}, {variable}, {.sizes = {{SizeOp::constant, 4}}, .plans = {{}, {}}}};
  return module;
}

Executable stateful_model(const Device &device) {
  static const Bytes data = own_bytes(serialized(stateful_module()));
  return Executable(device, data.view, data.owner);
}

FloatTensor call(Executable &model, Sample entry, const AnyTensor &x, float p, FloatTensor y) {
  model.call(entry, std::array{Input::of(x), Input::scalar(p)}, std::array<AnyTensor *, 1>{&y});
  return y;
}
