#include "proto/onnx/spelling.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/error.h"
#include "runtime/graph/resampling.h"

namespace prune::onnx {
namespace {

/// A signal has only the window's columns.
void set_window(NodeProto& node, const Window& window, bool dilated, size_t rank = 4) {
  const auto& [y, x] = window;
  const auto pair = [&](int rows, int columns) {
    return rank == 4 ? Dims{rows, columns} : Dims{columns};
  };
  set_integers(node, "kernel_shape", pair(y.size, x.size));
  set_integers(node, "strides", pair(y.stride, x.stride));
  if (dilated) set_integers(node, "dilations", pair(y.dilation, x.dilation));
  // Automatic padding goes axis by axis, so it suits a split layer too, at any input size.
  if (!pads_automatically(node))
    set_integers(
        node, "pads",
        rank == 4 ? Dims{y.pad, x.pad, y.end_pad(), x.end_pad()} : Dims{x.pad, x.end_pad()});
}

/// Whether automatic padding would give these pads. At another resolution it may not.
bool pads_as_same(const WindowAxis& axis, int inputs) {
  const int last = (inputs - 1) / axis.stride * axis.stride;
  return axis.pad + axis.end_pad() == std::max(last + axis.span() - inputs, 0);
}

class Speller {
 public:
  Speller(const Graph& graph, const Node& node, const Node* scale, const std::vector<Named>& inputs,
          NodeProto base, Assembly& assembly)
      : graph_(graph),
        node_(node),
        scale_(scale),
        in_(graph.shape(node.input())),
        out_(graph.shape(node.output())),
        input_levels_(node.is_int8() ? graph.levels_of(node.input()) : nullptr),
        given_(inputs.front()),
        base_(std::move(base)),
        assembly_(assembly) {
    for (const Named& input : inputs) inputs_.push_back(input.name);
  }

  Form run() && {
    std::visit(*this, node_.op);
    return form_;
  }

  void operator()(const Convolution& op) {
    if (base_.op_type() == "MatMul" || base_.op_type() == "Gemm") return (*this)(Dense{});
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
    const int64_t outputs = out_.c;
    const Tensor weight = node_.weight().reshaped({outputs, node_.weight().size() / outputs});
    const bool has_bias = node_.bias() != nullptr;
    form_ = given_.form.with_axis(rank_ - 1, kChannels, outputs);
    if (rank_ == 2 && (has_bias || assembly_.opset() >= 11)) {
      set_integer(base_, "transB", 1);
      std::vector names{parameter(0, weight)};
      if (has_bias) names.push_back(parameter(1, node_.parameters[1].tensor));
      return finish("Gemm", names);
    }
    const auto* op = node_.as<Convolution>();
    if (op != nullptr && op->as_one_matrix && input_levels_ != nullptr && has_bias)
      return multiply_as_one_matrix(weight);
    if (!has_bias) return finish("MatMul", {parameter(0, transposed(weight), 1)});
    // The product keeps the layer's name.
    step("MatMul", {parameter(0, transposed(weight), 1)});
    input_levels_ = nullptr;
    assembly_.last().set_name(std::exchange(*base_.mutable_name(), node_.name + "/bias"));
    finish("Add", {parameter(1, node_.parameters[1].tensor)});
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
      step("Pad", {});
      set_list(assembly_.last(), "pads", 11, {0, 0, y.pad, x.pad, 0, 0, y.end_pad(), x.end_pad()});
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
    if (low == 0 && high == 1 && (slope != 1 || offset != 0)) {
      set_real(base_, "alpha", slope);
      set_real(base_, "beta", offset);
      return finish("HardSigmoid");
    }
    if (std::isinf(low) && std::isinf(high) && offset == 0) return finish("Mul", {number(slope)});
    if (slope != 1) step("Mul", {number(slope)});
    if (std::isinf(low) && std::isinf(high)) return finish("Add", {number(offset)});
    if (offset != 0) step("Add", {number(offset)});
    if (assembly_.opset() >= 11) return finish("Clip", {number(low), number(high)});
    set_real(base_, "min", low);
    set_real(base_, "max", high);
    finish("Clip");
  }

  void operator()(const PRelu&) { finish("PRelu", {by_channel(0)}); }

