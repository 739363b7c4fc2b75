#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/device.h"

namespace prune {

/// The processes that share one run. Every member must make the same calls in the same order. This
/// base class is the team of one.
class Team {
 public:
  virtual ~Team() = default;
  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  /// The members on this one's machine.
  virtual int local_size() const { return 1; }
  /// Replaces each value by its sum over the members.
  virtual void sum(std::span<float> /*values*/) {}
  virtual void sum(std::span<double> /*values*/) {}
  virtual void broadcast_bytes(std::span<std::byte> /*bytes*/, int /*from*/) {}

  /// The leader makes every decision and writes every file.
  bool leads() const { return rank() == 0; }

  /// This member's run of `count` things: where it begins, and its length.
  std::pair<int, int> share(int count) const {
    const auto begin = [&](int64_t member) { return static_cast<int>(member * count / size()); };
    return {begin(rank()), begin(rank() + 1) - begin(rank())};
  }

  template <class T>
  void broadcast(std::vector<T>& values, int from = 0) {
    size_t count = values.size();
    broadcast_bytes(std::as_writable_bytes(std::span(&count, 1)), from);
    values.resize(count);
    broadcast_bytes(std::as_writable_bytes(std::span(values)), from);
  }

  /// Every member's values, in the order of their ranks.
  std::vector<float> joined(std::vector<float> own);
  /// The totals of every member's rows.
  GramTotals merged(GramTotals own);
};

/// What a launcher such as mpirun or srun says of this process. Without one, it is alone.
struct Launch {
  int size = 1;        ///< 0 if only MPI knows, as under plain PMIx.
  int local_rank = 0;  ///< Among those on this machine.

  static Launch from_environment();
};

/// Loads MPI only under a launcher, since it takes half a second to start.
std::unique_ptr<Team> join_team();

}  // namespace prune
