#include "proto/caffe/translation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "proto/caffe/layers.h"
#include "proto/caffe/net_graph.h"
#include "proto/text.h"
#include "runtime/error.h"
#include "runtime/graph/resampling.h"
#include "runtime/graph/shapes.h"

namespace prune::caffe {
namespace {

/// Writes layers that each read the blob before, and gives the last one the node's names.
class Translator {
 public:
  explicit Translator(const Graph& graph) : graph_(graph), blobs_(graph.values.size()) {
    for (const Value& value : graph.values) taken_.insert(value.name);
    for (const Node& node : graph.nodes) taken_.insert(node.name);
    net_.set_name(graph.name);
    silence_.set_name(fresh_name("silence"));
    silence_.set_type("Silence");
  }

  Graph run() && {
    for (const ValueId input : graph_.inputs) add_input(graph_.values[input], blobs_[input]);
    for (const Node& node : graph_.nodes) {
      naming(
          fmt::format("layer '{}' ({}) cannot be written for Caffe", node.name, type_name(node.op)),
          [&] { translate(node); });
    }
    for (const ValueId output : graph_.outputs) {
      const Value& value = graph_.values[output];
      if (value.form && !value.form->is_in_order(value.shape))
        refuse("'{}' is transposed on its way out, and Caffe has no layer for that", value.name);
    }
    // Caffe takes any blob that nothing reads for an output.
    for (const Node& node : graph_.nodes) {
      if (!graph_.is_output(node.output()) && graph_.consumers(node.output()).empty())
        silence_.add_bottom(blobs_[node.output()].name);
    }
    if (!silence_.bottom().empty()) *net_.add_layer() = silence_;
    Graph result = build_graph(net_, Phase::test);
    for (Node& node : result.nodes) node.parameters = parameters_[node.name];
    infer_shapes(result);
    return result;
  }

  void operator()(const Convolution& op) {
    // Caffe pads both ends alike, so pad by whole strides more, and cut off what that adds.
    Convolution even = op;
    std::array<int, 2> added{};
    for (const auto& [axis, count] :
         {std::pair{&even.window.y, &added[0]}, {&even.window.x, &added[1]}}) {
      *count = (std::max(std::exchange(axis->extra_pad, 0), 0) + axis->stride - 1) / axis->stride;
      axis->pad += *count * axis->stride;
    }
    set_convolution(weighted("Convolution"), even);
    cut_to_output(even, added);
  }

  void operator()(const Deconvolution& op) {
    Deconvolution even = op;
    for (WindowAxis* axis : {&even.window.y, &even.window.x})
      axis->pad += std::min(std::exchange(axis->extra_pad, 0), 0);
    set_convolution(weighted("Deconvolution"), {op.outputs, even.window, op.groups, op.bias});
    cut_to_output(even, {op.window.y.pad - even.window.y.pad, op.window.x.pad - even.window.x.pad});
  }

  void operator()(const Dense& op) {
    auto& p = *weighted("InnerProduct").mutable_inner_product_param();
    p.set_num_output(op.outputs);
    p.set_bias_term(op.bias);
    blob_.is_matrix = true;
  }

  void operator()(const Pooling& op) {
    const auto& [y, x] = op.window;
    const bool padded = y.pad + x.pad > 0;
    const bool divides_alike = op.counts_padding ? op.window.is_symmetric() : !padded;
    if (op.kind == Pooling::Kind::average && !op.global && !divides_alike)
      refuse("Caffe's average counts its padding, at both ends alike");
    const Pooling rounded_up{
        op.kind, {{y.size, y.stride, y.pad}, {x.size, x.stride, x.pad}}, op.global};
    pool(rounded_up);
    cut_to_output(rounded_up, {});
  }

  void operator()(const Activation& op) {
    using enum Activation::Kind;
    if (op.kind == ramp) return clamp(op.ramp);
    if (op.kind == hard_swish) {
      clamp(Ramp::hard_sigmoid());
      Layer& layer = add("Eltwise");
      layer.add_bottom(blobs_[node_->input()].name);
      return layer.mutable_eltwise_param()->set_operation(schema::EltwiseParameter::PROD);
    }
    Layer& layer = add(type_name(op));
    if (op.negative_slope != 0) layer.mutable_relu_param()->set_negative_slope(op.negative_slope);
  }

  void operator()(const PRelu& op) {
    weighted("PReLU").mutable_prelu_param()->set_channel_shared(op.shared);
  }
  void operator()(const BatchNorm& op) {
    weighted("BatchNorm").mutable_batch_norm_param()->set_eps(op.epsilon);
  }
  void operator()(const Scale& op) {
    weighted("Scale").mutable_scale_param()->set_bias_term(op.bias);
  }
  void operator()(const Dropout& op) {
    add("Dropout").mutable_dropout_param()->set_dropout_ratio(op.ratio);
  }
  void operator()(const Softmax& op) {
    if (op != Softmax{}) refuse("only a plain softmax across the channels can");
    add("Softmax");
  }
  void operator()(const Concat& op) {
    if (op != Concat{}) refuse("only a concatenation of channels can");
    join("Concat");
  }

