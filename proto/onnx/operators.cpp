#include "proto/onnx/operators.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"
#include "runtime/graph/parameters.h"

namespace prune::onnx {
namespace {

int small(int64_t number) {
  require(number > -(1 << 24) && number < 1 << 24, "a size of its is out of range");
  return static_cast<int>(number);
}

Tensor times(Tensor tensor, float factor) {
  if (factor == 1) return tensor;
  for (float& value : tensor.mutable_values()) value *= factor;
  return tensor;
}

Translation one(Operator op, std::vector<Tensor> parameters = {}) {
  return {{{std::move(op), std::move(parameters)}}};
}

Translation ramp(const Ramp& settings) {
  return one(Activation{Activation::Kind::ramp, 0, settings});
}

class Translator {
 public:
  Translator(const NodeProto& node, const std::vector<Operand>& operands, Constants& constants,
             int opset)
      : node_(node),
        type_(node.op_type()),
        operands_(operands),
        in_(operands.front()),
        constants_(constants),
        opset_(opset) {}

  Translation run() {
    require(is_standard_domain(node_.domain()), "its domain is not supported");
    if (type_ == "Add" || type_ == "Sub" || type_ == "Mul" || type_ == "Div" || type_ == "Sum" ||
        type_ == "Max" || type_ == "Min")
      return std::ssize(operands_) == node_.input_size() ? between_values() : with_constant();
    if (type_ == "Concat") return concat();
    require(operands_.size() == 1 && !constants_.has(node_.input(0)),
            "only its first input may depend on the images");
    if (type_ == "Identity" ||
        (type_ == "Cast" && integer_of(node_, "to", 0) == TensorProto::FLOAT))
      return {};
    if (type_ == "Relu") return one(Activation{});
    if (type_ == "LeakyRelu")
      return one(Activation{Activation::Kind::relu, real_of(node_, "alpha", 0.01F)});
    if (type_ == "Sigmoid") return one(Activation{Activation::Kind::sigmoid});
    if (type_ == "Tanh") return one(Activation{Activation::Kind::tanh});
    if (type_ == "HardSwish") return one(Activation{Activation::Kind::hard_swish});
    if (type_ == "HardSigmoid")
      return ramp({real_of(node_, "alpha", 0.2F), real_of(node_, "beta", 0.5F), 0, 1});
    if (type_ == "Clip")
      return ramp({1, 0, scalar("min", 1, -INFINITY), scalar("max", 2, INFINITY)});
    if (type_ == "Dropout") {
      require(scalar("training_mode", 2, 0) == 0, "it is in training mode, and so random");
      return one(Dropout{scalar("ratio", 1, 0.5F)});
    }
    if (only_reshapes(type_)) return reshape();
    require(has_plain_axes(in_), "its input is neither NCHW nor NC");
    return by_channels();
  }

 private:
  static bool has_plain_axes(const Operand& x) {
    return x.dims == Dims{x.dims[0], x.shape.c, x.shape.h, x.shape.w} ||
           x.dims == Dims{x.dims[0], x.shape.c};
  }

  Translation by_channels() {
    if (type_ == "Gemm" || type_ == "MatMul") return dense();
    if (type_ == "BatchNormalization") return batch_norm();
    if (type_ == "Slice") return slice();
    if (type_ == "Split") return split();
    if (type_ == "PRelu") {
      const bool shared = parameter(1).size() == 1;
      return one(PRelu{shared}, {shared ? parameter(1).reshaped({1}) : by_channel(parameter(1))});
    }
    if (type_ == "Softmax") {
      require(own_axis(opset_ < 13 ? 1 : -1) == 1 && (opset_ >= 13 || in_.shape.area() == 1),
              "it is not across the channels");
      return one(Softmax{});
    }
    if (in_.dims.size() == 4) return by_pixels();
    throw NotUnderstood(fmt::format("its type '{}' is not supported on a matrix", type_));
  }