  void operator()(const BatchNorm& op) {
    const Dims& dims = node_.weight().dims();
    const auto averaged = [&](Tensor sums) {
      const float total = node_.parameters[2].tensor.data()[0];
      for (float& value : sums.mutable_values()) value = total == 0 ? 0 : value / total;
      return sums;
    };
    const bool has_bias = scale_ != nullptr && scale_->bias() != nullptr;
    set_real(base_, "epsilon", op.epsilon);
    finish("BatchNormalization",
           {floats(".weight", scale_ != nullptr ? scale_->weight() : Tensor(dims, 1.0F)),
            floats(".bias", has_bias ? scale_->parameters[1].tensor : Tensor(dims)),
            floats(".mean", averaged(node_.parameters[0].tensor)),
            floats(".variance", averaged(node_.parameters[1].tensor))});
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

  void operator()(const Concat& op) {
    set_integer(base_, "axis", op.axis + 1);
    finish("Concat");
  }

  void operator()(const Flatten&) {
    form_.axes.resize(2);
    finish("Flatten");
  }

  void operator()(const Softmax& op) {
    const std::string type = type_name(op);
    const int64_t axis = op.axis + 1;
    if (axis + 1 == rank_ || assembly_.opset() >= 13) {
      set_integer(base_, "axis", axis);
      return finish(type);
    }
    // An earlier one covers every axis from its own to the last.
    Dims order{0, 1, 2, 3};
    std::swap(order[axis], order[3]);
    step("Transpose", {});
    set_integers(assembly_.last(), "perm", order);
    step(type, {});
    set_integer(assembly_.last(), "axis", 3);
    set_integers(base_, "perm", order);
    finish("Transpose");
  }

  void operator()(const Pad& op) {
    set_text(base_, "mode", std::array{"constant", "reflect", "edge"}[static_cast<int>(op.mode)]);
    finish("Pad");
    set_list(
        assembly_.last(), "pads", 11,
        {0, op.before[0], op.before[1], op.before[2], 0, op.after[0], op.after[1], op.after[2]});
  }

  void operator()(const Slice& op) {
    std::array<Dims, 4> lists;  // Starts, ends, axes and steps.
    form_ = given_.form;
    for (int axis = 0; axis < 3; ++axis) {
      const int own = given_.form.axis_that_is(axis, in_);
      if (own < 0 || op.axes[axis] == Slice::Range{}) continue;
      const Slice::Range range =
          op.axes[axis].parts > 1 ? resolved(op.axes[axis], extents_of(in_)[axis]) : op.axes[axis];
      for (size_t i = 0; i < lists.size(); ++i)
        lists[i].push_back(std::array{range.begin, range.end, own, range.step}[i]);
      form_ = form_.with_axis(own, axis, extents_of(out_)[axis]);
    }
    if (lists[0].empty()) return finish("Identity");
    const bool has_steps = assembly_.opset() >= 10;
    if (!has_steps && std::ranges::max(lists[3]) > 1)
      refuse("a Slice has no steps before opset 10");
    finish("Slice");
    for (size_t i = 0; i < (has_steps ? 4 : 3); ++i)
      set_list(assembly_.last(), std::array{"starts", "ends", "axes", "steps"}[i], 10, lists[i]);
  }

  void operator()(const Pick& op) {
    set_integer(base_, "axis", op.axis + 1);
    finish("Gather", {integers({op.indices.begin(), op.indices.end()})});
  }

  void operator()(const Rearrange& op) {
    if (const std::optional<Form> turned = turned_form(op)) {
      form_ = *turned;
      return pass_on();
    }
    const Form wanted{
        {merged({{kImages, images_}}), merged(op.axes[0]), merged(op.axes[1]), merged(op.axes[2])}};
    inputs_[0] = converted(given_, wanted, given_.type, assembly_);
    form_ = Form::channels_first(images_, out_);
    pass_on();
  }

  void operator()(const Crop& op) {
    Slice slice;
    for (int axis = op.first_axis; axis < 3; ++axis)
      slice.axes[axis] = {op.offsets[axis], op.offsets[axis] + extents_of(out_)[axis]};
    inputs_.pop_back();
    (*this)(slice);
  }

  void operator()(const Resize& op) {
    using enum Resize::Mode;
    set_text(base_, "mode", op.mode == linear ? "linear" : op.mode == cubic ? "cubic" : "nearest");
    if (assembly_.opset() < 11) return upsample(op);
    if ((op.antialias && assembly_.opset() < 18) ||
        (op.grid == Resize::Grid::middles && assembly_.opset() < 19))
      refuse("its filter needs a later opset than {}", assembly_.opset());
    set_text(base_, "coordinate_transformation_mode",
             std::array{"half_pixel", "asymmetric", "align_corners", "half_pixel_symmetric",
                        "tf_half_pixel_for_nn"}[static_cast<int>(op.grid)]);
    set_text(base_, "nearest_mode",
             std::array{"floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil",
                        "floor"}[static_cast<int>(op.mode)]);
    if (op.mode == cubic) set_real(base_, "cubic_coeff_a", op.cubic_coefficient);
    if (op.excludes_outside) set_integer(base_, "exclude_outside", 1);
    if (op.antialias) set_integer(base_, "antialias", 1);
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

  void operator()(const Function& op) {
    using enum Function::Kind;
    if (op.kind == power) return finish("Pow", {number(op.alpha)});
    if (op.kind == is_nan) return compare("IsNaN");
    if (op.kind == logical_not) return compare("Equal", {number(0)});
    if (op.kind == elu || op.kind == celu) set_real(base_, "alpha", op.alpha);
    if (op.kind != gelu && op.kind != gelu_tanh && op.kind != mish && op.kind != swish)
      return finish(type_name(op));
    // These four are x times a gate, and came late to ONNX.
    if (op.kind == gelu) {
      step("Div", {number(std::numbers::sqrt2_v<float>)});
      step("Erf", {});
      step("Add", {number(1)});
      step("Mul", {given_.name});
      return finish("Mul", {number(0.5F)});
    }
    if (op.kind == gelu_tanh) {
      // ½ + ½ tanh(z) is the sigmoid of 2z.
      step("Mul", {given_.name});
      step("Mul", {number(0.044715F)});
      step("Add", {number(1)});
      step("Mul", {given_.name});
      step("Mul", {number(std::sqrt(8 / std::numbers::pi_v<float>))});
    }
    if (op.kind == mish) step("Softplus", {});
    step(op.kind == mish ? "Tanh" : "Sigmoid", {});
    finish("Mul", {given_.name});
  }

  void operator()(const Arithmetic& op) {
    using enum Arithmetic::Kind;
    const bool is_logical = op.kind == logical_and || op.kind == logical_or;
    for (size_t i = 0; i < (is_logical ? 2 : op.kind == where ? 1 : 0); ++i) {
      inputs_[i] = assembly_.add_step("Cast", {inputs_[i]}, node_.name);
      set_integer(assembly_.last(), "to", TensorProto::BOOL);
    }
    op.kind >= equal&& op.kind != where ? compare(type_name(op)) : finish(type_name(op));
  }

  void operator()(const Reduce& op) {
    Dims axes;
    for (int axis = 0; axis < 3; ++axis) {
      if (op.over[axis]) axes.push_back(axis + 1);
    }
    if (axes.empty()) refuse("it reduces along no axis");
    finish(type_name(op));
    set_list(assembly_.last(), "axes", op.kind == Reduce::Kind::sum ? 13 : 18, axes);
  }

  void operator()(const Norm& op) {
    if (op.kind == Norm::Kind::layer && base_.op_type().empty()) return spell_out_layer_norm(op);
    set_real(base_, "epsilon", op.epsilon);
    if (op.kind == Norm::Kind::layer) {
      const Dims dims = given_.form.dims();
      const Dims last(dims.begin() + (integer_of(base_, "axis", -1) + rank_) % rank_, dims.end());
      std::vector names{parameter(0, node_.weight().reshaped(last))};
      if (op.centres) names.push_back(parameter(1, node_.parameters[1].tensor.reshaped(last)));
      return finish(base_.op_type(), names);
    }
    const int64_t groups = in_.c / op.group_size;
    if (op.group_size == 1) {
      for (const char* name : {"num_groups", "stash_type"}) remove_attribute(base_, name);
      return finish("InstanceNormalization", parameters());
    }
    if (assembly_.opset() >= 21) {
      set_integer(base_, "num_groups", groups);
      return finish("GroupNormalization", parameters());
    }
    step("Reshape", {integers({0, groups, -1})});
    step("InstanceNormalization",
         {floats(".ones", Tensor({groups}, 1.0F)), floats(".zeros", Tensor({groups}))});
    set_real(assembly_.last(), "epsilon", op.epsilon);
    step("Reshape", {assembly_.add_step("Shape", {given_.name}, node_.name)});
    (*this)(Scale{true});
  }

  void operator()(const MatrixProduct&) { finish("MatMul"); }

  void operator()(const Attention& op) {
    constexpr int kFirstOpset = 23;
    if (assembly_.opset() < kFirstOpset) {
      const std::string keys = assembly_.add_step("Transpose", {inputs_[1]}, node_.name);
      set_integers(assembly_.last(), "perm", {0, 1, 3, 2});
      step("MatMul", {keys});
      step("Mul", {number(op.scale)});
      if (inputs_.size() > 3) step("Add", {inputs_[3]});
      step("Softmax", {});
      set_integer(assembly_.last(), "axis", 3);
      inputs_ = {inputs_[0], inputs_[2]};
      return finish("MatMul");
    }
    // ONNX Runtime does not repeat a mask for each query.
    if (inputs_.size() > 3)
      inputs_[3] = assembly_.add_step("Expand", {inputs_[3], integers({in_.h, 1})}, node_.name);
    set_real(base_, "scale", op.scale);
    finish("Attention");
  }

  void operator()(const Literal& op) {
    inputs_[0] = floats(".values", op.values.reshaped({1, out_.c, out_.h, out_.w}));
    form_ = Form::channels_first(images_, out_);
    if (is_only_broadcast()) return pass_on();
    const std::string images = assembly_.add_step(
        "Slice",
        {assembly_.add_step("Shape", {given_.name}, node_.name), integers({0}), integers({1})},
        node_.name);
    const std::string dims =
        assembly_.add_step("Concat", {images, integers({1, 1, 1})}, node_.name);
    set_integer(assembly_.last(), "axis", 0);
    finish("Expand", {dims});
  }

  void operator()(const Quantise& op) {
    const std::vector<std::string> levels = names_of(op);
    step("QuantizeLinear", levels);
    finish("DequantizeLinear", levels);
  }

  void operator()(const Borrowed& op) { refuse("{}", op.reason); }
  void operator()(const Opaque& op) { refuse("{}", op.reason); }

 private:
  std::string floats(const char* suffix, const Tensor& tensor) {
    return assembly_.floats(node_.name + suffix, tensor, given_.type);
  }
  std::string number(float value) { return floats(".number", Tensor({}, value)); }
  std::string integers(const Dims& values) {
    return assembly_.integers(node_.name + ".indices", values);
  }

  /// The first input is the output, and the file gets no node.
  void pass_on() {
    set_integer(base_, kUnwrittenAttribute, 1);
    finish("Identity");
  }

  /// If it only exchanges whole axes, the form in which the input already holds the output.
  std::optional<Form> turned_form(const Rearrange& op) const {
    std::array<int, 3> places{};
    for (int axis = 0; axis < 3; ++axis) {
      const Factors factors = merged(op.axes[axis]);
      if (factors.empty()) continue;
      if (factors.size() > 1 || factors[0].axis >= kImages ||
          factors[0].extent != extents_of(in_)[factors[0].axis])
        return std::nullopt;
      places[factors[0].axis] = axis;
    }
    Form form = given_.form;
    for (Factors& axis : form.axes) {
      for (Factor& factor : axis) {
        if (factor.axis < kImages) factor.axis = places[factor.axis];
      }
    }
    return form;
  }

  /// Whether all that reads a constant repeats it for each image by itself.
  bool is_only_broadcast() const {
    const auto is_constant = [&](ValueId value) {
      return graph_.producer(value) >= 0 && graph_.nodes[graph_.producer(value)].is<Literal>();
    };
    return !graph_.is_output(node_.output()) &&
           std::ranges::all_of(graph_.consumers(node_.output()), [&](int index) {
             const Node& reader = graph_.nodes[index];
             return (reader.is<Arithmetic>() || reader.is<Eltwise>()) &&
                    !is_constant(reader.input());
           });
  }

  /// A list that is an attribute before the opset `since`, and from then on the next input.
  void set_list(NodeProto& node, const char* name, int since, const Dims& values) {
    if (assembly_.opset() < since) return set_integers(node, name, values);
    assembly_.add_input(node, integers(values));
  }

  /// Of its scale and its zero point.
  std::vector<std::string> names_of(const Quantise& levels) {
    return {floats(".scale", Tensor({}, levels.scale)),
            assembly_.narrow_integers(node_.name + ".zero_point",
                                      levels.is_signed ? TensorProto::INT8 : TensorProto::UINT8, {},
                                      std::array{levels.zero_point})};
  }

  /// A Gemm over every image's tokens. They are rounded again to the levels that they have, so that
  /// a quantiser stands right before it.
  void multiply_as_one_matrix(const Tensor& weight) {
    const std::vector<std::string> levels = names_of(*input_levels_);
    step("Reshape", {integers({-1, weight.dims()[1]})});
    step("QuantizeLinear", levels);
    step("DequantizeLinear", levels);
    step("Gemm", {parameter(0, weight), parameter(1, node_.parameters[1].tensor)});
    set_integer(assembly_.last(), "transB", 1);
    assembly_.last().set_name(std::exchange(*base_.mutable_name(), node_.name + "/tokens"));
    Dims dims = form_.dims();
    if (!assembly_.has_open_size() &&
        std::ranges::count_if(dims, [](int64_t extent) { return extent % kAnyBatch == 0; }) < 2) {
      std::ranges::replace_if(dims, [](int64_t extent) { return extent % kAnyBatch == 0; }, -1);
      return finish("Reshape", {integers(dims)});
    }
    const std::string leading = assembly_.add_step(
        "Slice",
        {assembly_.add_step("Shape", {given_.name}, node_.name), integers({0}), integers({-1})},
        node_.name);
    const std::string shape =
        assembly_.add_step("Concat", {leading, integers({dims.back()})}, node_.name);
    set_integer(assembly_.last(), "axis", 0);
    finish("Reshape", {shape});
  }

  /// A DequantizeLinear of integers that gives `tensor`, with a scale for each index along `axis`.
  std::string dequantised(const std::string& stem, const Tensor& tensor, int type,
                          const std::vector<float>& scales, int axis) {
    const double most = type == TensorProto::INT8 ? INT8_MAX : INT32_MAX;
    const int64_t stride = element_count({tensor.dims().begin() + axis + 1, tensor.dims().end()});
    std::vector<int32_t> steps(tensor.size());
    for (int64_t i = 0; i < tensor.size(); ++i)
      steps[i] = static_cast<int32_t>(std::clamp(
          std::nearbyint(double{tensor.data()[i]} / scales[i / stride % std::ssize(scales)]),
          -most - 1, most));
    const Dims channels{std::ssize(scales)};
    std::string name =
        assembly_.add_step("DequantizeLinear",
                           {assembly_.narrow_integers(stem, type, tensor.dims(), steps),
                            assembly_.floats(stem + ".scale", Tensor(channels, scales)),
                            assembly_.narrow_integers(stem + ".zero_point", type, channels,
                                                      std::vector<int32_t>(scales.size()))},
                           stem);
    set_integer(assembly_.last(), "axis", axis);
    return name;
  }

  /// One of the node's, as the spelling needs it arranged, with the output channels along `axis`.
  std::string parameter(size_t index, const Tensor& tensor, int axis = 0) {
    if (node_.is_int8() && index == 0)
      return dequantised(node_.name + ".weight", tensor, TensorProto::INT8,
                         node_.parameters[0].scales, axis);
    // TensorRT, which is what signed levels around zero are for, takes no integer bias.
    if (input_levels_ != nullptr && !(input_levels_->is_signed && input_levels_->zero_point == 0)) {
      std::vector<float> scales = node_.parameters[0].scales;
      for (float& scale : scales) scale *= input_levels_->scale;
      return dequantised(node_.name + ".bias", tensor, TensorProto::INT32, scales, 0);
    }
    const std::string& shared = node_.parameters[index].shared_as;
    const std::string stem =
        !shared.empty() ? shared : node_.name + (index == 0 ? ".weight" : ".bias");
    return assembly_.floats(stem, tensor, given_.type, !shared.empty());
  }

  std::string by_channel(size_t index) {
    const Tensor& tensor = node_.parameters[index].tensor;
    const int axis = given_.form.axis_along(kChannels);
    Dims dims(tensor.size() > 1 ? rank_ - axis : std::max(rank_ - 1, 0), 1);
    if (!dims.empty()) dims[0] = tensor.size();
    return parameter(index, tensor.reshaped(dims));
  }

  std::vector<std::string> parameters() {
    std::vector<std::string> names;
    names.reserve(node_.parameters.size());
    for (const Parameter& own : node_.parameters) {
      Dims dims = own.tensor.dims();
      if (dims.size() == 4 && rank_ == 3) dims.erase(dims.begin() + 2);
      names.push_back(parameter(names.size(), own.tensor.reshaped(dims)));
    }
    return names;
  }

  void convolve(const char* type, const Window& window, int groups) {
    set_window(base_, window, true, rank_);
    set_integer(base_, "group", groups);
    finish(type, parameters());
  }

  void upsample(const Resize& op) {
    if (op.grid != Resize::Grid::starts || op.size[0] > 0) refuse("it needs opset 11 or later");
    const Tensor scales({4}, {1, 1, op.scale[0], op.scale[1]});
    if (assembly_.opset() > 8)
      return finish(assembly_.opset() == 9 ? "Upsample" : "Resize",
                    {assembly_.floats(node_.name + ".scales", scales)});
    schema::AttributeProto& listed = *base_.add_attribute();
    listed.set_name("scales");
    listed.set_type(schema::AttributeProto::FLOATS);
    listed.mutable_floats()->Add(scales.values().begin(), scales.values().end());
    finish("Upsample");
  }

  void spell_out_layer_norm(const Norm& op) {
    const auto take_mean = [&] {
      step("ReduceMean", {});
      set_list(assembly_.last(), "axes", 18, {1});
    };
    if (op.centres) {
      take_mean();
      inputs_[0] = assembly_.add_step("Sub", {given_.name, inputs_[0]}, node_.name);
    }
    const std::string centred = inputs_[0];
    step("Pow", {number(2)});
    take_mean();
    step("Add", {number(op.epsilon)});
    step("Sqrt", {});
    inputs_[0] = assembly_.add_step("Div", {centred, inputs_[0]}, node_.name);
    (*this)(Scale{true});
  }

  /// Its truths become numbers.
  void compare(const std::string& type, std::vector<std::string> others = {}) {
    others.insert(others.end(), inputs_.begin() + 1, inputs_.end());
    inputs_.resize(1);
    step(type, others);
    set_integer(base_, "to", given_.type);
    finish("Cast");
  }

  /// Passes the first input through a helper node.
  void step(const std::string& type, std::vector<std::string> others) {
    others.insert(others.begin(), inputs_[0]);
    inputs_[0] = assembly_.add_step(type, others, node_.name);
  }

  void finish(const std::string& type, const std::vector<std::string>& others = {}) {
    base_.set_op_type(type);
    base_.clear_input();
    for (const std::string& name : inputs_) base_.add_input(name);
    for (const std::string& name : others) base_.add_input(name);
    assembly_.add(base_);
  }

  const Graph& graph_;
  const Node& node_;
  const Node* scale_;
  Shape in_;
  Shape out_;
  const Quantise* input_levels_;
  Named given_;  ///< The first input.
  std::vector<std::string> inputs_;
  NodeProto base_;
  Assembly& assembly_;
  int rank_ = static_cast<int>(given_.form.rank());
  int64_t images_ = given_.form.images();
  /// The output's.
  Form form_ = in_ == out_ ? given_.form : Form::channels_first(images_, out_, rank_);
};

}  // namespace

Form spell(const Graph& graph, const Node& node, const Node* scale,
           const std::vector<Named>& inputs, NodeProto base, Assembly& assembly) {
  return naming(
      fmt::format("layer '{}' ({}) cannot be written as ONNX", node.name, type_name(node.op)),
      [&] { return Speller(graph, node, scale, inputs, std::move(base), assembly).run(); });
}

}  // namespace prune::onnx
