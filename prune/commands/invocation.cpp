#include "prune/commands/invocation.h"

#include <fmt/format.h>

#include "prune/evaluate/answers.h"
#include "prune/inputs/images.h"
#include "runtime/error.h"
#include "runtime/memory.h"

namespace prune {

Invocation::Invocation(const Options& options, const Path& gpu_profile)
    : settings(settings_of(options)),
      context(settings, join_team(), gpu_profile),
      strict_(options.strict),
      caller_(options.caller),
      outputs_(options.reserved) {
  context.seed = options.seed.value_or(0);
  context.catches_signals = !settings.is_cancelled;
  reads({options.model, options.weights, options.data, options.test_data, options.preprocess,
         gpu_profile});
}

void Invocation::reads(const std::vector<Path>& files) {
  for (const Path& output : outputs_) require_writable(output, files);
  inputs_.insert(inputs_.end(), files.begin(), files.end());
}

void Invocation::require_apart(const Path& output) const {
  const auto place = [](const Path& file) {
    std::error_code ignored;
    return weakly_canonical(absolute(file), ignored);
  };
  for (const Path& other : outputs_) {
    if (!place(other).empty() && place(other) == place(output))
      refuse("{} is named for two of this run's outputs: choose another place for one",
             output.string());
  }
}

void Invocation::writes(const Path& file) {
  if (file.empty()) return;
  require_apart(file);
  require_writable(outputs_.emplace_back(file), inputs_);
}

std::unique_ptr<OutputFolder> Invocation::folder(const Path& place,
                                                 const std::vector<std::string>& names) {
  auto folder = std::make_unique<OutputFolder>(place, names, inputs_);
  for (const std::string& name : names) require_apart(place / name);
  return folder;
}

std::unique_ptr<ResultFolder> Invocation::result_folder(const Path& place,
                                                        const std::vector<std::string>& names,
                                                        const std::string& subject) {
  for (const std::string& name : names) require_apart(place / name);
  return std::make_unique<ResultFolder>(place, names, subject, inputs_, context.log,
                                        caller_ != nullptr ? &caller_->delivery : nullptr);
}

Result Invocation::finish(const std::function<Result()>& make) {
  Result result = context.once(make);
  if (strict_ && context.agreed([&] { return context.log.has_alarms() || result.is_rejected; }))
    throw FellShort(result);
  return result;
}

Model Invocation::load(const ModelSource& source, Weights weights, Role role) {
  // A file is mapped, then parsed, and then copied into tensors.
  const Path stored = format_of(source.model) == Format::onnx ? source.model
                      : source.weights.empty() ? Path(source.model).replace_extension(".caffemodel")
                                               : source.weights;
  std::error_code absent;
  const auto bytes = static_cast<int64_t>(file_size(stored, absent));
  if (!absent && (weights != Weights::unread || stored == source.model))
    context.require_memory(kProgramBytes + 3 * bytes);
  const std::string_view onnx = caller_ == nullptr    ? ""
                                : role == Role::model ? caller_->model
                                                      : caller_->baseline;
  Model model = load_model(source, weights, context.seed, onnx);
  reads({model->source.model, model->source.weights});
  reads({model->data_files.begin(), model->data_files.end()});
  context.log.warn_all(model->warnings);
  if (!model->recognised.empty()) context.log.note(model->recognised);
  return model;
}

Model Invocation::load_baseline(const Path& file, const Path& weights, const Model& model) {
  ModelSource source = model->source;
  source.model = file;
  source.weights = weights;
  source.preprocess.reset();
  source.detection_layout = model->graph.detection_layout;
  // Detectors of two sizes can be compared, so it runs at its own.
  if (answers_of(model->graph).any(&Traits::has_anchors) && model->declared_input.known() &&
      (file.empty() || format_of(file) == Format::onnx)) {
    source.input_shape = {};
    source.preprocess = model->source.preprocess;
    return load(source, Weights::required, Role::baseline);
  }
  Model baseline = load(source, Weights::required, Role::baseline);
  if (const Shape& own = baseline->declared_input;
      own.known() && own != model->declared_input && own != model.input_shape())
    context.log.warn(
        fmt::format("{} is made for an input of {}, and is run at the model's {}, so what the "
                    "change of size costs is not counted",
                    file.empty() ? "the baseline" : file.string(), to_string(own),
                    to_string(model.input_shape())));
  return baseline;
}

Images Invocation::open(const ModelSource& source, Purpose purpose, const Model& feeder) {
  const bool testing = purpose == Purpose::testing && source.has_test_data();
  Images images =
      open_data(testing ? source.test_data : source.data,
                testing ? source.test_data_by_input : source.data_by_input, source.preprocess,
                feeder, purpose == Purpose::testing ? Split::val : Split::train);
  if (testing || !source.has_test_data()) images = images.with_labels(source.labels);
  reads(files_of(images, feeder));
  return images;
}

std::string version() { return PRUNE_VERSION; }

}  // namespace prune