  Translation by_pixels() {
    if (type_ == "Conv" || type_ == "ConvTranspose") return convolution();
    if (type_ == "MaxPool" || type_ == "AveragePool") return pooling();
    if (type_ == "GlobalMaxPool" || type_ == "GlobalAveragePool")
      return one(Pooling{pooling_kind(), {}, true});
    if (type_ == "ReduceMax" || type_ == "ReduceMean") return reduction();
    if (type_ == "Pad") return pad();
    if (type_ == "Resize") return resize();
    if (type_ == "Gather") return pick_channel();
    if (type_ != "LRN") throw NotUnderstood(fmt::format("its type '{}' is not supported", type_));
    const int size = small(integer_of(node_, "size", 0));
    require(size % 2 == 1, "its size is even");
    return one(Lrn{size, real_of(node_, "alpha", 1e-4F), real_of(node_, "beta", 0.75F),
                   real_of(node_, "bias", 1)});
  }

  bool has_input(int index) const {
    return index < node_.input_size() && !node_.input(index).empty();
  }

  Tensor parameter(int index) const {
    if (!has_input(index)) refuse("it lacks its input {}", index);
    Tensor tensor = constants_.weights(node_.input(index));
    if (!all_finite(tensor.values()))
      refuse("its weights '{}' contain NaN or infinity", node_.input(index));
    return tensor;
  }

  float scalar(const char* attribute, int index, float otherwise) const {
    const std::optional<Constant> given = constants_.input(node_, index);
    require(!given || given->values.size() == 1, "it needs a single number");
    return given ? static_cast<float>(given->values[0]) : real_of(node_, attribute, otherwise);
  }

  int own_axis(int64_t otherwise) const {
    return axis_among(integer_of(node_, "axis", otherwise), in_.dims.size());
  }

  /// A constant that broadcasts along the channels alone.
  Tensor by_channel(const Tensor& tensor) const {
    const size_t after = in_.dims.size() - 1;
    require(has_plain_axes(in_) && tensor.size() == in_.shape.c && tensor.dims().size() >= after &&
                tensor.dims().size() <= in_.dims.size() &&
                tensor.dims()[tensor.dims().size() - after] == in_.shape.c,
            "its constant is not one number for each channel");
    return tensor.reshaped({in_.shape.c});
  }

  Translation with_constant() const {
    require(node_.input_size() == 2, "it mixes several values with constants");
    const bool leading = constants_.has(node_.input(0));
    const Tensor given = constants_.weights(node_.input(leading ? 0 : 1));
    require(all_finite(given.values()), "its constant is not finite");  // As in a mask.
    require(!leading || type_ != "Div", "it divides by a value");
    const bool single = given.size() == 1 && given.dims().size() <= in_.dims.size();
    if (type_ == "Max" || type_ == "Min") {
      require(single, "it needs a single number");
      return ramp(type_ == "Max" ? Ramp{.low = given.data()[0]} : Ramp{.high = given.data()[0]});
    }
    Tensor constant = single ? given : by_channel(given);
    if (type_ == "Div") {
      for (float& value : constant.mutable_values()) value = 1 / value;
      require(all_finite(constant.values()), "it divides by zero");
    }
    const bool multiplies = type_ == "Mul" || type_ == "Div";
    const float sign = type_ == "Sub" ? -1 : 1;
    const Tensor factor = multiplies ? constant : Tensor(constant.dims(), leading ? sign : 1);
    const Tensor offset =
        multiplies ? Tensor(constant.dims()) : times(constant, leading ? 1 : sign);
    if (single) return ramp({factor.data()[0], offset.data()[0]});
    return multiplies ? one(Scale{}, {factor}) : one(Scale{true}, {factor, offset});
  }

