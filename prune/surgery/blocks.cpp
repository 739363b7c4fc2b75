#include "prune/surgery/blocks.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// The nodes that make `branch` from `input` alone, and that only `sum` needs. Empty if it is not
/// so.
std::set<int> branch_nodes(const Graph& graph, ValueId input, ValueId branch, int sum) {
  const int first = graph.producer(input);
  std::set<int> nodes;
  for (std::vector<ValueId> open{branch}; !open.empty();) {
    const ValueId value = open.back();
    open.pop_back();
    if (value == input) continue;
    const int index = graph.producer(value);
    if (index <= first) return {};
    if (nodes.insert(index).second)
      std::ranges::copy(graph.nodes[index].inputs, std::back_inserter(open));
  }
  for (const int index : nodes) {
    const Node& node = graph.nodes[index];
    const auto is_inside = [&](int reader) { return reader == sum || nodes.contains(reader); };
    if (!is_runnable(graph, node) || graph.shares_parameters(node) ||
        graph.is_output(node.output()) ||
        !std::ranges::all_of(graph.consumers(node.output()), is_inside))
      return {};
  }
  return nodes;
}

/// Whether the file asks, outside these nodes, for the shape of a value that they make.
bool lends_a_shape(const Graph& graph, const std::set<int>& nodes) {
  std::set<ValueId> inner;
  for (const int index : nodes) {
    inner.insert(graph.nodes[index].output());
    inner.insert(graph.nodes[index].folded_away.begin(), graph.nodes[index].folded_away.end());
  }
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (!inner.contains(value) &&
        std::ranges::any_of(graph.values[value].shapes_read,
                            [&](ValueId read) { return inner.contains(read); }))
      return true;
  }
  return false;
}

bool is_relu_of_something(const Graph& graph, ValueId value) {
  return graph.producer(value) >= 0 && graph.nodes[graph.producer(value)].is_plain_relu();
}

/// Whether a layer with weights comes after `value`, and so can make up for a change in it.
bool is_followed_by_layer(const Graph& graph, ValueId value) {
  std::set<ValueId> reached{value};
  for (const Node& node : std::span(graph.nodes).subspan(graph.producer(value) + 1)) {
    if (!is_runnable(graph, node) ||
        std::ranges::none_of(node.inputs, [&](ValueId read) { return reached.contains(read); }))
      continue;
    if (node.is_linear()) return true;
    reached.insert(node.output());
  }
  return false;
}

std::optional<Block> block_ending_at(const Graph& graph, int index) {
  const Node& sum = graph.nodes[index];
  const Eltwise* op = sum.as<Eltwise>();
  if (op == nullptr || op->kind != Eltwise::Kind::sum || sum.inputs.size() != 2 ||
      !is_runnable(graph, sum))
    return std::nullopt;
  const size_t side = graph.producer(sum.inputs[0]) < graph.producer(sum.inputs[1]) ? 0 : 1;
  const ValueId input = sum.inputs[side];
  const std::set<int> branch = branch_nodes(graph, input, sum.inputs[1 - side], index);
  if (op->coefficient(side) != 1 || lends_a_shape(graph, branch) ||
      graph.shape(input) != graph.shape(sum.output()) ||
      std::ranges::none_of(branch, [&](int node) { return graph.nodes[node].is_linear(); }))
    return std::nullopt;
  Block block{sum.name, sum.name, input, sum.output(), {branch.begin(), branch.end()}};
  block.nodes.push_back(index);
  const int next = graph.sole_consumer(sum.output());
  if (next >= 0 && graph.nodes[next].is_plain_relu() && is_relu_of_something(graph, input)) {
    block.nodes.push_back(next);
    block.output = graph.nodes[next].output();
  }
  if (graph.is_output(block.output) || !is_followed_by_layer(graph, block.output))
    return std::nullopt;
  return block;
}

/// PyTorch calls the sum of its module layer3.2 "/layer3/layer3.2/Add".
std::string module_name(std::string sum) {
  if (!sum.ends_with("/Add")) return sum;
  sum.resize(sum.size() - 4);
  return sum.substr(sum.rfind('/') + 1);
}

}  // namespace

std::vector<Block> find_blocks(const Graph& graph) {
  std::vector<Block> blocks;
  std::vector<bool> taken(graph.nodes.size());
  std::map<std::string, int> uses;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    std::optional<Block> block = block_ending_at(graph, index);
    if (!block || std::ranges::any_of(block->nodes, [&](int node) { return taken[node]; }))
      continue;
    for (const int node : block->nodes) taken[node] = true;
    ++uses[module_name(block->sum)];
    blocks.push_back(std::move(*block));
  }
  for (Block& block : blocks) {
    if (const std::string name = module_name(block.sum); !name.empty() && uses[name] == 1)
      block.name = name;
  }
  return blocks;
}

void remove_block(Graph& graph, const Block& block) {
  const std::vector<int> nodes = graph.schedule({block.input}, {block.output});
  for (auto index = nodes.rbegin(); index != nodes.rend(); ++index)
    graph.nodes.erase(graph.nodes.begin() + *index);
  for (Node& node : graph.nodes) std::ranges::replace(node.inputs, block.output, block.input);
}

}  // namespace prune
