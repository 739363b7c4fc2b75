#include "prune/compress/recipe_run.h"

#include <fmt/format.h>

#include "prune/calibrate/activations.h"
#include "prune/explain/network_timer.h"
#include "prune/finetune/distil.h"
#include "prune/report/output_folder.h"
#include "prune/report/run_report.h"
#include "prune/setup/model.h"
#include "prune/surgery/fold.h"
#include "runtime/error.h"

namespace prune {
namespace {

class RecipeRun {
 public:
  /// Refuses all bad input, and starts nothing long.
  RecipeRun(Recipe recipe, const CompressOptions& options, const ModelSource& baseline)
      : options_(options),
        context_(options),
        request_(timing_request(options, context_)),
        recipe_(std::move(recipe)),
        stem_(baseline.model.empty() ? "pruned" : "finetuned") {
    context_.seed = recipe_.seed;
    request_.experiments = true;
    model_ = load_model(recipe_.source, Weights::required, context_);
    const ModelSource& source = recipe_.source = model_.source;
    folder_.emplace(options.out, model_files(stem_, {"plan.yaml", "report.json", "report.html"}),
                    std::vector{source.model, source.weights, source.data, source.test_data,
                                recipe_.file, baseline.model, baseline.weights});
    if (baseline.model.empty()) {
      original_ = compression_.emplace(recipe_, model_.graph).original();
      report_.original.costs = costs_of(model_.graph);
    } else {
      original_ = load_model({.model = baseline.model,
                              .weights = baseline.weights,
                              .input_shape = source.input_shape},
                             Weights::required, context_)
                      .graph;
      report_.original.costs = costs_of(original_);
      original_ = folded(original_);
    }
    open_data();
  }

  Result run() && {
    Graph graph = compression_ ? compress() : folded(model_.graph);
    report_.compress_seconds = stopwatch_.seconds();
    std::vector<const Graph*> networks{&original_, &graph};
    if (finetuning_data_) {
      report_.trained = distil(original_, graph, *finetuning_data_, *recipe_.finetune,
                               snapshot_file(), options_.resume, context_);
      networks.push_back(&report_.trained->graph);
    }
    if (!context_.team->leads()) return {};
    const Graph& result = *networks.back();
    save_model(result, folder_->staged(stem_), context_.console);

    const std::vector<Accuracy> accuracy =
        evaluate(networks, judge(), judged_, calibration_batch(original_), context_);
    report_.timings = time_networks({&original_, &result}, request_, context_);
    report_.original.accuracy = accuracy.front();
    report_.compressed = {costs_of(result), accuracy.back()};
    if (report_.trained) report_.before_finetuning = accuracy[1];
    report_.title = (compression_ ? "Compression of " : "Finetuning of ") +
                    model_.source.model.filename().string();
    report_.seed = recipe_.seed;
    const Documents documents = documents_of(report_, context_.console);
    write_file(folder_->staged("report.json"), documents.json);
    write_file(folder_->staged("report.html"), documents.html);
    folder_->commit();
    if (report_.trained) std::filesystem::remove(snapshot_file());
    return {fmt::format("{}Wrote the model and report.html to {}\n", documents.text,
                        options_.out.string()),
            documents.json};
  }

 private:
  Path snapshot_file() const { return options_.out / "finetune.snapshot"; }
  const ImageSource& judge() const { return test_images_ ? *test_images_ : *images_; }

  void open_data() {
    const ModelSource& source = recipe_.source;
    images_ = open_images(model_, source.data, context_);
    if (!source.test_data.empty()) test_images_ = open_images(model_, source.test_data, context_);
    if (compression_) {
      require_memory(std::min(recipe_.images, images_->size()));
      calibration_.emplace(context_, *images_, draw_images(*images_, recipe_.images, context_),
                           recipe_.positions);
      judged_ = calibration_->held_out;
    }
    if (recipe_.finetune) {
      judged_ = finetuning_data_
                    .emplace(*images_, *recipe_.finetune,
                             calibration_ ? calibration_->fitted : std::vector<int>(), context_)
                    .held_out;
    }
    if (test_images_) judged_ = draw_images(*test_images_, test_images_->size(), context_);
    report_.tested_on = test_images_       ? "test images"
                        : recipe_.finetune ? "held-out training images"
                                           : "held-out calibration images";
    const std::vector<int> sample(judged_.begin(),
                                  judged_.begin() + std::min<int64_t>(100, std::ssize(judged_)));
    const Accuracy glance =
        evaluate({&original_}, judge(), sample, calibration_batch(original_), context_).front();
    if (!model_.has_random_weights()) warn_if_near_chance(original_, glance, context_.console);
  }

  void require_memory(int images) {
    const int64_t needed = compression_->memory_needs(images).most();
    if (needed > context_.memory)
      refuse("this run needs about {} of memory, and --memory allows {}", bytes_text(needed),
             bytes_text(context_.memory));
    context_.console.note(fmt::format(
        "Calibrating on {} images. Needs about {}, and may cache activations up to {} in all.",
        with_commas(images), bytes_text(needed), bytes_text(context_.memory)));
  }

  Graph compress() {
    Compressed compressed = compression_->run(*calibration_);
    if (context_.team->leads()) write_file(folder_->staged("plan.yaml"), to_yaml(compressed.plan));
    report_.layers = std::move(compressed.layers);
    report_.calibration_images = compressed.plan.images;
    return std::move(compressed.graph);
  }

  Stopwatch stopwatch_;
  const CompressOptions& options_;
  Context context_;
  TimingRequest request_;
  Recipe recipe_;
  std::string stem_;
  Model model_;
  Graph original_;  ///< With BatchNorm folded.
  std::optional<OutputFolder> folder_;
  std::optional<Compression> compression_;
  std::unique_ptr<ImageSource> images_;
  std::unique_ptr<ImageSource> test_images_;
  std::optional<Calibration> calibration_;
  std::optional<DistillationData> finetuning_data_;
  std::vector<int> judged_;
  RunReport report_;
};

}  // namespace

Recipe load_recipe(const CompressOptions& options) {
  if (options.recipe.empty()) refuse("no recipe was given: add --recipe FILE");
  const Path file = locate_named(options.recipe, "recipes", ".yaml", "recipe");
  std::vector<std::string> settings = options.set;
  // Cleared before the settings apply, so that those survive --model.
  if (!options.model.empty())
    settings.insert(settings.begin(),
                    {"weights=", "data=", "test_data=", "preprocess=", "input_shape="});
  Recipe recipe = read_recipe(file, settings);
  recipe.source = with_flags(recipe.source, options);
  recipe.seed = options.seed.value_or(recipe.seed);
  return recipe;
}

Result run_recipe(Recipe recipe, const CompressOptions& options, const ModelSource& baseline) {
  return RecipeRun(std::move(recipe), options, baseline).run();
}

}  // namespace prune
