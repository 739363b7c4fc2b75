#pragma once

#include "prune/compress/bound.h"
#include "prune/compress/illustrations.h"
#include "prune/compress/meter.h"
#include "prune/explain/diagnosis.h"
#include "prune/measure/timing.h"
#include "prune/plan/mixture.h"
#include "prune/rebuild/rebuild.h"
#include "prune/survey/layer_sensitivity.h"

namespace prune {

/// What became of one convolution or dense layer.
struct LayerOutcome {
  std::string name;
  int width;
  int keep;
  Ranks ranks;
  std::string held;  ///< Why its width could not change, if it could not.
  std::optional<FitErrors> errors;
  bool int8;
  std::string kept_because{};  ///< Why it has all of its width. Empty if it was narrowed.
  std::optional<LayerSensitivity> sensitivity{};
  int node = 0;  ///< In the original.
  int64_t original_macs = 0;
  int64_t macs = 0;
  std::string float_because{};  ///< In a quantised model, why it is not int8.
};

/// What the planner expected, beside what came of it.
struct TargetOutcome {
  Target target;
  std::optional<double> expected_factor;
  std::optional<double> expected_divergence;
  std::optional<double> held_out_divergence{};
  std::optional<Timing> timing{};  ///< In the target's runtime.
};

/// A model that was not kept, and that no other beats in both speed and accuracy.
struct FrontierPoint {
  std::string description;
  Model model;
  Recipe plan;
  // As for the one that was kept, once that is safe.
  std::optional<Quality> quality{};
  std::optional<Timing> timing{};
};

constexpr size_t kMostFrontierPoints = 5;

/// Of the plan of the point at this index.
inline std::string frontier_file(size_t index) {
  return "frontier-" + std::to_string(index + 1) + ".yaml";
}

/// What cuDNN's heuristics expect of the model, on a GPU that did not run it.
struct GpuPrediction {
  std::string gpu;
  std::vector<std::string> worse_placed;  ///< Layers of the original.
};

/// An outcome, with all else that a report shows.
struct Run : Outcome {
  Costs original_costs{};
  int64_t original_file_bytes = 0;
  int64_t file_bytes = 0;
  int batch = 1;  ///< That `timing` is for.
  TestSet::Origin tested_on{};
  DeviceDescription device{};
  int calibration_images = 0;  ///< 0 if it only finetuned.
  double compress_seconds = 0;
  std::vector<LayerOutcome> layers{};
  std::vector<Contribution> methods{};
  std::optional<TargetOutcome> target{};
  std::optional<Trained> trained{};
  std::optional<Quality> before_finetuning{};
  std::vector<NetworkTiming> timings{};  ///< The original's and the result's, if they were timed.
  std::vector<Illustration> illustrations{};
  std::optional<GpuPrediction> prediction{};
  std::vector<FrontierPoint> frontier{};  ///< From the slowest.
  std::string runtime{};  ///< Where `timing` was taken, unless that was with the layers' times.
  std::string runtime_precision{};
  std::string provider{};  ///< ONNX Runtime's, unless that is the CPU's.
  std::optional<Bound> bound{};
  Outline outline{};
  std::optional<Graph> unmerged{};  ///< The model before its tokens were cut, if they were.
  // Of a quantised model.
  std::vector<int> int8{};  ///< The original's layers.
  std::optional<Graph> unrounded{};
  std::vector<Finding> int8_findings{};

  Costs costs() const { return costs_of(model->graph); }
};

/// The run that has got as far as this network, and has measured nothing of it yet.
Run run_with(Graph graph, const Job& job, const Context& context);
/// The same, with how it came about.
Run run_with(const Plan& plan, Rebuilt rebuilt, const Job& job, const Meter& meter,
             const Context& context);

}  // namespace prune
