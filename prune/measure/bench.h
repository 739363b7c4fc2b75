#pragma once

#include "runtime/timing/measure.h"

namespace prune {

/// Gathers things to be timed against each other, and times them interleaved.
class Bench {
 public:
  using Record = std::function<void(const Measurement&)>;

  explicit Bench(const Patience& patience) : patience_(patience) {}

  /// `bytes` is what the thing holds. Too many at once are timed early, to free their memory.
  void add(Timed thing, int64_t bytes, Record record);
  /// Times all that were added, records each one's result, and lets them go.
  void run();

 private:
  Patience patience_;
  std::vector<Timed> things_;
  std::vector<Record> records_;
  int64_t bytes_ = 0;
};

}  // namespace prune
