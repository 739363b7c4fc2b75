#pragma once

#include "prune/calibrate/draw.h"
#include "prune/finetune/distil.h"
#include "prune/inputs/model.h"
#include "prune/latency/ort_library.h"
#include "prune/outcome.h"
#include "prune/outlines/method.h"
#include "prune/plan/gpu_placement.h"
#include "prune/survey/memory.h"

namespace prune {

/// The images that quality is measured on.
struct TestSet {
  enum class Origin { test_data, calibration, finetuning, partly_fitted };

  Origin origin = Origin::test_data;
  std::shared_ptr<const ImageSource> source{};
  std::vector<int> images{};
};

/// A model, its images and a recipe, checked against each other. Only the chain sees all of it.
struct Job {
  Recipe recipe;  ///< With no default left open, and the model and the images as its source.
  Model model;
  Model baseline;  ///< What the result is compared with: `model`, unless that is only finetuned.
  Original original;
  Execution execution;  ///< How it is timed.
  int64_t original_file_bytes = 0;
  std::vector<Dial> dials{};
  Outlines outlines{};
  std::optional<GpuPlacement> placement{};  ///< If the recipe names a GPU's profile.
  MemoryNeeds memory{};
  int64_t survey_cache = 0;  ///< Bytes of activations that it may keep.
  int64_t rebuild_cache = 0;

  std::shared_ptr<const ImageSource> images{};
  uint64_t images_fingerprint = 0;
  std::optional<Calibration> calibration{};  ///< None if the model is only finetuned.
  bool has_photographs = false;              ///< Whether its images may be cropped and zoomed.
  std::optional<DistillationData> finetuning{};
  TestSet test{};
  std::optional<TestSet> validation{};
  std::optional<double> original_metric{};

  /// What its fits are made from.
  Calibration fitting(Effort effort) const;
  OrtProvider provider() const {
    return {recipe.deployment.provider, recipe.precision == GpuPrecision::fp16};
  }
  Target target() const {
    return recipe.target.value_or(Target{.runtime = recipe.deployment.runtime});
  }
};

struct JobImages {
  Images data;
  std::optional<Images> test{};
  std::optional<Images> validation{};
};

/// Refuses all bad input, and starts nothing long. With a baseline, the model is taken as that
/// one's compressed form, and is only finetuned. `execution` is for Context::planned_device.
Job job_of(const Model& given, const std::optional<Model>& given_baseline,
           const JobImages& all_images, const Recipe& recipe, Execution execution,
           Context& context);

/// By the user's own metric, if there is one.
std::optional<double> metric_of(const Graph& graph, const Job& job, const Context& context);

/// The original's and then these networks'. One that takes a smaller input gets the images resized.
std::vector<Quality> qualities_of(const std::vector<const Graph*>& networks, const Job& job,
                                  const TestSet& test, Context& context);

}  // namespace prune
