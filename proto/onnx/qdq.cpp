#include "proto/onnx/qdq.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"

namespace prune::onnx {
namespace {

constexpr const char* kQuantise = "QuantizeLinear";
constexpr const char* kDequantise = "DequantizeLinear";

int integer_type_of(const NodeProto& node, const std::optional<Constant>& zero) {
  const auto named = static_cast<int>(integer_of(node, "output_dtype", 0));
  return zero ? zero->type : named != 0 && node.op_type() == kQuantise ? named : TensorProto::UINT8;
}

class Folder {
 public:
  explicit Folder(schema::ModelProto& model)
      : graph_(*model.mutable_graph()), constants_(graph_, opset_of(model)) {
    for (const TensorProto& tensor : graph_.initializer()) stored_[tensor.name()] = &tensor;
  }

  void run() && {
    std::set<std::string> folded;
    for (NodeProto& node : *graph_.mutable_node()) {
      if (node.output().empty()) continue;
      try {
        if (add(node)) folded.insert(node.output(0));
      } catch (const NotUnderstood& cause) {
        refuse("layer '{}' is quantised in a way that we cannot read: {}", name_of(node),
               cause.what());
      }
    }
    auto& nodes = *graph_.mutable_node();
    nodes.erase(std::remove_if(nodes.begin(), nodes.end(),
                               [&](const NodeProto& node) {
                                 return node.output_size() > 0 && folded.contains(node.output(0));
                               }),
                nodes.end());
    for (TensorProto& tensor : floats_) graph_.add_initializer()->Swap(&tensor);
  }

 private:
  /// Returns whether the node is now a constant.
  bool add(NodeProto& node) {
    const std::string& type = node.op_type();
    if (type == "Constant" ||
        (type == "Identity" && node.input_size() == 1 && constants_.has(node.input(0))) ||
        (type == "Cast" && node.input_size() == 1 && constants_.has(node.input(0)))) {
      constants_.fold(node);
      return false;
    }
    if (type != kQuantise && type != kDequantise) {
      for (const std::string& name : node.input())
        require(!quantisers_.contains(name),
                "it works on integers, and only a DequantizeLinear may");
      if (node.input_size() > 1 && scales_.contains(node.input(1)))
        note_scales(node, scales_.at(node.input(1)));
      return false;
    }
    require(node.input_size() > 1 && integer_of(node, "block_size", 0) == 0,
            "it has no scale, or scales by blocks");
    if (type == kQuantise) {
      quantisers_[node.output(0)] = &node;
      if (!constants_.has(node.input(0))) levels_in(node, constants_);
      return constants_.has(node.input(0));
    }
    const NodeProto* first =
        quantisers_.contains(node.input(0)) ? quantisers_.at(node.input(0)) : nullptr;
    const std::string& origin = (first != nullptr ? *first : node).input(0);
    if (constants_.has(origin)) {
      fold_constant(origin, first, node);
      return true;
    }
    require(first != nullptr, "no QuantizeLinear gives its input");
    const auto steps = [&](const NodeProto& one) {
      const Quantise levels = levels_in(one, constants_);
      return std::pair{levels.scale, levels.zero_point};
    };
    require(steps(*first) == steps(node), "it has another scale than its QuantizeLinear");
    node = make_node("Identity", {node.input(0)}, node.output(0));
    return false;
  }

  static void note_scales(NodeProto& layer, const std::vector<double>& scales) {
    if (!contains(std::array{"Conv", "Gemm", "MatMul"}, layer.op_type())) return;
    schema::AttributeProto& note = *layer.add_attribute();
    note.set_name(kScalesAttribute);
    note.set_type(schema::AttributeProto::FLOATS);
    for (const double scale : scales) note.add_floats(static_cast<float>(scale));
  }

  /// Weights are too many to count among the values that a model may compute.
  Tensor numbers(const std::string& name) {
    const TensorProto* stored = stored_.contains(name) ? stored_.at(name) : nullptr;
    if (stored == nullptr || stored->data_type() != TensorProto::INT8 || !stored->has_raw_data())
      return constants_.numbers(name);
    const Dims dims(stored->dims().begin(), stored->dims().end());
    require(std::ranges::all_of(dims, [](int64_t extent) { return extent > 0; }) &&
                element_count(dims) == std::ssize(stored->raw_data()),
            "its weights do not fill their shape");
    const auto* bytes = reinterpret_cast<const int8_t*>(stored->raw_data().data());
    return {dims, {bytes, bytes + stored->raw_data().size()}};
  }

  /// Calls change(value, scale, zero point) with those that the node has for each value.
  template <class Change>
  void apply(const NodeProto& node, Tensor& tensor, Change change) const {
    const std::vector<double> scales = constants_.at(node.input(1)).values;
    const std::optional<Constant> zero = constants_.input(node, 2);
    require(!scales.empty() && (!zero || zero->values.size() == scales.size()),
            "its scales and zero points differ in number");
    int64_t stride = 1;
    if (scales.size() > 1) {
      const Dims& dims = tensor.dims();
      const int axis = axis_among(integer_of(node, "axis", 1), dims.size());
      require(dims[axis] == std::ssize(scales), "its scales do not fit their axis");
      stride = element_count({dims.begin() + axis + 1, dims.end()});
    }
    const std::span<float> values = tensor.mutable_values();
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const int64_t own = i / stride % std::ssize(scales);
      change(values[i], static_cast<float>(scales[own]),
             zero ? static_cast<float>(zero->values[own]) : 0);
    }
  }

