#include "prune/inputs/images.h"

#include <fmt/format.h>

#include "proto/data/dataset.h"
#include "proto/data/in_memory.h"
#include "prune/evaluate/evaluate.h"
#include "prune/inputs/annotations.h"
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

/// In the order of the model's fed inputs.
std::vector<Images> images_for_each_input(const Images& images, const Model::Contents& model) {
  if (images->by_input.empty() && model.graph.fed == 1) return {images};
  std::vector<std::string> names;
  std::vector<Images> each;
  for (const ValueId input : model.graph.fed_inputs()) {
    const auto own =
        std::ranges::find(images->by_input, names.emplace_back(model.graph.values[input].name),
                          &Images::Contents::input);
    if (own != images->by_input.end()) each.emplace_back(*own);
  }
  if (each.size() != names.size() || each.size() != images->by_input.size())
    refuse("{} takes data for these inputs, and no others: give 'data: {{{}: PATH}}'", model.name(),
           fmt::join(names, ": PATH, "));
  return each;
}

std::shared_ptr<const ImageSource> as_first_input(const Images& images, const Model& model,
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
  auto source = std::make_shared<PreprocessedImages>(
      dataset, Preprocessor(preprocess, model.input_shape()), memory);
  source->annotations = annotations_of(*dataset, images->labels, model->graph, log);
  return source;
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

Images Images::for_inputs(const std::vector<std::pair<std::string, Images>>& inputs) {
  Contents all;
  for (const auto& [name, images] : inputs)
    all.by_input.emplace_back(images.contents_).input = name;
  return Images(all);
}

Images Images::with_labels(const Path& labels) const {
  Contents contents = contents_;
  contents.labels = labels;
  for (Contents& input : contents.by_input) input.labels = labels;
  return Images(std::move(contents));
}

Images open_data(const Path& path, const std::vector<InputData>& by_input,
                 const std::optional<Preprocess>& preprocess, const Model& model) {
  if (by_input.empty()) return Images::open(path, preprocess);
  const Graph& graph = model->graph;
  std::vector<std::pair<std::string, Images>> inputs;
  for (const InputData& data : by_input) {
    const bool is_like_first = std::ranges::any_of(graph.fed_inputs(), [&](ValueId input) {
      return graph.values[input].name == data.input && graph.shape(input) == model.input_shape();
    });
    inputs.emplace_back(
        data.input,
        Images::open(data.path, !data.preprocess && is_like_first ? preprocess : data.preprocess));
  }
  return Images::for_inputs(inputs);
}

std::vector<InputData> input_data_of(const Images& images) {
  std::vector<InputData> all;
  for (const Images::Contents& one : images->by_input)
    all.push_back({one.input, one.path, one.preprocess});
  return all;
}

std::shared_ptr<const ImageSource> as_inputs(const Images& images, const Model& model,
                                             Context& context) {
  const std::vector<Images> each = images_for_each_input(images, *model);
  const Graph& graph = model->graph;
  std::vector<std::shared_ptr<const ImageSource>> sources{as_first_input(each[0], model, context)};
  for (int i = 1; i < graph.fed; ++i) {
    const Value& input = graph.values[graph.inputs[i]];
    sources.push_back(std::make_shared<PreprocessedImages>(
        dataset_of(each[i], *model),
        naming(
            fmt::format("input '{}'", input.name),
            [&] { return Preprocessor(each[i]->preprocess.value_or(Preprocess()), input.shape); }),
        context.memory - kProgramBytes));
    if (sources[i]->size() != sources[0]->size())
      refuse("the input '{}' has {} images and '{}' has {}, so they cannot be paired", input.name,
             sources[i]->size(), graph.values[graph.inputs[0]].name, sources[0]->size());
  }
  return graph.fed == 1 ? sources[0] : joined(std::move(sources));
}

std::vector<Path> files_of(const Images& images, const Model& model) {
  std::vector<Path> files;
  for (const Images& one : images_for_each_input(images, *model)) {
    std::ranges::move(dataset_of(one, *model)->files(), std::back_inserter(files));
    files.insert(files.end(), {one->dataset ? one->path : data_layer_source(*model), one->labels,
                               preprocess_of(one->preprocess, *model).mean_file});
  }
  return files;
}

bool are_photographs(const Images& images, const Model& model) {
  const std::vector<Images> each = images_for_each_input(images, *model);
  return each.size() == 1 && model.input_shape().c == 3 &&
         dataset_of(each[0], *model)->holds_pictures();
}

const Model& feeder_of(const Model& model, const Model& baseline) {
  const bool is_smaller = model.input_shape() != baseline.input_shape();
  return is_smaller || (!model->data_layer && baseline->data_layer) ? baseline : model;
}

Shape guess_input_shape(const Model::Contents& model) {
  Preprocess preprocess = preprocess_of(model.source.preprocess, model);
  Path data = model.source.data.empty() ? model.source.test_data : model.source.data;
  for (const auto* by_input : {&model.source.test_data_by_input, &model.source.data_by_input}) {
    if (by_input->empty()) continue;
    data = by_input->front().path;
    preprocess = by_input->front().preprocess.value_or(preprocess);
  }
  if (!data.empty() || is_there(data_layer_source(model)))
    return preprocessed_shape(preprocess,
                              first_image(*dataset_of(Images::open(data), model)).shape);
  const auto training = model.format == Format::caffe
                            ? caffe::find_data_layer(model.graph, caffe::Phase::train)
                            : std::nullopt;
  if (preprocess.crop == 0 && training) preprocess.crop = training->preprocess.crop;
  if (preprocess.crop == 0 && preprocess.stretch_height == 0 &&
      !(preprocess.letterbox && preprocess.letterbox->height > 0)) {
    refuse("{}: neither it nor its data says how large its input is: give --input-shape CxHxW",
           model.name());
  }
  return preprocessed_shape(preprocess, {3, preprocess.crop + preprocess.stretch_height,
                                         preprocess.crop + preprocess.stretch_width});
}

}  // namespace prune
