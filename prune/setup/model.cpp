#include "prune/setup/model.h"

#include <algorithm>

#include "proto/data/dataset.h"
#include "proto/onnx/reader.h"
#include "prune/recipe/names.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"
#include "runtime/random.h"
#include "runtime/threads.h"

namespace prune {
namespace {

Path locate(const Model& model, const Path& named) {
  return locate_beside(model.source.model, named);
}

Preprocess preprocess_of(const Model& model) {
  if (model.source.preprocess) return *model.source.preprocess;
  if (!model.data_layer) return {};
  Preprocess preprocess = model.data_layer->preprocess;
  preprocess.mean_file = locate(model, preprocess.mean_file);
  return preprocess;
}

std::unique_ptr<Dataset> open_data(const Model& model, const Path& data) {
  if (!data.empty()) return open_dataset(data);
  if (!model.data_layer)
    refuse("{} has no data layer, so it needs images: give --data", model.source.model.string());
  const Path source = locate(model, model.data_layer->source);
  if (!is_there(source)) {
    refuse("{}: layer '{}' reads '{}', which does not exist: give --data",
           model.source.model.string(), model.data_layer->name, source.string());
  }
  const Path root = locate(model, model.data_layer->root_folder);
  return open_dataset(source, root);
}

/// For a model that does not declare it.
Shape guess_input_shape(const Model& model) {
  Preprocess preprocess = preprocess_of(model);
  const Path& data = model.source.data.empty() ? model.source.test_data : model.source.data;
  if (!data.empty() || (model.data_layer && is_there(locate(model, model.data_layer->source)))) {
    return preprocessed_shape(preprocess, first_image(*open_data(model, data)).shape);
  }
  const auto training = caffe::find_data_layer(model.graph, caffe::Phase::train);
  if (preprocess.crop == 0 && training) preprocess.crop = training->preprocess.crop;
  if (preprocess.crop == 0 && preprocess.stretch_height == 0) {
    refuse("{}: neither it nor its data says how large its input is: give --input-shape CxHxW",
           model.source.model.string());
  }
  return preprocessed_shape(preprocess, {3, preprocess.crop + preprocess.stretch_height,
                                         preprocess.crop + preprocess.stretch_width});
}

Shape settle_input(Model& model, const Shape& declared) {
  Shape& shape = model.source.input_shape;
  if (!shape.known()) shape = declared.known() ? declared : guess_input_shape(model);
  return shape;
}

void load_onnx(Model& model, Context& context) {
  if (!model.source.weights.empty() && !model.has_random_weights())
    refuse("{}: an ONNX model has its own weights; leave out --weights",
           model.source.model.string());
  model.graph = onnx::read_model(
      model.source.model, [&](const Shape& declared) { return settle_input(model, declared); });
  if (model.has_random_weights()) randomise_parameters(model.graph, context.seed);
}

void fill_weights(Model& model, Weights weights, Context& context) {
  Path& file = model.source.weights;
  if (file.empty()) {
    file = Path(model.source.model).replace_extension(".caffemodel");
    if (!is_there(file) && weights == Weights::required) {
      refuse("{}: no such file. Give the model's weights with --weights FILE, or --weights random",
             file.string());
    }
    if (!is_there(file)) file = kRandomWeights;
  }
  if (model.has_random_weights()) {
    randomise_parameters(model.graph, context.seed);
  } else {
    context.protect({file});
    caffe::read_weights(file, model.graph);
  }
}

void load_caffe(Model& model, Weights weights, Context& context) {
  Warnings warnings;
  model.graph = caffe::read_prototxt(model.source.model, caffe::Phase::test, warnings);
  model.data_layer = caffe::find_data_layer(model.graph, caffe::Phase::test);
  context.console.warn_all(warnings);
  settle_shapes(model);
  if (weights != Weights::unread) fill_weights(model, weights, context);
}

}  // namespace

ModelSource with_flags(ModelSource source, const Options& options) {
  if (!options.model.empty()) source.model = options.model;
  if (!options.weights.empty()) source.weights = options.weights;
  if (!options.data.empty()) source.data = options.data;
  if (!options.test_data.empty()) source.test_data = options.test_data;
  if (!options.preprocess.empty()) source.preprocess = read_preprocess(options.preprocess);
  if (!options.input_shape.empty()) source.input_shape = parse_shape(options.input_shape);
  if (!options.outputs.empty()) {
    const auto found = std::find(kMeaningNames.begin(), kMeaningNames.end(), options.outputs);
    if (found == kMeaningNames.end())
      refuse("--outputs must be auto, scores or values, not '{}'", options.outputs);
    source.outputs = static_cast<Meaning>(found - kMeaningNames.begin());
  }
  return source;
}

void settle_shapes(Model& model) {
  Shape& input = model.graph.values[model.graph.inputs.front()].shape;
  input = settle_input(model, input);
  naming(model.source.model.string(), [&] { infer_shapes(model.graph); });
}

Model load_model(ModelSource source, Weights weights, Context& context) {
  if (source.model.empty()) refuse("no model was given: add --model FILE");
  context.protect({source.model});
  Model model{std::move(source), {}, {}};
  if (model.format() == Format::onnx) {
    load_onnx(model, context);
  } else {
    load_caffe(model, weights, context);
  }
  if (model.source.outputs != Meaning::unknown) {
    for (const ValueId output : model.graph.outputs)
      model.graph.values[output].meaning = model.source.outputs;
  }
  return model;
}

Model load_baseline(const Path& file, const Path& weights, const Model& model, Context& context) {
  return load_model({.model = file,
                     .weights = weights,
                     .input_shape = model.source.input_shape,
                     .outputs = model.source.outputs},
                    Weights::required, context);
}

Model feeder_of(const Model& model, const Model& baseline) {
  Model feeder = !model.data_layer && baseline.data_layer ? baseline : model;
  feeder.source.preprocess = model.source.preprocess;
  return feeder;
}

std::unique_ptr<ImageSource> open_images(const Model& model, const Path& data, Context& context) {
  std::unique_ptr<Dataset> dataset = open_data(model, data);
  Preprocess preprocess = preprocess_of(model);
  context.protect(
      {data.empty() ? locate(model, model.data_layer->source) : data, preprocess.mean_file});
  if (!model.source.preprocess && !model.data_layer &&
      first_image(*dataset).order != Image::Order::as_needed) {
    context.console.warn(
        "no preprocessing was given, so the model gets raw 0-255 pixels in Caffe's BGR order; see "
        "--preprocess");
  }
  if (!model.source.preprocess && !preprocess.mean_file.empty() &&
      !is_there(preprocess.mean_file)) {
    const std::string missing = fmt::format(
        "{}: layer '{}' needs the mean file '{}', which does not exist",
        model.source.model.string(), model.data_layer->name, preprocess.mean_file.string());
    if (!model.has_random_weights()) refuse("{}: supply it, or give --preprocess", missing);
    context.console.warn(missing);
    preprocess.mean_file.clear();
  }
  return std::make_unique<PreprocessedImages>(std::move(dataset),
                                              Preprocessor(preprocess, model.source.input_shape));
}

std::vector<int> usable_images(const ImageSource& images, std::span<const int> indices, int count,
                               Console& console) {
  constexpr int kAtOnce = 64;
  constexpr int kMostNamed = 20;
  const size_t tolerated = std::max<size_t>(2, std::min<size_t>(count, indices.size()) / 20);
  std::vector<int> usable;
  std::vector<std::string> faults;
  while (!indices.empty() && std::ssize(usable) < count && faults.size() <= tolerated) {
    std::vector<std::string> causes(
        std::min<int64_t>({kAtOnce, std::ssize(indices), count - std::ssize(usable)}));
    in_parallel(static_cast<int>(causes.size()), std::min(pool_size(), 8), [&](int i) {
      try {
        std::vector<float> values(images.shape().size());
        images.load(indices[i], values);
      } catch (const InputError& error) {
        causes[i] = error.what();
      }
    });
    for (size_t i = 0; i < causes.size(); ++i)
      causes[i].empty() ? usable.push_back(indices[i]) : faults.push_back(causes[i]);
    indices = indices.subspan(causes.size());
  }
  if (faults.empty()) return usable;
  const std::string tally =
      fmt::format("{} of {} images", faults.size(), faults.size() + usable.size());
  if (usable.empty() || faults.size() > tolerated)
    refuse("{} cannot be used. The first is {}", tally, faults.front());
  for (size_t i = 0; i < std::min<size_t>(faults.size(), kMostNamed); ++i)
    console.warn("skipping " + faults[i]);
  console.warn(tally + " were skipped");
  return usable;
}

std::vector<int> draw_images(const ImageSource& images, int count, Context& context) {
  return usable_images(images,
                       Random(context.seed).fork("images").choose(images.size(), images.size()),
                       count, context.console);
}

}  // namespace prune
