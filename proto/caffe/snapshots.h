#pragma once
// Snapshots are Caffe's solver states. What Caffe's lack is in a field that it skips.

#include "proto/files.h"
#include "runtime/train/schedule.h"
#include "runtime/train/snapshot.h"

namespace prune::caffe {

/// PREFIX_iter_N.caffemodel and PREFIX_iter_N.solverstate, as Caffe writes and reads them.
class SolverSnapshots final : public SnapshotStore {
 public:
  /// It never replaces one of `inputs`.
  SolverSnapshots(Path prefix, Graph graph, Schedule schedule, std::vector<Path> inputs)
      : prefix_(std::move(prefix)),
        graph_(std::move(graph)),
        schedule_(std::move(schedule)),
        inputs_(std::move(inputs)) {}

  std::string save(const Snapshot& snapshot) override;
  std::optional<std::pair<Snapshot, std::string>> latest(uint64_t fingerprint,
                                                         Warnings& warnings) override;
  /// Any solver state of this network, Caffe's own too.
  Snapshot read(const Path& state) const;
  Path weights_file(int iteration) const;

 private:
  Path prefix_;
  Graph graph_;
  Schedule schedule_;
  std::vector<Path> inputs_;
};

/// One file with the parameters in it, which each snapshot replaces.
class RollingSnapshot final : public SnapshotStore {
 public:
  explicit RollingSnapshot(Path file) : file_(std::move(file)) {}

  std::string save(const Snapshot& snapshot) override;
  std::optional<std::pair<Snapshot, std::string>> latest(uint64_t fingerprint,
                                                         Warnings& warnings) override;
  /// That of the snapshot which is there, or 0.
  uint64_t fingerprint() const;

 private:
  Path file_;
};

}  // namespace prune::caffe
