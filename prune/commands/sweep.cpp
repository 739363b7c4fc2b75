#include <fmt/format.h>

#include <charconv>
#include <list>
#include <set>
#include <sstream>

#include "proto/text.h"
#include "prune/compress/setup.h"
#include "prune/recipe/names.h"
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
  Recipe recipe = load_recipe(options);
  if (!recipe.target || recipe.target->kind == Target::Kind::max_drop)
    refuse("{}: a sweep needs a target of macs, parameters or latency", recipe.file.string());
  if (recipe.finetune || options.dry_run)
    refuse("a sweep has no finetuning and no dry run; finetune the model that you choose from it");
  const std::string& kind = kTargetNames[static_cast<int>(recipe.target->kind)];
  RecipeSetup setup(std::move(recipe), options);
  OutputFolder top(options.out, {"report.json", "report.html"}, setup.inputs());
  std::list<OutputFolder> folders;
  std::vector<SweepPoint> points;
  for (const double value : values) {
    points.push_back({value, fmt::format("{}-{:g}", kind, value)});
    folders.emplace_back(options.out / points.back().folder,
                         model_files(setup.model.format(), "pruned", {"plan.yaml"}),
                         setup.inputs());
  }
  Compression& compression = *setup.compression;
  compression.set_goal(values, setup.request.execution, setup.context);
  Checkpoints checkpoints = setup.checkpoints(options, values);
  const std::vector<Design> designs = compression.design(*setup.calibration, values, checkpoints);
  ModelSummary original{costs_of(setup.given.graph), {}};
  auto folder = folders.begin();
  for (size_t i = 0; i < designs.size(); ++i, ++folder) {
    const Compressed compressed = compression.build(*setup.calibration, designs[i], checkpoints);
    if (!setup.context.team->leads()) continue;
    save_model(compressed.graph, setup.model.format(), folder->staged("pruned"),
               setup.context.console);
    write_file(folder->staged("plan.yaml"), to_yaml(compressed.plan));
    folder->commit();
    const std::vector<Accuracy> accuracy = setup.judge({&compressed.graph});
    original.accuracy = accuracy.front();
    points[i].summary = {costs_of(compressed.graph), accuracy.back()};
    const auto times = compression.goal()->check(compressed.graph, values[i]);
    points[i].speed_up = times ? times->original_ms / times->ms : *compressed.expected_factor;
    points[i].measured = times.has_value();
  }
  if (!setup.context.team->leads()) return {};
  const Documents documents =
      sweep_documents(kind, original, points, setup.judged_on(), setup.context.console);
  write_file(top.staged("report.json"), documents.json);
  write_file(top.staged("report.html"), documents.html);
  top.commit();
  checkpoints.discard();
  return {documents.text + "Wrote the models and report.html to " + options.out.string() + "\n",
          documents.json};
}

}  // namespace prune
