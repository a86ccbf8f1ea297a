// The choice of a device and a target, the program cache, and exit.
#include "runtime/format/files.h"
#include "runtime/program_cache.h"
#include "test/runtime/samples.h"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <sys/resource.h>
#include <sys/wait.h>

using namespace clinker;
namespace fs = std::filesystem;

static std::string target_on(const Device &device) {
  Executable model = sample_model(device);
  FloatTensor x = device.upload<float>({1}, {1});
  return model
      .profile(scale, std::array{Input::of(x), Input::scalar(2.0F)}, std::array<AnyTensor *, 1>{&x})
      .target;
}

struct Devices : DriverTest {};

TEST_F(Devices, AGpuOnALaterPlatformComesFirst) {
  driver.has_second_platform = true;
  ASSERT_EQ(Device::list().size(), 2U);
  EXPECT_EQ(Device().info().kind, "gpu");
  EXPECT_EQ(Device("(CPU").info().kind, "cpu");
  EXPECT_EQ(Device("1").info().kind, "cpu");
  EXPECT_FAILS(Device("abacus"), "no OpenCL device matches 'abacus'");
  EXPECT_EQ(target_on(Device("0")), "generic");
  EXPECT_EQ(target_on(Device("1")), "cpu");
}

TEST_F(Devices, TheTargetSuitsTheDevice) {
  EXPECT_EQ(target_on(Device(DeviceOptions{.target = "generic"})), "generic");
  EXPECT_FAILS(target_on(Device(DeviceOptions{.target = "nvidia"})), "needs NVIDIA's driver");
  driver.is_gpu = true;
  driver.platform_name = "NVIDIA CUDA";
  EXPECT_EQ(Device().info().target, "nvidia");
  EXPECT_EQ(target_on(Device()), "generic"); // the sample lacks nvidia
  EXPECT_FAILS(target_on(Device(DeviceOptions{.target = "nvidia"})), "with --target nvidia");
}

TEST_F(Devices, AGpuThatGrantsTooLittleGetsTheCpuKernels) {
  driver.is_gpu = true;
  driver.device_group_size = 128;
  EXPECT_EQ(target_on(Device()), "cpu");
  driver.device_group_size = 0;
  driver.kernel_group_size = 2;
  EXPECT_EQ(target_on(Device()), "cpu");
  EXPECT_FAILS(target_on(Device(DeviceOptions{.target = "generic"})), "too few work-items");
}

TEST_F(Devices, OnlyAGraphThatUsesF64NeedsIt) {
  driver.lacks_f64 = true;
  const Device device;
  Executable model = sample_model(device);
  const FloatTensor x = device.upload<float>({1}, {1});
  EXPECT_FAILS(call(model, in_f64, x), "(no cl_khr_fp64); use f32");
  EXPECT_EQ(call(model, scale, x).download(), Floats{2});
}