  void fold_constant(const std::string& origin, const NodeProto* quantiser, const NodeProto& node) {
    Tensor tensor = numbers(origin);
    if (quantiser != nullptr) {
      const int type = integer_type_of(*quantiser, constants_.input(*quantiser, 2));
      require(type == TensorProto::INT8 || type == TensorProto::UINT8, "it has other than 8 bits");
      const float lowest = type == TensorProto::INT8 ? -128 : 0;
      apply(*quantiser, tensor, [&](float& x, float scale, float zero) {
        x = std::clamp(std::nearbyint(x / scale) + zero, lowest, lowest + 255);
      });
    }
    apply(node, tensor, [](float& x, float scale, float zero) { x = (x - zero) * scale; });
    bytes_ += tensor.values().size_bytes();
    require(bytes_ <= kMaxWeightBytes, "its weights are over the limit");
    TensorProto& made = floats_.emplace_back();
    made.set_name(node.output(0));
    made.set_data_type(TensorProto::FLOAT);
    made.mutable_dims()->Add(tensor.dims().begin(), tensor.dims().end());
    made.set_raw_data(tensor.data(), tensor.values().size_bytes());
    scales_[node.output(0)] = constants_.at(node.input(1)).values;
  }

  schema::GraphProto& graph_;
  Constants constants_;
  std::map<std::string, const TensorProto*> stored_;
  // By output.
  std::map<std::string, const NodeProto*> quantisers_;
  std::map<std::string, std::vector<double>> scales_;
  std::vector<TensorProto> floats_;
  uint64_t bytes_ = 0;
};

/// Replaces a node at the graph's edge by a Transpose, and declares that edge as bytes.
void make_bare(NodeProto& node, schema::ValueInfoProto& edge, const Dims& order) {
  node = make_node("Transpose", {node.input(0)}, node.output(0));
  set_integers(node, "perm", order);
  auto& type = *edge.mutable_type()->mutable_tensor_type();
  type.set_elem_type(TensorProto::UINT8);
  auto& dims = *type.mutable_shape()->mutable_dim();
  dims.SwapElements(1, 2);
  dims.SwapElements(2, 3);
}

}  // namespace

void fold_dequantisers(schema::ModelProto& model) {
  bool is_quantised = false;
  for (const NodeProto& node : model.graph().node()) {
    const std::string& type = node.op_type();
    is_quantised = is_quantised || type == kQuantise || type == kDequantise;
    if (type == "DynamicQuantizeLinear" || type.starts_with("QLinear") ||
        type.ends_with("Integer") || type == "MatMulNBits")
      refuse(
          "it is already quantised ('{}' is a {}), and not in the QDQ form that we can read: give "
          "the float model that it was made from",
          name_of(node), type);
  }
  if (is_quantised) Folder(model).run();
}

Quantise levels_in(const NodeProto& node, const Constants& constants) {
  const std::optional<Constant> scale = constants.input(node, 1);
  const std::optional<Constant> zero = constants.input(node, 2);
  require(scale && scale->values.size() == 1 && (!zero || zero->values.size() == 1),
          "it has a scale for each channel of its input");
  require(scale->values[0] > 0 && std::isnormal(static_cast<float>(scale->values[0])),
          "its scale is not above zero");
  const int type = integer_type_of(node, zero);
  require(type == TensorProto::INT8 || type == TensorProto::UINT8, "it has other than 8 bits");
  return {static_cast<float>(scale->values[0]),
          zero ? static_cast<int>(std::clamp(zero->values[0], -128.0, 255.0)) : 0,
          type == TensorProto::INT8};
}

void take_scales(NodeProto& source, Node& layer) {
  const schema::AttributeProto* note = find_attribute(source, kScalesAttribute);
  if (note == nullptr || !layer.is_linear()) return;
  const int64_t outputs = layer.weight().dims()[0];
  const int64_t inputs = layer.weight().size() / outputs;
  for (int output = 0; output < outputs; ++output) {
    // Weights around a zero point may need more steps than a signed byte has.
    float scale = std::max(note->floats(output % note->floats_size()), 1e-30F);
    for (const float value : layer.weight().values().subspan(output * inputs, inputs))
      scale = std::abs(value) > 128.5F * scale ? std::abs(value) / 127 : scale;
    layer.parameters[0].scales.push_back(scale);
  }
  remove_attribute(source, kScalesAttribute);
}

void strip_conversions(schema::GraphProto& graph) {
  for (NodeProto& node : *graph.mutable_node()) {
    const bool enters = node.op_type() == kQuantise;
    if (!enters && node.op_type() != kDequantise) continue;
    for (auto& edge : enters ? *graph.mutable_input() : *graph.mutable_output()) {
      if (edge.name() == (enters ? node.input(0) : node.output(0)) &&
          edge.type().tensor_type().shape().dim_size() == 4)
        make_bare(node, edge, enters ? Dims{0, 3, 1, 2} : Dims{0, 2, 3, 1});
    }
  }
}

}  // namespace prune::onnx
