#pragma once
// Why one network is not as much faster than another as its MACs promise. It measures nothing: all
// follows from the two timings.

#include "prune/measure/pairing.h"

namespace prune {

namespace cause {
constexpr const char* kAlgorithmChanged = "algorithm-changed";
constexpr const char* kWorkspaceLimit = "workspace-limit";
constexpr const char* kChannelPadding = "channel-padding";
constexpr const char* kMemoryBound = "memory-bound";
constexpr const char* kExtraLayers = "extra-layers";
constexpr const char* kSmallBatch = "small-batch";
constexpr const char* kTooNarrow = "too-narrow";
constexpr const char* kBetweenLayers = "between-layers";
constexpr const char* kUnprunedShare = "unpruned-share";
constexpr const char* kTensorCores = "tensor-cores";
constexpr const char* kLostFusion = "lost-fusion";
constexpr const char* kPartialWave = "partial-wave";
constexpr const char* kLaunchBound = "launch-bound";
constexpr const char* kGpuThrottled = "gpu-throttled";
constexpr const char* kGpuShared = "gpu-shared";
constexpr const char* kInputBound = "input-bound";
constexpr const char* kWarmUp = "warm-up";
constexpr const char* kJitter = "jitter";
constexpr const char* kCpuFallback = "cpu-fallback";
constexpr const char* kMissingSimd = "missing-simd";
constexpr const char* kDenormals = "denormals";
constexpr const char* kFloatLayer = "float-layer";
constexpr const char* kConversion = "conversion";
constexpr const char* kNoVnni = "no-vnni";
constexpr const char* kUnexplained = "unexplained";
}  // namespace cause

struct Finding {
  std::string cause;
  std::string layer;  ///< Empty for the whole network.
  std::string evidence;
  std::string advice;
  double ms = 0;        ///< What it costs. Zero where nothing was timed.
  bool proved = false;  ///< Whether something was timed again without it.
  bool in_gap = false;  ///< Whether it is part of the gap, and not a condition of the run.
};

/// A pair's times. Its promise is the original's time, scaled by the work that is left.
struct PairAccount : Pair {
  std::string name{};
  double original_ms = 0;
  double promised_ms = 0;
  double measured_ms = 0;
  double noise_ms = 0;
  double explained_ms = 0;
  bool slower = false;  ///< Than the original, beyond the noise.

  double rest_ms() const { return measured_ms - promised_ms - explained_ms; }
};

/// Over the convolutions that missed their own promise. One that beat it does not offset them.
struct ConvolutionAccount {
  double gap_ms = 0;
  double explained_ms = 0;
  double noise_ms = 0;
};

struct Diagnosis {
  double promised_speed_up = 1;  ///< The fall in convolution MACs.
  double original_ms = 0;
  double measured_ms = 0;
  double noise_ms = 0;  ///< In the gap between the promised time and the measured one.
  /// They lead from the promised time to the measured one. The last is `unexplained`.
  std::vector<std::pair<std::string, double>> causes;
  std::vector<PairAccount> pairs;
  ConvolutionAccount convolutions;
  std::vector<Finding> findings;
  std::vector<std::string> warnings;

  double promised_ms() const { return original_ms / promised_speed_up; }
};

Diagnosis diagnose(const NetworkTiming& original, const NetworkTiming& compressed);

/// Accounts for one pair's gap, and appends a finding for each cause that is beyond the noise.
PairAccount account_for(const Pair& pair, const NetworkTiming& original,
                        const NetworkTiming& compressed, std::vector<Finding>& findings);

/// What slows or misleads a run of this one network. `model` names it in the evidence.
std::vector<Finding> conditions_of(const NetworkTiming& timing, const std::string& model);

/// Libraries that leave the processor's vector instructions unused.
std::vector<Finding> missing_instructions(const NetworkTiming& timing);

}  // namespace prune