TEST_F(Devices, ASmallUploadWaitsForNothingAndKeepsItsOwnCopy) {
  const Device device;
  device.upload<float>({0}, {1});
  cl_event gate = clCreateUserEvent(device.context(), nullptr);
  device.wait_for(gate);
  std::vector<FloatTensor> uploaded;
  const auto upload_until = [&](std::size_t count) {
    for (Floats values(10'001); uploaded.size() < count;) {
      std::ranges::fill(values, uploaded.size());
      uploaded.push_back(device.upload(values, {values.size()}));
    }
  };
  upload_until(10);
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);
  upload_until(100); // twice round the memory that keeps the copies
  for (std::size_t i = 0; i < uploaded.size(); ++i)
    EXPECT_EQ(uploaded[i].download(), Floats(10'001, i));
}

TEST_F(Devices, CopiesOfAnySizeArriveWhole) {
  for (const bool has_own_memory : {false, true}) {
    driver.has_own_memory = has_own_memory;
    const Device device;
    for (const std::size_t bytes : {1, 65'537, 262'144, 1'500'001, 3'145'728, 4'194'305}) {
      std::vector<std::uint8_t> values(bytes);
      std::ranges::generate(values, std::minstd_rand(bytes));
      const auto whole = device.empty<std::uint8_t>({bytes + 3});
      auto part = device.wrap<std::uint8_t>(whole.buffer(), {bytes}, {.offset = 3});
      part.upload(device.upload(values, {bytes}).download());
      EXPECT_TRUE(part.download() == values) << bytes;
    }
  }
}

struct Cache : DriverTest {
  const fs::path folder = fs::absolute("program cache");

  Cache() {
    fs::remove_all(folder);
    setenv("CLINKER_CACHE_DIR", folder.c_str(), 1);
    driver.platform_name = "Any but PoCL";
  }
  ~Cache() override { unsetenv("CLINKER_CACHE_DIR"); }

  /// Runs a model on a new device, and says what its program was built from.
  static std::string origin() {
    driver.source_builds = 0;
    const Device device;
    Executable model = sample_model(device);
    EXPECT_EQ(call(model, scale, device.upload<float>({4}, {1})).download(), Floats{8});
    return driver.source_builds > 0 ? "source" : "binary";
  }

  fs::path only_file() const { return fs::directory_iterator(folder)->path(); }
};

TEST_F(Cache, IsPrivateAndKeyedByTheDriver) {
  EXPECT_EQ(origin(), "source");
  EXPECT_EQ(driver.last_source.find("reverse"), std::string::npos);
  EXPECT_EQ(origin(), "binary");
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(only_file()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(folder, fs::perms::all);
  EXPECT_EQ(origin(), "source");
  fs::permissions(folder, fs::perms::owner_all);
  driver.platform_name = "Another";
  EXPECT_EQ(origin(), "source");
}

TEST_F(Cache, PoclIsAskedForABinaryOnlyOfAProgramThatComesAgain) {
  driver.platform_name.clear();
  EXPECT_EQ(origin(), "source");
  EXPECT_EQ(origin(), "source");
  EXPECT_EQ(origin(), "binary");
}

TEST_F(Cache, ABadFileNeverReachesTheDriverAndIsReplaced) {
  origin();
  std::fstream(only_file()).seekp(100) << "corrupt";
  EXPECT_EQ(origin(), "source");
  for (const int size : {200, 3, 0}) {
    fs::resize_file(only_file(), size);
    EXPECT_EQ(origin(), "source");
  }
  EXPECT_EQ(driver.binary_builds, 0);
  EXPECT_EQ(origin(), "binary");
}

TEST_F(Cache, APlaceThatCannotBeWrittenIsHarmless) {
  origin();
  const fs::path file = only_file();
  fs::remove(file);
  fs::create_directory(file);
  EXPECT_EQ(origin(), "source");
  fs::remove_all(folder);
  std::ofstream(folder) << "not a folder";
  EXPECT_EQ(origin(), "source");
}

/// Starts a process that exits with 0 if `work` returns true.
static void start_process(const std::function<bool()> &work) {
  if (fork() == 0)
    _exit(work() ? 0 : 1);
}

static int wait_for_process() {
  int status = -1;
  wait(&status);
  return status;
}

TEST_F(Cache, AFullDiskLeavesNoFile) {
  start_process([] {
    const rlimit room{1000, 1000};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &room);
    const detail::ProgramCache cache;
    cache.store({}, std::vector<std::byte>(2000));
    return !cache.load({});
  });
  EXPECT_EQ(wait_for_process(), 0);
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Cache, RacingProcessesReadOnlyWholeEntries) {
  constexpr int processes = 4, unit = 10'000;
  for (int number = 1; number <= processes; ++number)
    start_process([number] {
      const detail::ProgramCache cache;
      for (int round = 0; round < 100; ++round) {
        cache.store({}, std::vector(std::size_t{unit} * number, static_cast<std::byte>(number)));
        const std::optional<format::Bytes> read = cache.load({});
        if (!read || read->view.empty() ||
            std::ranges::count(read->view, read->view[0]) !=
                static_cast<long>(read->view[0]) * unit)
          return false;
      }
      return true;
    });
  for (int number = 1; number <= processes; ++number)
    EXPECT_EQ(wait_for_process(), 0);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Cache, DropsItsOldestFilesAndNoOthers) {
  fs::create_directory(folder);
  fs::permissions(folder, fs::perms::owner_all);
  int age = 0;
  for (const char *name : {"new.clinker-program", "old.clinker-program", "notes.txt"}) {
    std::ofstream(folder / name).close();
    fs::resize_file(folder / name, 200 << 20);
    fs::last_write_time(folder / name,
                        fs::file_time_type::clock::now() - std::chrono::hours(++age));
  }
  origin();
  EXPECT_TRUE(fs::exists(folder / "new.clinker-program"));
  EXPECT_FALSE(fs::exists(folder / "old.clinker-program"));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

static std::optional<Executable> global_model;
static FloatTensor global_result;

/// Run alone and with no kernel cache: the process ends while the driver is still compiling.
TEST(Exit, WithWorkInFlightInGlobalVariables) {
  const Device device;
  global_model = sample_model(device);
  global_result = call(*global_model, two_steps, device.upload<float>({1}, {1}));
  EXPECT_EQ(global_result.shape(), Shape{1});
}
