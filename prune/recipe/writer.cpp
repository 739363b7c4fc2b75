#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "proto/text.h"
#include "prune/recipe/names.h"
#include "prune/recipe/yaml.h"
#include "runtime/graph/tensor.h"

namespace prune {
namespace {

/// The fewest digits that read back as the same number. The emitter's own are always 9 or 17.
template <class Number>
std::string shortest(Number number) {
  return fmt::format("{}", number);
}

Path resolved(const Path& file) {
  std::error_code unreadable;
  Path real = weakly_canonical(absolute(file), unreadable);
  return unreadable ? absolute(file) : real;
}

class RecipeWriter {
 public:
  explicit RecipeWriter(Path folder) : folder_(std::move(folder)) {}

  std::string text_of(const Recipe& recipe) && {
    out_ << YAML::BeginMap << "format_version" << recipe.source.format_version;
    source(recipe.source);
    target(recipe.target, recipe.deployment);
    if (recipe.bound && !(recipe.target && recipe.target->kind == Target::Kind::max_drop))
      out_ << "bound" << shortest(*recipe.bound);
    methods(recipe.methods);
    if (recipe.effort != Effort::normal) named("effort", kEffortNames, recipe.effort);
    outline(recipe);
    int8(recipe.int8);
    if (recipe.precision != GpuPrecision::fp32)
      named("precision", kPrecisionNames, recipe.precision);
    if (is_there(recipe.gpu_profile)) {
      path("gpu_profile", recipe.gpu_profile);
    } else if (!recipe.gpu_profile.empty()) {
      out_ << "gpu_profile";
      quoted(recipe.gpu_profile);
    }
    if (recipe.round_to != Recipe().round_to) out_ << "round_to" << recipe.round_to;
    named("select", kSelectionNames, recipe.select);
    if (recipe.refit) named("refit", kRefitNames, *recipe.refit);
    out_ << "weighted" << recipe.weighted << "swaps" << recipe.swaps << "relu_aware"
         << recipe.relu_aware << "fold" << recipe.fold << "seed" << recipe.seed;
    if (!recipe.timing) out_ << "timing" << false;
    if (recipe.finetune) finetuning(*recipe.finetune);
    if (!recipe.finetune && recipe.effort == Effort::thorough) out_ << "finetune" << false;
    out_ << "calibration" << YAML::Flow << YAML::BeginMap << "images" << recipe.images;
    size("positions", recipe.positions);
    if (recipe.augment) out_ << "augment" << *recipe.augment;
    out_ << YAML::EndMap;
    if (!recipe.layers.empty()) rules(recipe.layers);
    out_ << YAML::EndMap;
    return std::string(out_.c_str()) + "\n";
  }

 private:
  template <class Enum>
  void named(const char* key, const std::vector<std::string>& names, Enum value) {
    out_ << key << names[static_cast<int>(value)];
  }

  void size(const char* key, int value) {
    if (value > 0) out_ << key << value;
  }

