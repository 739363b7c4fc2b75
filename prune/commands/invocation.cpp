#include "prune/commands/invocation.h"

#include "prune/inputs/images.h"

namespace prune {

Invocation::Invocation(const Options& options, const Path& gpu_profile)
    : settings(settings_of(options)),
      context(settings, join_team(), gpu_profile),
      outputs_(options.reserved) {
  context.seed = options.seed.value_or(0);
  context.catches_signals = true;
  reads({options.model, options.weights, options.data, options.test_data, options.preprocess,
         gpu_profile});
}

void Invocation::reads(const std::vector<Path>& files) {
  for (const Path& output : outputs_) require_writable(output, files);
  inputs_.insert(inputs_.end(), files.begin(), files.end());
}

void Invocation::writes(const Path& file) {
  if (!file.empty()) require_writable(outputs_.emplace_back(file), inputs_);
}

Model Invocation::load(const ModelSource& source, Weights weights) {
  Model model = load_model(source, weights, context.seed);
  reads({model->source.model, model->source.weights});
  context.log.warn_all(model->warnings);
  return model;
}

Model Invocation::load_baseline(const Path& file, const Path& weights, const Model& model) {
  return load({.model = file,
               .weights = weights,
               .input_shape = model.input_shape(),
               .outputs = model->source.outputs},
              Weights::required);
}

Images Invocation::open(const Path& data, const std::optional<Preprocess>& preprocess,
                        const Model& feeder) {
  Images images = Images::open(data, preprocess);
  reads(files_of(images, feeder));
  return images;
}

std::string version() { return PRUNE_VERSION; }

}  // namespace prune
