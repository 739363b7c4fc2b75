#include "prune/recipe/checked.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "prune/recipe/names.h"
#include "runtime/error.h"
#include "runtime/execution.h"
#include "runtime/sequences.h"

namespace prune {

Recipe checked(Recipe recipe) {
  const auto require = [&](const char* key, double value, double least, double most = 1e9) {
    if (!(value >= least && value <= most))
      refuse("{}: {} must be from {} to {}, not {}", recipe.name, key, least, most, value);
  };
  require("round_to", recipe.round_to, 1);
  require("images", recipe.images, 2);
  require("positions", recipe.positions, 0);
  for (const LayerRule& rule : recipe.layers)
    require("a layer's size", std::min({rule.keep, rule.spatial, rule.channel}), 0);
  if (recipe.resolution) {
    require("resolution", recipe.resolution->height, 1);
    require("resolution", recipe.resolution->width, 0);
  }
  if (recipe.bound) require("bound", *recipe.bound, 0, 100);
  if (recipe.zoom) require("zoom", *recipe.zoom, 1, 2);
  if (recipe.target && recipe.target->runtime.empty())
    recipe.target->runtime = recipe.deployment.runtime;
  if (const auto& target = recipe.target) {
    const bool drops = target->kind == Target::Kind::max_drop;
    require("the target", target->value, drops ? 0 : 1, drops ? 100 : INFINITY);
    if (drops) recipe.bound = target->value;
    require("target.minutes", target->minutes, 0);
    if (target->minutes > 0 && !drops)
      refuse(
          "{}: target.minutes goes with max_drop alone. To spend less on another target, lower "
          "'effort'",
          recipe.name);
    require("target.batch", target->batch, 0, kMaxBatch);
    if (!target->table.empty() && !target->counts_time())
      refuse("{}: target.table goes with latency or max_drop", recipe.name);
    if (target->runtime.empty() && !target->command.empty()) recipe.target->runtime = "command";
    if ((target->runtime == "command") == target->command.empty())
      refuse("{}: target.command and 'runtime: command' go together", recipe.name);
    if (!target->command.empty() && !target->allow_command &&
        (recipe.timing || target->counts_time()))
      refuse("{}: it would run the program '{}'. If you trust the recipe, add --allow-command",
             recipe.name, fmt::join(target->command, " "));

    require("target.timeout", target->timeout, 0.001, 1e6);
  }
  std::string& runtime = recipe.deployment.runtime;
  if (recipe.target) runtime = recipe.target->runtime;
  if (!runtime.empty() && !contains(kRuntimeNames, runtime))
    refuse("{}: target.runtime must be one of {}, not '{}'", recipe.name,
           fmt::join(kRuntimeNames, ", "), runtime);
  if (runtime == "command" && !recipe.target)
    refuse("{}: target.command and 'runtime: command' go together", recipe.name);
  if (runtime == "tensorrt" && recipe.target && recipe.target->counts_time())
    refuse(
        "{}: TensorRT is timed through ONNX Runtime, with 'runtime: onnxruntime, provider: "
        "tensorrt', or through trtexec, as target.command with 'int8: {{symmetric: true}}'",
        recipe.name);
  if (recipe.deployment.provider != Provider::cpu) {
    if (!runtime.empty() && runtime != "auto" && runtime != "onnxruntime")
      refuse("{}: target.provider goes with the runtime onnxruntime, not '{}'", recipe.name,
             runtime);
    runtime = "onnxruntime";
    if (recipe.target) recipe.target->runtime = runtime;
  }
  if (runtime == "tensorrt" || recipe.deployment.provider == Provider::tensorrt)
    recipe.int8.symmetric = true;
  if (recipe.int8.weight_bits != 0) require("int8.weight_bits", recipe.int8.weight_bits, 7, 8);
  if (const auto& finetune = recipe.finetune) {
    if (!(finetune->epochs > 0)) refuse("{}: finetune.epochs must be above 0", recipe.name);
    require("finetune.rate", finetune->rate, 0, INFINITY);
    require("finetune.batch", finetune->batch, 1, kMaxBatch);
    require("finetune.images", finetune->images, 0);
    require("finetune.minutes", finetune->minutes, 0);
    require("finetune.steps", finetune->steps, 0);
  }
  if (!recipe.refit)
    recipe.refit = recipe.target || !recipe.remove.empty() ? Refit::all : Refit::changed;
  return recipe;
}

}  // namespace prune
