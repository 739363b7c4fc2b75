#include "prune/commands/flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "proto/text.h"
#include "prune/commands/caller.h"
#include "prune/commands/flag_values.h"
#include "prune/inputs/description.h"
#include "prune/recipe/names.h"
#include "prune/recipe/yaml.h"
#include "prune/report/console.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// Empty if the user has none.
Path users_cache() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != 0) return Path(cache) / "prune";
  const char* home = std::getenv("HOME");
  return home != nullptr ? Path(home) / ".cache/prune" : Path();
}

void require_algorithm(Device& device, const Execution& execution) {
  // Which engines there are depends on the layer.
  if (execution.algorithm.starts_with("engine_") && device.is_gpu()) return;
  Graph graph;
  graph.append("", Convolution{8, Window::square(3, 1, 1)}, {graph.add_value("", {8, 8, 8})});
  std::vector<std::string> names;
  for (const Direction direction : kDirections) {
    for (const Algorithm& algorithm :
         device.algorithms(graph, graph.nodes[0], execution, direction)) {
      const std::string name = algorithm.name.starts_with("engine_") ? "engine_N" : algorithm.name;
      if (!contains(names, name)) names.push_back(name);
    }
  }
  if (!contains(names, execution.algorithm))
    refuse("--algorithm: this device has {} and all, not '{}'", fmt::join(names, ", "),
           execution.algorithm);
}

GpuPrecision precision_named(const std::string& flag) {
  const auto found = std::ranges::find(kPrecisionNames, lower_case(flag));
  if (found == kPrecisionNames.end()) refuse("--precision must be fp32 or fp16, not '{}'", flag);
  return static_cast<GpuPrecision>(found - kPrecisionNames.begin());
}

/// A flag gives a path, or what a recipe would have for several inputs.
void set_data(const Path& flag, Path& path, std::vector<InputData>& by_input) {
  if (flag.empty()) return;
  const bool is_map = flag.string().starts_with('{') && !is_there(flag);
  path = is_map ? Path() : flag;
  by_input = is_map ? parse_input_data(flag) : std::vector<InputData>();
}

void add_from(const Caller& caller, ModelSource& source) {
  if (!caller.data.empty())
    std::tie(source.data, source.data_by_input) = std::pair(Path(), caller.data);
  if (!caller.test_data.empty())
    std::tie(source.test_data, source.test_data_by_input) = std::pair(Path(), caller.test_data);
  if (!caller.preprocess) return;
  source.preprocess = caller.preprocess;
  source.format_version = kRecipeFormatVersion;
}

}  // namespace

Settings settings_of(const Options& options) {
  if (options.batch < 0 || options.batch > kMaxBatch)
    refuse("--batch must be from 1 to {}, not {}", kMaxBatch, options.batch);
  Settings settings{.threads = options.threads,
                    .processors = parse_numbers(options.pin, "--pin", 0, kMaxThreads - 1),
                    .cache = users_cache()};
  if (!options.memory.empty()) settings.memory = parse_bytes(options.memory, "--memory");
  if (!options.device.empty() && options.device != "cpu") settings.gpu = parse_gpu(options.device);
  if (options.log != nullptr) settings.progress = console_on(*options.log, options.log_is_terminal);
  if (const Caller* caller = options.caller) {
    settings.progress = caller->progress;
    settings.is_cancelled = caller->is_cancelled;
    settings.metric = caller->metric;
  }
  return settings;
}

ModelSource with_flags(ModelSource source, const Options& options) {
  if (gives_model(options)) source.model = options.model;
  if (!options.weights.empty()) source.weights = options.weights;
  set_data(options.data, source.data, source.data_by_input);
  set_data(options.test_data, source.test_data, source.test_data_by_input);
  if (!options.preprocess.empty()) {
    source.preprocess = Preprocess::load(options.preprocess);
    source.format_version = format_version_of(options.preprocess);
  }
  if (options.caller != nullptr) add_from(*options.caller, source);
  if (!options.input_shape.empty()) source.input_shape = parse_shape(options.input_shape);
  if (!options.outputs.empty()) {
    const auto found = std::ranges::find(kMeaningNames, options.outputs);
    if (found == kMeaningNames.end())
      refuse("--outputs must be one of {}, not '{}'", fmt::join(kMeaningNames, ", "),
             options.outputs);
    source.outputs = static_cast<Meaning>(found - kMeaningNames.begin());
    source.outputs_by_name.clear();
  }
  if (!options.detection_layout.empty())
    source.detection_layout =
        options.detection_layout == "auto" ? "" : lower_case(options.detection_layout);
  if (!options.labels.empty()) source.labels = options.labels;
  return source;
}

