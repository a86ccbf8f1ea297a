// What a model survives: a failure of each OpenCL call, a kill during a save, and a long life.
#include "runtime/format/files.h"
#include "test/runtime/samples.h"

#include <csignal>
#include <filesystem>
#include <malloc.h>
#include <numeric>
#include <set>
#include <sys/resource.h>

using namespace clinker;

namespace {

const Floats start{1, 2, 3, 4};
constexpr auto step = static_cast<Sample>(0); // of the stateful model

/// Does something, and again if the driver fails.
void insist(const std::function<void()> &action, const std::function<void()> &recover = [] {}) {
  try {
    return action();
  } catch (const Error &error) {
    EXPECT_EQ(error.kind(), ErrorKind::out_of_memory) << error.what();
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "the host is out of memory", error.what());
  }
  recover();
  action();
}

Floats variable_of(const Executable &model) { return FloatTensor(model.get(0)).download(); }

struct Failures : DriverTest {
  std::set<std::string> failed;

  /// Runs a scenario once for each of its OpenCL calls, and that call fails.
  void fail_each_call(const std::function<void()> &scenario) {
    scenario();
    for (long number = 1; !HasFailure(); ++number) {
      const int references = driver.references;
      driver.failed_function.clear();
      driver.calls_until_failure = number;
      EXPECT_NO_THROW(scenario());
      driver.calls_until_failure = 0;
      EXPECT_EQ(driver.references, references);
      EXPECT_FALSE(HasFailure()) << "call " << number << ", " << driver.failed_function;
      if (driver.failed_function.empty())
        return;
      failed.insert(driver.failed_function);
    }
  }

  void expect_failed(std::initializer_list<const char *> functions) const {
    for (const char *function : functions)
      EXPECT_TRUE(failed.contains(function)) << function;
  }
};

TEST_F(Failures, OfOpeningADevice) {
  fail_each_call([] { insist([] { Device().empty<float>({4 << 20}); }); });
  expect_failed({"clGetPlatformIDs", "clGetDeviceIDs", "clGetDeviceInfo", "clCreateContext",
                 "clCreateCommandQueue", "clCreateBuffer", "clSetMemObjectDestructorCallback"});
}

TEST_F(Failures, OfAFirstCall) {
  const Device device(DeviceOptions{.target = "generic"});
  const FloatTensor x = device.upload(start, {4}), y = device.empty<float>({4});
  for (const bool has_cache : {true, false}) {
    setenv("CLINKER_CACHE_DIR", has_cache ? "cache" : "", 1);
    fail_each_call([&] {
      std::optional<Executable> model;
      insist([&] { model = sample_model(device); });
      insist([&] { call(*model, reverse, x, 0, y); });
      insist([&] { EXPECT_EQ(y.download(), (Floats{4, 3, 2, 1})); });
    });
  }
  unsetenv("CLINKER_CACHE_DIR");
  expect_failed({"clCreateProgramWithSource", "clCreateProgramWithBinary", "clBuildProgram",
                 "clCreateKernel", "clGetKernelWorkGroupInfo", "clSetKernelArg"});
}

TEST_F(Failures, OfCopiesAndWaits) {
  const Device device(DeviceOptions{.profiling = true});
  Executable model = sample_model(device);
  const FloatTensor whole = device.empty<float>({1024});
  fail_each_call([&] {
    FloatTensor pitched, part;
    insist([&] { pitched = device.wrap<float>(whole.buffer(), {4}, {0, 8}); });
    insist([&] { part = device.wrap<float>(whole.buffer(), {4}, {1024}); });
    insist([&] { pitched.upload(start); });
    insist([&] { call(model, two_steps, pitched, 2, part); });
    insist([&] { device.wait_for(device.record().get()); });
    insist([&] { EXPECT_EQ(part.map()[3], 16); });
    insist([&] {
      const std::array inputs{Input::of(part), Input::scalar(2.0F)};
      const Profile profile = model.profile(scale, inputs, std::array<AnyTensor *, 1>{&pitched});
      EXPECT_GT(profile.launches.at(0).start_nanoseconds, 0U);
    });
    insist([&] { EXPECT_EQ(pitched.download(), (Floats{8, 16, 24, 32})); });
  });
  expect_failed({"clCreateSubBuffer", "clEnqueueCopyBufferRect", "clEnqueueMapBuffer", "clFlush",
                 "clFinish", "clWaitForEvents", "clGetEventProfilingInfo"});
}

TEST_F(Failures, OfLargeCopies) {
  Floats values((5 << 18) + 3);
  std::iota(values.begin(), values.end(), 0);
  for (const bool has_own_memory : {false, true}) {
    driver.has_own_memory = has_own_memory;
    const Device device;
    FloatTensor x = device.empty<float>({values.size()});
    fail_each_call([&] {
      values.front() = ++values.back();
      insist([&] { x.upload(values); });
      insist([&] { EXPECT_EQ(std::memcmp(x.download().data(), values.data(), x.bytes()), 0); });
      device.trim();
    });
  }
  expect_failed({"clCreateBuffer", "clEnqueueMapBuffer", "clEnqueueWriteBuffer",
                 "clEnqueueReadBuffer", "clFlush", "clWaitForEvents"});
}

