#include "runtime/graph/shapes.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/graph/resampling.h"

namespace prune {
namespace {

/// The output shape and parameter dimensions that an operator has on given inputs.
struct Signature {
  Shape output;
  std::vector<Dims> parameters{};
};

void check(const WindowAxis& axis) {
  const int64_t end_pad = int64_t{axis.pad} + axis.extra_pad;
  if (std::min({axis.size, axis.stride, axis.dilation}) < 1 || axis.pad < 0 || end_pad < 0 ||
      std::max<int64_t>({axis.size, axis.stride, axis.dilation, axis.pad, end_pad}) >
          kMaxWindowSetting) {
    refuse(
        "kernel {}, stride {}, dilation {} and pads {} and {}: each must be from 1 (pad: 0) to {}",
        axis.size, axis.stride, axis.dilation, axis.pad, end_pad, kMaxWindowSetting);
  }
}

int checked_extent(double extent) {
  if (!(extent >= 1 && extent <= kMaxTensorElements))
    refuse("its output would be {} values along an axis", extent);
  return static_cast<int>(extent);
}

/// The shape whose extent along each axis is extent(axis, the input's).
template <class Extent>
Shape by_axis(const Shape& input, Extent extent) {
  return {checked_extent(extent(0, input.c)), checked_extent(extent(1, input.h)),
          checked_extent(extent(2, input.w))};
}

int slide(const WindowAxis& axis, int extent, bool round_up) {
  check(axis);
  const int room =
      extent + axis.pad + axis.end_pad() - axis.span() + (round_up ? axis.stride - 1 : 0);
  if (room < 0)
    refuse("a window of {} does not fit an input of {} padded by {}", axis.span(), extent,
           axis.pad);
  return room / axis.stride + 1;
}

class Inference {
 public:
  explicit Inference(std::vector<Shape> inputs)
      : inputs_(std::move(inputs)), in_(inputs_.front()) {}

  Signature operator()(const Convolution& op) const {
    check_groups(op.outputs, op.groups);
    const Shape output{op.outputs, slide(op.window.y, in_.h, false),
                       slide(op.window.x, in_.w, false)};
    return weighted(output, {op.outputs, in_.c / op.groups, op.window.y.size, op.window.x.size},
                    op.bias);
  }

  Signature operator()(const Deconvolution& op) const {
    check_groups(op.outputs, op.groups);
    const auto spread = [](const WindowAxis& axis, int input) {
      check(axis);
      return checked_extent((input - 1.0) * axis.stride + axis.span() - axis.pad - axis.end_pad());
    };
    return weighted({op.outputs, spread(op.window.y, in_.h), spread(op.window.x, in_.w)},
                    {in_.c, op.outputs / op.groups, op.window.y.size, op.window.x.size}, op.bias);
  }

  Signature operator()(const Gate&) const {
    if (inputs_[1] != Shape{in_.c, 1, 1})
      refuse("it needs a factor for each of {} channels, not {}", in_.c, to_string(inputs_[1]));
    return {in_};
  }

  Signature operator()(const Pad& op) const {
    return {by_axis(
        in_, [&](int axis, double input) { return input + op.before[axis] + op.after[axis]; })};
  }

  Signature operator()(const Slice& op) const {
    return {by_axis(in_, [&](int axis, int input) {
      const Slice::Range range = resolved(op.axes[axis], input);
      return (range.end - range.begin - 1) / range.step + 1;
    })};
  }

  Signature operator()(const Crop& op) const {
    return {by_axis(in_, [&](int axis, int input) {
      const int output = axis < op.first_axis ? input : extents_of(inputs_[1])[axis];
      if (op.offsets[axis] < 0 || op.offsets[axis] > input - output)
        refuse("it cannot cut {} from {} at offset {}", output, input, op.offsets[axis]);
      return output;
    })};
  }

  Signature operator()(const Resize& op) const {
    return {by_axis(in_, [&](int axis, int input) -> double {
      if (axis == 0) return input;
      return op.size[axis - 1] > 0 ? op.size[axis - 1]
                                   : double{static_cast<float>(input) * op.scale[axis - 1]};
    })};
  }

  Signature operator()(const Dense& op) const {
    if (op.outputs < 1) refuse("it needs at least one output");
    return weighted({op.outputs, 1, 1}, {op.outputs, in_.size()}, op.bias);
  }

