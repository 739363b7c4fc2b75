#include "proto/caffe/layers.h"

#include <algorithm>
#include <array>

#include "runtime/error.h"
#include "runtime/graph/graph.h"

namespace prune::caffe {
namespace {

using Repeated = google::protobuf::RepeatedField<uint32_t>;

struct Pair {
  int y;
  int x;
};

Pair make_pair(uint32_t y, uint32_t x) { return {static_cast<int>(y), static_cast<int>(x)}; }

Pair spread(const Repeated& values, int otherwise) {
  return values.empty() ? Pair{otherwise, otherwise}
                        : make_pair(values[0], values[values.size() - 1]);
}

Window make_window(Pair size, Pair stride, Pair pad, Pair dilation) {
  return {{size.y, stride.y, pad.y, dilation.y}, {size.x, stride.x, pad.x, dilation.x}};
}

bool may_multiply(const Layer& layer) {
  constexpr std::array kWithout{"AbsVal",  "ArgMax",     "BatchReindex", "Bias",
                                "BNLL",    "Concat",     "Crop",         "DetectionOutput",
                                "ELU",     "Exp",        "Filter",       "Flatten",
                                "Log",     "MVN",        "Normalize",    "Permute",
                                "Pooling", "Power",      "PriorBox",     "Reduction",
                                "Reshape", "ROIPooling", "Scale",        "Slice",
                                "Softmax", "Split",      "SPP",          "Threshold",
                                "Tile"};
  return !contains(kWithout, layer.type());
}

Opaque unsupported(const Layer& layer, const std::string& what) {
  return {layer.type(), fmt::format("{} with {} is not supported", layer.type(), what),
          may_multiply(layer)};
}

Operator to_convolution(const Layer& layer) {
  const auto& p = layer.convolution_param();
  if (p.axis() != 1 ||
      std::max({p.kernel_size_size(), p.stride_size(), p.pad_size(), p.dilation_size()}) > 2) {
    return unsupported(layer, "other than two spatial axes");
  }
  if (layer.bottom_size() > 1) return unsupported(layer, "several inputs");
  const auto either = [](const char* name, const Repeated& both, bool by_axis, Pair axes,
                         int otherwise) {
    if (by_axis && !both.empty()) refuse("it gives its {} both by axis and for all axes", name);
    return by_axis ? axes : spread(both, otherwise);
  };
  const Pair size = either("kernel", p.kernel_size(), p.has_kernel_h() || p.has_kernel_w(),
                           make_pair(p.kernel_h(), p.kernel_w()), 0);
  if (size.y == 0 || size.x == 0) refuse("it needs kernel_size, or kernel_h and kernel_w");
  const Pair stride = either("stride", p.stride(), p.has_stride_h() || p.has_stride_w(),
                             make_pair(p.stride_h(), p.stride_w()), 1);
  const Pair pad =
      either("pad", p.pad(), p.has_pad_h() || p.has_pad_w(), make_pair(p.pad_h(), p.pad_w()), 0);
  const Convolution op{static_cast<int>(p.num_output()),
                       make_window(size, stride, pad, spread(p.dilation(), 1)),
                       static_cast<int>(p.group()), p.bias_term()};
  if (layer.type() == "Deconvolution")
    return Deconvolution{op.outputs, op.window, op.groups, op.bias};
  return op;
}

Operator to_pooling(const Layer& layer) {
  using Settings = schema::PoolingParameter;
  const Settings& p = layer.pooling_param();
  if (p.pool() == Settings::STOCHASTIC) return unsupported(layer, "STOCHASTIC");
  if (layer.top_size() > 1) return unsupported(layer, "a mask output");
  const auto require_one_form = [](const char* name, bool both, bool y, bool x) {
    if (y != x || (both && y))
      refuse("it must give its {} either for all axes, or for each of the two", name);
  };
  require_one_form("kernel", p.has_kernel_size(), p.has_kernel_h(), p.has_kernel_w());
  require_one_form("stride", p.has_stride(), p.has_stride_h(), p.has_stride_w());
  require_one_form("pad", p.has_pad(), p.has_pad_h(), p.has_pad_w());
  const Pair size = p.has_kernel_h() ? make_pair(p.kernel_h(), p.kernel_w())
                                     : make_pair(p.kernel_size(), p.kernel_size());
  const Pair stride =
      p.has_stride_h() ? make_pair(p.stride_h(), p.stride_w()) : make_pair(p.stride(), p.stride());
  const Pair pad = p.has_pad_h() ? make_pair(p.pad_h(), p.pad_w()) : make_pair(p.pad(), p.pad());
  return Pooling{p.pool() == Settings::MAX ? Pooling::Kind::max : Pooling::Kind::average,
                 make_window(size, stride, pad, {1, 1}), p.global_pooling(),
                 p.round_mode() == Settings::CEIL && p.ceil_mode()};
}

Operator to_eltwise(const Layer& layer) {
  const auto& p = layer.eltwise_param();
  if (p.operation() == schema::EltwiseParameter::SUM)
    return Eltwise{Eltwise::Kind::sum, {p.coeff().begin(), p.coeff().end()}};
  return Eltwise{
      p.operation() == schema::EltwiseParameter::MAX ? Eltwise::Kind::max : Eltwise::Kind::product,
      {}};
}

Operator to_slice(const Layer& layer, int top) {
  const auto& p = layer.slice_param();
  const int64_t axis = p.has_slice_dim() ? int64_t{p.slice_dim()} : p.axis();
  if (axis < 1 || axis > 3) return unsupported(layer, "an axis other than 1, 2 or 3");
  Slice slice;
  Slice::Range& range = slice.axes[axis - 1];
  if (p.slice_point().empty()) {
    range = {.begin = top, .parts = layer.top_size()};
    return slice;
  }
  if (p.slice_point_size() + 1 != layer.top_size())
    refuse("it needs one top more than it has slice points");
  if (top > 0) range.begin = static_cast<int>(p.slice_point(top - 1));
  if (top < p.slice_point_size()) range.end = static_cast<int>(p.slice_point(top));
  return slice;
}

Operator to_crop(const Layer& layer) {
  const auto& p = layer.crop_param();
  const int axis = p.axis() < 0 ? p.axis() + 4 : p.axis();
  if (axis < 1 || axis > 3) return unsupported(layer, "an axis other than 1, 2 or 3");
  if (p.offset_size() > 1 && p.offset_size() != 4 - axis)
    refuse("it needs one offset, or one for each axis");
  Crop crop{axis - 1};
  for (int i = 0; i < 4 - axis && !p.offset().empty(); ++i)
    crop.offsets[axis - 1 + i] = static_cast<int>(p.offset(p.offset_size() > 1 ? i : 0));
  return crop;
}

Operator to_flatten(const Layer& layer) {
  const auto& p = layer.reshape_param();
  const Dims dims(p.shape().dim().begin(), p.shape().dim().end());
  if (p.axis() == 0 && p.num_axes() == -1 && (dims == Dims{0, -1} || dims == Dims{0, -1, 1, 1}))
    return Flatten{};
  return unsupported(layer, "a shape other than 0, -1");
}

bool meets(const schema::NetState& state, schema::Phase phase, const schema::NetStateRule& rule) {
  const auto staged = [&](const std::string& stage) { return contains(state.stage(), stage); };
  return (!rule.has_phase() || rule.phase() == phase) &&
         (!rule.has_min_level() || state.level() >= rule.min_level()) &&
         (!rule.has_max_level() || state.level() <= rule.max_level()) &&
         std::all_of(rule.stage().begin(), rule.stage().end(), staged) &&
         std::none_of(rule.not_stage().begin(), rule.not_stage().end(), staged);
}

}  // namespace

void set_window(const Window& window, schema::ConvolutionParameter& p) {
  p.clear_kernel_size();
  p.clear_stride();
  p.clear_pad();
  p.clear_dilation();
  // The per-axis fields are the ones that every Caffe and every importer reads.
  p.set_kernel_h(window.y.size);
  p.set_kernel_w(window.x.size);
  p.set_stride_h(window.y.stride);
  p.set_stride_w(window.x.stride);
  p.set_pad_h(window.y.pad);
  p.set_pad_w(window.x.pad);
  if (window.y.dilation > 1 || window.x.dilation > 1) {
    p.add_dilation(window.y.dilation);
    p.add_dilation(window.x.dilation);
  }
}

Role role_of(const Layer& layer) {
  const std::string& type = layer.type();
  if (type == "Input" || type.ends_with("Data") || layer.bottom().empty()) return Role::source;
  const bool sink =
      type.ends_with("Loss") || type == "Accuracy" || type == "Silence" || type == "HDF5Output";
  return sink ? Role::sink : Role::compute;
}

bool is_active(const Net& net, const Layer& layer, schema::Phase phase) {
  const auto met = [&](const schema::NetStateRule& rule) {
    return meets(net.state(), phase, rule);
  };
  return layer.include().empty() ? std::none_of(layer.exclude().begin(), layer.exclude().end(), met)
                                 : std::any_of(layer.include().begin(), layer.include().end(), met);
}

Operator to_operator(const Layer& layer, int top) {
  const std::string& type = layer.type();
  const auto on_channels = [&](bool holds, const Operator& op) -> Operator {
    return holds ? op : unsupported(layer, "an axis other than the channels");
  };
  if (type == "Convolution" || type == "Deconvolution") return to_convolution(layer);
  if (type == "Slice") return to_slice(layer, top);
  if (type == "Crop") return to_crop(layer);
  if (type == "Reshape") return to_flatten(layer);
  if (type == "Clip")
    return Activation{
        Activation::Kind::ramp, 0, {1, 0, layer.clip_param().min(), layer.clip_param().max()}};
  if (type == "ReLU6") return Activation{Activation::Kind::ramp, 0, {1, 0, 0, 6}};
  if (type == "Power") {
    const auto& p = layer.power_param();
    if (p.power() != 1) return unsupported(layer, "a power other than 1");
    return Activation{Activation::Kind::ramp, 0, {p.scale(), p.shift()}};
  }
  if (type == "Pooling") return to_pooling(layer);
  if (type == "Eltwise") return to_eltwise(layer);
  if (type == "ReLU")
    return Activation{Activation::Kind::relu, layer.relu_param().negative_slope()};
  if (type == "Sigmoid") return Activation{Activation::Kind::sigmoid};
  if (type == "TanH") return Activation{Activation::Kind::tanh};
  if (type == "PReLU") return PRelu{layer.prelu_param().channel_shared()};
  // A layer's own phase overrides the network's.
  const bool always_testing = layer.has_phase() && layer.phase() == schema::TEST;
  if (type == "Dropout") return Dropout{always_testing ? 0 : layer.dropout_param().dropout_ratio()};
  if (type == "Softmax") return on_channels(layer.softmax_param().axis() == 1, Softmax{});
  if (type == "InnerProduct") {
    const auto& p = layer.inner_product_param();
    return on_channels(p.axis() == 1, Dense{static_cast<int>(p.num_output()), p.bias_term()});
  }
  if (type == "BatchNorm") {
    const auto& p = layer.batch_norm_param();
    return BatchNorm{p.eps(), p.moving_average_fraction(),
                     p.has_use_global_stats() ? p.use_global_stats() : always_testing};
  }
  if (type == "Scale") {
    const auto& p = layer.scale_param();
    if (layer.bottom_size() > 1 && p.axis() == 0 && !p.bias_term()) return Gate{};
    if (layer.bottom_size() > 1)
      return unsupported(layer, "two inputs, and a bias or an axis other than 0");
    return on_channels(p.axis() == 1 && p.num_axes() == 1, Scale{p.bias_term()});
  }
  if (type == "LRN") {
    const auto& p = layer.lrn_param();
    const bool across = p.norm_region() == schema::LRNParameter::ACROSS_CHANNELS;
    // Within a channel, Caffe ignores k.
    return Lrn{static_cast<int>(p.local_size()), p.alpha(), p.beta(), across ? p.k() : 1, across};
  }
  if (type == "Concat")
    return on_channels(layer.concat_param().axis() == 1 && layer.concat_param().concat_dim() == 1,
                       Concat{});
  if (type == "Flatten")
    return on_channels(layer.flatten_param().axis() == 1 && layer.flatten_param().end_axis() == -1,
                       Flatten{});
  return Opaque{type, fmt::format("its type '{}' is not supported", type), may_multiply(layer)};
}

bool is_transposed(const Node& node) {
  return node.is<Dense>() && from_source<Layer>(node.source).inner_product_param().transpose();
}

void update_settings(const Operator& op, Layer& layer) {
  if (const auto* convolution = std::get_if<Convolution>(&op)) {
    const Operator before = to_operator(layer);
    auto& p = *layer.mutable_convolution_param();
    if (std::get<Convolution>(before).window != convolution->window)
      set_window(convolution->window, p);
    p.set_num_output(convolution->outputs);
    if (p.bias_term() != convolution->bias) p.set_bias_term(convolution->bias);
    if (static_cast<int>(p.group()) != convolution->groups) p.set_group(convolution->groups);
  } else if (const auto* dense = std::get_if<Dense>(&op)) {
    auto& p = *layer.mutable_inner_product_param();
    p.set_num_output(dense->outputs);
    if (p.bias_term() != dense->bias) p.set_bias_term(dense->bias);
  } else if (const auto* pooling = std::get_if<Pooling>(&op);
             pooling != nullptr && pooling->global && !layer.pooling_param().global_pooling()) {
    const auto kind = layer.pooling_param().pool();
    layer.clear_pooling_param();
    layer.mutable_pooling_param()->set_pool(kind);
    layer.mutable_pooling_param()->set_global_pooling(true);
  }
}

}  // namespace prune::caffe
