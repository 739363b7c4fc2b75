#include "prune/inputs/images.h"

#include "proto/data/dataset.h"
#include "proto/data/in_memory.h"
#include "prune/evaluate/evaluate.h"
#include "prune/inputs/doubts.h"
#include "runtime/error.h"
#include "runtime/memory.h"

namespace prune {
namespace {

Preprocess preprocess_of(const std::optional<Preprocess>& given, const Model::Contents& model) {
  if (given) return *given;
  if (!model.data_layer) return {};
  Preprocess preprocess = model.data_layer->preprocess;
  preprocess.mean_file = locate_beside(model.source.model, preprocess.mean_file);
  return preprocess;
}

/// Empty without a data layer.
Path data_layer_source(const Model::Contents& model) {
  return model.data_layer ? locate_beside(model.source.model, model.data_layer->source) : Path();
}

std::shared_ptr<const Dataset> dataset_of(const Images& images, const Model::Contents& model) {
  if (images->dataset) return images->dataset;
  if (!model.data_layer)
    refuse("{} has no data layer, so it needs images: give --data", model.name());
  const Path source = data_layer_source(model);
  if (!is_there(source)) {
    refuse("{}: layer '{}' reads '{}', which does not exist: give --data", model.name(),
           model.data_layer->name, source.string());
  }
  return open_dataset(source, locate_beside(model.source.model, model.data_layer->root_folder));
}

}  // namespace

Images Images::open(const Path& path, std::optional<Preprocess> preprocess) {
  return Images({path, path.empty() ? nullptr : open_dataset(path), std::move(preprocess)});
}

Images Images::from_memory(std::vector<float> values, const Shape& shape, std::vector<int> labels,
                           const Preprocess& preprocess) {
  return Images({{}, images_in_memory(std::move(values), shape, std::move(labels)), preprocess});
}

Images Images::from_callback(int count, const Shape& shape, Loader load, std::vector<int> labels,
                             const Preprocess& preprocess) {
  return Images(
      {{}, images_from_callback(count, shape, std::move(load), std::move(labels)), preprocess});
}

std::shared_ptr<const ImageSource> as_inputs(const Images& images, const Model& model,
                                             Context& context) {
  std::shared_ptr<const Dataset> dataset = dataset_of(images, *model);
  Preprocess preprocess = preprocess_of(images->preprocess, *model);
  const int64_t memory = context.memory - kProgramBytes;
  Log& log = context.log;
  // Images in memory are as their program made them.
  if (!images->dataset || !images->path.empty()) {
    log.warn_all(doubts_of_pixels(images->preprocess, first_image(*dataset, memory), model));
    log.warn_all(
        doubts_of_labels(dataset->class_folders(), images->path, class_count(model->graph)));
  }
  if (!images->preprocess && !preprocess.mean_file.empty() && !is_there(preprocess.mean_file)) {
    const std::string missing =
        fmt::format("{}: layer '{}' needs the mean file '{}', which does not exist", model->name(),
                    model->data_layer->name, preprocess.mean_file.string());
    if (!model->has_random_weights()) refuse("{}: supply it, or give --preprocess", missing);
    log.warn(missing);
    preprocess.mean_file.clear();
  }
  return std::make_shared<PreprocessedImages>(
      std::move(dataset), Preprocessor(preprocess, model.input_shape()), memory);
}

std::vector<Path> files_of(const Images& images, const Model& model) {
  std::vector<Path> files = dataset_of(images, *model)->files();
  files.insert(files.end(), {images->dataset ? images->path : data_layer_source(*model),
                             preprocess_of(images->preprocess, *model).mean_file});
  return files;
}

bool are_photographs(const Images& images, const Model& model) {
  return model.input_shape().c == 3 && dataset_of(images, *model)->holds_pictures();
}

const Model& feeder_of(const Model& model, const Model& baseline) {
  return !model->data_layer && baseline->data_layer ? baseline : model;
}

Shape guess_input_shape(const Model::Contents& model) {
  Preprocess preprocess = preprocess_of(model.source.preprocess, model);
  const Path& data = model.source.data.empty() ? model.source.test_data : model.source.data;
  if (!data.empty() || is_there(data_layer_source(model)))
    return preprocessed_shape(preprocess,
                              first_image(*dataset_of(Images::open(data), model)).shape);
  const auto training = model.format == Format::caffe
                            ? caffe::find_data_layer(model.graph, caffe::Phase::train)
                            : std::nullopt;
  if (preprocess.crop == 0 && training) preprocess.crop = training->preprocess.crop;
  if (preprocess.crop == 0 && preprocess.stretch_height == 0) {
    refuse("{}: neither it nor its data says how large its input is: give --input-shape CxHxW",
           model.name());
  }
  return preprocessed_shape(preprocess, {3, preprocess.crop + preprocess.stretch_height,
                                         preprocess.crop + preprocess.stretch_width});
}

}  // namespace prune
