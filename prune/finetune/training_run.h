#pragma once

#include <functional>

#include "prune/context/context.h"
#include "runtime/train/trainer.h"

namespace prune {

/// What happens around the steps. An interval of 0 means never.
struct TrainingRoutine {
  uint64_t fingerprint = 0;
  uint64_t images = 0;  ///< Their fingerprint.
  bool resume = false;
  /// A snapshot to start from, and its name, in place of the latest.
  std::optional<std::pair<Snapshot, std::string>> start{};
  std::function<CurvePoint(const Graph&, int iteration)> test{};
  int test_interval = 0;
  bool test_first = true;
  /// Also tests at the end, and returns the network of the least test loss, not the last.
  bool keep_best = false;
  int display = 0;  ///< Caffe's log lines.
  int averaged_losses = 1;
  int snapshot_interval = 0;
  double snapshot_seconds = 0;
  bool snapshot_at_end = false;
};

struct Trained {
  Graph graph;
  TrainingLog log;
  int iterations = 0;
  int kept_iteration = 0;
  double seconds = 0;  ///< Of steps alone, since any resumption, as are the next two.
  double images_per_second = 0;
  double waiting_share = 0;
  double rate = 0;
};

/// Runs to the last iteration. Where the context catches them, Ctrl-C and SIGTERM write a snapshot
/// and throw.
Trained run_training(Trainer& trainer, TrainingRoutine routine, SnapshotStore& store,
                     Context& context);

}  // namespace prune
