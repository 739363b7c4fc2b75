// Operators with weights or windows, matrix products, and norms.

#include <algorithm>
#include <cmath>

#include "proto/onnx/translation.h"

namespace prune::onnx {
namespace {

Tensor times(Tensor tensor, float factor) {
  if (factor == 1) return tensor;
  for (float& value : tensor.mutable_values()) value *= factor;
  return tensor;
}

void give_map(Translation& t, Operand y) {
  y.form = Form::channels_first(t.batch, y.shape, y.rank());
  t.give(y);
}

/// A signal is a map of one row.
Window window_of(const Translation& t, const Operand& x, const Dims& kernel) {
  const size_t count = x.rank() - 2;
  const Dims strides = integers_of(t.node, "strides", Dims(count, 1));
  const Dims dilations = integers_of(t.node, "dilations", Dims(count, 1));
  const Dims pads =
      pads_automatically(t.node) ? Dims(2 * count) : integers_of(t.node, "pads", Dims(2 * count));
  const std::string automatic = text_of(t.node, "auto_pad", "NOTSET");
  require(kernel.size() == count && strides.size() == count && dilations.size() == count &&
              pads.size() == 2 * count,
          "its window does not match its input");
  const auto along = [&](size_t i, int64_t input) {
    WindowAxis axis{small(kernel[i]), small(strides[i]), small(pads[i]), small(dilations[i])};
    int end = small(pads[i + count]);
    if (automatic.starts_with("SAME") && axis.stride > 0) {
      const bool spreads = t.type == "ConvTranspose";
      const int64_t start =
          spreads ? -axis.stride : (input - 1) / axis.stride * axis.stride - input;
      const int needed = small(start + int64_t{axis.dilation} * (axis.size - 1) + 1);
      require(needed >= (spreads ? 0 : -1),
              "its automatic padding is negative, and runtimes disagree about that");
      const int total = std::max(needed, 0);
      axis.pad = (total + (automatic == "SAME_LOWER" ? 1 : 0)) / 2;
      end = total - axis.pad;
    }
    axis.extra_pad = end - axis.pad;
    return axis;
  };
  return {count == 2 ? along(0, x.shape.h) : WindowAxis{}, along(count - 1, x.shape.w)};
}

void convolution(Translation& t) {
  const Operand x = t.as_map();
  std::vector<Tensor> parameters{t.parameter(1)};
  if (t.has_input(2)) parameters.push_back(t.parameter(2));
  const Dims dims = parameters[0].dims();
  require(dims.size() == x.rank(), "its window does not match its input");
  const int groups = small(integer_of(t.node, "group", 1));
  Window window = window_of(t, x, {dims.begin() + 2, dims.end()});
  parameters[0] = parameters[0].reshaped({dims[0], dims[1], window.y.size, window.x.size});
  if (t.type == "Conv")
    return give_map(
        t, t.add(Convolution{small(dims[0]), window, groups, t.has_input(2)}, {x}, parameters));
  const Dims none(x.rank() - 2);
  const Dims more = integers_of(t.node, "output_padding", none);
  require(more.size() == none.size() && find_attribute(t.node, "output_shape") == nullptr,
          "it gives an output shape");
  require(more == none || !pads_automatically(t.node), "it has both automatic and output padding");
  if (more.size() == 2) window.y.extra_pad -= small(more[0]);
  window.x.extra_pad -= small(more.back());
  require(std::min(window.y.end_pad(), window.x.end_pad()) >= 0,
          "its output padding is beyond its pads");
  give_map(t, t.add(Deconvolution{small(dims[1] * groups), window, groups, t.has_input(2)}, {x},
                    parameters));
}

void pooling(Translation& t) {
  const Operand x = t.as_map();
  const Pooling op{t.type == "MaxPool" ? Pooling::Kind::max : Pooling::Kind::average,
                   window_of(t, x, integers_of(t.node, "kernel_shape")), false,
                   integer_of(t.node, "ceil_mode", 0) != 0 &&
                       !text_of(t.node, "auto_pad", "").starts_with("SAME"),
                   integer_of(t.node, "count_include_pad", 0) != 0};
  for (const WindowAxis& axis : {op.window.y, op.window.x}) {
    require(axis.dilation == 1, "it is dilated");
    // There, a last window may lie wholly outside the input, and runtimes disagree about it.
    require(!op.round_up || (axis.stride <= axis.size && axis.extra_pad <= 0),
            "it rounds up over gaps or uneven pads");
  }
  give_map(t, t.add(op, {x}));
}

void dense(Translation& t) {
  const int last = axis_among(-1, t.view(0).rank());
  require(t.parameter(1).dims().size() == 2 && integer_of(t.node, "transA", 0) == 0,
          "it is not a dense layer");
  const Operand x = t.with_channels({last});
  const Tensor weight = integer_of(t.node, "transB", 0) != 0
                            ? t.parameter(1)
                            : t.constants.transposed_weights(t.node.input(1));
  const int outputs = small(weight.dims()[0]);
  std::vector<Tensor> parameters{times(weight, real_of(t.node, "alpha", 1))};
  if (t.has_input(2)) {
    const Tensor bias = times(t.parameter(2), real_of(t.node, "beta", 1));
    require(bias.size() == 1 || (bias.size() == outputs && bias.dims().back() == outputs),
            "its bias is not one number for each output");
    parameters.push_back(bias.size() == 1 ? Tensor({outputs}, bias.data()[0])
                                          : bias.reshaped({outputs}));
  }
  Operator op = Dense{outputs, t.has_input(2)};
  if (x.shape.area() > 1) {
    op = Convolution{outputs, {}, 1, t.has_input(2), true};
    parameters[0] = parameters[0].reshaped({outputs, weight.dims()[1], 1, 1});
  }
  Operand y = t.add(op, {x}, parameters);
  y.form = y.form.with_axis(last, kChannels, outputs);
  t.give(y);
}

/// The leading axes, such as the heads of attention, become the channels.
void matrix_product(Translation& t) {
  const auto dims_of = [&](int i) {
    return t.is_value(i) ? extents_per_image(t.value(i).form)
                         : t.constants.weights(t.node.input(i)).dims();
  };
  require(t.has_input(0) && t.has_input(1), "it lacks an input");
  if (!t.is_value(1) && dims_of(1).size() == 2) return dense(t);
  const std::array<Dims, 2> dims{dims_of(0), dims_of(1)};
  require(dims[0].size() > 1 && dims[1].size() > 1, "it multiplies by a vector");
  const int rank = static_cast<int>(std::max(dims[0].size(), dims[1].size()));
  const Placement placement{first_indices(rank - 2), {rank - 2}, {rank - 1}};
  const int own = t.is_value(0) ? 0 : 1;
  std::vector<Operand> inputs(2);
  const Operand& x = inputs[own] = t.placed(own, placement, rank);
  Dims other = extents_per_image(x.form);
  std::copy(dims[1 - own].end() - 2, dims[1 - own].end(), other.end() - 2);
  const bool both = t.is_value(1 - own);
  inputs[1 - own] =
      both ? t.placed(1 - own, placement, rank) : t.literal(1 - own, placement, other);
  const int images = x.form.axis_along(kImages);
  require(images < rank - 2, "it works across the batch");
  require(both ? std::equal(x.form.axes.begin(), x.form.axes.end() - 2, inputs[1].form.axes.begin())
               : images < rank - std::ssize(dims[1 - own]) || images < 0 ||
                     dims[1 - own][images - rank + dims[1 - own].size()] == 1,
          "it broadcasts one matrix over several");
  Operand y = t.add(MatrixProduct{}, inputs);
  y.form = x.form.with_axis(rank - 2, kRows, y.shape.h).with_axis(rank - 1, kColumns, y.shape.w);
  y.type = x.type;
  t.give(y);
}

void attention(Translation& t) {
  const auto is_plain = [](const schema::AttributeProto& one) {
    return one.name() == "scale" ||
           (one.i() == 0 && one.f() == 0 && !one.name().ends_with("window_size"));
  };
  require(t.node.input_size() <= 4 && std::ranges::all_of(t.node.attribute(), is_plain),
          "it has more than a scale and a mask");
  const Placement placement{{{1}, {2}, {3}}};
  std::vector<Operand> inputs;
  for (int i = 0; i < 3; ++i) {
    require(t.view(i).rank() == 4, "its heads are not apart");
    require(t.view(i).form.axes[0] == merged({{kImages, t.batch}}),
            "its first axis is not the batch");
    inputs.push_back(t.placed(i, placement));
    require(inputs.back().shape.c == inputs[0].shape.c, "its heads share their keys");
  }
  if (t.has_input(3)) {
    require(is_floating(t.is_value(3) ? t.view(3).type : t.constants.type_of(t.node.input(3))),
            "its mask is of truths");
    inputs.push_back(t.placed(3, placement, 4));
    require(inputs[3].shape.w == inputs[1].shape.h, "its mask is shorter than its keys");
  }
  const auto depth = static_cast<float>(inputs[0].shape.w);
  Operand y = t.add(Attention{real_of(t.node, "scale", 1 / std::sqrt(depth))}, inputs);
  y.form = Form::channels_first(t.batch, y.shape);
  t.give(y);
}

void batch_norm(Translation& t) {
  require(integer_of(t.node, "training_mode", 0) == 0, "it is in training mode");
  require(integer_of(t.node, "spatial", 1) == 1, "it has statistics for each pixel");
  const Operand normal = t.add(BatchNorm{real_of(t.node, "epsilon", 1e-5F), 0.999F, true},
                               {t.with_channels({axis_among(1, t.view(0).rank())})},
                               {t.parameter(3), t.parameter(4), Tensor({1}, 1.0F)});
  t.give(t.add(Scale{true}, {normal}, {t.parameter(1), t.parameter(2)}));
}

/// `repeat` is for one number to each group of channels.
std::vector<Tensor> factor_and_bias(const Translation& t, int channels, int repeat) {
  std::vector<Tensor> parameters{t.parameter(1),
                                 t.has_input(2) ? t.parameter(2) : Tensor({channels / repeat})};
  std::vector<int> groups = first_indices(channels);
  for (int& group : groups) group /= repeat;
  for (Tensor& tensor : parameters) {
    require(tensor.size() * repeat == channels, "its constant is not one number for each channel");
    tensor = tensor.reshaped({tensor.size()}).gather(0, groups);
  }
  return parameters;
}

void layer_norm(Translation& t) {
  const size_t rank = t.view(0).rank();
  const Operand x = t.with_channels(axes_from(t.own_axis(-1, rank), rank));
  t.give(t.add(
      Norm{Norm::Kind::layer, 1, real_of(t.node, "epsilon", 1e-5F), t.type == "LayerNormalization"},
      {x}, factor_and_bias(t, x.shape.c, 1)));
}

void group_norm(Translation& t) {
  require(t.view(0).rank() > 2 && t.view(0).form.axes[0] == merged({{kImages, t.batch}}),
          "its first axis is not the batch");
  const Operand x = t.with_channels({1});
  const int groups = small(integer_of(t.node, "num_groups", x.shape.c));
  require(groups > 0 && x.shape.c % groups == 0, "its groups do not divide its channels");
  const int size = x.shape.c / groups;
  t.give(t.add(Norm{Norm::Kind::group, size, real_of(t.node, "epsilon", 1e-5F)}, {x},
               factor_and_bias(t, x.shape.c, t.opset < 21 ? size : 1)));
}

void softmax(Translation& t) {
  Operand x = t.value(0);
  // An early one covers every axis from its own to the last.
  const int first = t.own_axis(t.opset < 13 ? 1 : -1, x.rank());
  Axes axes = t.opset < 13 ? axes_from(first, x.rank()) : Axes{first};
  std::erase_if(axes, [&](int axis) { return axis != first && x.form.axes[axis].empty(); });
  int place = kChannels;
  if (axes != Axes{x.form.axis_that_is(kChannels, x.shape)}) {
    const Placement placement = placement_for(x, extents_per_image(x.form), {axes});
    x = t.placed(0, placement);
    place = place_of(placement, first);
  }
  t.give(t.add(Softmax{place, t.type == "LogSoftmax"}, {x}));
}

void lrn(Translation& t) {
  const int size = small(integer_of(t.node, "size", 0));
  require(size % 2 == 1, "its size is even");
  t.give(t.add(Lrn{size, real_of(t.node, "alpha", 1e-4F), real_of(t.node, "beta", 0.75F),
                   real_of(t.node, "bias", 1)},
               {t.as_map()}));
}

void dropout(Translation& t) {
  require(t.scalar("training_mode", 2, 0) == 0, "it is in training mode, and so random");
  t.give(t.add(Dropout{t.scalar("ratio", 1, 0.5F)}, {t.value(0)}));
}

}  // namespace

Translators layer_translators() {
  return {{"Conv", convolution},
          {"ConvTranspose", convolution},
          {"MaxPool", pooling},
          {"AveragePool", pooling},
          {"Gemm", dense},
          {"MatMul", matrix_product},
          {"Attention", attention},
          {"BatchNormalization", batch_norm},
          {"LayerNormalization", layer_norm},
          {"RMSNormalization", layer_norm},
          {"InstanceNormalization", group_norm},
          {"GroupNormalization", group_norm},
          {"Softmax", softmax},
          {"LogSoftmax", softmax},
          {"LRN", lrn},
          {"Dropout", dropout}};
}

}  // namespace prune::onnx
