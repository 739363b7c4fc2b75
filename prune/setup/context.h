#pragma once

#include <memory>

#include "prune/prune.h"
#include "prune/setup/console.h"
#include "runtime/team.h"

namespace prune {

/// What every command works with.
struct Context {
  /// Checks the options, sets the thread count and opens the device, or the profile in its place.
  explicit Context(const Options& options, const Path& gpu_profile = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  Stopwatch stopwatch;
  std::unique_ptr<Team> team;
  Console console;  ///< Silent but for the team's leader.
  std::unique_ptr<Device> device;
  int64_t memory;  ///< Bytes that a run may use.
  uint64_t seed;
};

/// "4GB", "8MiB", "512k" or plain bytes. `flag` is named in the error.
int64_t parse_bytes(const std::string& text, const std::string& flag);

/// "1,8,32" or "0-3,8", each from `least` to `most`.
std::vector<int> parse_numbers(const std::string& text, const std::string& flag, int least,
                               int most);

/// A file of the installation's: a shipped recipe, say. It may not exist.
Path shipped_file(const Path& relative);

/// A bare name is looked up in the working folder and then in the shipped `folder`, with and
/// without the extension.
Path locate_named(const Path& name, const Path& folder, const char* extension, const char* what);

}  // namespace prune