  Signature operator()(const Pooling& op) const {
    const Window window = pooling_window(op, in_);
    const bool padded = window.y.pad > 0 || window.x.pad > 0;
    const auto extent = [&](const WindowAxis& axis, int input) {
      const int count = slide(axis, input, op.round_up);
      if (const int pad = std::max(axis.pad, axis.end_pad()); pad >= axis.size)
        refuse("its pad {} must be below its kernel {}", pad, axis.size);
      // Caffe drops a last window that starts past the input, but only where there is padding.
      return padded && axis.source(count - 1, 0) >= input ? count - 1 : count;
    };
    return {{in_.c, extent(window.y, in_.h), extent(window.x, in_.w)}};
  }

  Signature operator()(const PRelu& op) const { return {in_, {{op.shared ? 1 : in_.c}}}; }
  Signature operator()(const BatchNorm&) const { return {in_, {{in_.c}, {in_.c}, {1}}}; }
  Signature operator()(const Scale& op) const { return weighted(in_, {in_.c}, op.bias); }
  Signature operator()(const Flatten&) const { return {{static_cast<int>(in_.size()), 1, 1}}; }

  Signature operator()(const Lrn& op) const {
    if (op.size < 1 || op.size % 2 == 0 || op.size > kMaxWindowSetting)
      refuse("its local size must be odd and from 1 to {}, not {}", kMaxWindowSetting, op.size);
    return {in_};
  }

  Signature operator()(const Dropout& op) const {
    if (!(op.ratio >= 0 && op.ratio < 1))
      refuse("its ratio must be from 0 to below 1, not {}", op.ratio);
    return {in_};
  }

  Signature operator()(const Eltwise& op) const {
    if (inputs_.size() < 2) refuse("it needs at least two inputs");
    if (!op.coefficients.empty() && op.coefficients.size() != inputs_.size()) {
      refuse("it has {} coefficients for {} inputs", op.coefficients.size(), inputs_.size());
    }
    for (const Shape& other : inputs_) {
      if (other != in_) refuse("its inputs differ: {} and {}", to_string(in_), to_string(other));
    }
    return {in_};
  }

  Signature operator()(const Concat&) const {
    int64_t channels = 0;
    for (const Shape& other : inputs_) {
      if (other.h != in_.h || other.w != in_.w) {
        refuse("its inputs differ in size: {} and {}", to_string(in_), to_string(other));
      }
      channels += other.c;
    }
    return {{static_cast<int>(std::min(channels, kMaxTensorElements + 1)), in_.h, in_.w}};
  }

  Signature operator()(const Activation&) const { return {in_}; }
  Signature operator()(const Softmax&) const { return {in_}; }
  Signature operator()(const Opaque&) const { return {}; }

 private:
  void check_groups(int outputs, int groups) const {
    if (outputs < 1) refuse("it needs at least one output channel");
    if (groups < 1 || in_.c % groups != 0 || outputs % groups != 0)
      refuse("{} groups do not divide {} input and {} output channels", groups, in_.c, outputs);
  }

  static Signature weighted(const Shape& output, const Dims& weight, bool bias) {
    Signature signature{output, {weight}};
    if (bias) signature.parameters.push_back({output.c});
    return signature;
  }

  std::vector<Shape> inputs_;
  Shape in_;
};

void check_size(const Dims& dims) {
  if (element_count(dims) > kMaxTensorElements) {
    refuse("a tensor of {} is over the limit of {} elements", to_string(dims), kMaxTensorElements);
  }
}

void infer(Graph& graph, Node& node) {
  const bool joins = node.is<Eltwise>() || node.is<Concat>();
  const size_t needed = node.is<Gate>() || node.is<Crop>() ? 2 : 1;
  if (node.inputs.empty() || (!joins && node.inputs.size() != needed) || node.outputs.size() != 1) {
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
  const auto [output, parameters] = std::visit(Inference(inputs), node.op);
  check_size({output.c, output.h, output.w});
  if (node.is<Convolution>() && element_count(parameters[0]) > kMaxLayerMacs / output.area())
    refuse("it is over the limit of {} multiply-accumulates", kMaxLayerMacs);
  graph.values[node.output()].shape = output;
  node.parameters.resize(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    check_size(parameters[i]);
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
  graph.inputs = part.inputs;
  graph.outputs = part.outputs;
  return graph;
}

Window pooling_window(const Pooling& pooling, const Shape& input) {
  return pooling.global ? Window{{input.h}, {input.w}} : pooling.window;
}

Window linear_window(const Graph& graph, const Node& node) {
  if (const auto* convolution = node.as<Convolution>()) return convolution->window;
  const Shape& input = graph.shape(node.input());
  return {{input.h}, {input.w}};
}

}  // namespace prune