Recipe recipe_of(const CompressOptions& options) {
  if (options.recipe.empty() && !gives_model(options))
    refuse("no recipe was given: add --recipe FILE, or --model FILE for auto.yaml");
  const Path file = options.recipe.empty() ? "auto.yaml" : options.recipe;
  std::vector<std::string> settings;
  if (gives_model(options)) settings = settings_for_another_model(file);
  settings.insert(settings.end(), options.set.begin(), options.set.end());
  Recipe recipe = Recipe::load(file, settings);
  ModelSource& source = recipe.source = with_flags(recipe.source, options);
  if (!source.has_test_data() && is_description(source.data) && has_split(source.data, Split::val))
    source.test_data = source.data;

  if (!options.validation_data.empty()) {
    source.validation_data = options.validation_data;
    source.validation_data_by_input.clear();
  }
  if (options.caller != nullptr && !options.caller->validation_data.empty()) {
    source.validation_data.clear();
    source.validation_data_by_input = options.caller->validation_data;
  }
  if (recipe.target && options.allow_command) recipe.target->allow_command = true;
  recipe.seed = options.seed.value_or(recipe.seed);
  if (recipe.target && options.batch > 0) recipe.target->batch = options.batch;
  if (!options.precision.empty()) recipe.precision = precision_named(options.precision);
  if (!options.gpu_profile.empty()) recipe.gpu_profile = options.gpu_profile;
  return recipe;
}

Options on_device_for(const Recipe& recipe, Options options) {
  const auto& target = recipe.target;
  if (options.device.empty() && target && target->runtime == "cuda" && target->counts_time() &&
      target->table.empty())
    options.device = "cuda";
  return options;
}

Execution execution_of(const TimingOptions& options, Device& device) {
  Execution execution = deployed_execution(device, options.batch);
  const std::string layout = lower_case(options.layout);
  if (!layout.empty() && layout != "nchw" && layout != "nhwc")
    refuse("--layout must be nchw or nhwc, not '{}'", options.layout);
  execution.channels_last = layout == "nhwc";
  if (!options.math.empty()) {
    const std::optional<Math> math = math_named(lower_case(options.math));
    if (!math) refuse("--math must be fp32, tf32 or fp16, not '{}'", options.math);
    execution.math = *math;
  }
  if (!options.precision.empty() && precision_named(options.precision) == GpuPrecision::fp16) {
    if (layout == "nchw") refuse("--precision fp16 needs --layout nhwc");
    execution.use_halves();
  }
  if (!device.is_gpu() && (execution.channels_last || execution.math != Math::fp32))
    refuse("--layout, --math and --precision are for GPUs: add --device cuda or --gpu-profile");
  if (!options.workspace_limit.empty() && options.workspace_limit != "none")
    execution.workspace_limit = parse_bytes(options.workspace_limit, "--workspace-limit");
  if (options.algorithm != "all") execution.algorithm = lower_case(options.algorithm);
  if (!execution.algorithm.empty()) require_algorithm(device, execution);
  return execution;
}

TimingRequest timing_request(const MeasureOptions& options, Device& device) {
  TimingRequest request{execution_of(options, device)};
  if (options.iterations < 0) refuse("--iterations cannot be negative");
  if (options.iterations > 0)
    request.whole.min_samples = request.whole.max_samples = options.iterations;
  request.backward = !options.forward_only && !request.execution.halves;
  if (!options.batches.empty())
    request.batches = parse_numbers(options.batches, "--batches", 1, kMaxBatch);
  return request;
}

}  // namespace prune
