#pragma once

#include <optional>

#include "runtime/graph/graph.h"

namespace prune {

struct CurvePoint {
  int iteration = 0;
  double loss = 0;
  std::optional<double> top1{};
};

/// What a run has learnt of itself.
struct TrainingLog {
  std::vector<CurvePoint> training{};
  std::vector<CurvePoint> testing{};
  std::vector<Tensor> best{};  ///< The parameters at the least test loss, if those are kept.
};

/// All that a run needs to go on as if it had never stopped. Batches depend only on the iteration.
struct Snapshot {
  int iteration = 0;
  uint64_t fingerprint = 0;  ///< Of the run's settings and first weights; 0 if unknown.
  std::vector<Tensor> parameters{};
  std::vector<Tensor> history{};
  TrainingLog log{};
  uint64_t images = 0;  ///< Their fingerprint; 0 if unknown.
};

/// Where snapshots go. Each appears whole or not at all.
class SnapshotStore {
 public:
  virtual ~SnapshotStore() = default;
  /// Returns its name.
  virtual std::string save(const Snapshot& snapshot) = 0;
  /// The latest whole one of the run with this fingerprint, and its name. It warns of any that it
  /// passes over, and throws InputError if there are only damaged ones or other runs'.
  virtual std::optional<std::pair<Snapshot, std::string>> latest(
      uint64_t fingerprint, std::vector<std::string>& warnings) = 0;
};

}  // namespace prune
