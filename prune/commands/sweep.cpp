#include <fmt/format.h>

#include <charconv>
#include <map>
#include <set>
#include <sstream>

#include "proto/text.h"
#include "prune/commands/recipe_run.h"
#include "prune/compress/chain.h"
#include "prune/compress/checkpoints.h"
#include "prune/inputs/saving.h"
#include "prune/recipe/names.h"
#include "prune/report/run_report.h"
#include "prune/report/sweep_report.h"
#include "runtime/error.h"

namespace prune {
namespace {

std::vector<double> parse_targets(const std::string& text) {
  std::set<double> values;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    std::string_view number = trimmed(item);
    if (number.ends_with('x')) number.remove_suffix(1);
    double value = 0;
    if (std::from_chars(number.data(), number.data() + number.size(), value).ptr !=
            number.data() + number.size() ||
        !(value >= 1 && value < 1e6))
      refuse("--targets: '{}' is not a list such as 1.5,2,3 of factors from 1 up", text);
    values.insert(value);
  }
  if (values.empty()) refuse("--targets needs at least one factor");
  return {values.begin(), values.end()};
}

}  // namespace

Result sweep(const SweepOptions& options) {
  const std::vector<double> values = parse_targets(options.targets);
  Recipe recipe = recipe_of(options);
  if (!recipe.target || recipe.target->kind == Target::Kind::max_drop)
    refuse("{}: a sweep needs a target of macs, parameters or latency", recipe.name);
  if (recipe.finetune || options.dry_run)
    refuse("a sweep has no finetuning and no dry run; finetune the model that you choose from it");
  recipe.target->value = values.back();
  Invocation call(on_device_for(recipe, options));
  const Job job = open_job(recipe, options, {}, call);
  const auto folder_name = [&](double value) {
    return fmt::format("{}-{:g}", kTargetNames[static_cast<int>(recipe.target->kind)], value);
  };
  const std::vector<std::string> reports{"report.json", "report.html"};
  const std::string subject = subject_of(job.baseline->graph);
  const auto top = call.result_folder(options.out, reports, subject);
  std::map<double, std::unique_ptr<ResultFolder>> folders;
  for (const double value : values) {
    top->describes(folder_name(value));
    folders[value] = call.result_folder(
        options.out / folder_name(value),
        model_files(job.model.format(), "pruned", {"plan.yaml", reports[0], reports[1]}), subject);
  }

  SweepReport report;
  const auto commit = [&](const Run& run) {
    const std::string title = "Compression of " + job.model->title();
    folders.at(run.target->target.value)
        ->commit([&] { return documents_of(run, title, call.context.log); }, "");
  };
  const auto keep = [&](const Run& run) {
    folders.at(run.target->target.value)->stage({run.model, "pruned", {{"plan.yaml", run.plan}}});
    commit(run);
  };
  run_each(values, job, call.settings, call.context, keep, [&](const Run& run) {
    commit(run);
    report.add(run, folder_name(run.target->target.value));
  });
  return call.finish([&] {
    const Result result = top->commit([&] { return report.documents(call.context.log.warnings()); },
                                      "the models and report.html");
    discard_checkpoints(call.settings, false);
    return result;
  });
}

}  // namespace prune
