#pragma once

#include "runtime/timing/measure.h"

namespace prune {

/// Gathers things to be timed against each other, and times them interleaved.
class Bench {
 public:
  using Record = std::function<void(const Measurement&)>;

  static constexpr int64_t kMostBytes = int64_t{3} << 29;

  explicit Bench(const Patience& patience, int64_t most_bytes = kMostBytes)
      : patience_(patience), most_bytes_(std::min(most_bytes, kMostBytes)) {}

  /// `bytes` is what the thing holds. Too many at once are timed early, to free their memory.
  void add(Timed thing, int64_t bytes, Record record);
  /// Times all that were added, records each one's result, and lets them go.
  void run();

 private:
  Patience patience_;
  int64_t most_bytes_;
  std::vector<Timed> things_;
  std::vector<Record> records_;
  int64_t bytes_ = 0;
};

}  // namespace prune
