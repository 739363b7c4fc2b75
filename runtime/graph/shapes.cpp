#include "runtime/graph/shapes.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/graph/definition.h"

namespace prune {
namespace {

void check_size(const Dims& dims) {
  if (element_count(dims) > kMaxTensorElements) {
    refuse("a tensor of {} is over the limit of {} elements", to_string(dims), kMaxTensorElements);
  }
}

void infer(Graph& graph, Node& node) {
  const Definition& definition = definition_of(node.op);
  if (node.inputs.empty() || node.outputs.size() != 1 ||
      (definition.inputs != Definition::kAnyNumber &&
       std::ssize(node.inputs) != definition.inputs)) {
    refuse("a {} layer cannot have {} inputs and {} outputs", type_name(node.op),
           node.inputs.size(), node.outputs.size());
  }
  std::vector<Shape> inputs;
  for (const ValueId value : node.inputs) {
    const Shape& shape = graph.shape(value);
    if (!shape.known()) return;
    check_size({shape.c, shape.h, shape.w});
    inputs.push_back(shape);
  }
  // A gate with a factor for every pixel is a plain product.
  if (node.is<Gate>() && inputs[0] == inputs[1] && inputs[0].area() > 1)
    node.op = Eltwise{Eltwise::Kind::product, {}};
  const auto [output, parameters] = definition_of(node.op).signature({node.op, inputs});
  check_size({output.c, output.h, output.w});
  for (const Dims& dims : parameters) check_size(dims);
  if (definition_of(node.op).macs({node.op, inputs, output}) > kMaxLayerMacs)
    refuse("it is over the limit of {} multiply-accumulates", kMaxLayerMacs);
  graph.values[node.output()].shape = output;
  node.parameters.resize(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    Tensor& tensor = node.parameters[i].tensor;
    if (!tensor.has_values()) {
      tensor = Tensor::without_values(parameters[i]);
    } else if (tensor.dims() != parameters[i]) {
      refuse("parameter {} should be {} but is {}", i, to_string(parameters[i]),
             to_string(tensor.dims()));
    }
  }
}

}  // namespace

void infer_node_shapes(Graph& graph, Node& node) {
  if (node.is<Opaque>()) return;
  naming(fmt::format("layer '{}'", node.name), [&] { infer(graph, node); });
}

void infer_shapes(Graph& graph) {
  for (Node& node : graph.nodes) {
    infer_node_shapes(graph, node);
    // What cannot be run has only the parameters that a file gave it.
    if (!is_runnable(graph, node) && graph.shape(graph.inputs.front()).known())
      std::erase_if(node.parameters, [](const Parameter& p) { return !p.tensor.has_values(); });
  }
}

bool is_runnable(const Graph& graph, const Node& node) {
  return !node.is<Opaque>() && graph.shape(node.output()).known();
}

std::string why_not_understood(const Node& node) {
  if (node.is<Borrowed>()) return node.as<Borrowed>()->reason;
  return node.is<Opaque>() ? node.as<Opaque>()->reason : "";
}

void require_runnable(const Graph& graph, const Node& node) {
  if (const auto* opaque = node.as<Opaque>())
    refuse("layer '{}' cannot be run: {}", node.name, opaque->reason);
  if (!is_runnable(graph, node))
    refuse("layer '{}' cannot be run: the shape of its input is unknown", node.name);
}

Graph runnable_part(Graph graph) {
  std::vector<int> runnable;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (is_runnable(graph, graph.nodes[index])) runnable.push_back(index);
  }
  if (runnable.empty()) require_runnable(graph, graph.nodes.front());
  const Graph part = graph.extract(runnable);
  // The fed inputs stay first, and in their order.
  graph.inputs.resize(graph.fed > 1 ? graph.fed : 0);
  for (const ValueId input : part.inputs) {
    if (!contains(graph.inputs, input)) graph.inputs.push_back(input);
  }
  graph.outputs = part.outputs;
  return graph;
}

Window pooling_window(const Pooling& pooling, const Shape& input) {
  return pooling.global ? Window{{input.h}, {input.w}} : pooling.window;
}

Window linear_window(const Graph& graph, const Node& node) {
  if (const auto* convolution = node.as<Convolution>()) return convolution->window;
  if (node.is<Deconvolution>()) return {};
  const Shape& input = graph.shape(node.input());
  return {{input.h}, {input.w}};
}

const Shape& positions_of(const Graph& graph, const Node& node) {
  return graph.shape(node.is<Deconvolution>() ? node.input() : node.output());
}

void check_window(const WindowAxis& axis) {
  const int64_t end_pad = int64_t{axis.pad} + axis.extra_pad;
  if (std::min({axis.size, axis.stride, axis.dilation}) < 1 || axis.pad < 0 || end_pad < 0 ||
      std::max<int64_t>({axis.size, axis.stride, axis.dilation, axis.pad, end_pad}) >
          kMaxWindowSetting) {
    refuse(
        "kernel {}, stride {}, dilation {} and pads {} and {}: each must be from 1 (pad: 0) to {}",
        axis.size, axis.stride, axis.dilation, axis.pad, end_pad, kMaxWindowSetting);
  }
}

int window_positions(const WindowAxis& axis, int extent, bool round_up) {
  check_window(axis);
  const int room =
      extent + axis.pad + axis.end_pad() - axis.span() + (round_up ? axis.stride - 1 : 0);
  if (room < 0)
    refuse("a window of {} does not fit an input of {} padded by {}", axis.span(), extent,
           axis.pad);
  return room / axis.stride + 1;
}

}  // namespace prune