  void operator()(const Lrn& op) {
    auto& p = *add("LRN").mutable_lrn_param();
    p.set_local_size(op.size);
    p.set_alpha(op.alpha);
    p.set_beta(op.beta);
    p.set_k(op.k);
    if (!op.across_channels) p.set_norm_region(schema::LRNParameter::WITHIN_CHANNEL);
  }

  void operator()(const Eltwise& op) {
    using Stored = schema::EltwiseParameter;
    Stored& p = *join("Eltwise").mutable_eltwise_param();
    p.set_operation(std::array{Stored::SUM, Stored::PROD, Stored::MAX}[static_cast<int>(op.kind)]);
    p.mutable_coeff()->Add(op.coefficients.begin(), op.coefficients.end());
  }

  void operator()(const Flatten&) {
    add("Flatten");
    blob_.is_matrix = true;
  }

  void operator()(const Gate&) {
    const std::string factors = reshaped(blobs_[node_->inputs[1]], true).name;
    Layer& layer = add("Scale");
    layer.add_bottom(factors);
    layer.mutable_scale_param()->set_axis(0);
  }

  void operator()(const Pad& op) {
    const int channels = input_shape().c;
    if (op.mode != Pad::Mode::zero || op.before != std::array{op.before[0], 0, 0} ||
        op.after != std::array{op.after[0], 0, 0} || std::min(op.before[0], op.after[0]) < 0)
      refuse("Caffe can add only channels of zeros");
    const Blob input = blob_;
    std::vector<std::string> parts;
    for (int left : {op.before[0], -1, op.after[0]}) {
      if (left < 0) parts.push_back(input.name);
      for (; left > 0; left -= channels) {
        blob_ = input;
        cut(0, 0, std::min(left, channels), channels);
        affine(0, 0);
        parts.push_back(blob_.name);
      }
    }
    add("Concat").mutable_bottom()->Assign(parts.begin(), parts.end());
  }

  void operator()(const Slice& op) {
    std::array<Slice::Range, 3> ranges;
    std::array<int, 3> extents = extents_of(input_shape());
    for (int axis = 0; axis < 3; ++axis) {
      ranges[axis] = resolved(op.axes[axis], extents[axis]);
      // Up to the last one taken, so that pooling has nothing to round.
      const int count = (extents_of(output_shape())[axis] - 1) * ranges[axis].step + 1;
      cut(axis, ranges[axis].begin, count, extents[axis]);
    }
    if (ranges[0].step > 1) refuse("Caffe cannot step over channels");
    if (ranges[1].step > 1 || ranges[2].step > 1)
      pool({Pooling::Kind::max, {{1, ranges[1].step}, {1, ranges[2].step}}});
  }

  void operator()(const Crop& op) {
    for (int axis = 0; axis < 3; ++axis)
      cut(axis, op.offsets[axis], extents_of(output_shape())[axis],
          extents_of(input_shape())[axis]);
  }

  void operator()(const Resize&) { refuse("Caffe has no layer that resizes"); }
  void operator()(const Opaque& op) { refuse("{}", op.reason); }
  template <class Op>
  void operator()(const Op&) {
    refuse("Caffe has no such layer");
  }

 private:
  struct Blob {
    std::string name;
    bool is_matrix = false;
  };

  const Shape& input_shape() const { return graph_.shape(node_->input()); }
  const Shape& output_shape() const { return graph_.shape(node_->output()); }

  std::string fresh_name(const std::string& stem) {
    std::string name = stem;
    for (int number = 2; !taken_.insert(name).second; ++number)
      name = fmt::format("{}_{}", stem, number);
    return name;
  }

  void add_input(const Value& input, Blob& blob) {
    if (!input.shape.known()) refuse("the shape of the input '{}' is unknown", input.name);
    Layer& layer = *net_.add_layer();
    layer.set_name(blob.name = input.name);
    layer.set_type("Input");
    layer.add_top(input.name);
    auto& shape = *layer.mutable_input_param()->add_shape();
    for (const int dim : {1, input.shape.c, input.shape.h, input.shape.w}) shape.add_dim(dim);
  }

  void translate(const Node& node) {
    node_ = &node;
    blob_ = blobs_[node.input()];
    if (node.is<Convolution>() || node.is<Deconvolution>() || node.is<Pooling>() ||
        node.is<Lrn>() || node.is<Gate>())
      blob_ = reshaped(blob_, false);
    const int before = net_.layer_size();
    std::visit(*this, node.op);
    if (net_.layer_size() == before) affine(1, 0);
    Layer& last = *net_.mutable_layer()->rbegin();
    if (node.parameters.empty()) last.set_name(node.name);
    std::string& top =
        *std::find(last.mutable_top()->begin(), last.mutable_top()->end(), blob_.name);
    blob_.name = top = graph_.values[node.output()].name;
    blobs_[node.output()] = blob_;
  }

