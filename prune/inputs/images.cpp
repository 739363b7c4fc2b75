#include "prune/inputs/images.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "proto/data/dataset.h"
#include "proto/data/image_files.h"
#include "proto/data/in_memory.h"
#include "prune/evaluate/evaluate.h"
#include "prune/inputs/pixels.h"
#include "prune/labels/classes.h"
#include "prune/labels/metadata.h"
#include "prune/labels/pairing.h"
#include "prune/labels/renumbering.h"
#include "runtime/error.h"
#include "runtime/memory.h"

namespace prune {
namespace {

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

/// With each folder's images labelled by its class, or with no labels if that cannot be told.
std::shared_ptr<const Dataset> with_classes(std::shared_ptr<const Dataset> dataset,
                                            const Path& path, const Model::Contents& model,
                                            Log& log) {
  const std::vector<std::string> folders = dataset->class_folders();
  if (folders.empty() || class_count(model.graph) == 0) return dataset;
  const bool goes_by_order = model.source.format_version == 1;
  std::vector<int> labels(folders.size(), kNoLabel);
  try {
    labels = model.cut ? classes_of_folders(folders, model.cut->count, model.cut->names)
                       : classes_of_folders(folders, class_count(model.graph),
                                            class_names_of(model.graph));
  } catch (const InputError& error) {
    if (!goes_by_order)
      log.warn(
          fmt::format("{} gives no labels: {}. Name each folder by its class's number, or give a "
                      "list of 'path label' lines",
                      path.string(), error.what()));
  }
  if (labels == first_indices(static_cast<int>(folders.size()))) return dataset;
  if (goes_by_order) {
    log.warn(
        fmt::format("with 'format_version: 1', labels count the folders of {} in the order of "
                    "their names, so any accuracy by them is probably wrong",
                    path.string()));
    return dataset;
  }
  std::vector<ImageFile> files;
  for (int index = 0; index < dataset->size(); ++index) {
    const int folder = dataset->label(index);
    files.push_back({dataset->name(index), folder == kNoLabel ? kNoLabel : labels[folder]});
  }
  return open_image_files(std::move(files));
}

/// A folder's images, in the order of those in `first` that have their names.
std::shared_ptr<const Dataset> in_order_of(const Dataset& first, const Dataset& dataset,
                                           const Path& folder) {
  const std::vector<Path> wanted = first.files();
  std::vector<Path> names;
  for (const Path& file : dataset.files()) names.push_back(file.lexically_relative(folder));
  std::vector<ImageFile> files;
  for (const int index : naming(folder.string(), [&] { return paired_by_name(wanted, names); })) {
    if (index < 0)
      refuse(
          "{}: no image in it is named as '{}' is. To pair images of other names, give each input "
          "a list",
          folder.string(), wanted[files.size()].string());
    files.push_back({dataset.name(index), kNoLabel});
  }
  return open_image_files(std::move(files));
}

bool is_folder_of_files(const Images& images) {
  return images->dataset && !images->path.empty() && is_directory(images->path) &&
         std::ssize(images->dataset->files()) == images->dataset->size() &&
         images->dataset->holds_pictures();
}

/// By the number that the labels give a class: the model's, or kNoLabel. Empty if they are the
/// same.
std::vector<int> renumbering_for(const Images& images, const Model::Contents& model) {
  const std::vector<std::string> names = class_names_of(model.graph);
  if (!names.empty() && names == images->class_names) return {};
  std::vector<int> by_name = renumbering_by_name(images->class_names, names);
  return by_name.empty() && model.cut ? model.cut->renumbering() : by_name;
}

std::shared_ptr<const Annotations> annotations_of(const Dataset& dataset, const Path& labels,
                                                  const std::vector<int>& renumbering,
                                                  const Graph& graph, int64_t memory, Log& log) {
  if (!labels.empty() && !is_there(labels)) refuse("{}: no such file or folder", labels.string());
  const LabelSearch search{dataset.files(), labels, memory, log,
                           static_cast<int>(renumbering.size())};
  if (std::ssize(search.images) != dataset.size() || !dataset.holds_pictures()) {
    if (labels.empty()) return nullptr;
    refuse("{}: labels go by the names of image files, so the images must be a folder or a list",
           labels.string());
  }
  for (const Answer& answer : answers_of(graph).all) {
    if (auto found = answer.kind->labels(search, answer.shape))
      return renumbering.empty() ? found : renumbered(found, renumbering);
  }
  if (labels.empty()) return nullptr;
  refuse(
      "{}: labels are boxes or masks, and the model is not known to give either: set 'outputs' "
      "to detections or masks",
      labels.string());
}

std::shared_ptr<const ImageSource> joined_inputs(const Images& images, const Model::Contents& model,
                                                 int64_t memory, Log& log, bool with_annotations) {
  const std::vector<Images> each = images_for_each_input(images, model);
  const Graph& graph = model.graph;
  const bool has_first_defaults = model.source.format_version == 1;
  std::vector<std::shared_ptr<const ImageSource>> sources;
  for (const Images& own : each) {
    const bool is_first = sources.empty();
    const Value& input = graph.values[graph.inputs[sources.size()]];
    std::shared_ptr<const Dataset> dataset = dataset_of(own, model);
    log.warn_all(dataset->warnings());
    if (is_first) {
      dataset = with_classes(dataset, own->path, model, log);
      if (model.cut && class_count(graph) > 0)
        dataset = naming(own->path.empty() ? "the images" : own->path.string(), [&] {
          return renumbered(dataset, model.cut->renumbering(), graph.fed == 1);
        });
    } else if (dataset->size() != sources[0]->size()) {
      refuse("the input '{}' has {} images and '{}' has {}, so they cannot be paired", input.name,
             dataset->size(), graph.values[graph.inputs[0]].name, sources[0]->size());
    } else if (is_folder_of_files(each[0]) && is_folder_of_files(own) && !has_first_defaults) {
      dataset = in_order_of(*each[0]->dataset, *dataset, own->path);
    }
    const auto preprocessor = [&] {
      const bool is_in_memory = own->dataset && own->path.empty();
      const std::optional given =
          is_in_memory ? own->preprocess.value_or(Preprocess()) : own->preprocess;
      return Preprocessor(preprocess_for(*dataset, given, model, input.shape, memory, log),
                          input.shape);
    };
    auto source = std::make_shared<PreprocessedImages>(
        dataset,
        is_first ? preprocessor() : naming(fmt::format("input '{}'", input.name), preprocessor),
        memory);
    if (is_first && with_annotations)
      source->annotations =
          annotations_of(*dataset, own->labels, renumbering_for(own, model), graph, memory, log);
    sources.push_back(std::move(source));
  }
  return graph.fed == 1 ? sources[0] : joined(std::move(sources));
}

Images opened(const Path& path, std::optional<Preprocess> preprocess, Split split) {
  Images::Contents images =
      is_description(path) ? described_images(path, split)
                           : Images::Contents{path, path.empty() ? nullptr : open_dataset(path)};
  images.preprocess = std::move(preprocess);
  return Images(std::move(images));
}

Images images_of(const InputData& data, const std::optional<Preprocess>& preprocess) {
  return data.dataset ? Images({{}, data.dataset, preprocess})
                      : Images::open(data.path, preprocess);
}

}  // namespace

Images Images::open(const Path& path, std::optional<Preprocess> preprocess) {
  return opened(path, std::move(preprocess), Split::train);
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
                 const std::optional<Preprocess>& preprocess, const Model& model, Split split) {
  if (by_input.empty()) return opened(path, preprocess, split);
  if (is_for_no_named_input(by_input)) return images_of(by_input[0], preprocess);
  const Graph& graph = model->graph;
  std::vector<std::pair<std::string, Images>> inputs;
  for (const InputData& data : by_input) {
    const bool is_like_first = std::ranges::any_of(graph.fed_inputs(), [&](ValueId input) {
      return graph.values[input].name == data.input && graph.shape(input) == model.input_shape();
    });
    inputs.emplace_back(
        data.input,
        images_of(data, !data.preprocess && is_like_first ? preprocess : data.preprocess));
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
  return joined_inputs(images, *model, context.memory - kProgramBytes, context.log, true);
}

std::shared_ptr<const ImageSource> as_bare_inputs(const Images& images, const Model& model,
                                                  const Context& context) {
  Log unheard;
  return joined_inputs(images, *model, context.memory - kProgramBytes, unheard, false);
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
  InputData data{"", model.source.data.empty() ? model.source.test_data : model.source.data};
  for (const auto* by_input : {&model.source.test_data_by_input, &model.source.data_by_input}) {
    if (by_input->empty()) continue;
    data = by_input->front();
    preprocess = data.preprocess.value_or(preprocess);
  }
  const bool has_data = data.dataset || !data.path.empty() || is_there(data_layer_source(model));
  if (const Shape exported = exported_input_of(model.graph);
      exported.known() && !model.source.preprocess &&
      (!has_data || is_description(data.path) || images_of(data, {})->dataset->holds_pictures()))
    return exported;
  if (has_data) {
    Shape first;
    with_first_images(*dataset_of(images_of(data, {}), model), 1, INT64_MAX,
                      [&](const Image& image) { first = image.shape; });
    return preprocessed_shape(preprocess, first);
  }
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
