#pragma once
// What is asked of a compression. Members are named after the keys of a recipe's file.

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/preprocess.h"
#include "runtime/graph/shape.h"

namespace prune {

class Dataset;

/// The value of `weights` that asks for seeded ones.
constexpr const char* kRandomWeights = "random";

/// Of the files of recipes and plans. Version 1 has other defaults, which docs/formats.md lists.
constexpr int kRecipeFormatVersion = 2;

/// A size of 0 is one that the recipe omits.
struct LayerRule {
  std::string pattern{};
  bool hold = false;
  int keep = 0;
  int spatial = 0;
  int channel = 0;
  std::string where = "the recipe";  ///< The file and line, for errors.
  /// In place of `keep`, for a layer whose channels go separate ways, as before a Split.
  std::vector<int> keep_by_part{};
  std::optional<bool> int8{};

  bool sets_width() const { return keep > 0 || !keep_by_part.empty(); }
};

struct Target {
  enum class Kind { macs, parameters, latency, max_drop };
  Kind kind = Kind::macs;
  double value = 1;  ///< The factor by which the cost falls, or the points that may be lost.
  // Where time is measured. Empty or 0 for the default.
  std::string runtime{};
  int batch = 0;
  std::filesystem::path table{};
  // For the runtime "command".
  std::vector<std::string> command{};  ///< A program and its arguments.
  std::string pattern{};               ///< Finds the milliseconds in its output.
  double timeout = 600;                ///< In seconds, for each time that it is run.
  /// Recipe::load clears this for a command that only the file names. It is then refused.
  bool allow_command = true;
  double minutes = 0;  ///< With `max_drop`: when the search ends with the best so far. 0 for never.

  bool counts_time() const { return kind == Kind::latency || kind == Kind::max_drop; }
};

/// What int8 is written for.
enum class Processor { any, avx2, vnni, arm64 };

/// Which of ONNX Runtime's execution providers runs the model.
enum class Provider { cpu, cuda, tensorrt };

/// Where the model will run. A recipe's file has these under `target`, with a figure or without.
struct Deployment {
  std::string runtime{};  ///< A target's own runtime replaces it.
  Processor processor = Processor::any;
  Provider provider = Provider::cpu;
};

struct Methods {
  bool spatial = true;
  bool channel = true;
  bool prune = true;
  bool resolution = false;
  bool depth = false;
  bool int8 = false;
  bool tokens = false;
};

struct Int8 {
  /// With 7, no sum overflows on a processor without VNNI. 0 is that, or 8 if `symmetric` or if the
  /// processor cannot overflow.
  int weight_bits = 0;
  bool symmetric = false;  ///< Whether activations are signed, around zero, as TensorRT needs.
  /// Whether the method is left out if there is no target of time. Otherwise every layer then takes
  /// it.
  bool only_for_time = false;
};

/// The size at which the network works. With no width, `height` is the shorter side.
struct Resolution {
  int height = 0;
  int width = 0;
};

/// What a model of a lower resolution takes.
enum class Input {
  keep,       ///< The original's input, which it shrinks itself.
  shrink,     ///< The smaller one.
  automatic,  ///< `shrink` if the model's loader sizes images by its metadata, and else `keep`.
};

/// How a GPU stores values and weights.
enum class GpuPrecision { fp32, fp16 };

enum class Selection { greedy, lasso, magnitude };

/// Which layers least squares rewrites.
enum class Refit {
  changed,  ///< Those that lose inputs or are split.
  all,      ///< Also every later one, which then repairs the error that reaches it.
};

/// How long a run may take over its choices and its fits.
enum class Effort { quick, normal, thorough };

struct Finetuning {
  double epochs = 10;
  int batch = 32;
  /// The largest step, as a share of each tensor's typical value. 0 chooses it by a trial.
  double rate = 0;
  int images = 0;  ///< 0 for all.
  bool labels = true;
  bool augment = true;
  // Either takes the place of `epochs`, unless it is 0. A plan has the steps that minutes came to.
  double minutes = 0;
  int steps = 0;
};

/// The data for one input of a model that has several.
struct InputData {
  std::string input{};
  std::filesystem::path path{};
  /// With none: the source's own, if this input has the first one's shape, and else no steps.
  std::optional<Preprocess> preprocess{};
  /// For the library's own use: images in memory, in place of the path. If `input` is empty, they
  /// are all the data.
  std::shared_ptr<const Dataset> dataset{};
};

/// Where a model and its images are, and how to feed it.
struct ModelSource {
  std::filesystem::path model{};
  std::filesystem::path weights{};
  std::filesystem::path data{};
  std::filesystem::path test_data{};
  Shape input_shape{};
  std::optional<Preprocess> preprocess{};
  Meaning outputs = Meaning::unknown;
  // In place of `data` and `test_data`.
  std::vector<InputData> data_by_input{};
  std::vector<InputData> test_data_by_input{};
  /// In place of `outputs`. Those that it does not name are recognised.
  std::vector<std::pair<std::string, Meaning>> outputs_by_name{};
  std::string detection_layout{};  ///< Empty to recognise it.
  /// The boxes or masks of the test images, or of the data if there are none.
  std::filesystem::path labels{};
  int format_version = kRecipeFormatVersion;  ///< Whose defaults apply to all of this.
  /// The classes that stay, in their new order: names from the model's metadata, or numbers. Empty
  /// for all.
  std::vector<std::string> classes{};

