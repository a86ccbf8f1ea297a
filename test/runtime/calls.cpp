// Calls on one device: arguments, aliasing, faults, the application's buffers, and threads.
#include "test/runtime/samples.h"

#include <numeric>
#include <thread>

using namespace clinker;

static Floats counting(std::size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

struct Calls : DriverTest {
  Device device;
  Executable model = sample_model(device);
  FloatTensor x = device.upload<float>({1, 2, 3, 4, 5}, {5});
  FloatTensor whole = device.upload(counting(1024), {1024});

  FloatTensor part(std::size_t first, int count, std::size_t stride = 0) {
    return device.wrap<float>(whole.buffer(), {count}, {4 * first, 4 * stride});
  }
};

TEST_F(Calls, OneModelServesAllSizes) {
  for (const int size : {0, 1, 40, 3, 1000, 40}) {
    Floats expected = counting(size);
    for (float &value : expected)
      value *= 9;
    EXPECT_EQ(call(model, two_steps, device.upload(counting(size), {size}), 3).download(),
              expected);
  }
  EXPECT_EQ(driver.source_builds + driver.binary_builds, 1);
}

TEST_F(Calls, AWarmCallAllocatesNothingAndSetsOnlyWhatChanged) {
  const FloatTensor y = call(model, two_steps, x);
  call(model, scale, x);
  reset_driver();
  allocations = 0;
  call(model, two_steps, x, 2, y);
  call(model, scale, x);
  EXPECT_EQ(driver.arguments_set, 0);
  call(model, two_steps, x, 3, y);
  EXPECT_EQ(allocations, 0);
  EXPECT_EQ(driver.arguments_set, 2);
  EXPECT_EQ(driver.buffers_created, 0);
  EXPECT_EQ(y.download(), (Floats{9, 18, 27, 36, 45}));
}

TEST_F(Calls, ANewBufferIsSetEvenWhereItsHandleIsOld) {
  for (float round = 0; round < 20; ++round) {
    cl_mem buffer = clCreateBuffer(device.context(), CL_MEM_COPY_HOST_PTR, 4, &round, nullptr);
    driver.arguments_set = 0;
    EXPECT_EQ(call(model, scale, device.wrap<float>(buffer, {1})).download(), Floats{2 * round});
    EXPECT_GE(driver.arguments_set, 1);
    clReleaseMemObject(buffer);
  }
}

TEST_F(Calls, WrongArgumentsAreNamed) {
  EXPECT_FAILS(call(model, scale, device.empty<int>({5})),
               "scale: input 'x' has dtype i32, but must be f32");
  EXPECT_FAILS(call(model, scale, x.reshape({5, 1})), "has shape [5, 1], but is declared f32[N]");
  EXPECT_FAILS(call(model, scale, FloatTensor()), "input 'x' is null");
  EXPECT_FAILS(call(model, scale, x, 2, whole),
               "output 'y' has shape [1024], but the result has shape [5]");
  EXPECT_FAILS(call(model, scale, Device().empty<float>({5})), "belongs to another Device");
  EXPECT_FAILS(model.call(scale, {}, {}), "has 2 inputs and 1 outputs");
  EXPECT_FAILS(device.upload(Floats(3), {2, 2}), "has 4 elements, but the host memory holds 3");
  EXPECT_FAILS(device.empty<float>({-1}), "negative dimension");
  EXPECT_FAILS(device.empty<float>({1LL << 40, 1LL << 40}), "too large");
  EXPECT_FAILS(device.empty<float>({1LL << 50}), "in one buffer");
  EXPECT_FAILS(part(1020, 5), "does not fit a buffer of 4096 bytes");
  EXPECT_FAILS(part(0, 5, std::size_t{1} << 60), "does not fit");
  EXPECT_EQ(call(model, scale, x).download(), (Floats{2, 4, 6, 8, 10}));
}

TEST_F(Calls, AFailedLaunchLeavesTheModelWorking) {
  driver.launch_status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  EXPECT_FAILS(call(model, reverse, x), "launch the kernel reverse: the device is out of memory");
  driver.launch_status = CL_SUCCESS;
  EXPECT_EQ(call(model, reverse, x).download(), (Floats{5, 4, 3, 2, 1}));
}

TEST_F(Calls, AnOutputMayBeAnInput) {
  call(model, scale, x, 2, x);
  EXPECT_EQ(driver.copies, 0);
  call(model, reverse, x, 2, x);
  EXPECT_EQ(driver.copies, 1);
  EXPECT_EQ(x.download(), (Floats{10, 8, 6, 4, 2}));
  EXPECT_EQ(call(model, reverse, part(256, 3), 2, part(256, 3)).download(),
            (Floats{258, 257, 256}));
}

TEST_F(Calls, APartialOverlapIsAnError) {
  EXPECT_FAILS(call(model, scale, part(0, 8), 2, part(7, 8)), "'y' partly overlaps input 'x'");
  EXPECT_FAILS(call(model, scale, part(0, 4, 6), 2, part(2, 4, 4)), "partly overlaps");
  const cl_buffer_region region{1024, 64};
  cl_mem sub = clCreateSubBuffer(whole.buffer(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  EXPECT_FAILS(call(model, scale, part(250, 8), 2, device.wrap<float>(sub, {8})),
               "partly overlaps");
  clReleaseMemObject(sub);
  EXPECT_EQ(whole.download(), counting(1024));
}

TEST_F(Calls, OnlyAnUnalignedOffsetCostsACopy) {
  EXPECT_EQ(call(model, scale, part(256, 2), 2, part(512, 2)).download(), (Floats{512, 514}));
  EXPECT_EQ(driver.copies, 0);
  call(model, scale, part(1, 2), 10, part(3, 2));
  EXPECT_EQ(driver.copies, 2);
  EXPECT_EQ(part(0, 6).download(), (Floats{0, 1, 2, 10, 20, 5}));
}

TEST_F(Calls, RowsWithAPitchMayInterleave) {
  FloatTensor odd = part(1, 3, 2);
  call(model, scale, part(0, 3, 2), -1, odd);
  EXPECT_EQ(part(0, 8).download(), (Floats{0, 0, 2, -2, 4, -4, 6, 7}));
  odd.upload(Floats{7, 8, 9});
  EXPECT_EQ(odd.download(), (Floats{7, 8, 9}));
  EXPECT_EQ(part(0, 8).download(), (Floats{0, 7, 2, 8, 4, 9, 6, 7}));
}

TEST_F(Calls, AMappingSharesTheHostsMemory) {
  alignas(128) std::array<float, 2> host{1, 2};
  cl_mem buffer = clCreateBuffer(device.context(), CL_MEM_USE_HOST_PTR, 8, host.data(), nullptr);
  FloatTensor tensor = device.wrap<float>(buffer, {2});
  clReleaseMemObject(buffer);
  call(model, scale, tensor, 2, tensor);
  {
    const Mapping<float> elements = tensor.map();
    EXPECT_EQ(elements.data(), host.data());
    elements[0] += 5;
    EXPECT_FAILS(call(model, scale, tensor), "input 'x' is mapped");
  }
  EXPECT_EQ(call(model, scale, tensor).download(), (Floats{14, 8}));
}

TEST_F(Calls, ATensorThatIsDroppedWhileMappedLeavesItsMemoryUsable) {
  device.empty<float>({2}).map_bytes();
  EXPECT_EQ(call(model, scale, device.upload<float>({1, 2}, {2})).download(), (Floats{2, 4}));
}

TEST_F(Calls, AFaultIsReportedOnceAtTheNextWait) {
  const FloatTensor y = call(model, look_up, x);
  EXPECT_FAILS(y.download(), "sample.clk:3:7: index out of range (at element 2)");
  EXPECT_EQ(call(model, look_up, part(0, 3)).download(), (Floats{10, 20, 30}));
  call(model, look_up, x);
  model = sample_model(device);
  EXPECT_FAILS(device.finish(), "index out of range");
  EXPECT_NO_THROW(device.finish());
}

TEST_F(Calls, InstancesShareConstantsAndPrograms) {
  Executable second = sample_model(device);
  const FloatTensor y = call(model, scale, x);
  reset_driver();
  EXPECT_EQ(call(second, scale, x, 1, y).download(), x.download());
  EXPECT_EQ(driver.buffers_created + driver.source_builds + driver.binary_builds, 0);
}

TEST_F(Calls, EightThreadsGetTheSerialResults) {
  std::vector<std::jthread> threads;
  for (int size = 1; size <= 8; ++size)
    threads.emplace_back([this, size] {
      for (float p = 0; p < 100; ++p) {
        const FloatTensor ones = device.upload(Floats(size, 1), {size});
        ASSERT_EQ(call(model, two_steps, ones, p).download(), Floats(size, p * p));
      }
    });
}

TEST_F(Calls, WorkOnTheApplicationsQueueWaitsForItsEvents) {
  for (const cl_command_queue_properties order : {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    cl_command_queue queue = clCreateCommandQueue(device.context(), device.id(), order, nullptr);
    const Device joined(queue);
    clReleaseCommandQueue(queue);
    Executable joined_model = sample_model(joined);
    FloatTensor y = joined.wrap<float>(x.buffer(), {2});

    cl_event ready = clCreateUserEvent(device.context(), nullptr);
    joined.wait_for(ready);
    for (int round = 0; round < 5; ++round)
      y = call(joined_model, two_steps, y);
    const Event done = joined.record();
    x.upload(Floats{7, 9, 0, 0, 0}); // on another queue, and the calls must see it
    clSetUserEventStatus(ready, CL_COMPLETE);
    clReleaseEvent(ready);
    cl_event event = done.get();
    ASSERT_EQ(clWaitForEvents(1, &event), CL_SUCCESS);
    EXPECT_EQ(device.wrap<float>(y.buffer(), {2}).download(), (Floats{7 * 1024, 9 * 1024}));
    x.upload(Floats(5));
  }
}
