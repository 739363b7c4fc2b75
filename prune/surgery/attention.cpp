#include "prune/surgery/attention.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

const Node* node_behind(const Graph& graph, ValueId value) {
  const int index = graph.producer(value);
  return index < 0 ? nullptr : &graph.nodes[index];
}

/// Goes back from a softmax to the product of queries and keys, through factors and masks.
std::optional<AttentionBlock> spelled_out(const Graph& graph, const Node& softmax) {
  float scale = 1;
  for (const Node* node = node_behind(graph, softmax.input()); node != nullptr;
       node = node_behind(graph, node->input())) {
    if (node->is<MatrixProduct>())
      return {
          {node->inputs[0], node->inputs[1], false, scale, node->output(), softmax.output(), -1}};
    const auto* op = node->as<Activation>();
    if (op != nullptr && op->kind == Activation::Kind::ramp && std::isinf(op->ramp.low)) {
      scale *= op->ramp.slope;
    } else if (!node->is<Quantise>() && !node->is<Eltwise>() && !node->is<Arithmetic>()) {
      break;
    }
  }
  return std::nullopt;
}

/// The first sum of what comes of a node with something that came before it. -1 if there is none.
ValueId residual_sum_after(const Graph& graph, int index) {
  std::set<ValueId> reached{graph.nodes[index].output()};
  for (const Node& node : std::span(graph.nodes).subspan(index + 1)) {
    const auto is_reached = [&](ValueId value) { return reached.contains(value); };
    if (node.is<Literal>() || std::ranges::none_of(node.inputs, is_reached)) continue;
    if (!is_runnable(graph, node)) break;
    if (node.is<Eltwise>() && node.as<Eltwise>()->kind == Eltwise::Kind::sum &&
        !std::ranges::all_of(node.inputs, is_reached))
      return node.output();
    reached.insert(node.output());
  }
  return -1;
}

}  // namespace

std::vector<AttentionBlock> find_attention(const Graph& graph) {
  std::vector<AttentionBlock> blocks;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    std::optional<AttentionBlock> block;
    if (const auto* op = node.as<Attention>())
      block = {node.inputs[0], node.inputs[1], true, op->scale, node.output(), node.output(), -1};
    if (node.op == Operator(Softmax{kColumns})) block = spelled_out(graph, node);
    if (block) block->sum = residual_sum_after(graph, index);
    if (!block || block->sum < 0) continue;
    const Shape& list = graph.shape(block->sum);
    const Shape& keys = graph.shape(block->keys);
    if (list.h == 1 && graph.shape(block->queries).h == list.w &&
        (block->is_fused ? keys.h : keys.w) == list.w)
      blocks.push_back(*block);
  }
  return blocks;
}

bool has_attention(const Graph& graph) {
  const auto is_product = [](const Node& node) { return node.is<MatrixProduct>(); };
  return std::ranges::any_of(graph.nodes, &Node::is<Attention>) ||
         std::any_of(std::ranges::find_if(graph.nodes, is_product), graph.nodes.end(),
                     [](const Node& node) { return node.is<Softmax>(); });
}

}  // namespace prune
