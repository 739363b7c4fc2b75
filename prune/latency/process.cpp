#include "prune/latency/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "runtime/error.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

/// A program in a process group of its own, so that whatever it starts ends with it.
class Child {
 public:
  explicit Child(const std::vector<std::string>& command) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
    output_ = ends[0];
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
      posix_spawn_file_actions_adddup2(&files, ends[1], stream);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    std::vector<std::string> words = command;
    std::vector<char*> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    starting_threads([&] {
      error = posix_spawnp(&id_, arguments[0], &files, &attributes, arguments.data(), environ);
    });
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    close(output_);
    if (error != 0) return;
    kill(-id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }

  /// Adds what it prints within a moment. Returns whether there was anything.
  bool listen(std::string& output) {
    constexpr int kMomentMs = 20;
    constexpr size_t kMostBytes = 1 << 22;
    pollfd wanted{is_closed_ ? -1 : output_, POLLIN, 0};
    if (poll(&wanted, 1, is_closed_ ? 1 : kMomentMs) < 1) return false;
    std::array<char, 1 << 16> bytes{};
    const ssize_t count = read(output_, bytes.data(), bytes.size());
    is_closed_ = count == 0;
    if (count <= 0) return false;
    output.append(bytes.data(), count);
    if (output.size() > 2 * kMostBytes) output.erase(0, output.size() - kMostBytes);
    return true;
  }

  /// It is left for the destructor to collect, so that its number cannot go to another process.
  bool has_ended(siginfo_t& how) const {
    return waitid(P_PID, id_, &how, WEXITED | WNOHANG | WNOWAIT) == 0 && how.si_pid != 0;
  }

  int error = 0;

 private:
  pid_t id_ = 0;
  int output_ = -1;
  bool is_closed_ = false;
};

}  // namespace

std::string output_of(const std::vector<std::string>& command, double seconds,
                      const std::function<void()>& stop_if_asked) {
  Child child(command);
  if (child.error != 0)
    refuse("the command '{}' cannot be run: {}", command[0], std::strerror(child.error));
  const Stopwatch stopwatch;
  std::string output;
  siginfo_t how{};
  for (bool has_ended = false, has_more = true; !has_ended || has_more;) {
    stop_if_asked();
    has_ended = child.has_ended(how);
    has_more = child.listen(output);
    if (stopwatch.seconds() > seconds)
      refuse("{}", transcript_of(command,
                                 fmt::format("did not end within target.timeout, {:g} s", seconds),
                                 output));
  }
  if (how.si_code != CLD_EXITED || how.si_status != 0)
    refuse("{}", transcript_of(
                     command,
                     fmt::format("ended with {} {}",
                                 how.si_code == CLD_EXITED ? "status" : "signal", how.si_status),
                     output));
  return output;
}

std::string transcript_of(const std::vector<std::string>& command, const std::string& what_happened,
                          const std::string& output) {
  constexpr size_t kShown = 2000;
  return fmt::format("the command '{}' {}. It printed{}", fmt::join(command, " "), what_happened,
                     output.empty()
                         ? " nothing"
                         : ":\n" + output.substr(output.size() - std::min(output.size(), kShown)));
}

}  // namespace prune
