#include "prune/compress/migration.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "prune/context/fingerprint.h"
#include "prune/rebuild/packing.h"
#include "prune/recipe/yaml.h"

namespace prune {

uint64_t first_fingerprint_of(const Job& job, const std::vector<double>& values) {
  Recipe fitting = job.recipe;
  fitting.source.test_data.clear();
  fitting.source.test_data_by_input.clear();
  fitting.source.labels.clear();
  fitting.finetune.reset();
  fitting.timing = true;
  fitting.deployment = {};
  fitting.source.format_version = 1;
  const Target target = std::exchange(fitting.target, {}).value_or(Target{});
  const auto [spatial, channel, narrow, resolution, depth, int8, tokens] = fitting.methods;
  fitting.methods = {.resolution = resolution,
                     .depth = depth,
                     .int8 = int8 && job.outlines.may_quantise(),
                     .tokens = tokens};
  if (!job.outlines.may_quantise()) fitting.int8 = {};
  const int round_to = std::exchange(fitting.round_to, Recipe().round_to);
  std::string settings =
      fmt::format("{}{} {} {} {} {} {} {} {} {} {} {}", to_yaml(fitting),
                  fitting.layers.empty() ? "layers:\n" : "", static_cast<int>(target.kind),
                  fmt::join(values, ","), target.runtime, target.table.string(),
                  job.execution.batch, spatial, channel, narrow, round_to, job.images->size());
  for (const std::string& word : target.command) settings += word;
  for (const Node& node : job.original.graph.nodes)
    settings += fmt::format("{}{}", node.source, fmt::join(node.inputs, ","));
  return fingerprint_of(settings, job.original.graph);
}

Plan upgraded_plan(Json stored) {
  for (const Json& channels : Json(stored.at("kept"))) stored["widths"].push_back(channels.size());
  // An outline has only grown at its end.
  Json outline = Outline();
  for (size_t k = 0; k < stored["outline"].size(); ++k) outline[k] = stored["outline"][k];
  stored["outline"] = outline;
  stored.emplace("expected_by_method", Json::object());
  return stored;
}

}  // namespace prune