  Translation between_values() const {
    require(type_ != "Div" && type_ != "Min", "it is supported only with a constant");
    if (operands_.size() == 1) return {};
    const auto alike = [&](const Operand& x) { return x.dims == in_.dims && x.shape == in_.shape; };
    if (std::all_of(operands_.begin(), operands_.end(), alike)) {
      if (type_ == "Mul") return one(Eltwise{Eltwise::Kind::product, {}});
      if (type_ == "Max") return one(Eltwise{Eltwise::Kind::max, {}});
      return one(type_ == "Sub" ? Eltwise{Eltwise::Kind::sum, {1, -1}} : Eltwise{});
    }
    const bool swapped = in_.shape.area() == 1;
    const Operand& x = operands_[swapped ? 1 : 0];
    const Operand& factors = operands_[swapped ? 0 : 1];
    require(type_ == "Mul" && operands_.size() == 2 && has_plain_axes(x) && x.dims.size() == 4 &&
                factors.dims == Dims{x.dims[0], x.shape.c, 1, 1},
            "it broadcasts other than by channel");
    return {{{Gate{}}}, x.dims, swapped};
  }

  Translation concat() const {
    require(std::ssize(operands_) == node_.input_size() && own_axis(1) == 1 &&
                std::all_of(operands_.begin(), operands_.end(), has_plain_axes),
            "it is not of values along the channels");
    return one(Concat{});
  }

  Translation reshape() const {
    const Dims dims = constants_.reshaped(node_, in_.dims);
    require(dims.size() > 1 && dims[0] == in_.dims[0], "it changes the batch");
    if (dims == Dims{dims[0], in_.shape.size()} || dims == Dims{dims[0], in_.shape.size(), 1, 1})
      return {{{Flatten{}}}, dims};
    require(type_ == "Squeeze" || type_ == "Unsqueeze", "it does other than flatten");
    return {{}, dims};
  }

  Window window(const Dims& kernel) const {
    const Dims strides = integers_of(node_, "strides", {1, 1});
    const Dims dilations = integers_of(node_, "dilations", {1, 1});
    const Dims pads = pads_automatically(node_) ? Dims(4) : integers_of(node_, "pads", Dims(4));
    const std::string automatic = text_of(node_, "auto_pad", "NOTSET");
    require(kernel.size() == 2 && strides.size() == 2 && dilations.size() == 2 && pads.size() == 4,
            "it has other than two spatial axes");
    const auto along = [&](int i, int64_t input) {
      WindowAxis axis{small(kernel[i]), small(strides[i]), small(pads[i]), small(dilations[i])};
      int end = small(pads[i + 2]);
      if (automatic.starts_with("SAME") && axis.stride > 0) {
        const int64_t start = type_ == "ConvTranspose"
                                  ? -axis.stride
                                  : (input - 1) / axis.stride * axis.stride - input;
        const int needed = small(start + int64_t{axis.dilation} * (axis.size - 1) + 1);
        require(needed >= (type_ == "ConvTranspose" ? 0 : -1),
                "its automatic padding is negative, and runtimes disagree about that");
        const int total = std::max(needed, 0);
        axis.pad = (total + (automatic == "SAME_LOWER" ? 1 : 0)) / 2;
        end = total - axis.pad;
      }
      axis.extra_pad = end - axis.pad;
      return axis;
    };
    return {along(0, in_.shape.h), along(1, in_.shape.w)};
  }

  Translation convolution() const {
    std::vector<Tensor> parameters{parameter(1)};
    if (has_input(2)) parameters.push_back(parameter(2));
    const Dims dims = parameters[0].dims();
    require(dims.size() == 4, "it has other than two spatial axes");
    const int groups = small(integer_of(node_, "group", 1));
    Window slid = window({dims[2], dims[3]});
    if (type_ == "Conv")
      return one(Convolution{small(dims[0]), slid, groups, has_input(2)}, parameters);
    const Dims more = integers_of(node_, "output_padding", {0, 0});
    require(more.size() == 2 && find_attribute(node_, "output_shape") == nullptr,
            "it gives an output shape");
    require(more == Dims{0, 0} || !pads_automatically(node_),
            "it has both automatic and output padding");
    slid.y.extra_pad -= small(more[0]);
    slid.x.extra_pad -= small(more[1]);
    require(std::min(slid.y.end_pad(), slid.x.end_pad()) >= 0,
            "its output padding is beyond its pads");
    return one(Deconvolution{small(dims[1] * groups), slid, groups, has_input(2)}, parameters);
  }

