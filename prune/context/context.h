#pragma once

#include <memory>

#include "prune/context/json_file.h"
#include "prune/context/log.h"
#include "runtime/team.h"

namespace prune {

/// What every step may use: a device, a team, memory, a seed and a log.
struct Context {
  /// Checks the settings, sets the thread count and opens the device, or a profile in its place.
  explicit Context(const Settings& settings = {},
                   std::unique_ptr<Team> members = std::make_unique<Team>(),
                   const Path& gpu_profile = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Does something once for the whole team, such as timing or writing. The members that did not do
  /// it get an empty result.
  template <class Work>
  auto once(const Work& work) {
    return team->leads() ? work() : decltype(work())();
  }

  /// Makes a value once, and gives it to every member. It travels as JSON.
  template <class Make>
  auto agreed(const Make& make) {
    if (team->size() == 1) return make();
    std::vector<uint8_t> bytes = once([&] { return Json::to_cbor(Json(make())); });
    team->broadcast(bytes);
    return Json::from_cbor(bytes).get<decltype(make())>();
  }

  /// Opens the profile of the GPU that a recipe plans for, unless `profile` is empty.
  void plan_for(const Path& profile);
  /// The device whose ways the model must suit.
  Device& planned_device() const { return predictor ? *predictor : *device; }

  /// Refuses a need beyond the memory, if the user set that. The default only sizes what can adapt.
  void require_memory(int64_t bytes) const;

  Stopwatch stopwatch;
  std::unique_ptr<Team> team;
  Log log;  ///< Only one member's reaches the listener.
  std::unique_ptr<Device> device;
  std::unique_ptr<Device> predictor;  ///< Null, unless a recipe plans for a GPU's profile.
  int64_t memory;                     ///< Bytes that a run may use.
  bool memory_was_set;
  uint64_t seed = 0;
  /// Whether training may catch Ctrl-C and SIGTERM. A library leaves them to its program.
  bool catches_signals = false;
  std::function<double(const Model&)> metric;  ///< Settings::metric.
};

constexpr int kMaxThreads = 1024;

}  // namespace prune
