
#include <charconv>

#include "proto/text.h"
#include "prune/recipe/field.h"
#include "prune/recipe/names.h"
#include "prune/recipe/yaml.h"
#include "runtime/error.h"
#include "runtime/execution.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

std::vector<float> numbers(const Field& field) {
  std::vector<float> values;
  for (const Field& item : field.items()) values.push_back(static_cast<float>(item.number()));
  return values;
}

Resolution to_resolution(const Field& field) {
  const std::vector<Field> sides = field.items();
  if (sides.empty() || sides.size() > 2)
    field.fail("expected the shorter side, or [height, width]");
  return {sides[0].integer(1), sides.size() == 2 ? sides[1].integer(1) : 0};
}

bool is_auto(const Field& field) { return !field || lower_case(field.text()) == "auto"; }

std::optional<Letterbox> to_letterbox(const Field& block) {
  Letterbox box;
  if (block.is_scalar()) return block.flag() ? std::optional(box) : std::nullopt;
  block.allow({"size", "fill", "align", "like_ultralytics"});
  if (block["like_ultralytics"]) box.like_ultralytics = block["like_ultralytics"].flag();
  if (block["size"]) {
    const auto [height, width] = to_resolution(block["size"]);
    box.height = height;
    box.width = width > 0 ? width : height;
  }
  if (block["fill"]) box.fill = static_cast<float>(block["fill"].number());
  if (const Field align = block["align"]) {
    box.align = lower_case(align.text()) == "center"
                    ? Letterbox::Align::centre
                    : static_cast<Letterbox::Align>(align.one_of(kAlignmentNames));
  }
  return box;
}

Preprocess to_preprocess(const Field& block) {
  block.allow(
      {"color", "resize", "crop", "letterbox", "mean", "std", "mean_file", "interpolation"});
  Preprocess preprocess;
  if (const Field interpolation = block["interpolation"])
    preprocess.interpolation =
        static_cast<Interpolation>(interpolation.one_of(kInterpolationNames));
  if (block["letterbox"]) preprocess.letterbox = to_letterbox(block["letterbox"]);
  if (preprocess.letterbox && (block["resize"] || block["crop"]))
    block.fail("give letterbox, or resize and crop, not both");
  if (block["color"]) preprocess.color = static_cast<Color>(block["color"].one_of(kColorNames));
  if (const Field resize = block["resize"]) {
    const auto [height, width] = to_resolution(resize);
    (width == 0 ? preprocess.resize : preprocess.stretch_height) = height;
    preprocess.stretch_width = width;
  }
  if (block["crop"]) preprocess.crop = block["crop"].integer(1);
  preprocess.mean = numbers(block["mean"]);
  preprocess.std = numbers(block["std"]);
  if (contains(preprocess.std, 0.0F)) block["std"].fail("it cannot be zero");
  if (block["mean_file"]) preprocess.mean_file = block["mean_file"].path();
  if (block["mean"] && block["mean_file"]) block.fail("give mean or mean_file, not both");
  return preprocess;
}

std::vector<InputData> to_input_data(const Field& map) {
  std::vector<InputData> all;
  for (const auto& [input, field] : map.entries()) {
    if (!field.is_map()) {
      all.push_back({input, field.path()});
      continue;
    }
    field.allow({"path", "preprocess"});
    if (!field["path"]) field.fail("it needs a path");
    all.push_back({input, field["path"].path()});
    if (field["preprocess"]) all.back().preprocess = to_preprocess(field["preprocess"]);
  }
  if (all.empty()) map.fail("it names no input");
  return all;
}

int to_format_version(const Field& root) {
  const Field version = root["format_version"];
  if (version && version.integer(1) > kRecipeFormatVersion)
    version.fail("this file is from a newer version of prune");
  return version ? version.integer(1) : kRecipeFormatVersion;
}

