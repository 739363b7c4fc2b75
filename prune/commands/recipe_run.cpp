#include "prune/commands/recipe_run.h"

#include <fmt/core.h>

#include "prune/compress/checkpoints.h"
#include "prune/compress/verdict.h"
#include "prune/inputs/images.h"
#include "prune/inputs/saving.h"
#include "prune/report/run_report.h"

namespace prune {

Job open_job(const Recipe& recipe, const CompressOptions& options, const ModelSource& baseline,
             Invocation& call) {
  const ModelSource& source = recipe.source;
  call.context.plan_for(recipe.gpu_profile);
  const Execution execution = execution_of(options, call.context.planned_device());
  call.settings.checkpoints = options.out;
  call.settings.resume = options.resume;
  call.context.seed = recipe.seed;
  call.reads({recipe.name, recipe.gpu_profile, recipe.target ? recipe.target->table : Path()});
  const Model model = call.load(source, Weights::required);
  std::optional<Model> given;
  if (!baseline.model.empty() || (options.caller != nullptr && !options.caller->baseline.empty()))
    given = call.load_baseline(baseline.model, baseline.weights, model);
  const Model& feeder = given ? feeder_of(model, *given) : model;
  const Images images = call.open(source, Invocation::Purpose::calibrating, feeder);
  std::optional<Images> test_images;
  if (source.has_test_data()) test_images = call.open(source, Invocation::Purpose::testing, feeder);
  std::optional<Images> validation_images;
  if (source.has_validation_data()) {
    ModelSource validation = source;
    validation.test_data = source.validation_data;
    validation.test_data_by_input = source.validation_data_by_input;
    validation.labels.clear();
    validation_images = call.open(validation, Invocation::Purpose::testing, feeder);
  }
  return job_of(model, given, {images, test_images, validation_images}, recipe, execution,
                call.context);
}

Result run_recipe(const Recipe& recipe, const CompressOptions& options,
                  const ModelSource& baseline) {
  Invocation call(on_device_for(recipe, options));
  Context& context = call.context;
  const Job job = open_job(recipe, options, baseline, call);
  if (options.dry_run) {
    const DryRun run = dry_run(job, call.settings, context);
    return call.finish([&] {
      const Documents documents = dry_run_documents(run, options.out, context.log.warnings());
      return Result{documents.text, documents.json};
    });
  }
  const bool compresses = job.calibration.has_value();
  const std::string stem = compresses ? "pruned" : "finetuned";
  std::vector<std::string> others{"report.json", "report.html"};
  if (compresses) others.emplace_back("plan.yaml");
  for (size_t point = 0; compresses && point < kMostFrontierPoints; ++point)
    others.push_back(frontier_file(point));
  const std::vector<std::string> names = model_files(job.model.format(), stem, others);
  const auto folder = call.result_folder(options.out, names, subject_of(job.baseline->graph));
  const auto commit = [&](const Run& run) {
    const std::string title =
        (compresses ? "Compression of " : "Finetuning of ") + job.model->title();
    return folder->commit([&] { return documents_of(run, title, context.log); },
                          fmt::format("{}{}report.html and report.json", names.front(),
                                      compresses ? ", plan.yaml, " : ", "),
                          options.verbose);
  };
  const Run run = run_job(job, call.settings, context, [&](const Run& untimed) {
    ResultFiles files{untimed.model, stem};
    if (compresses) files.plans["plan.yaml"] = untimed.plan;
    for (size_t point = 0; point < untimed.frontier.size(); ++point)
      files.plans[frontier_file(point)] = untimed.frontier[point].plan;
    folder->stage(files);
    commit(untimed);
  });
  return call.finish([&] {
    Result result = commit(run);
    result.is_rejected = verdict_of(run).rejects();
    discard_checkpoints(call.settings, run.trained.has_value());
    return result;
  });
}

Result judge_trained(const FinetuneOptions& options) {
  Recipe recipe = recipe_of(options);
  recipe.finetune.reset();
  return run_recipe(recipe, options, {options.baseline, options.baseline_weights});
}

Result compress(const CompressOptions& options) { return run_recipe(recipe_of(options), options); }

}  // namespace prune
