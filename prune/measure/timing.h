#pragma once
// What timing a network records. It is plain data, so that it can be saved and read elsewhere.

#include "prune/measure/platform.h"
#include "runtime/device.h"
#include "runtime/graph/costs.h"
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

namespace experiment {
constexpr const char* kWider = "wider";  ///< Widths rounded up to the device's multiple.
constexpr const char* kNarrower = "narrower";
constexpr const char* kTiled =
    "tiled";  ///< Outputs rounded up to four times that: a kernel's tile.
constexpr const char* kSquareKernel = "square-kernel";  ///< The widest, with a 3×3 kernel.
constexpr const char* kReading = "reading";             ///< One output channel.
constexpr const char* kWriting = "writing";             ///< One input channel and a 1×1 kernel.
constexpr const char* kLaunch = "launch";               ///< One value in and one out.
constexpr const char* kDoubled = "doubled";             ///< Twice the inputs and twice the outputs.
// On a GPU.
constexpr const char* kBare = "bare";            ///< With no bias and no activation.
constexpr const char* kShorter = "shorter";      ///< With fewer rows, and so fewer tiles.
constexpr const char* kStreaming = "streaming";  ///< A ReLU that moves as many bytes.

constexpr const char* kBatch = "batch";
constexpr const char* kDenormals = "denormals";  ///< Kept, not flushed.
constexpr const char* kWidth = "width";
constexpr const char* kTensorCores = "tensor-cores";  ///< Widths that have them. It has no time.
}  // namespace experiment

/// A changed layer, going forward.
struct Experiment {
  std::string kind{};
  int inputs = 0;
  int outputs = 0;
  int batch = 1;
  int64_t macs = 0;
  Summary ms{};

  /// The time that other work would take at this rate.
  double ms_for(int64_t other_macs) const {
    return macs > 0 ? ms.median * static_cast<double>(other_macs) / static_cast<double>(macs)
                    : ms.median;
  }
};

/// What the device reaches on a large convolution and on a large ReLU. Zero if not measured.
struct Roofline {
  double gflops = 0;
  double gbytes_per_second = 0;
  double direct_gflops = 0;  ///< On a CPU.
  double gemm_gflops = 0;

  double arithmetic_ms(int64_t macs) const { return 2e-6 * static_cast<double>(macs) / gflops; }
  double traffic_ms(int64_t bytes) const {
    return 1e-6 * static_cast<double>(bytes) / gbytes_per_second;
  }
};

struct BatchTiming {
  int batch = 1;
  Summary ms{};
};

struct LayerTiming {
  std::string name;
  std::string type;
  Shape input;
  Shape output;
  int64_t macs = 0;
  int64_t parameters = 0;
  int after = -1;   ///< The layer that writes its first input.
  Window window{};  ///< A convolution's.
  int groups = 1;
  std::string chosen{};  ///< The algorithm that the whole network ran it with.
  /// For each direction, in the order that the device's heuristic prefers.
  std::vector<AlgorithmTiming> algorithms{};
  std::string not_run{};  ///< Why it was not, if it was not.
  /// For such a layer on a GPU: the time to copy its inputs to the host.
  double copy_ms = 0;
  std::vector<Experiment> experiments{};
  std::string unfused{};  ///< Algorithm::unfused, as the whole network ran it.

  bool is_convolution() const { return type == "Convolution"; }
  bool is_fused() const { return chosen == Program::kFused; }
  /// Whether it is a plain or a depthwise convolution.
  bool has_free_widths() const {
    return is_convolution() && (groups == 1 || (groups == input.c && groups == output.c));
  }
  /// The least that it must read and write.
  int64_t bytes(const Execution& execution) const {
    return (execution.halves ? 2 : 4) *
           (execution.batch * (input.size() + output.size()) + parameters);
  }

  // These give null where there is none.
  const Experiment* experiment(const std::string& kind) const;
  const AlgorithmTiming* find(const std::string& algorithm,
                              Direction direction = Direction::forward) const;
  const AlgorithmTiming* heuristic(Limit limit, Direction direction = Direction::forward) const;
  const AlgorithmTiming* fastest(Limit limit, Direction direction = Direction::forward) const;
  /// Forward, under the chosen algorithm. Zero for a layer that is fused or was not timed.
  Summary ms() const;
};

struct NetworkTiming {
  Platform platform;
  Execution execution;
  bool predicted = false;  ///< Then there are no times.
  Costs costs{};
  Measurement forward{};   ///< The whole network, with no inner timers.
  Measurement backward{};  ///< Empty if it was not asked for.
  MemoryUse memory{};
  std::vector<LayerTiming> layers{};
  Summary input_wait_ms{};  ///< For each batch, when fed from images.
  Roofline roofline{};
  std::vector<BatchTiming> batches{};
  /// The time of its layers, each with values of its own, as a share of the whole's in the same
  /// rounds.
  Summary layers_share{};
  // On a GPU.
  Summary without_graph_ms{};  ///< With each kernel launched alone.
  Summary cold_cache_ms{};
  /// Of halves against floats, on random inputs, relative to the largest output.
  std::optional<double> half_error{};
  std::optional<GpuConditions> conditions{};

  double layer_sum_ms() const;
  bool is_gpu() const { return platform.device.is_gpu(); }
  int channel_multiple() const { return platform.device.channel_multiple(); }
};

/// Layers are timed seconds after the whole, when the machine may be faster or slower. Where
/// `layers_share` tells by how much, this scales all of their times back, by one factor.
void cancel_drift_of_layers(std::vector<NetworkTiming>& timings);

}  // namespace prune
