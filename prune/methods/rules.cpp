#include "prune/methods/rules.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "prune/recipe/suggest.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {

namespace {

/// For a rule that matches no layer which can change. One that cannot be run is held already.
void refuse_or_hold(const LayerRule& rule, const Graph& graph,
                    const std::vector<std::string>& names) {
  for (const Node& node : graph.nodes) {
    const std::string reason = why_not_understood(node);
    if (reason.empty() ||
        (node.name != rule.pattern && fnmatch(rule.pattern.c_str(), node.name.c_str(), 0) != 0))
      continue;
    if (rule.hold) return;
    refuse("{}: layer '{}' cannot be compressed: {}", rule.where, node.name, reason);
  }
  refuse("{}: '{}' matches no convolution or dense layer{}", rule.where, rule.pattern,
         suggestion(rule.pattern, names));
}

}  // namespace

Rules::Rules(const Recipe& asked, const Original& network) : recipe(asked), original(network) {
  static const LayerRule kNoRule;
  rules_.assign(original.graph.nodes.size(), &kNoRule);
  std::vector<std::string> names;
  std::multimap<std::string, int> layers;
  for (int index = 0; index < std::ssize(rules_); ++index) {
    const Node& node = original.graph.nodes[index];
    if (node.has_filters()) layers.emplace(names.emplace_back(node.name), index);
  }
  for (const LayerRule& rule : recipe.layers) {
    if (layers.contains(rule.pattern)) continue;
    bool matched = false;
    for (const auto& [name, index] : layers) {
      if (fnmatch(rule.pattern.c_str(), name.c_str(), 0) != 0) continue;
      rules_[index] = &rule;
      matched = true;
    }
    if (!matched) refuse_or_hold(rule, original.graph, names);
  }
  for (const LayerRule& rule : recipe.layers) {
    for (auto [named, end] = layers.equal_range(rule.pattern); named != end; ++named)
      rules_[named->second] = &rule;
  }
}

void Rules::for_each_node(
    const std::function<void(int, const Node&, const LayerRule&)>& visit) const {
  for (int index = 0; index < std::ssize(rules_); ++index) {
    const Node& node = original.graph.nodes[index];
    naming(fmt::format("{}: layer '{}'", of(index).where, node.name),
           [&] { visit(index, node, of(index)); });
  }
}

bool Rules::is_priced(const Node& node) const {
  return recipe.target && node.has_filters() &&
         (!node.is<Dense>() || recipe.target->kind != Target::Kind::macs);
}

bool Rules::may_split(int node) const {
  const Node& layer = original.graph.nodes[node];
  return !of(node).hold && is_priced(layer) && is_splittable(original.graph, layer);
}

std::vector<int> Rules::given_rank(const Node& node, const char* kind, int rank,
                                   int64_t full) const {
  if (!is_splittable(original.graph, node))
    refuse("a deconvolution, or a layer with groups or shared weights, cannot be split");
  if (rank > full) refuse("its {} rank can be at most {}, not {}", kind, full, rank);
  return {rank};
}

std::vector<int> Rules::paying_ranks(int64_t rows, int64_t columns) const {
  std::vector<int> ranks = sizes_below(
      static_cast<int>((rows * columns + rows + columns - 1) / (rows + columns)), recipe.round_to);
  ranks.insert(ranks.begin(), 0);
  return ranks;
}

std::vector<int> sizes_below(int limit, int round_to) {
  constexpr int kMaxChoices = 32;
  const int step = round_to * std::max(1, (limit / round_to + kMaxChoices - 1) / kMaxChoices);
  std::vector<int> sizes;
  for (int size = step; size < limit; size += step) sizes.push_back(size);
  return sizes;
}

}  // namespace prune