  /// The images that judge a bound on the loss of accuracy.
  std::filesystem::path validation_data{};
  std::vector<InputData> validation_data_by_input{};

  bool has_validation_data() const {
    return !validation_data.empty() || !validation_data_by_input.empty();
  }
  bool has_data() const { return !data.empty() || !data_by_input.empty(); }
  bool has_test_data() const { return !test_data.empty() || !test_data_by_input.empty(); }
};

struct Recipe {
  std::string name = "the recipe";  ///< For errors: its file, if it has one.
  ModelSource source;
  std::optional<Target> target;
  Methods methods;
  Effort effort = Effort::normal;
  Selection select = Selection::greedy;
  std::optional<Refit> refit;  ///< With none: `all` if there is a target, and else `changed`.
  bool weighted = true;
  bool swaps = true;
  bool relu_aware = true;
  bool fold = true;
  bool timing = true;
  int round_to = 8;
  int images = 2000;
  int positions = 0;  ///< For each image and layer. 0 suits the number to each layer.
  uint64_t seed = 0;
  std::vector<LayerRule> layers;
  std::optional<Finetuning> finetune;
  std::optional<Resolution> resolution;
  std::optional<double> zoom;  ///< At a lower resolution. With none, nothing is cropped.
  Input input = Input::keep;
  std::vector<std::string> remove;  ///< Residual blocks.
  std::optional<bool> augment;      ///< Of calibration. With none: if the images are photographs.
  Int8 int8{};
  GpuPrecision precision = GpuPrecision::fp32;
  /// The GPU whose engines every size must suit: a profile's file, or a shipped one's name.
  std::filesystem::path gpu_profile{};
  bool chooses_zoom = false;  ///< Whether the planner does, as `zoom: auto` asks.
  Deployment deployment{};
  /// By block of a transformer, from 1: the share of its tokens that a merge there leaves. Even if
  /// it is empty, the last block is trimmed.
  std::optional<std::map<int, double>> tokens{};
  /// The points that the model may lose, whatever chose it. A target of `max_drop` sets it.
  std::optional<double> bound{};

  /// A file, or a shipped recipe's name. `settings` are KEY=VALUE overrides with dotted keys.
  static Recipe load(const std::filesystem::path& file,
                     const std::vector<std::string>& settings = {});
  void save(const std::filesystem::path& file) const;
};

}  // namespace prune
