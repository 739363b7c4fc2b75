#pragma once
// How a program computes, as against what.

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

namespace prune {

/// The three products of a convolution.
enum class Direction { forward, backward_data, backward_filter };
inline constexpr std::array kDirections{Direction::forward, Direction::backward_data,
                                        Direction::backward_filter};

constexpr const char* name_of(Direction direction) {
  return std::array{"forward", "backward-data", "backward-filter"}[static_cast<int>(direction)];
}

/// The least precision that a convolution may multiply in, where values are stored as floats.
enum class Math { fp32, tf32, fp16 };

constexpr const char* name_of(Math math) {
  return std::array{"fp32", "tf32", "fp16"}[static_cast<int>(math)];
}

constexpr std::optional<Math> math_named(std::string_view name) {
  for (const Math math : {Math::fp32, Math::tf32, Math::fp16}) {
    if (name == name_of(math)) return math;
  }
  return std::nullopt;
}

/// One way to run one direction of a convolution.
struct Algorithm {
  std::string name;
  std::string refusal{};  ///< Why it cannot run this layer. Empty if it can.
  int64_t workspace_bytes = 0;
  bool plain = false;  ///< The textbook method in true float, which the others are checked against.
  bool tensor_cores = false;
  bool winograd = false;  ///< In two dimensions, which a split layer cannot use.
  bool fft = false;
  bool repeatable = true;  ///< Whether two runs give the same bits.
  bool fallback = false;   ///< Offered only because it works: the heuristic did not rank it.
  bool pads = false;  ///< Whether it copies a tensor, to round its channels up for tensor cores.
  /// What follows the convolution in launches of its own, of "sum", "bias" and "activation". It is
  /// only set where fusion was tried.
  std::string unfused{};
  std::string configuration{};  ///< A GPU engine's number and knobs.

  /// Whether it lacks something that makes `other` fast on a GPU.
  bool is_worse_placed_than(const Algorithm& other) const {
    return (other.tensor_cores && !tensor_cores) || (pads && !other.pads) ||
           (!unfused.empty() && other.unfused.empty());
  }
};

constexpr int kMaxBatch = 1 << 16;
constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

struct Execution {
  int batch = 1;
  /// The convolution algorithm, wherever it applies. Empty leaves the choice to the device.
  std::string algorithm{};
  /// Whether an activation or a sum may run inside the layer before it.
  bool fuse = true;
  bool flush_denormals = true;
  /// In this direction, throws Unsupported sooner than run any other algorithm.
  std::optional<Direction> insist{};
  /// Otherwise the device may choose by measuring, and among algorithms whose results vary.
  bool repeatable = true;
  /// It never rules out the plain algorithm, which is the last resort.
  int64_t workspace_limit = kNoLimit;
  bool channels_last = false;  ///< For GPUs.
  Math math = Math::fp32;      ///< For GPUs.
  /// For GPUs, going forward: values and weights are stored as halves, with their channels last.
  bool halves = false;
  bool cuda_graph = false;  ///< Whether a GPU's forward pass is recorded once, and then replayed.
  bool cold_cache = false;  ///< Whether a GPU's cache is emptied before each run.

  void use_halves() { halves = channels_last = true; }

  bool allows(const Algorithm& other) const {
    return other.refusal.empty() && (other.repeatable || !repeatable) &&
           (other.plain || other.workspace_bytes <= workspace_limit);
  }
};

/// An algorithm cannot run after all. The device is still usable, and another may.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class OutOfMemory : public Unsupported {
 public:
  explicit OutOfMemory(int64_t bytes)
      : Unsupported("out of memory for " + std::to_string(bytes) + " bytes") {}
  /// Where a library does not say how much it wanted.
  explicit OutOfMemory(const std::string& what) : Unsupported(what) {}
};

}  // namespace prune
