// The command `tune`. This process never opens a device. It starts the search and the builders, and
// starts the search again where a candidate has ended or hung it.
#include "tools/runner/tune/board.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <list>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace clinker::runner {
namespace {

namespace fs = std::filesystem;

/// Each builder holds a context on the device, and this many keep ahead of the search.
constexpr std::size_t most_builders = 6;

std::atomic<int> interruptions = 0;

void handle_signals(void (*on_interrupt)(int), void (*on_end)(int)) {
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_end);
  std::signal(SIGHUP, on_end);
}

[[noreturn]] void fail(const std::string &action) {
  throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

/// Objects that child processes share, for the life of this one.
template <typename T> std::span<T> make_shared_array(std::size_t count) {
  void *memory = ::mmap(nullptr, (count + 1) * sizeof(T), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    fail("share memory");
  std::uninitialized_value_construct_n(static_cast<T *>(memory), count);
  return {static_cast<T *>(memory), count};
}

/// A process that does not outlive this object. It has its own group, which Ctrl-C does not reach.
class Child {
public:
  explicit Child(const std::function<int()> &work) : id_(::fork()) {
    if (id_ < 0)
      fail("start a process");
    ::setpgid(id_, id_);
    if (id_ > 0)
      return;
    handle_signals(SIG_DFL, SIG_DFL);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int status = work();
    ::_exit(std::fflush(stdout) == 0 ? status : 1);
  }
  Child(const Child &) = delete;
  ~Child() {
    if (status_)
      return;
    ::kill(-id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }

  /// As waitpid gives it, once the process has ended.
  std::optional<int> status() {
    if (int found = 0; !status_ && ::waitpid(id_, &found, WNOHANG) == id_)
      status_ = found;
    return status_;
  }

private:
  const pid_t id_;
  std::optional<int> status_;
};

/// Keeps the candidates' programs from pushing the user's own out of their cache.
class OwnCache {
public:
  OwnCache() : folder_(fs::temp_directory_path() / "clinker-tune-XXXXXX") {
    if (!::mkdtemp(folder_.data()))
      fail("make a temporary folder; set TMPDIR to one that you can write");
    ::setenv("CLINKER_CACHE_DIR", folder_.c_str(), 1);
  }
  OwnCache(const OwnCache &) = delete;
  ~OwnCache() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

private:
  std::string folder_;
};

void drop_current(const Tuning &tuning, const std::string &reason) {
  tuning.board.trials[tuning.board.current].outcome = Outcome::failed;
  tuning.tell(tuning.board.current, "dropped, since " + reason);
}

/// After a failure the driver may be of no further use, so the process ends either way.
int run_search(const Tuning &tuning) try {
  search(tuning);
  return 0;
} catch (const std::exception &error) {
  const std::string message = error.what();
  if (tuning.board.current == Board::none)
    fmt::print(stderr, "error: {}\n", message);
  else
    drop_current(tuning,
                 "it fails: " +
                     message.substr(0, message.find_last_not_of(':', message.find('\n') - 1) + 1));
  return 1;
}

/// The search builds whatever a builder does not.
int run_builder(const Tuning &tuning) try {
  build_ahead(tuning);
  return 0;
} catch (const std::exception &) {
  return 1;
}

class Supervisor {
public:
  explicit Supervisor(const Tuning &tuning) : tuning_(tuning), board_(tuning.board) {}

  /// Gives the exit status.
  int run() {
    for (;;) {
      board_.current = Board::none;
      const std::optional<int> status = watch_search();
      if (is_abandoned())
        throw format::Error(fmt::format("interrupted before '{}' was written",
                                        tuning_.request.options.tuning_path));
      const bool has_crashed = status && WIFSIGNALED(*status);
      const std::string crash = has_crashed ? ::strsignal(WTERMSIG(*status)) : "";
      if (status && board_.current == Board::none) {
        if (has_crashed)
          throw format::Error("the OpenCL driver stopped the model: " + crash);
        return WEXITSTATUS(*status);
      }
      if (board_.current != Board::none && board_.trials[board_.current].outcome != Outcome::failed)
        drop_current(tuning_, status ? "it stops the driver: " + crash : "it takes too long");
      // PoCL would build each program that it meets again twice, to fill the cache.
      if (board_.is_cpu && builders_wanted() == 0)
        ::setenv("CLINKER_CACHE_DIR", "", 1);
    }
  }

private:
  bool is_abandoned() const { return interruptions > (board_.is_ordered ? 1 : 0); }

  /// On a CPU, builders would take the very cores that are being timed.
  std::size_t builders_wanted() const {
    const std::size_t others = std::max(std::thread::hardware_concurrency(), 1U) - 1;
    const std::size_t usual = board_.is_cpu ? 0 : std::min(others, most_builders);
    return std::min<std::size_t>(tuning_.request.options.builders.value_or(usual),
                                 board_.order.size());
  }

  /// Empty if the search had to be ended.
  std::optional<int> watch_search() {
    Child searcher([&] { return run_search(tuning_); });
    while (!searcher.status() && !is_abandoned() &&
           (board_.current == Board::none || seconds_now() < board_.deadline)) {
      if (interruptions > 0 && !board_.is_stopping.exchange(true))
        fmt::print(stderr, "\nconfirming what has been found; Ctrl-C again writes nothing\n");
      while (board_.is_ordered && !board_.is_stopping && builders_.size() < builders_wanted())
        builders_.emplace_back([&] { return run_builder(tuning_); });
      if (board_.is_stopping && board_.current == Board::none)
        builders_.clear();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return searcher.status();
  }

  const Tuning &tuning_;
  Board &board_;
  std::list<Child> builders_;
};

} // namespace

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Tuning::tell(std::size_t candidate, const std::string &news) const {
  const format::TunedKernel &own = candidates.list[candidate];
  fmt::print(stderr, "[{:3.0f} s, {}/{}] {}, {}: {}\n", seconds_now() - board.start, board.tried(),
             board.order.size(), own.comment, format::to_text(own.choices), news);
}

int tune(const Options &options) {
  if (options.tuning_path.empty())
    throw format::Error("-o: name the tuning file");
  const Request request(options, MissingInputs::make_random);
  const Tuning tuning{request, format::candidates_of(request.module),
                      make_shared_array<Board>(1)[0]};
  tuning.board.trials = make_shared_array<Trial>(tuning.candidates.list.size());
  tuning.board.order = make_shared_array<std::size_t>(tuning.candidates.list.size());
  handle_signals([](int) { ++interruptions; }, [](int) { interruptions = 2; });
  const OwnCache cache;
  return Supervisor(tuning).run();
}

} // namespace clinker::runner