  Translation dense() const {
    require(in_.dims.size() == 2 && parameter(1).dims().size() == 2 &&
                integer_of(node_, "transA", 0) == 0,
            "it is not a dense layer");
    const Tensor weight =
        integer_of(node_, "transB", 0) != 0 ? parameter(1) : transposed(parameter(1));
    const int outputs = small(weight.dims()[0]);
    std::vector<Tensor> parameters{times(weight, real_of(node_, "alpha", 1))};
    if (has_input(2)) {
      const Tensor bias = times(parameter(2), real_of(node_, "beta", 1));
      require(bias.size() == 1 || (bias.size() == outputs && bias.dims().back() == outputs),
              "its bias is not one number for each output");
      parameters.push_back(bias.size() == 1 ? Tensor({outputs}, bias.data()[0])
                                            : bias.reshaped({outputs}));
    }
    return one(Dense{outputs, has_input(2)}, parameters);
  }

  Translation batch_norm() const {
    require(integer_of(node_, "training_mode", 0) == 0, "it is in training mode");
    return {{{BatchNorm{real_of(node_, "epsilon", 1e-5F), 0.999F, true},
              {parameter(3), parameter(4), Tensor({1}, 1.0F)}},
             {Scale{true}, {parameter(1), parameter(2)}}}};
  }

  Pooling::Kind pooling_kind() const {
    return type_.find("Max") != std::string::npos ? Pooling::Kind::max : Pooling::Kind::average;
  }

  Translation pooling() const {
    Pooling op{pooling_kind(), window(integers_of(node_, "kernel_shape")), false,
               integer_of(node_, "ceil_mode", 0) != 0 &&
                   !text_of(node_, "auto_pad", "").starts_with("SAME"),
               integer_of(node_, "count_include_pad", 0) != 0};
    for (const WindowAxis& axis : {op.window.y, op.window.x}) {
      require(axis.dilation == 1, "it is dilated");
      // There, a last window may lie wholly outside the input, and runtimes disagree about it.
      require(!op.round_up || (axis.stride <= axis.size && axis.extra_pad <= 0),
              "it rounds up over gaps or uneven pads");
    }
    return one(op);
  }

  Translation reduction() const {
    Dims axes = constants_.list(node_, "axes", 1);
    for (int64_t& axis : axes) axis = axis_among(axis, 4);
    require(axes == Dims{2, 3} || axes == Dims{3, 2}, "it is not over the rows and columns");
    return {{{Pooling{pooling_kind(), {}, true}}},
            integer_of(node_, "keepdims", 1) != 0 ? Dims{} : Dims{in_.dims[0], in_.shape.c}};
  }

  Translation pad() const {
    const Dims pads = constants_.list(node_, "pads", 1);
    const Dims axes = has_input(3) ? constants_.list(node_, "axes", 3) : Dims{0, 1, 2, 3};
    const std::string mode = text_of(node_, "mode", "constant");
    require(pads.size() == 2 * axes.size() && mode != "wrap" && scalar("value", 2, 0) == 0,
            "it pads other than with zeros, a reflection or the edge");
    Pad op{.mode = mode == "constant" ? Pad::Mode::zero
                   : mode == "edge"   ? Pad::Mode::edge
                                      : Pad::Mode::reflect};
    for (size_t i = 0; i < axes.size(); ++i) {
      if (pads[i] == 0 && pads[i + axes.size()] == 0) continue;
      const int axis = past_batch(axis_among(axes[i], 4));
      op.before[axis] = small(pads[i]);
      op.after[axis] = small(pads[i + axes.size()]);
    }
    return one(op);
  }

  static int past_batch(int axis) {
    require(axis > 0, "it changes the batch");
    return axis - 1;
  }

  Translation slice() const {
    Slice op;
    for (const auto& [axis, begin, end, step] : constants_.slice_steps(node_, in_.dims.size())) {
      if (begin == 0 && end == INT32_MAX && step == 1) continue;
      require(step > 0, "it reverses its input");
      op.axes[past_batch(axis)] = {begin, end, step};
    }
    return one(op);
  }

