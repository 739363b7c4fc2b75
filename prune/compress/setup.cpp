#include "prune/compress/setup.h"

#include <fmt/format.h>

#include "prune/calibrate/activations.h"
#include "prune/setup/fingerprint.h"
#include "prune/setup/installation.h"
#include "prune/setup/numbers.h"
#include "prune/surgery/fold.h"
#include "runtime/error.h"

namespace prune {

Recipe load_recipe(const CompressOptions& options) {
  if (options.recipe.empty()) refuse("no recipe was given: add --recipe FILE");
  const Path file = locate_named(options.recipe, "recipes", ".yaml", "recipe");
  std::vector<std::string> settings = options.set;
  // Cleared before the settings apply, so that those survive --model.
  if (!options.model.empty())
    settings.insert(settings.begin(),
                    {"weights=", "data=", "test_data=", "preprocess=", "input_shape=", "outputs="});
  Recipe recipe = read_recipe(file, settings);
  recipe.source = with_flags(recipe.source, options);
  recipe.seed = options.seed.value_or(recipe.seed);
  if (recipe.target && options.batch > 0) recipe.target->batch = options.batch;
  return recipe;
}

RecipeSetup::RecipeSetup(Recipe run_recipe, const CompressOptions& options,
                         const ModelSource& baseline)
    : context(options), request(timing_request(options, context)), recipe(std::move(run_recipe)) {
  context.seed = recipe.seed;
  request.experiments = true;
  if (recipe.target && recipe.target->batch > 0) request.execution.batch = recipe.target->batch;
  given = model = load_model(recipe.source, Weights::required, context);
  recipe.source = model.source;
  if (baseline.model.empty()) {
    original = compression.emplace(recipe, model.graph).original();
  } else {
    given = load_baseline(baseline.model, baseline.weights, model, context);
    original = folded(given.graph);
  }
  context.protect(inputs());
  open_data();
}

std::vector<Path> RecipeSetup::inputs() const {
  const ModelSource& source = recipe.source;
  return {source.model,         source.weights,
          source.data,          source.test_data,
          recipe.file,          given.source.model,
          given.source.weights, recipe.target ? recipe.target->table : Path()};
}

void RecipeSetup::open_data() {
  const Model feeder = feeder_of(model, given);
  images = open_images(feeder, recipe.source.data, context);
  if (!recipe.source.test_data.empty())
    test_images = open_images(feeder, recipe.source.test_data, context);
  if (compression) {
    require_memory();
    judged = calibration
                 .emplace(context, *images, draw_images(*images, recipe.images, context),
                          recipe.positions)
                 .held_out;
  }
  if (recipe.finetune)
    judged = finetuning_data
                 .emplace(*images, *recipe.finetune,
                          calibration ? calibration->fitted : std::vector<int>(), context)
                 .held_out;
  if (test_images) {
    judged = draw_images(*test_images, test_images->size(), context);
    naming(recipe.source.test_data.string(),
           [&] { require_known_labels(original, *test_images, judged); });
  }
  const std::vector<int> sample(judged.begin(),
                                judged.begin() + std::min<int64_t>(100, std::ssize(judged)));
  const Accuracy glance = evaluate({&original}, test_images ? *test_images : *images, sample,
                                   calibration_batch(original), context)
                              .front();
  if (!model.has_random_weights()) warn_if_near_chance(original, glance, context.console);
}

void RecipeSetup::require_memory() {
  const int count = std::min(recipe.images, images->size());
  const int64_t needed = compression->memory_needs(count).most();
  if (needed > context.memory)
    refuse("this run needs about {} of memory, and --memory allows {}", bytes_text(needed),
           bytes_text(context.memory));
  context.console.note(fmt::format(
      "Calibrating on {} images. Needs about {}, and may cache activations up to {} in all.",
      with_commas(count), bytes_text(needed), bytes_text(context.memory)));
}

std::vector<Accuracy> RecipeSetup::judge(std::vector<const Graph*> networks) {
  networks.insert(networks.begin(), &original);
  return evaluate(networks, test_images ? *test_images : *images, judged,
                  calibration_batch(original), context);
}

Checkpoints RecipeSetup::checkpoints(const CompressOptions& options,
                                     const std::vector<double>& values) {
  Recipe compressing = recipe;
  compressing.finetune.reset();
  compressing.source.test_data.clear();
  const Target target = recipe.target.value_or(Target{});
  const auto [spatial, channel, narrow] = recipe.methods;
  std::string settings = fmt::format("{} {} {} {} {} {} {} {} {} {} {}", to_yaml(compressing),
                                     static_cast<int>(target.kind), fmt::join(values, ","),
                                     target.runtime, target.table.string(), request.execution.batch,
                                     spatial, channel, narrow, recipe.round_to, images->size());
  for (const Node& node : original.nodes)
    settings += fmt::format("{}{}", node.source, fmt::join(node.inputs, ","));
  return {options.out / "compress.snapshot", fingerprint_of(settings, original), options.resume,
          context};
}

std::string RecipeSetup::judged_on() const {
  return test_images       ? "test images"
         : recipe.finetune ? "held-out training images"
                           : "held-out calibration images";
}

}  // namespace prune
