// Exporters order and group the same terms in many ways, so a function is known by its values.
#include "runtime/kernels/spelled_functions.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/kernels/functions.h"

namespace prune {
namespace {

namespace body = kernels::body;

/// The far ones show any clipping.
constexpr std::array kPoints{-1e10F, -40.0F, -5.3F, -3.1F, -2.7F, -1.9F, -1.2F,
                             -0.7F,  -0.3F,  -0.1F, 0.1F,  0.4F,  0.8F,  1.3F,
                             2.1F,   2.8F,   3.2F,  5.9F,  40.0F, 1e10F};
using Samples = std::array<float, kPoints.size()>;

/// None for a node of any other kind.
std::optional<float> value_of(const Operator& op, float a, float b) {
  if (const auto* function = std::get_if<Function>(&op)) return body::Apply{{}, *function}(a);
  if (const auto* join = std::get_if<Eltwise>(&op)) {
    if (join->kind == Eltwise::Kind::max) return std::nullopt;
    return join->kind == Eltwise::Kind::product
               ? a * b
               : join->coefficient(0) * a + join->coefficient(1) * b;
  }
  const auto* activation = std::get_if<Activation>(&op);
  if (activation == nullptr || activation->kind == Activation::Kind::relu) return std::nullopt;
  if (activation->kind == Activation::Kind::ramp) return body::Clamp{activation->ramp}(a);
  if (activation->kind == Activation::Kind::hard_swish) return body::HardSwish{}(a);
  return body::Squash{activation->kind}(a);
}

std::optional<Operator> known_function(const Samples& samples) {
  using enum Function::Kind;
  for (const Operator& op :
       std::initializer_list<Operator>{Function{swish}, Function{gelu}, Function{gelu_tanh},
                                       Function{mish}, Activation{Activation::Kind::hard_swish}}) {
    if (std::ranges::equal(kPoints, samples, [&](float x, float y) {
          const float known = *value_of(op, x, 0);
          return std::abs(known - y) <= 2e-6F * (1 + std::abs(known));
        }))
      return op;
  }
  return std::nullopt;
}

}  // namespace

std::optional<SpelledFunction> spelled_function_at(const Graph& graph, int first,
                                                   const std::vector<std::vector<int>>& readers,
                                                   const std::function<bool(ValueId)>& wanted) {
  constexpr size_t kMostNodes = 12;
  const ValueId x = graph.nodes[first].input();
  std::map<ValueId, Samples> samples{{x, kPoints}};
  std::vector<int> nodes;
  const auto is_closed = [&](int index) {
    const ValueId value = graph.nodes[index].output();
    return !wanted(value) &&
           std::ranges::all_of(readers[value], [&](int reader) { return contains(nodes, reader); });
  };
  std::optional<SpelledFunction> longest;
  std::set<int> next{first};
  next.insert(std::ranges::upper_bound(readers[x], first), readers[x].end());
  while (!next.empty() && nodes.size() < kMostNodes) {
    const int index = next.extract(next.begin()).value();
    const Node& node = graph.nodes[index];
    if (node.inputs.size() > 2 || !samples.contains(node.inputs.front()) ||
        !samples.contains(node.inputs.back()) || !value_of(node.op, 0, 0)) {
      if (index == first) break;
      continue;
    }
    Samples& result = samples[node.output()];
    for (size_t i = 0; i < kPoints.size(); ++i)
      result[i] =
          *value_of(node.op, samples[node.inputs.front()][i], samples[node.inputs.back()][i]);
    next.insert(readers[node.output()].begin(), readers[node.output()].end());
    nodes.push_back(index);
    if (nodes.size() < 2 || !std::all_of(nodes.begin(), nodes.end() - 1, is_closed)) continue;
    if (const std::optional<Operator> op = known_function(result)) longest = {*op, nodes};
  }
  return longest;
}

}  // namespace prune
