#pragma once
// One function for each command, with options named after its flags. compress.h works on values.
// Bad input throws std::invalid_argument, and any other failure std::exception.

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace prune {

struct Caller;

/// What every command takes. An empty or zero member means the default.
struct Options {
  std::filesystem::path model;
  std::filesystem::path weights;  ///< Or "random".
  std::filesystem::path data;
  std::filesystem::path test_data;
  std::filesystem::path labels;  ///< The boxes or masks of the images that are tested.
  std::filesystem::path preprocess;
  std::string input_shape;  ///< "3x224x224"
  std::string outputs;      ///< A kind of output, such as "scores" or "masks", or "auto"
  std::string detection_layout;
  std::string device;  ///< "cpu", "cuda" or "cuda:1"
  std::string memory;  ///< "4GB"
  std::string pin;     ///< The processors to run on: "0-3,8"
  int threads = 0;
  int batch = 0;
  std::optional<uint64_t> seed;
  bool verbose = false;  ///< Whether a run's text has every table.
  bool strict = false;   ///< Whether to throw FellShort.
  /// Files that the caller will write. A command refuses to start if it would read one.
  std::vector<std::filesystem::path> reserved;
  std::ostream* log = nullptr;   ///< For progress and warnings.
  bool log_is_terminal = false;  ///< Whether progress may redraw its line.
  Caller* caller = nullptr;      ///< For the library's own use.
};

/// What the commands that time a network take.
struct TimingOptions : Options {
  std::string algorithm;        ///< A name, or "all".
  std::string layout;           ///< "nchw" or "nhwc"
  std::string math;             ///< "fp32", "tf32" or "fp16"
  std::string workspace_limit;  ///< "8MiB"
  std::string precision;        ///< "fp32" or "fp16"
};

struct CompressOptions : TimingOptions {
  std::filesystem::path recipe;
  std::filesystem::path out = "out";
  std::vector<std::string> set;  ///< KEY=VALUE
  bool resume = false;
  bool dry_run = false;
  std::filesystem::path gpu_profile;  ///< The GPU to plan for: a file, or a shipped one's name.
  bool allow_command = false;  ///< Whether to run a program that only the recipe's file names.
  std::filesystem::path validation_data;
};

struct SweepOptions : CompressOptions {
  std::string targets = "1.5,2,3,4";  ///< Values for the recipe's target.
};

struct ProfileOptions : TimingOptions {
  std::string runtime = "native";
  std::filesystem::path out = "latency.json";
};

/// Takes a `solver` or a `recipe`. With a `baseline`, the recipe's model is only finetuned.
struct FinetuneOptions : CompressOptions {
  std::filesystem::path solver;
  std::filesystem::path snapshot;
  std::filesystem::path baseline;
  std::filesystem::path baseline_weights;
};

struct TestOptions : Options {
  std::filesystem::path baseline;
  std::filesystem::path baseline_weights;
  std::filesystem::path save_outputs;  ///< A .npy file for the network's answers.
  int iterations = 0;                  ///< Batches to test.
};

/// What `time` and `explain` take.
struct MeasureOptions : TimingOptions {
  std::filesystem::path gpu_profile;  ///< A file, or a shipped one's name.
  std::string batches;                ///< "1,8,32"
  int iterations = 0;
  bool forward_only = false;
};

struct TimeOptions : MeasureOptions {
  std::string runtime = "native";  ///< Any other times only the whole network, forward.
  std::filesystem::path csv;
  bool experiments = false;
  bool whole_only = false;
  bool like_caffe = false;  ///< Takes the model's own batch, and adds the lines of `caffe time`.
};

/// `model` and `baseline` may both be JSON files from `time`.
struct ExplainOptions : MeasureOptions {
  std::filesystem::path baseline;
  std::filesystem::path baseline_weights;
  std::filesystem::path out = "explain";
  std::string runtime;  ///< For a quantised model: "onnxruntime", the default, or "openvino".
};

struct ConvertOptions : Options {
  std::filesystem::path out;
  int pad_channels = 0;
};

struct ExportProfileOptions : Options {
  std::filesystem::path out;
};

/// Under mpirun, empty on all ranks but the first.
struct Result {
  std::string text;  ///< For people.
  std::string json;  ///< For programs.
  /// Whether the model that was written should not be used, or missed its target.
  bool is_rejected = false;
};

/// With `strict`, thrown in place of the result, once every file is written, if a target was missed
/// or a model is badly damaged.
class FellShort : public std::runtime_error {
 public:
  explicit FellShort(const Result& result)
      : std::runtime_error("the result falls short, as the warnings say"),
        result_(std::make_shared<Result>(result)) {}
  const Result& result() const { return *result_; }

 private:
  std::shared_ptr<const Result> result_;
};

Result compress(const CompressOptions& options);
Result finetune(const FinetuneOptions& options);
Result sweep(const SweepOptions& options);
Result profile(const ProfileOptions& options);
Result info(const Options& options);
Result test(const TestOptions& options);
Result time(const TimeOptions& options);
Result explain(const ExplainOptions& options);
Result convert(const ConvertOptions& options);
Result export_profile(const ExportProfileOptions& options);

std::string version();

}  // namespace prune
