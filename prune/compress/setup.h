#pragma once

#include "prune/calibrate/evaluate.h"
#include "prune/compress/compression.h"
#include "prune/explain/request.h"
#include "prune/finetune/distil.h"
#include "prune/report/output_folder.h"
#include "prune/setup/model.h"

namespace prune {

/// The recipe that the options name, with their settings and flags applied.
Recipe load_recipe(const CompressOptions& options);

/// All that a recipe's run works with. Making it refuses all bad input, and starts nothing long.
struct RecipeSetup {
  /// With a `baseline`, the recipe's model is taken as that one's compressed form.
  RecipeSetup(Recipe run_recipe, const CompressOptions& options, const ModelSource& baseline = {});
  RecipeSetup(const RecipeSetup&) = delete;
  RecipeSetup& operator=(const RecipeSetup&) = delete;

  /// Files that no output may replace.
  std::vector<Path> inputs() const;
  /// The original and then these networks, on the test data or else on held-out images.
  std::vector<Accuracy> judge(std::vector<const Graph*> networks);
  std::string judged_on() const;

  /// For a run into `options.out` with these values of the target.
  Checkpoints checkpoints(const CompressOptions& options, const std::vector<double>& values);

  Context context;
  TimingRequest request;
  Recipe recipe;
  Model model;
  Model given;     ///< The baseline, or else the model.
  Graph original;  ///< That, with BatchNorm folded.
  std::optional<Compression> compression;
  std::unique_ptr<ImageSource> images;
  std::unique_ptr<ImageSource> test_images;
  std::optional<Calibration> calibration;
  std::optional<DistillationData> finetuning_data;
  std::vector<int> judged;

 private:
  void open_data();
  void require_memory();
};

}  // namespace prune
