#include <fmt/format.h>

#include "prune/recipe/names.h"
#include "prune/recipe/recipe.h"

namespace prune {
namespace {

/// Always quoted, so that a layer named `null`, `1` or `a: b` stays text.
std::string in_quotes(const std::string& text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter >= 0 && letter < ' ' ? fmt::format("\\x{:02x}", static_cast<int>(letter))
                                          : std::string(1, letter);
  }
  return result + "\"";
}

std::string path_text(const Path& path) {
  if (path == kRandomWeights) return kRandomWeights;
  std::error_code unreadable;
  const Path resolved = weakly_canonical(absolute(path), unreadable);
  return in_quotes((unreadable ? absolute(path) : resolved).string());
}

std::string preprocess_text(const Preprocess& p) {
  std::vector<std::string> parts;
  if (p.color) parts.push_back("color: " + kColorNames[static_cast<int>(*p.color)]);
  if (p.resize > 0) parts.push_back(fmt::format("resize: {}", p.resize));
  if (p.stretch_height > 0)
    parts.push_back(fmt::format("resize: [{}, {}]", p.stretch_height, p.stretch_width));
  if (p.crop > 0) parts.push_back(fmt::format("crop: {}", p.crop));
  if (!p.mean.empty()) parts.push_back(fmt::format("mean: [{}]", fmt::join(p.mean, ", ")));
  if (!p.std.empty()) parts.push_back(fmt::format("std: [{}]", fmt::join(p.std, ", ")));
  if (!p.mean_file.empty()) parts.push_back("mean_file: " + path_text(p.mean_file));
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

std::string source_text(const ModelSource& source) {
  std::string text;
  for (const auto& [key, path] : {std::pair{"model", &source.model},
                                  {"weights", &source.weights},
                                  {"data", &source.data},
                                  {"test_data", &source.test_data}}) {
    if (!path->empty()) text += fmt::format("{}: {}\n", key, path_text(*path));
  }
  if (source.input_shape.known())
    text += fmt::format("input_shape: {}\n", to_string(source.input_shape));
  if (source.outputs != Meaning::unknown)
    text += fmt::format("outputs: {}\n", kMeaningNames[static_cast<int>(source.outputs)]);
  if (source.preprocess)
    text += fmt::format("preprocess: {}\n", preprocess_text(*source.preprocess));
  return text;
}

std::string rule_text(const LayerRule& rule) {
  if (rule.hold) return "hold";
  std::vector<std::string> parts;
  for (const auto& [key, size] :
       {std::pair{"keep", rule.keep}, {"spatial", rule.spatial}, {"channel", rule.channel}}) {
    if (size > 0) parts.push_back(fmt::format("{}: {}", key, size));
  }
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

}  // namespace

std::string to_yaml(const Recipe& recipe) {
  std::string text =
      fmt::format("format_version: {}\n{}", kRecipeFormatVersion, source_text(recipe.source));
  text += fmt::format(
      "select: {}\nrefit: {}\nweighted: {}\nswaps: {}\nrelu_aware: {}\nfold: {}\nseed: {}\n",
      kSelectionNames[static_cast<int>(recipe.select)], kRefitNames[static_cast<int>(recipe.refit)],
      recipe.weighted, recipe.swaps, recipe.relu_aware, recipe.fold, recipe.seed);
  if (const auto& f = recipe.finetune) {
    text +=
        fmt::format("finetune: {{epochs: {}, batch: {}, rate: {}, labels: {}, augment: {}{}}}\n",
                    f->epochs, f->batch, f->rate, f->labels, f->augment,
                    f->images > 0 ? fmt::format(", images: {}", f->images) : "");
  }
  text += fmt::format("calibration: {{images: {}{}}}\nlayers:\n", recipe.images,
                      recipe.positions > 0 ? fmt::format(", positions: {}", recipe.positions) : "");
  for (const LayerRule& rule : recipe.layers)
    text += fmt::format("  {}: {}\n", in_quotes(rule.pattern), rule_text(rule));
  return text;
}

}  // namespace prune