ModelSource to_source(const Field& root, int format_version) {
  ModelSource source{.format_version = format_version};
  for (const auto& [key, path] : {std::pair{"model", &source.model},
                                  {"weights", &source.weights},
                                  {"labels", &source.labels}}) {
    if (root[key]) *path = root[key].path();
  }
  for (const auto& [key, path, by_input] :
       {std::tuple{"data", &source.data, &source.data_by_input},
        {"test_data", &source.test_data, &source.test_data_by_input},
        {"validation_data", &source.validation_data, &source.validation_data_by_input}}) {
    if (!root[key]) continue;
    if (root[key].is_map()) {
      *by_input = to_input_data(root[key]);
    } else {
      *path = root[key].path();
    }
  }
  if (root["weights"] && root["weights"].text() == kRandomWeights) source.weights = kRandomWeights;
  if (root["preprocess"]) source.preprocess = to_preprocess(root["preprocess"]);
  if (const Field outputs = root["outputs"]; outputs && outputs.is_map()) {
    for (const auto& [name, kind] : outputs.entries())
      source.outputs_by_name.emplace_back(name, static_cast<Meaning>(kind.one_of(kMeaningNames)));
  } else if (outputs) {
    source.outputs = static_cast<Meaning>(outputs.one_of(kMeaningNames));
  }
  for (const Field& name : root["classes"].items()) source.classes.push_back(name.text());
  root["detections"].allow({"layout"});
  if (const Field layout = root["detections"]["layout"]; !is_auto(layout))
    source.detection_layout = lower_case(layout.text());
  if (const Field shape = root["input_shape"]) {
    const std::string text = shape.text();
    try {
      source.input_shape = parse_shape(text);
    } catch (const InputError& error) {
      shape.fail(error.what());
    }
  }
  return source;
}

Deployment to_deployment(const Field& block) {
  return {block["runtime"] ? lower_case(block["runtime"].text()) : "",
          block["processor"] ? static_cast<Processor>(block["processor"].one_of(kProcessorNames))
                             : Processor::any,
          block["provider"] ? static_cast<Provider>(block["provider"].one_of(kProviderNames))
                            : Provider::cpu};
}

double to_points(const Field& field) {
  if (!(field.number() >= 0 && field.number() < 100))
    field.fail("expected points from 0 to below 100");
  return field.number();
}

double to_minutes(const Field& field) {
  if (field && !(field.number() > 0)) field.fail("it must be above 0");
  return field ? field.number() : 0;
}

/// Whether a target has both a latency and a drop. One that is set replaces one in the file.
bool has_both_kinds(const Field& block) {
  return block.is_map() && block["latency"] && block["max_drop"] &&
         block["latency"].was_set() == block["max_drop"].was_set();
}

std::optional<Target> to_target(const Field& block) {
  if (block.is_scalar()) return Target{Target::Kind::macs, block.factor()};
  block.allow({"macs", "parameters", "latency", "max_drop", "runtime", "batch", "table", "command",
               "pattern", "timeout", "processor", "provider", "minutes"});
  const auto says_where = [](const auto& entry) {
    return entry.first == "runtime" || entry.first == "processor" || entry.first == "provider";
  };
  if (!block.entries().empty() && std::ranges::all_of(block.entries(), says_where))
    return std::nullopt;
  Target target;
  const bool is_replaced = std::ranges::any_of(
      kTargetNames, [&](const std::string& kind) { return block[kind] && block[kind].was_set(); });
  int kinds = 0;
  for (size_t kind = 0; kind < kTargetNames.size(); ++kind) {
    const Field value = block[kTargetNames[kind]];
    if (!value || (is_replaced && !value.was_set())) continue;
    if (kTargetNames[kind] == "max_drop" && has_both_kinds(block)) continue;
    ++kinds;
    target.kind = static_cast<Target::Kind>(kind);
    target.value = target.kind == Target::Kind::max_drop ? to_points(value) : value.factor();
  }
  if (kinds != 1)
    block.fail("give exactly one of macs, parameters, latency and max_drop, or the last two");
  target.minutes = to_minutes(block["minutes"]);
  if (block["runtime"]) target.runtime = lower_case(block["runtime"].text());
  if (block["batch"]) target.batch = block["batch"].integer(1);
  if (target.batch > kMaxBatch) block["batch"].fail("it is too large");
  if (block["table"]) target.table = block["table"].path();
  if (block["table"] && !target.counts_time())
    block["table"].fail("it goes with latency or max_drop");
  if (block["command"] && block["command"].is_scalar() &&
      block["command"].text().find(' ') != std::string::npos)
    block["command"].fail("no shell runs it, so give a list: [program, argument, \"{model}\"]");
  for (const Field& word : block["command"].items()) target.command.push_back(word.text());
  target.allow_command = target.command.empty() || block["command"].was_set();
  if (block["pattern"]) target.pattern = block["pattern"].text();
  if (block["timeout"]) target.timeout = block["timeout"].number();
  return target;
}

