#include "proto/onnx/inputs.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune::onnx {
namespace {

/// A model from TensorFlow takes NHWC, perhaps scales it, and transposes it.
bool is_transposed_first(const schema::GraphProto& graph, std::string name) {
  static const std::set<std::string> kKeepAxes{"Identity", "Cast", "Add", "Sub", "Mul", "Div"};
  constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps; ++step) {
    const auto reads = [&](const NodeProto& node) {
      return node.op_type() != "Shape" && contains(node.input(), name);
    };
    const auto first = std::ranges::find_if(graph.node(), reads);
    if (std::count_if(first, graph.node().end(), reads) != 1 || first->output_size() != 1) break;
    if (!kKeepAxes.contains(first->op_type()))
      return first->op_type() == "Transpose" && integers_of(*first, "perm") == Dims{0, 3, 1, 2};
    name = first->output(0);
  }
  return false;
}

}  // namespace

Shape DeclaredInput::shape() const {
  Dims all = dims;
  if (all.size() == 3) all.insert(all.begin() + 1, 1);
  if (all.size() == 5) all = {all[0], all[1] * all[2], all[3], all[4]};
  all.resize(4, 1);
  const int64_t size = element_count({all.begin() + 1, all.end()});
  if (size == 0 || all[1] > INT32_MAX) return {};
  return {static_cast<int>(all[1]), static_cast<int>(all[2]), static_cast<int>(all[3])};
}

Form DeclaredInput::form(int64_t batch, const Shape& shape) const {
  const auto [c, h, w] = shape;
  const int64_t planes = dims.size() == 5 ? std::max<int64_t>(dims[1], 1) : 1;
  const std::array<Dims, 5> by_rank{Dims{batch},
                                    {batch, c},
                                    {batch, c * h, w},
                                    {batch, c, h, w},
                                    {batch, planes, c / planes, h, w}};
  const std::optional<Form> form =
      Form::channels_first(batch, shape).reshaped(by_rank[dims.size() - 1]);
  if (!form)
    refuse("its input is {}, not {}", dims.size() < 3 ? "a vector" : to_string(dims),
           to_string(shape));
  return channels_last ? form->transposed({0, 2, 3, 1}) : *form;
}

std::vector<DeclaredInput> declared_inputs(const schema::GraphProto& graph) {
  std::set<std::string> stored;
  for (const TensorProto& tensor : graph.initializer()) stored.insert(tensor.name());
  std::vector<DeclaredInput> inputs;
  for (const auto& declared : graph.input()) {
    if (stored.contains(declared.name())) continue;
    if (std::ssize(inputs) == kMaxLayers) refuse("it is over the limit of {} inputs", kMaxLayers);
    const auto& tensor = declared.type().tensor_type();
    DeclaredInput input{declared.name(), tensor.elem_type(), {}};
    for (const auto& dim : tensor.shape().dim())
      input.dims.push_back(std::clamp<int64_t>(dim.dim_value(), 0, INT32_MAX));
    input.channels_last = input.dims.size() == 4 && is_transposed_first(graph, input.name);
    if (input.channels_last)
      std::rotate(input.dims.begin() + 1, input.dims.end() - 1, input.dims.end());
    inputs.push_back(std::move(input));
  }
  return inputs;
}

bool may_multiply(const NodeProto& node) {
  const auto names = [&](const char* part) {
    return node.op_type().find(part) != std::string::npos;
  };
  const auto has_subgraph = [](const schema::AttributeProto& attribute) {
    return attribute.has_g();
  };
  return !is_standard_domain(node.domain()) ||
         std::ranges::any_of(node.attribute(), has_subgraph) ||
         std::ranges::any_of(
             std::array{"Conv", "Gemm", "MatMul", "Einsum", "Attention", "LSTM", "GRU", "RNN"},
             names);
}

std::set<std::string> names_before_products(const schema::GraphProto& graph) {
  std::set<std::string> names;
  for (auto node = graph.node().rbegin(); node != graph.node().rend(); ++node) {
    const bool leads_there = std::ranges::any_of(
        node->output(), [&](const std::string& name) { return names.contains(name); });
    if (node->op_type() == "Shape" || !(leads_there || may_multiply(*node))) continue;
    for (const std::string& name : names_read_by(*node)) names.insert(name);
  }
  return names;
}

}  // namespace prune::onnx
