#pragma once
// What timing a network records. It is plain data, so that it can be saved and read elsewhere.

#include "runtime/device.h"
#include "runtime/timing/measure.h"

namespace prune {

namespace status {
constexpr const char* kOk = "ok";
constexpr const char* kUnsupported = "unsupported";
constexpr const char* kWrong = "wrong";          ///< Its result is not the plain algorithm's.
constexpr const char* kPredicted = "predicted";  ///< Ranked from a GPU's profile, and not run.
}  // namespace status

/// One layer under one algorithm, run alone.
struct AlgorithmTiming : Algorithm {
  Direction direction = Direction::forward;
  std::string status = status::kOk;
  bool over_limit = false;
  Summary ms{};
  double first_call_ms = 0;

  bool timed() const { return status == status::kOk; }
  bool usable() const { return timed() || status == status::kPredicted; }
};

enum class Limit { obeyed, lifted };

struct LayerTiming {
  std::string name;
  std::string type;
  Shape input;
  Shape output;
  int64_t macs = 0;
  std::string chosen{};  ///< The algorithm that the whole network ran it with.
  /// For each direction, in the order that the device's heuristic prefers.
  std::vector<AlgorithmTiming> algorithms{};
  std::string not_run{};  ///< Why it was not, if it was not.
  /// For such a layer on a GPU: the time to copy its inputs to the host.
  double copy_ms = 0;

  bool is_convolution() const { return type == "Convolution"; }
  // These give null where there is none.
  const AlgorithmTiming* find(const std::string& algorithm,
                              Direction direction = Direction::forward) const;
  const AlgorithmTiming* heuristic(Limit limit, Direction direction = Direction::forward) const;
  const AlgorithmTiming* fastest(Limit limit, Direction direction = Direction::forward) const;
  /// Forward, under the chosen algorithm. Zero for a layer that is fused or was not timed.
  Summary ms() const;
};

struct NetworkTiming {
  std::map<std::string, std::string> device;
  Execution execution;
  bool predicted = false;  ///< Then there are no times.
  Measurement forward{};   ///< The whole network, with no inner timers.
  Measurement backward{};  ///< Empty if it was not asked for.
  MemoryUse memory{};
  std::vector<LayerTiming> layers{};

  double layer_sum_ms() const;
};

}  // namespace prune
