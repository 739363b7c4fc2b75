#include "proto/onnx/spelling.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"
#include "runtime/graph/resampling.h"

namespace prune::onnx {
namespace {

void set_window(NodeProto& node, const Window& window, bool dilated) {
  const auto& [y, x] = window;
  set_integers(node, "kernel_shape", {y.size, x.size});
  set_integers(node, "strides", {y.stride, x.stride});
  if (dilated) set_integers(node, "dilations", {y.dilation, x.dilation});
  // Automatic padding goes axis by axis, so it suits a split layer too, at any input size.
  if (!pads_automatically(node))
    set_integers(node, "pads", {y.pad, x.pad, y.end_pad(), x.end_pad()});
}

/// Whether automatic padding would give these pads. At another resolution it may not.
bool pads_as_same(const WindowAxis& axis, int inputs) {
  const int last = (inputs - 1) / axis.stride * axis.stride;
  return axis.pad + axis.end_pad() == std::max(last + axis.span() - inputs, 0);
}

class Speller {
 public:
  Speller(const Graph& graph, const Node& node, std::vector<std::string> inputs, int rank,
          NodeProto base, Assembly& assembly)
      : node_(node),
        in_(graph.shape(node.input())),
        out_(graph.shape(node.output())),
        inputs_(std::move(inputs)),
        rank_(rank),
        base_(std::move(base)),
        assembly_(assembly) {}

  void operator()(const Convolution& op) {
    if (!pads_as_same(op.window.y, in_.h) || !pads_as_same(op.window.x, in_.w))
      remove_attribute(base_, "auto_pad");
    convolve("Conv", op.window, op.groups);
  }

  void operator()(const Deconvolution& op) {
    // The pads say it all.
    for (const char* name : {"auto_pad", "output_padding"}) remove_attribute(base_, name);
    convolve("ConvTranspose", op.window, op.groups);
  }

  void operator()(const Dense&) {
    base_.clear_attribute();
    set_integer(base_, "transB", 1);
    finish("Gemm", parameters());
  }

  /// ONNX's own rounding up differs from Caffe's at the edge, so the pads are made to fit.
  void operator()(const Pooling& op) {
    const bool max = op.kind == Pooling::Kind::max;
    if (op.global) return finish(max ? "GlobalMaxPool" : "GlobalAveragePool");
    Window window = op.window;
    bool overhangs = false;
    for (const auto& [axis, inputs, outputs] :
         {std::tuple{&window.y, in_.h, out_.h}, {&window.x, in_.w, out_.w}}) {
      const int needed = axis->source(outputs - 1, 0) + axis->size - inputs;
      if (needed >= axis->size) refuse("its last window lies wholly outside its input");
      overhangs = overhangs || needed > axis->end_pad();
      axis->extra_pad = std::max(needed, axis->end_pad()) - axis->pad;
    }
    const auto& [y, x] = op.window;
    if (!max && op.counts_padding && overhangs && y.pad + x.pad > 0) {
      step("Pad", {integers({0, 0, y.pad, x.pad, 0, 0, y.end_pad(), x.end_pad()})});
      window = {{y.size, y.stride, 0, 1, window.y.end_pad() - y.end_pad()},
                {x.size, x.stride, 0, 1, window.x.end_pad() - x.end_pad()}};
    }
    set_window(base_, window, false);
    if (!max) set_integer(base_, "count_include_pad", op.counts_padding && !overhangs ? 1 : 0);
    finish(max ? "MaxPool" : "AveragePool");
  }

  void operator()(const Activation& op) {
    using enum Activation::Kind;
    if (op.is_plain_relu()) return finish("Relu");
    if (op.kind == hard_swish && assembly_.opset() < 14) {
      inputs_.push_back(assembly_.add_step("HardSigmoid", inputs_, node_.name));
      set_real(assembly_.last(), "alpha", Ramp::hard_sigmoid().slope);
      return finish("Mul");
    }
    if (op.kind == relu) set_real(base_, "alpha", op.negative_slope);
    if (op.kind != ramp)
      return finish(op.kind == relu      ? "LeakyRelu"
                    : op.kind == sigmoid ? "Sigmoid"
                    : op.kind == tanh    ? "Tanh"
                                         : "HardSwish");
    const auto [slope, offset, low, high] = op.ramp;
    if (low == 0 && high == 1) {
      set_real(base_, "alpha", slope);
      set_real(base_, "beta", offset);
      return finish("HardSigmoid");
    }
    if (std::isinf(low) && std::isinf(high) && offset == 0) return finish("Mul", {number(slope)});
    if (slope != 1) step("Mul", {number(slope)});
    if (std::isinf(low) && std::isinf(high)) return finish("Add", {number(offset)});
    if (offset != 0) step("Add", {number(offset)});
    finish("Clip", {number(low), number(high)});
  }

