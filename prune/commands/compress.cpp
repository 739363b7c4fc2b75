#include <fmt/format.h>

#include "prune/calibrate/activations.h"
#include "prune/explain/network_timer.h"
#include "prune/report/explanation.h"
#include "prune/report/json.h"
#include "prune/report/output_folder.h"
#include "prune/report/tables.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/setup/model.h"
#include "runtime/error.h"

namespace prune {
namespace {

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

void require_memory(const Compression& compression, int images, Context& context) {
  const int64_t needed = compression.memory_needs(images).most();
  if (needed > context.memory)
    refuse("this run needs about {} of memory, and --memory allows {}", bytes_text(needed),
           bytes_text(context.memory));
  context.console.note(fmt::format(
      "Calibrating on {} images. Needs about {}, and may cache activations up to {} in all.",
      with_commas(images), bytes_text(needed), bytes_text(context.memory)));
}

/// The images that judge the result: the test data, or else those that calibration held out.
struct Judge {
  const ImageSource& source;
  std::vector<int> images;
  std::string description;
};

}  // namespace

Result compress(const CompressOptions& options) {
  const Stopwatch stopwatch;
  Context context(options);
  TimingRequest request = timing_request(options, context);
  request.experiments = true;
  Recipe recipe = load_recipe(options);
  context.seed = recipe.seed;
  const Model model = load_model(recipe.source, Weights::required, context);
  const ModelSource& source = recipe.source = model.source;
  OutputFolder folder(options.out,
                      {"pruned.prototxt", "pruned_train_val.prototxt", "pruned.caffemodel",
                       "plan.yaml", "report.json", "report.html"},
                      {source.model, source.weights, source.data, source.test_data, recipe.file});
  const Compression compression(recipe, model.graph);
  const auto images = open_images(model, source.data, context);
  const auto test_images =
      source.test_data.empty() ? nullptr : open_images(model, source.test_data, context);
  require_memory(compression, std::min(recipe.images, images->size()), context);
  const Calibration calibration(context, *images, draw_images(*images, recipe.images, context),
                                recipe.positions);
  const Judge judge =
      test_images ? Judge{*test_images, draw_images(*test_images, test_images->size(), context),
                          "test images"}
                  : Judge{*images, calibration.held_out, "held-out calibration images"};
  const int batch = calibration_batch(model.graph);
  const std::vector<int> sample(
      judge.images.begin(),
      judge.images.begin() + std::min<int64_t>(100, std::ssize(judge.images)));
  const Accuracy glance =
      evaluate({&compression.original()}, judge.source, sample, batch, context).front();
  if (!model.has_random_weights()) warn_if_near_chance(model.graph, glance, context.console);

  const Compressed compressed = compression.run(calibration);
  save_model(compressed.graph, folder.staged("pruned"), context.console);
  write_file(folder.staged("plan.yaml"), to_yaml(compressed.plan));
  const double seconds = stopwatch.seconds();

  const std::vector<const Graph*> both{&compression.original(), &compressed.graph};
  const std::vector<Accuracy> accuracy = evaluate(both, judge.source, judge.images, batch, context);
  const std::vector<NetworkTiming> timings = time_networks(both, request, context);
  const ModelSummary before{costs_of(model.graph), accuracy[0], timings[0].forward.summary.median};
  const ModelSummary after{costs_of(compressed.graph), accuracy[1],
                           timings[1].forward.summary.median};

  Json json{{"seed", recipe.seed},
            {"calibration_images", compressed.plan.images},
            {"tested_on", judge.description},
            {"compress_seconds", seconds},
            {"device", context.device->description()}};
  for (const auto& [key, summary, timing] :
       {std::tuple{"original", &before, &timings[0]}, {"compressed", &after, &timings[1]}}) {
    json[key] = to_json(summary->costs);
    json[key].update(to_json(summary->accuracy));
    json[key]["time"] = to_json(*timing);
  }
  for (const LayerOutcome& layer : compressed.layers) json["layers"].push_back(to_json(layer));
  const Explanation explanation(timings[0], timings[1]);
  json.update(to_json(explanation.diagnosis(), timings[1]));

  const std::string method = fmt::format(
      "Compressed in {:.0f} s from {} images with seed {}. Accuracy is on {} {}; time is at batch "
      "{}, with BatchNorm folded in both.",
      seconds, with_commas(compressed.plan.images), recipe.seed, with_commas(accuracy[0].images),
      judge.description, request.execution.batch);
  Page page("Compression of " + source.model.filename().string());
  page.verdict(explanation.diagnosis().verdict);
  page.add_html(comparison_table(before, after).html());
  page.paragraph(method);
  page.heading("Widths and errors");
  page.add_html(outcome_svg(compressed.layers) + outcome_table(compressed.layers).html());
  explanation.add_to(page);

  const Result result{
      fmt::format("{}\n{}\n{}\n{}\n{}\nWrote the model, its plan and report.html to {}\n",
                  outcome_table(compressed.layers).text(), timing_table(timings[1]).text(),
                  explanation.summary(), comparison_table(before, after).text(), method,
                  options.out.string()),
      json_document(json, context.console)};
  write_file(folder.staged("report.json"), result.json);
  write_file(folder.staged("report.html"), page.html());
  folder.commit();
  return result;
}

}  // namespace prune