Int8 to_int8(const Field& block) {
  block.allow({"weight_bits", "symmetric", "only_for_time"});
  return {is_auto(block["weight_bits"]) ? 0 : block["weight_bits"].integer(1),
          block["symmetric"] && block["symmetric"].flag(),
          block["only_for_time"] && block["only_for_time"].flag()};
}

Methods to_methods(const Field& list) {
  Methods methods;
  std::vector<std::string> names;
  for (const auto& [name, allowed] : kMethodNames) {
    names.push_back(name);
    methods.*allowed = false;
  }
  for (const Field& item : list.items()) methods.*kMethodNames[item.one_of(names)].second = true;
  return methods;
}

/// A short run gains more by many steps than by steady ones.
constexpr int kBatchInHaste = 8;

std::optional<Finetuning> to_finetuning(const Field& block) {
  Finetuning settings;
  if (block.is_scalar()) return block.flag() ? std::optional(settings) : std::nullopt;
  block.allow({"epochs", "batch", "rate", "images", "labels", "augment", "minutes", "steps"});
  settings.minutes = to_minutes(block["minutes"]);
  if (block["steps"]) settings.steps = block["steps"].integer(1);
  if (block["minutes"] && block["steps"]) block.fail("give minutes or steps, not both");
  if (block["minutes"]) settings.batch = kBatchInHaste;
  for (const auto& [key, number] :
       {std::pair{"epochs", &settings.epochs}, {"rate", &settings.rate}}) {
    if (!block[key] || (number == &settings.rate && is_auto(block[key]))) continue;
    *number = block[key].number();
    if (!(*number > 0)) block[key].fail("it must be above 0");
  }
  if (block["batch"]) settings.batch = block["batch"].integer(1);
  if (settings.batch > kMaxBatch) block["batch"].fail("it is too large");
  if (block["images"]) settings.images = block["images"].integer(2);
  if (block["labels"]) settings.labels = block["labels"].flag();
  if (block["augment"]) settings.augment = block["augment"].flag();
  return settings;
}

std::map<int, double> to_token_shares(const Field& map) {
  std::map<int, double> shares;
  for (const auto& [key, share] : map.entries()) {
    int block = 0;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, block).ptr != end ||
        !shares.emplace(block, share.number()).second)
      share.fail("expected each block's number once, with a share, as in {4: 0.7, 8: 0.4}");
  }
  return shares;
}

LayerRule to_rule(const std::string& pattern, const Field& field) {
  LayerRule rule{.pattern = pattern, .where = field.where()};
  if (field.is_scalar()) {
    if (lower_case(field.text()) != "hold")
      field.fail("expected 'hold', or sizes such as {keep: 24}");
    rule.hold = true;
    return rule;
  }
  field.allow({"keep", "spatial", "channel", "int8", "hold"});
  if (field["int8"]) rule.int8 = field["int8"].flag();
  rule.hold = field["hold"] && field["hold"].flag();
  if (rule.hold && (field["keep"] || field["spatial"] || field["channel"]))
    field.fail("a layer that is held has no sizes");
  for (const auto& [key, size] :
       {std::pair{"keep", &rule.keep}, {"spatial", &rule.spatial}, {"channel", &rule.channel}}) {
    if (!field[key]) continue;
    if (size == &rule.keep && field[key].items().size() > 1) {
      for (const Field& part : field[key].items()) rule.keep_by_part.push_back(part.integer(1));
    } else {
      *size = field[key].integer(1);
    }
  }
  return rule;
}

}  // namespace

