#include "prune/inputs/model.h"

#include "proto/caffe/writer.h"
#include "proto/onnx/reader.h"
#include "proto/onnx/writer.h"
#include "proto/text.h"
#include "prune/inputs/images.h"
#include "prune/inputs/outputs.h"
#include "prune/latency/ort_library.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

Shape settle_input(Model::Contents& model, const Shape& declared) {
  model.declared_input = declared;
  Shape& shape = model.source.input_shape;
  if (shape != Shape{} && (std::min({shape.c, shape.h, shape.w}) < 1 ||
                           element_count({shape.c, shape.h, shape.w}) > kMaxTensorElements))
    refuse("{}: its input cannot be {}x{}x{}", model.name(), shape.c, shape.h, shape.w);
  if (!shape.known()) shape = declared.known() ? declared : guess_input_shape(model);
  return shape;
}

void warn_if_partly_run(Model::Contents& model) {
  const Graph& graph = model.graph;
  const auto first = std::ranges::find_if_not(
      graph.nodes, [&](const Node& node) { return is_runnable(graph, node); });
  if (first == graph.nodes.end()) return;
  model.warnings.push_back(fmt::format(
      "{}: {} of its {} layers cannot be run, the first being '{}' ({}). They are kept as they "
      "are, "
      "and counts, times and accuracy are of the other layers only",
      model.name(), costs_of(graph).layers_not_run, graph.nodes.size(), first->name,
      first->is<Opaque>() ? first->as<Opaque>()->reason : "its input is not the images"));
  if (model.format == Format::onnx && graph.fed == 1 && graph.inputs.size() > 1)
    model.warnings.push_back(fmt::format(
        "{}: only its first input has data. If the others are images too, give each its own: "
        "'data: {{{}: PATH, {}: PATH}}'",
        model.name(), graph.values[graph.inputs[0]].name, graph.values[graph.inputs[1]].name));
}

void warn_if_borrowed(Model::Contents& model) {
  const std::vector<Node>& nodes = model.graph.nodes;
  const auto first = std::ranges::find_if(nodes, &Node::is<Borrowed>);
  if (first == nodes.end()) return;
  model.warnings.push_back(fmt::format(
      "{}: ONNX Runtime runs {} of its layers for us, the first being '{}' ({}). They are kept as "
      "they "
      "are, our times for them are too long, and finetuning passes no gradient through them",
      model.name(), std::ranges::count_if(nodes, &Node::is<Borrowed>), first->name,
      why_not_understood(*first)));
}

/// With no weights yet, if it is Caffe's.
Model::Contents read_definition(const InputFile& file, Format format, ModelSource source,
                                bool feeds_all_inputs) {
  Model::Contents model{std::move(source), format};
  if (format == Format::onnx) {
    model.graph = onnx::read_model(
        file, [&](const Shape& declared) { return settle_input(model, declared); },
        {&model.data_files, onnx_runtime_session, feeds_all_inputs, &model.graph.metadata});
    model.file_bytes = std::ssize(MappedFile(file).bytes());
    for (const Path& data : model.data_files)
      *model.file_bytes += static_cast<int64_t>(file_size(data));
    warn_if_borrowed(model);
    warn_if_partly_run(model);
    return model;
  }
  model.graph = caffe::read_prototxt(file, caffe::Phase::test, model.warnings);
  model.data_layer = caffe::find_data_layer(model.graph, caffe::Phase::test);
  settle_shapes(model);
  warn_if_partly_run(model);
  return model;
}

Path weights_beside(const Path& prototxt, Weights weights) {
  Path file = Path(prototxt).replace_extension(".caffemodel");
  if (is_there(file)) return file;
  if (weights == Weights::or_random) return kRandomWeights;
  refuse("{}: no such file. Give the model's weights with --weights FILE, or --weights random",
         file.string());
}

}  // namespace

int64_t file_bytes_of(const Model& model) {
  if (model->file_bytes) return *model->file_bytes;
  if (model.format() == Format::onnx) return onnx::saved_bytes(model->graph);
  int64_t bytes = 0;
  caffe::write_weights(model->graph, [&](std::string_view layer) { bytes += std::ssize(layer); });
  return bytes;
}

Format format_of(const Path& model) {
  return lower_case(model.extension()) == ".onnx" ? Format::onnx : Format::caffe;
}

void settle_shapes(Model::Contents& model) {
  Shape& input = model.graph.values[model.graph.inputs.front()].shape;
  input = settle_input(model, input);
  naming(model.name(), [&] { infer_shapes(model.graph); });
}

Model load_model(ModelSource source, Weights weights, uint64_t seed, std::string_view onnx) {
  const Path file = source.model;
  if (file.empty() && onnx.empty()) refuse("no model was given: add --model FILE");
  const InputFile input = file.empty() ? InputFile("the model", onnx) : file;
  const Format format = file.empty() ? Format::onnx : format_of(file);
  if (format == Format::onnx && !source.weights.empty() && source.weights != kRandomWeights)
    refuse("{}: an ONNX model has its own weights; leave out --weights", input.path.string());
  const bool feeds_all_inputs = source.data.empty() && source.test_data.empty() &&
                                !is_for_no_named_input(source.data_by_input) &&
                                !is_for_no_named_input(source.test_data_by_input);
  Model::Contents model = read_definition(input, format, std::move(source), feeds_all_inputs);
  if (model.format == Format::caffe && weights != Weights::unread) {
    if (model.source.weights.empty()) model.source.weights = weights_beside(file, weights);
    if (!model.has_random_weights()) caffe::read_weights(model.source.weights, model.graph);
  }
  if (model.format == Format::caffe) {
    const Path stored = model.source.weights.empty() ? weights_beside(file, Weights::or_random)
                                                     : model.source.weights;
    if (stored != kRandomWeights) model.file_bytes = static_cast<int64_t>(file_size(stored));
  }
  if (model.has_random_weights()) randomise_parameters(model.graph, seed);
  return with_outputs(std::move(model), {});
}

Model read_onnx(std::string_view bytes, const Shape& input, bool feeds_all_inputs) {
  return Model(read_definition({"the model", bytes}, Format::onnx, {.input_shape = input},
                               feeds_all_inputs));
}

Model with_graph(const Model& model, Graph graph) {
  return Model({{.input_shape = graph.shape(graph.inputs.front()),
                 .outputs = model->source.outputs,
                 .outputs_by_name = model->source.outputs_by_name,
                 .detection_layout = model->source.detection_layout,
                 .format_version = model->source.format_version},
                model->format,
                std::move(graph),
                model->data_layer});
}

Model::Model(Contents contents) : contents_(std::make_shared<Contents>(std::move(contents))) {}

Model Model::load(const Path& file) { return load(ModelSource{file}); }

Model Model::load(const ModelSource& source) { return load_model(source, Weights::required, 0); }

Model Model::from_onnx(std::string_view bytes, const Shape& input) {
  return read_onnx(bytes, input, true);
}

Model Model::from_caffe(std::string_view prototxt, std::string_view caffemodel,
                        const Shape& input) {
  Contents model =
      read_definition({"the prototxt", prototxt}, Format::caffe, {.input_shape = input}, false);
  caffe::read_weights({"the caffemodel", caffemodel}, model.graph);
  model.file_bytes = std::ssize(caffemodel);
  return Model(std::move(model));
}

Format Model::format() const { return contents_->format; }

Shape Model::input_shape() const { return contents_->source.input_shape; }

}  // namespace prune