  /// In quotes, so that a layer named `null`, `1` or `a: b` stays text.
  void quoted(const std::string& text) {
    is_utf8(text)
        ? out_ << YAML::DoubleQuoted << text
        : out_ << YAML::Binary(reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }

  void path(const char* key, const Path& file) {
    if (file.empty()) return;
    out_ << key;
    const Path place =
        folder_.empty() ? resolved(file) : resolved(file).lexically_relative(resolved(folder_));
    // These two names would be read as something else.
    quoted(place == kRandomWeights || *place.begin() == "~" ? "." / place : place);
  }

  void numbers(const char* key, const std::vector<float>& values) {
    if (values.empty()) return;
    out_ << key << YAML::BeginSeq;
    for (const float value : values) out_ << shortest(value);
    out_ << YAML::EndSeq;
  }

  void data_by_input(const char* key, const std::vector<InputData>& all) {
    // A file cannot name images that were only in memory.
    if (all.empty() ||
        std::ranges::any_of(all, [](const InputData& data) { return data.path.empty(); }))
      return;
    out_ << key << YAML::BeginMap;
    for (const InputData& data : all) {
      quoted(data.input);
      out_ << YAML::BeginMap;
      path("path", data.path);
      if (data.preprocess) preprocess(*data.preprocess);
      out_ << YAML::EndMap;
    }
    out_ << YAML::EndMap;
  }

  void source(const ModelSource& source) {
    path("model", source.model);
    if (source.weights == kRandomWeights) {
      out_ << "weights" << kRandomWeights;
    } else {
      path("weights", source.weights);
    }
    path("data", source.data);
    data_by_input("data", source.data_by_input);
    path("test_data", source.test_data);
    data_by_input("test_data", source.test_data_by_input);
    path("validation_data", source.validation_data);
    data_by_input("validation_data", source.validation_data_by_input);
    if (source.input_shape.known()) out_ << "input_shape" << to_string(source.input_shape);
    if (source.outputs != Meaning::unknown) named("outputs", kMeaningNames, source.outputs);
    if (!source.outputs_by_name.empty()) {
      out_ << "outputs" << YAML::BeginMap;
      for (const auto& [name, meaning] : source.outputs_by_name) {
        quoted(name);
        out_ << kMeaningNames[static_cast<int>(meaning)];
      }
      out_ << YAML::EndMap;
    }
    if (!source.detection_layout.empty())
      out_ << "detections" << YAML::Flow << YAML::BeginMap << "layout" << source.detection_layout
           << YAML::EndMap;
    path("labels", source.labels);
    if (!source.classes.empty()) {
      out_ << "classes" << YAML::Flow << YAML::BeginSeq;
      for (const std::string& name : source.classes) quoted(name);
      out_ << YAML::EndSeq;
    }
    if (source.preprocess) preprocess(*source.preprocess);
  }

  void preprocess(const Preprocess& steps) {
    out_ << "preprocess" << YAML::Flow << YAML::BeginMap;
    if (steps.color) named("color", kColorNames, *steps.color);
    size("resize", steps.resize);
    if (steps.stretch_height > 0)
      out_ << "resize" << std::vector{steps.stretch_height, steps.stretch_width};
    size("crop", steps.crop);
    if (const auto& box = steps.letterbox) {
      out_ << "letterbox" << YAML::BeginMap;
      if (box->height > 0) out_ << "size" << std::vector{box->height, box->width};
      out_ << "fill" << shortest(box->fill);
      named("align", kAlignmentNames, box->align);
      if (box->like_ultralytics) out_ << "like_ultralytics" << true;
      out_ << YAML::EndMap;
    }
    if (steps.interpolation != Interpolation::bilinear)
      named("interpolation", kInterpolationNames, steps.interpolation);
    numbers("mean", steps.mean);
    numbers("std", steps.std);
    path("mean_file", steps.mean_file);
    out_ << YAML::EndMap;
  }

  void target(const std::optional<Target>& goal, const Deployment& deployment) {
    if (!goal && deployment.runtime.empty() && deployment.processor == Processor::any &&
        deployment.provider == Provider::cpu)
      return;
    const Target target = goal.value_or(Target());
    out_ << "target" << YAML::Flow << YAML::BeginMap;
    if (goal) out_ << kTargetNames[static_cast<int>(target.kind)] << shortest(target.value);
    if (const std::string& runtime = target.runtime.empty() ? deployment.runtime : target.runtime;
        !runtime.empty())
      out_ << "runtime" << runtime;
    if (deployment.processor != Processor::any)
      named("processor", kProcessorNames, deployment.processor);
    if (deployment.provider != Provider::cpu)
      named("provider", kProviderNames, deployment.provider);
    size("batch", target.batch);
    if (target.minutes > 0) out_ << "minutes" << shortest(target.minutes);
    path("table", target.table);
    if (!target.command.empty()) {
      out_ << "command" << YAML::BeginSeq;
      for (const std::string& word : target.command) quoted(word);
      out_ << YAML::EndSeq << "timeout" << shortest(target.timeout) << "pattern";
      quoted(target.pattern);
    }
    out_ << YAML::EndMap;
  }

  void methods(const Methods& methods) {
    std::vector<std::string> names;
    bool usual = true;
    for (const auto& [name, allowed] : kMethodNames) {
      if (methods.*allowed) names.push_back(name);
      usual = usual && methods.*allowed == Methods().*allowed;
    }
    if (!usual) out_ << "methods" << YAML::Flow << names;
  }

  void outline(const Recipe& recipe) {
    if (const auto& sides = recipe.resolution) {
      out_ << "resolution";
      sides->width > 0 ? out_ << YAML::Flow << std::vector{sides->height, sides->width}
                       : out_ << sides->height;
    }
    if (recipe.zoom) {
      out_ << "zoom" << shortest(*recipe.zoom);
    } else if (recipe.chooses_zoom && recipe.source.format_version > 1) {
      out_ << "zoom" << "auto";
    }
    if (recipe.input != Input::keep) named("input", kInputNames, recipe.input);
    if (recipe.tokens) {
      out_ << "tokens" << YAML::Flow << YAML::BeginMap;
      for (const auto& [block, share] : *recipe.tokens) out_ << block << shortest(share);
      out_ << YAML::EndMap;
    }
    if (recipe.remove.empty()) return;
    out_ << "remove" << YAML::BeginSeq;
    for (const std::string& block : recipe.remove) quoted(block);
    out_ << YAML::EndSeq;
  }

  void int8(const Int8& settings) {
    if (settings.weight_bits == 0 && !settings.symmetric && !settings.only_for_time) return;
    out_ << "int8" << YAML::Flow << YAML::BeginMap;
    size("weight_bits", settings.weight_bits);
    out_ << "symmetric" << settings.symmetric << "only_for_time" << settings.only_for_time
         << YAML::EndMap;
  }

  void finetuning(const Finetuning& settings) {
    out_ << "finetune" << YAML::Flow << YAML::BeginMap << "epochs" << shortest(settings.epochs)
         << "batch" << settings.batch << "rate"
         << (settings.rate > 0 ? shortest(settings.rate) : "auto") << "labels" << settings.labels
         << "augment" << settings.augment;
    size("images", settings.images);
    size("steps", settings.steps);
    if (settings.minutes > 0) out_ << "minutes" << shortest(settings.minutes);
    out_ << YAML::EndMap;
  }

  void rules(const std::vector<LayerRule>& rules) {
    // A plain key may have 1,024 characters, and escaping can make four of one. After a longer one,
    // yaml-cpp 0.7 garbles any map that it puts on one line.
    const bool has_long_name =
        std::ranges::any_of(rules, [](const LayerRule& rule) { return rule.pattern.size() > 250; });
    out_ << "layers" << YAML::BeginMap;
    for (const LayerRule& rule : rules) {
      if (has_long_name) out_ << YAML::LongKey;
      quoted(rule.pattern);
      if (rule.hold && !rule.int8) {
        out_ << "hold";
        continue;
      }
      out_ << (has_long_name ? YAML::Block : YAML::Flow) << YAML::BeginMap;
      if (rule.hold) {
        out_ << "hold" << true;
      } else {
        rule.keep_by_part.empty() ? size("keep", rule.keep)
                                  : void(out_ << "keep" << rule.keep_by_part);
        size("spatial", rule.spatial);
        size("channel", rule.channel);
      }
      if (rule.int8) out_ << "int8" << *rule.int8;
      out_ << YAML::EndMap;
    }
    out_ << YAML::EndMap;
  }

  Path folder_;
  YAML::Emitter out_;
};

}  // namespace

std::string to_yaml(const Recipe& recipe, const Path& folder) {
  return RecipeWriter(folder).text_of(recipe);
}

void Recipe::save(const Path& file) const {
  write_file(file, to_yaml(*this, absolute(file).parent_path()));
}

}  // namespace prune
