#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/data/preprocess.h"
#include "proto/files.h"
#include "runtime/graph/graph.h"

namespace prune {

constexpr int kRecipeFormatVersion = 1;

/// The value of `weights` that asks for seeded ones.
constexpr const char* kRandomWeights = "random";

/// A size of 0 is one that the recipe omits.
struct LayerRule {
  std::string pattern{};
  std::string where{};  ///< The file and line, for errors.
  bool hold = false;
  int keep = 0;
  int spatial = 0;
  int channel = 0;
};

struct Target {
  enum class Kind { macs, parameters, latency, max_drop };
  Kind kind = Kind::macs;
  double value = 1;  ///< The factor by which the cost falls, or the points that may be lost.
  // Where time is measured. Empty or 0 for the default.
  std::string runtime{};
  int batch = 0;
  Path table{};

  bool counts_time() const { return kind == Kind::latency || kind == Kind::max_drop; }
};

struct Methods {
  bool spatial = true;
  bool channel = true;
  bool prune = true;
};

enum class Selection { greedy, lasso, magnitude };

/// Which layers least squares rewrites.
enum class Refit {
  changed,  ///< Those that lose inputs or are split.
  all,      ///< Also every later one, which then repairs the error that reaches it.
};

struct Finetuning {
  double epochs = 10;
  int batch = 32;
  double rate = 0.003;  ///< The largest step, as a share of each tensor's typical value.
  int images = 0;       ///< 0 for all.
  bool labels = true;
  bool augment = true;
};

/// Where a model and its images are, and how to feed it.
struct ModelSource {
  Path model{};
  Path weights{};
  Path data{};
  Path test_data{};
  Shape input_shape{};
  std::optional<Preprocess> preprocess{};
  Meaning outputs = Meaning::unknown;
};

struct Recipe {
  Path file;
  ModelSource source;
  std::optional<Target> target;
  Methods methods;
  Selection select = Selection::greedy;
  Refit refit = Refit::changed;
  bool weighted = true;
  bool swaps = true;
  bool relu_aware = true;
  bool fold = true;
  int round_to = 8;
  int images = 2000;
  int positions = 0;  ///< For each image and layer. 0 suits the number to each layer.
  uint64_t seed = 0;
  std::vector<LayerRule> layers;
  std::optional<Finetuning> finetune;
};

/// `settings` are KEY=VALUE overrides with dotted keys. Throws InputError with the file and line.
Recipe read_recipe(const Path& file, const std::vector<std::string>& settings);

/// A file that holds a recipe's `preprocess` block.
Preprocess read_preprocess(const Path& file);

/// A plan as YAML for read_recipe, with absolute paths. It leaves out what only guides the planner:
/// `target`, `methods` and `round_to`.
std::string to_yaml(const Recipe& recipe);

/// "3x224x224"
Shape parse_shape(const std::string& text);

}  // namespace prune