  void operator()(const PRelu&) { finish("PRelu", {by_channel(0)}); }

  void operator()(const BatchNorm&) {
    spell_batch_norm(node_, nullptr, inputs_[0], base_, assembly_);
  }

  void operator()(const Scale& op) {
    base_.clear_attribute();
    if (!op.bias) return finish("Mul", {by_channel(0)});
    const auto factors = node_.weight().values();
    if (std::count(factors.begin(), factors.end(), 1.0F) < std::ssize(factors))
      step("Mul", {by_channel(0)});
    finish("Add", {by_channel(1)});
  }

  void operator()(const Lrn& op) {
    if (!op.across_channels) refuse("ONNX has no LRN within a channel");
    set_integer(base_, "size", op.size);
    for (const auto& [name, value] :
         {std::pair{"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.k}})
      set_real(base_, name, value);
    finish("LRN");
  }

  void operator()(const Dropout&) { finish("Identity"); }

  void operator()(const Eltwise& op) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (op.coefficient(i) != 1)
        inputs_[i] = assembly_.add_step("Mul", {inputs_[i], number(op.coefficient(i))}, node_.name);
    }
    const char* type = op.kind == Eltwise::Kind::sum   ? "Add"
                       : op.kind == Eltwise::Kind::max ? "Max"
                                                       : "Mul";
    for (; inputs_.size() > 2; inputs_.pop_back()) step(type, {inputs_.back()});
    finish(type);
  }

  void operator()(const Gate&) { finish("Mul"); }

  void operator()(const Concat&) {
    set_integer(base_, "axis", 1);
    finish("Concat");
  }

  void operator()(const Flatten&) { finish("Flatten"); }

  void operator()(const Softmax&) {
    if (rank_ == 2 || assembly_.opset() >= 13) {
      set_integer(base_, "axis", 1);
      return finish("Softmax");
    }
    // An earlier one covers every axis from its own to the last.
    step("Transpose", {});
    set_integers(assembly_.last(), "perm", {0, 2, 3, 1});
    step("Softmax", {});
    set_integer(assembly_.last(), "axis", 3);
    set_integers(base_, "perm", {0, 3, 1, 2});
    finish("Transpose");
  }

  void operator()(const Pad& op) {
    set_text(base_, "mode", std::array{"constant", "reflect", "edge"}[static_cast<int>(op.mode)]);
    finish("Pad", {integers({0, op.before[0], op.before[1], op.before[2], 0, op.after[0],
                             op.after[1], op.after[2]})});
  }

  void operator()(const Slice& op) {
    std::array<Dims, 4> lists;  // Starts, ends, axes and steps.
    for (int axis = 0; axis + 1 < rank_; ++axis) {
      const Slice::Range range =
          op.axes[axis].parts > 1 ? resolved(op.axes[axis], extents_of(in_)[axis]) : op.axes[axis];
      for (size_t i = 0; i < lists.size(); ++i)
        lists[i].push_back(std::array{range.begin, range.end, axis + 1, range.step}[i]);
    }
    finish("Slice",
           {integers(lists[0]), integers(lists[1]), integers(lists[2]), integers(lists[3])});
  }

  void operator()(const Crop& op) {
    Slice slice;
    for (int axis = op.first_axis; axis < 3; ++axis)
      slice.axes[axis] = {op.offsets[axis], op.offsets[axis] + extents_of(out_)[axis]};
    inputs_.pop_back();
    (*this)(slice);
  }

  void operator()(const Resize& op) {
    set_text(base_, "coordinate_transformation_mode",
             std::array{"half_pixel", "asymmetric", "align_corners"}[static_cast<int>(op.grid)]);
    set_text(base_, "mode", op.mode == Resize::Mode::linear ? "linear" : "nearest");
    set_text(base_, "nearest_mode",
             std::array{"floor", "floor", "ceil", "round_prefer_floor",
                        "round_prefer_ceil"}[static_cast<int>(op.mode)]);
    const std::string none =
        assembly_.opset() < 13 ? assembly_.floats(node_.name + ".none", Tensor(Dims{0})) : "";
    if (op.size[0] == 0)
      return finish("Resize",
                    {none, assembly_.floats(node_.name + ".scales",
                                            Tensor({4}, {1, 1, op.scale[0], op.scale[1]}))});
    const std::string leading = assembly_.add_step(
        "Slice", {assembly_.add_step("Shape", inputs_, node_.name), integers({0}), integers({2})},
        node_.name);
    const std::string sizes =
        assembly_.add_step("Concat", {leading, integers({op.size[0], op.size[1]})}, node_.name);
    set_integer(assembly_.last(), "axis", 0);
    finish("Resize", {none, none, sizes});
  }

  void operator()(const Opaque& op) { refuse("{}", op.reason); }

 private:
  std::string number(float value) {
    return assembly_.floats(node_.name + ".number", Tensor({}, value));
  }
  std::string integers(const Dims& values) {
    return assembly_.integers(node_.name + ".indices", values);
  }
  std::string stem_of(size_t parameter) const {
    return node_.name + (parameter == 0 ? ".weight" : ".bias");
  }

  std::string by_channel(size_t parameter) {
    const Tensor& tensor = node_.parameters[parameter].tensor;
    return assembly_.floats(
        stem_of(parameter),
        tensor.reshaped(rank_ == 2 ? Dims{tensor.size()} : Dims{tensor.size(), 1, 1}));
  }

  std::vector<std::string> parameters() {
    std::vector<std::string> names;
    names.reserve(node_.parameters.size());
    for (const Parameter& parameter : node_.parameters)
      names.push_back(assembly_.floats(stem_of(names.size()), parameter.tensor));
    return names;
  }

  void convolve(const char* type, const Window& window, int groups) {
    set_window(base_, window, true);
    set_integer(base_, "group", groups);
    finish(type, parameters());
  }

  /// Passes the first input through a helper node.
  void step(const char* type, std::vector<std::string> others) {
    others.insert(others.begin(), inputs_[0]);
    inputs_[0] = assembly_.add_step(type, others, node_.name);
  }

  void finish(const char* type, const std::vector<std::string>& others = {}) {
    base_.set_op_type(type);
    base_.clear_input();
    for (const std::string& name : inputs_) base_.add_input(name);
    for (const std::string& name : others) base_.add_input(name);
    assembly_.add(base_);
  }

  const Node& node_;
  Shape in_;
  Shape out_;
  std::vector<std::string> inputs_;
  int rank_;
  NodeProto base_;
  Assembly& assembly_;
};

}  // namespace

void spell(const Graph& graph, const Node& node, const std::vector<std::string>& inputs, int rank,
           NodeProto base, Assembly& assembly) {
  naming(
      fmt::format("layer '{}' ({}) cannot be written as ONNX", node.name, type_name(node.op)),
      [&] { std::visit(Speller(graph, node, inputs, rank, std::move(base), assembly), node.op); });
}

void spell_batch_norm(const Node& norm, const Node* scale, const std::string& input, NodeProto base,
                      Assembly& assembly) {
  const Dims& dims = norm.weight().dims();
  const auto averaged = [&](Tensor sums) {
    const float total = norm.parameters[2].tensor.data()[0];
    for (float& value : sums.mutable_values()) value = total == 0 ? 0 : value / total;
    return sums;
  };
  base.set_op_type("BatchNormalization");
  base.clear_input();
  base.add_input(input);
  base.add_input(assembly.floats(norm.name + ".weight",
                                 scale != nullptr ? scale->weight() : Tensor(dims, 1.0F)));
  base.add_input(assembly.floats(norm.name + ".bias", scale != nullptr && scale->bias() != nullptr
                                                          ? scale->parameters[1].tensor
                                                          : Tensor(dims)));
  base.add_input(assembly.floats(norm.name + ".mean", averaged(norm.parameters[0].tensor)));
  base.add_input(assembly.floats(norm.name + ".variance", averaged(norm.parameters[1].tensor)));
  set_real(base, "epsilon", norm.as<BatchNorm>()->epsilon);
  assembly.add(std::move(base));
}

}  // namespace prune::onnx
