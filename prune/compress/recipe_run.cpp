#include "prune/compress/recipe_run.h"

#include <fmt/format.h>

#include "prune/calibrate/activations.h"
#include "prune/explain/network_timer.h"
#include "prune/report/json.h"
#include "prune/report/run_report.h"
#include "prune/surgery/fold.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

/// A drop of a point or two needs more images than calibration holds out.
std::vector<int> unfitted_images(RecipeSetup& setup) {
  constexpr int kMostMore = 2000;
  const Calibration& calibration = *setup.calibration;
  std::vector<int> images =
      draw_images(calibration.source, calibration.images() + kMostMore, setup.context);
  images.erase(images.begin(), images.begin() + std::ssize(calibration.fitted));
  if (images.size() < 500)
    setup.context.console.warn(
        fmt::format("the drop is judged on only {} images that calibration left over; give more, "
                    "or lower calibration.images",
                    images.size()));
  return images;
}

Compressed compress(RecipeSetup& setup, Checkpoints& checkpoints) {
  Compression& compression = *setup.compression;
  const Calibration& calibration = *setup.calibration;
  const Target target = setup.recipe.target.value_or(Target{});
  compression.set_goal({target.value}, setup.request.execution, setup.context);
  if (target.kind == Target::Kind::max_drop)
    return compression.fastest_within(calibration, target.value, unfitted_images(setup),
                                      checkpoints);
  return compression.build(calibration,
                           compression.design(calibration, {target.value}, checkpoints).front(),
                           checkpoints);
}

TargetOutcome outcome_of(RecipeSetup& setup, const Compressed& compressed) {
  const Goal* goal = setup.compression->goal();
  const Accuracy held_out =
      evaluate({&setup.original, &compressed.graph}, *setup.images, setup.calibration->held_out,
               calibration_batch(setup.original), setup.context)
          .back();
  const Target& target = *setup.recipe.target;
  const auto times = target.counts_time() || !target.runtime.empty()
                         ? goal->check(compressed.graph, target.value)
                         : std::nullopt;
  return {target, compressed.expected_factor, compressed.expected_divergence,
          held_out.kl.value_or(0) + held_out.output_error.value_or(0), times};
}

Result dry_run(RecipeSetup& setup) {
  const Target target = setup.recipe.target.value_or(Target{});
  if (target.kind == Target::Kind::max_drop)
    refuse("--dry-run cannot plan for max_drop, which builds models to find its plan");
  Compression& compression = *setup.compression;
  compression.set_goal({target.value}, setup.request.execution, setup.context);
  const Compressed sketch = compression.sketch(
      *setup.calibration, compression.design(*setup.calibration, {target.value}).front());
  if (!setup.context.team->leads()) return {};
  const TimedProgram before(*setup.context.device, runnable_part(setup.given.graph),
                            setup.request.execution);
  const TimedProgram after(*setup.context.device, runnable_part(sketch.graph),
                           setup.request.execution);
  std::optional<Goal::Times> times =
      compression.goal() != nullptr ? compression.goal()->time(sketch.graph) : std::nullopt;
  if (!times) {
    const std::vector<Measurement> here = measure({before.forward(), after.forward()}, {});
    times = {here[0].summary.median, here[1].summary.median};
  }
  const Documents documents = dry_run_documents(
      costs_of(setup.given.graph), sketch, *times, after.program().memory(),
      compression.memory_needs(setup.calibration->images()).most(), setup.context.console);
  return {documents.text, documents.json};
}

}  // namespace

Result run_recipe(RecipeSetup& setup, const CompressOptions& options) {
  if (options.dry_run && !setup.compression)
    refuse("--dry-run shows a plan, and with --baseline there is none");
  if (options.dry_run) return dry_run(setup);
  Context& context = setup.context;
  const std::string stem = setup.compression ? "pruned" : "finetuned";
  std::vector<std::string> others{"report.json", "report.html"};
  if (setup.compression) others.emplace_back("plan.yaml");
  OutputFolder folder(options.out, model_files(setup.model.format(), stem, others), setup.inputs());
  const Path snapshot = options.out / "finetune.snapshot";
  Checkpoints checkpoints =
      setup.checkpoints(options, {setup.recipe.target.value_or(Target{}).value});
  RunReport report;
  const Compressed compressed = setup.compression ? compress(setup, checkpoints)
                                                  : Compressed{folded(setup.model.graph), {}, {}};
  report.compress_seconds = context.stopwatch.seconds();
  std::vector<const Graph*> networks{&compressed.graph};
  if (setup.finetuning_data) {
    report.trained = distil(setup.original, compressed.graph, *setup.finetuning_data,
                            *setup.recipe.finetune, snapshot, options.resume, context);
    networks.push_back(&report.trained->graph);
  }
  if (!context.team->leads()) return {};
  const Graph& result = *networks.back();
  save_model(result, setup.model.format(), folder.staged(stem), context.console);
  if (setup.compression) {
    write_file(folder.staged("plan.yaml"), to_yaml(compressed.plan));
    report.calibration_images = compressed.plan.images;
    if (setup.recipe.target) report.target = outcome_of(setup, compressed);
  }

  const std::vector<Accuracy> accuracy = setup.judge(networks);
  report.timings = time_networks({&setup.original, &result}, setup.request, context);
  report.original = {costs_of(setup.given.graph), accuracy.front()};
  report.compressed = {costs_of(result), accuracy.back()};
  if (report.trained) report.before_finetuning = accuracy[1];
  report.layers = compressed.layers;
  report.title = (setup.compression ? "Compression of " : "Finetuning of ") +
                 setup.model.source.model.filename().string();
  report.tested_on = setup.judged_on();
  report.seed = context.seed;
  const Documents documents = documents_of(report, context.console);
  write_file(folder.staged("report.json"), documents.json);
  write_file(folder.staged("report.html"), documents.html);
  folder.commit();
  checkpoints.discard();
  if (report.trained) remove(snapshot);
  return {fmt::format("{}Wrote the model and report.html to {}\n", documents.text,
                      options.out.string()),
          documents.json};
}

}  // namespace prune
