#pragma once

#include <memory>

#include "proto/files.h"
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

  /// Refuses inputs that an output would replace.
  void protect(const std::vector<Path>& inputs) const;

  Stopwatch stopwatch;
  std::unique_ptr<Team> team;
  Console console;  ///< Silent but for the team's leader.
  std::unique_ptr<Device> device;
  int64_t memory;  ///< Bytes that a run may use.
  uint64_t seed;
  std::vector<Path> outputs;  ///< Single files; an OutputFolder checks its own.
};

}  // namespace prune