  Layer& add(const std::string& type) {
    Layer& layer = *net_.add_layer();
    layer.set_type(type);
    layer.add_bottom(blob_.name);
    layer.add_top(blob_.name = fresh_name(node_->name + "/" + lower_case(type)));
    layer.set_name(blob_.name);
    return layer;
  }

  Layer& weighted(const std::string& type) {
    Layer& layer = add(type);
    layer.set_name(node_->name);
    parameters_[node_->name] = node_->parameters;
    return layer;
  }

  Layer& join(const std::string& type) {
    std::vector<std::string> bottoms;
    bottoms.reserve(node_->inputs.size());
    for (const ValueId value : node_->inputs)
      bottoms.push_back(reshaped(blobs_[value], blob_.is_matrix).name);
    Layer& layer = add(type);
    layer.mutable_bottom()->Assign(bottoms.begin(), bottoms.end());
    return layer;
  }

  Blob reshaped(Blob blob, bool as_matrix) {
    if (blob.is_matrix == as_matrix) return blob;
    const Blob current = std::exchange(blob_, std::move(blob));
    auto& shape = *add("Reshape").mutable_reshape_param()->mutable_shape();
    for (const int64_t dim : as_matrix ? Dims{0, -1} : Dims{0, -1, 1, 1}) shape.add_dim(dim);
    return {std::exchange(blob_, current).name, as_matrix};
  }

  static void set_convolution(Layer& layer, const Convolution& op) {
    auto& p = *layer.mutable_convolution_param();
    p.set_num_output(op.outputs);
    p.set_bias_term(op.bias);
    if (op.groups > 1) p.set_group(op.groups);
    set_window(op.window, p);
  }

  void pool(const Pooling& op) {
    auto& p = *add("Pooling").mutable_pooling_param();
    p.set_pool(op.kind == Pooling::Kind::max ? schema::PoolingParameter::MAX
                                             : schema::PoolingParameter::AVE);
    if (op.global) return p.set_global_pooling(true);
    p.set_kernel_h(op.window.y.size);
    p.set_kernel_w(op.window.x.size);
    p.set_stride_h(op.window.y.stride);
    p.set_stride_w(op.window.x.stride);
    p.set_pad_h(op.window.y.pad);
    p.set_pad_w(op.window.x.pad);
  }

  /// Keeps `count` of the `extent` values along an axis.
  void cut(int axis, int first, int count, int extent) {
    if (first + count > extent) refuse("Caffe cannot pad its far end alone");
    if (count == extent) return;
    Layer& layer = add("Slice");
    layer.clear_top();
    layer.mutable_slice_param()->set_axis(axis + 1);
    const auto discard = [&](int point) {
      layer.mutable_slice_param()->add_slice_point(point);
      silence_.add_bottom(*layer.add_top() = fresh_name(node_->name + "/unused"));
    };
    if (first > 0) discard(first);
    layer.add_top(blob_.name);
    if (first + count < extent) discard(first + count);
  }

  /// After `op`, which gives the node's output from `first` on, and perhaps more.
  void cut_to_output(const Operator& op, std::array<int, 2> first) {
    Graph alone;
    const ValueId output = alone.append(node_->name, op, {alone.add_value("", input_shape())});
    cut(1, first[0], output_shape().h, alone.shape(output).h);
    cut(2, first[1], output_shape().w, alone.shape(output).w);
  }

  void affine(float slope, float offset) {
    auto& p = *add("Power").mutable_power_param();
    p.set_scale(slope);
    p.set_shift(offset);
  }

  /// max(y, low) = y + relu(low - y), and min(y, high) = y - relu(y - high). These forms leave y
  /// exact between the bounds, however far off those are.
  void clamp(const Ramp& ramp) {
    if (ramp.slope != 1 || ramp.offset != 0) affine(ramp.slope, ramp.offset);
    const auto take_back = [&](float sign, float bound) {
      if (std::isinf(bound)) return;
      const std::string whole = blob_.name;
      affine(sign, -sign * bound);
      add("ReLU");
      Layer& layer = add("Eltwise");
      layer.add_bottom(whole);
      for (const float coefficient : {-sign, 1.0F})
        layer.mutable_eltwise_param()->add_coeff(coefficient);
    };
    if (ramp.low == 0) add("ReLU");
    if (ramp.low != 0) take_back(-1, ramp.low);
    take_back(1, ramp.high);
  }

  const Graph& graph_;
  Net net_;
  Layer silence_;
  std::set<std::string> taken_;
  std::map<std::string, std::vector<Parameter>> parameters_;
  std::vector<Blob> blobs_;  ///< By value.
  const Node* node_ = nullptr;
  Blob blob_;
};

}  // namespace

Graph translated(const Graph& graph) { return Translator(graph).run(); }

}  // namespace prune::caffe