  Translation split() const {
    const int axis = own_axis(0);
    Dims sizes = constants_.list(node_, "split", 1);
    if (sizes.empty())
      sizes.assign(node_.output_size(), (in_.dims[axis] - 1) / node_.output_size() + 1);
    require(std::ssize(sizes) == node_.output_size(), "its sizes do not match its outputs");
    Translation parts;
    int begin = 0;
    for (const int64_t size : sizes) {
      Slice op;
      op.axes[past_batch(axis)] = {begin, small(int64_t{begin} + small(size))};
      begin += small(size);
      parts.steps.push_back({op});
    }
    return parts;
  }

  Translation pick_channel() const {
    const std::optional<Constant> index = constants_.input(node_, 1);
    require(own_axis(0) == 1 && index && index->values.size() == 1 && index->dims.size() <= 1,
            "it picks other than one channel");
    const int channel = axis_among(index->integers()[0], in_.shape.c);
    return {{{Slice{{{{channel, channel + 1}}}}}},
            index->dims.empty() ? Dims{in_.dims[0], in_.shape.h, in_.shape.w} : Dims{}};
  }

  Translation resize() const {
    using enum Resize::Mode;
    static const std::map<std::string, Resize::Mode> kModes{{"linear", linear},
                                                            {"floor", floor},
                                                            {"ceil", ceil},
                                                            {"round_prefer_floor", nearest_down},
                                                            {"round_prefer_ceil", nearest_up}};
    static const std::map<std::string, Resize::Grid> kGrids{
        {"half_pixel", Resize::Grid::edges},
        {"pytorch_half_pixel", Resize::Grid::edges},
        {"asymmetric", Resize::Grid::starts},
        {"align_corners", Resize::Grid::corners}};
    std::string mode = text_of(node_, "mode", "nearest");
    if (mode == "nearest") mode = text_of(node_, "nearest_mode", "round_prefer_floor");
    const std::string grid = text_of(node_, "coordinate_transformation_mode", "half_pixel");
    require(kModes.contains(mode) && kGrids.contains(grid) &&
                integer_of(node_, "antialias", 0) == 0 &&
                text_of(node_, "keep_aspect_ratio_policy", "stretch") == "stretch" &&
                integers_of(node_, "axes", {0, 1, 2, 3}) == Dims{0, 1, 2, 3},
            "it is neither plain nearest nor plain linear");
    Resize op{kModes.at(mode), kGrids.at(grid)};
    const std::optional<Constant> given = constants_.input(node_, has_input(3) ? 3 : 2);
    require(given && given->values.size() == 4, "it has neither scales nor sizes");
    const Dims whole = given->integers();
    require(has_input(3) ? whole[0] == in_.dims[0] && whole[1] == in_.dims[1]
                         : given->values[0] == 1 && given->values[1] == 1,
            "it resizes the batch or the channels");
    if (has_input(3)) {
      op.size = {small(whole[2]), small(whole[3])};
    } else {
      op.scale = {static_cast<float>(given->values[2]), static_cast<float>(given->values[3])};
    }
    // Only there does PyTorch's grid differ: it takes the first pixel, not the middle one.
    const auto collapses = [&](int axis, int input) {
      return input > 1 &&
             (has_input(3) ? op.size[axis] == 1 : op.scale[axis] * static_cast<float>(input) < 2);
    };
    require(
        grid != "pytorch_half_pixel" || !(collapses(0, in_.shape.h) || collapses(1, in_.shape.w)),
        "it shrinks an axis to one pixel");
    return one(op);
  }

  const NodeProto& node_;
  const std::string& type_;
  const std::vector<Operand>& operands_;
  const Operand& in_;
  Constants& constants_;
  int opset_;
};

}  // namespace

Translation translate(const NodeProto& node, const std::vector<Operand>& operands,
                      Constants& constants, int opset) {
  return Translator(node, operands, constants, opset).run();
}

}  // namespace prune::onnx