Recipe Recipe::load(const Path& file, const std::vector<std::string>& settings) {
  const Path found = locate_named(file, "recipes", ".yaml", "recipe");
  const Field root = Field::load(found, settings);
  const int format_version = to_format_version(root);
  root.allow(kRecipeKeys);
  Recipe recipe;
  recipe.name = found.string();
  recipe.source = to_source(root, format_version);
  if (root["target"]) recipe.target = to_target(root["target"]);
  recipe.deployment = to_deployment(root["target"]);
  if (root["methods"]) recipe.methods = to_methods(root["methods"]);
  if (root["effort"]) recipe.effort = static_cast<Effort>(root["effort"].one_of(kEffortNames));
  recipe.int8 = to_int8(root["int8"]);
  if (root["precision"])
    recipe.precision = static_cast<GpuPrecision>(root["precision"].one_of(kPrecisionNames));
  if (const Field profile = root["gpu_profile"])
    recipe.gpu_profile = is_there(profile.path()) ? profile.path() : Path(profile.text());
  if (root["resolution"]) recipe.resolution = to_resolution(root["resolution"]);
  if (!is_auto(root["zoom"])) recipe.zoom = root["zoom"].number();
  recipe.chooses_zoom = !recipe.zoom && (root["zoom"] || format_version == 1);
  if (root["input"]) recipe.input = static_cast<Input>(root["input"].one_of(kInputNames));
  for (const Field& block : root["remove"].items()) recipe.remove.push_back(block.text());
  if (root["tokens"]) recipe.tokens = to_token_shares(root["tokens"]);
  if (root["select"])
    recipe.select = static_cast<Selection>(root["select"].one_of(kSelectionNames));
  if (root["refit"]) recipe.refit = static_cast<Refit>(root["refit"].one_of(kRefitNames));
  for (const auto& [key, flag] : {std::pair{"weighted", &recipe.weighted},
                                  {"swaps", &recipe.swaps},
                                  {"relu_aware", &recipe.relu_aware},
                                  {"fold", &recipe.fold},
                                  {"timing", &recipe.timing}}) {
    if (root[key]) *flag = root[key].flag();
  }
  if (root["round_to"]) recipe.round_to = root["round_to"].integer(1);
  if (root["seed"]) recipe.seed = root["seed"].unsigned_integer();
  if (recipe.effort == Effort::thorough) recipe.finetune = {.epochs = 4, .batch = kBatchInHaste};
  if (root["finetune"]) recipe.finetune = to_finetuning(root["finetune"]);
  if (root["bound"]) recipe.bound = to_points(root["bound"]);
  if (recipe.target && recipe.target->kind == Target::Kind::latency &&
      has_both_kinds(root["target"]))
    recipe.bound = to_points(root["target"]["max_drop"]);
  const Field calibration = root["calibration"];
  calibration.allow({"images", "positions", "augment"});
  if (!is_auto(calibration["augment"])) recipe.augment = calibration["augment"].flag();
  if (calibration["images"]) recipe.images = calibration["images"].integer(2);
  if (calibration["positions"]) recipe.positions = calibration["positions"].integer(1);
  for (const auto& [pattern, sizes] : root["layers"].entries())
    recipe.layers.push_back(to_rule(pattern, sizes));
  return recipe;
}

Preprocess Preprocess::load(const Path& file) {
  const Field root = Field::load(file, {});
  return to_preprocess(root["preprocess"] ? root["preprocess"] : root);
}

int format_version_of(const Path& file) { return to_format_version(Field::load(file, {})); }

std::vector<std::string> settings_for_another_model(const Path& recipe) {
  const Field root = Field::load(locate_named(recipe, "recipes", ".yaml", "recipe"), {});
  if (!root["model"]) return {};
  std::vector<std::string> settings{
      "weights=", "data=", "test_data=", "input_shape=", "labels=", "validation_data="};
  // The shipped recipes, and copies of them, describe the example until they are given a model.
  const Field steps = root["preprocess"];
  if (root["model"].text().ends_with("example/vgg16.prototxt") &&
      numbers(steps["mean"]) == std::vector{73.0F} && numbers(steps["std"]) == std::vector{90.0F})
    settings.emplace_back("preprocess=");
  return settings;
}

std::vector<InputData> parse_input_data(const std::string& text) {
  return to_input_data(Field::of_flag("data", text));
}

Preprocess parse_preprocess(const std::string& text) {
  return to_preprocess(Field::of_flag("preprocess", text));
}

Shape parse_shape(const std::string& text) {
  Dims dims{0};
  for (const char letter : lower_case(text)) {
    if (letter == 'x' || letter == ',') {
      dims.push_back(0);
    } else if (letter != ' ') {
      const bool digit =
          letter >= '0' && letter <= '9' && dims.back() >= 0 && dims.back() < kMaxTensorElements;
      dims.back() = digit ? dims.back() * 10 + (letter - '0') : -1;
    }
  }
  if (dims.size() != 3 || std::min({dims[0], dims[1], dims[2]}) < 1 ||
      element_count(dims) > kMaxTensorElements) {
    refuse("'{}' is not a shape such as 3x224x224, of at most {} values", text, kMaxTensorElements);
  }
  return {static_cast<int>(dims[0]), static_cast<int>(dims[1]), static_cast<int>(dims[2])};
}

}  // namespace prune