TEST_F(Failures, OfUploadingConstants) {
  driver.is_gpu = true;
  const Device device;
  const FloatTensor x = device.upload<float>({2, 0}, {2}), y = device.empty<float>({2});
  fail_each_call([&] {
    std::optional<Executable> model;
    insist([&] { model = sample_model(device); });
    insist([&] { call(*model, look_up, x, 0, y); });
    insist([&] { EXPECT_EQ(y.download(), (Floats{30, 10})); });
  });
  expect_failed({"clCreateCommandQueue", "clEnqueueWriteBuffer"});
}

TEST_F(Failures, HideNoBadIndex) {
  const Device device;
  Executable model = sample_model(device);
  const FloatTensor x = device.upload(start, {4}), y = device.empty<float>({4});
  fail_each_call([&] {
    insist([&] { call(model, look_up, x, 0, y); });
    std::string message = failure([&] { y.download(); });
    if (message.starts_with("cannot"))
      message = failure([&] { y.download(); });
    EXPECT_EQ(message, "sample.clk:3:7: index out of range (at element 2)");
  });
}

TEST_F(Failures, NeverLeaveAHalfWrittenVariableInUse) {
  const Device device;
  Executable model = stateful_model(device);
  const FloatTensor x = device.upload(start, {4}), y = device.empty<float>({4});
  int refusals = 0;
  const auto recover = [&] {
    if (failure([&] { EXPECT_EQ(variable_of(model), start); }) == "no error")
      return;
    constexpr const char *torn = "an earlier call failed while it wrote the variable 'w'";
    EXPECT_FAILS(model.get(0), torn);
    EXPECT_FAILS(call(model, step, x), torn);
    EXPECT_FAILS(model.save("state.safetensors"), torn);
    if (++refusals % 2 == 0)
      model.set(0, x);
    else
      model.load("state.safetensors");
  };
  fail_each_call([&] {
    insist([&] { model.reset(0); });
    insist([&] { EXPECT_EQ(variable_of(model), Floats(4)); });
    insist([&] { model.set(0, x); });
    insist([&] { model.save("state.safetensors"); });
    insist([&] { call(model, step, x, 2, y); }, recover);
    insist([&] { EXPECT_EQ(y.download(), (Floats{8, 16, 24, 32})); });
    insist([&] { EXPECT_EQ(variable_of(model), (Floats{4, 8, 12, 16})); });
    insist([&] { model.load("state.safetensors"); });
    insist([&] { EXPECT_EQ(variable_of(model), start); });
  });
  EXPECT_GE(refusals, 2);
  expect_failed({"clEnqueueFillBuffer", "clEnqueueCopyBuffer", "clEnqueueNDRangeKernel"});
}

TEST_F(Failures, AKillDuringASaveLeavesTheOldCheckpoint) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Device device;
  Executable model = stateful_model(device);
  model.set(0, device.upload(start, {4}));
  model.save("killed.safetensors");
  model.reset(0);
  const auto save_until_killed = [&] {
    const rlimit none{0, 0}, part_of_the_file{100, 100};
    setrlimit(RLIMIT_CORE, &none);
    setrlimit(RLIMIT_FSIZE, &part_of_the_file);
    std::signal(SIGXFSZ, SIG_DFL);
    model.save("killed.safetensors");
  };
  EXPECT_EXIT(save_until_killed(), testing::KilledBySignal(SIGXFSZ), "");
  model.load("killed.safetensors");
  EXPECT_EQ(variable_of(model), start);

  EXPECT_TRUE(std::filesystem::exists("killed.safetensors.clinker-0.tmp"));
  model.save("killed.safetensors");
  EXPECT_FALSE(std::filesystem::exists("killed.safetensors.clinker-0.tmp"));
}

TEST_F(Failures, AWriterLeavesAnotherWritersTemporaryFileAlone) {
  const auto write = [](const char *text, const std::function<void()> &meanwhile) {
    format::write_file("contested", std::array{format::own_bytes(text)}, {}, meanwhile);
  };
  write("slow", [&] { write("quick", {}); });
  EXPECT_EQ(format::as_text(format::map_file("contested").view), "slow");
}

/// The calls go through more sizes than a model keeps plans for, and every tenth has state and a
/// loop.
void expect_flat_memory(int calls) {
  const Device device;
  Executable model = sample_model(device), stateful = stateful_model(device);
  std::vector<FloatTensor> inputs;
  for (int size = 1; size <= 25; ++size)
    inputs.push_back(device.upload(Floats(size), {size}));
  const auto memory_after = [&](int count) {
    for (int i = 0; i < count; ++i) {
      if (i % 10 == 0)
        call(stateful, step, inputs[3]).download();
      else
        call(model, look_up, inputs[i % inputs.size()]);
    }
    device.finish();
    const struct mallinfo2 heap = mallinfo2();
    return std::tuple(heap.uordblks + heap.hblkhd, device.pooled_bytes(), driver.references.load());
  };
  const auto [host, pooled, references] = memory_after(500);
  const auto [later_host, later_pooled, later_references] = memory_after(calls);
  constexpr std::size_t noise = 64
                                << 10; // less than the smallest allocation in each of 4,000 calls
  EXPECT_LT(later_host, host + noise);
  EXPECT_EQ(later_pooled, pooled);
  EXPECT_EQ(later_references, references);
  std::cout << "host bytes in use: " << host << ", then " << later_host << '\n';
}

TEST(Endurance, MemoryStaysFlat) { expect_flat_memory(4000); }
TEST(Endurance, DISABLED_MemoryStaysFlatOverAMillionCalls) { expect_flat_memory(1'000'000); }

} // namespace
