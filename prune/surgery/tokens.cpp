#include "prune/surgery/tokens.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "prune/surgery/merging.h"
#include "prune/surgery/names.h"
#include "runtime/error.h"
#include "runtime/graph/resampling.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// A list of tokens that is shorter than the original's.
struct ShortList {
  int count;
  std::optional<Merged> merged{};  ///< None for a trim, which cannot be undone.
  int source = -1;                 ///< The list that it was merged from. -1 for the original's.
};

/// By axis of a value: the short list that it runs along, or -1.
using Lists = std::array<int, 3>;
constexpr Lists kNoLists{-1, -1, -1};

/// How many tokens at the front of the list are read by their place, as a class token is.
int leading_tokens(const Graph& graph, const AttentionBlock& last) {
  const int tokens = graph.shape(last.sum).w;
  int leading = 0;
  for (const Node& node : std::span(graph.nodes).subspan(graph.producer(last.sum))) {
    if (!node.is<Slice>() || graph.shape(node.input()).w != tokens) continue;
    const Slice::Range range = resolved(node.as<Slice>()->axes[kColumns], tokens);
    if (2 * range.end < tokens) leading = std::max(leading, range.end);
  }
  return leading;
}

/// Whether it does the same at each place along an axis, with no regard to the others.
bool treats_places_alike(const Node& node, int axis) {
  return std::visit(Cases{[](const Convolution& op) { return op.window == Window{}; },
                          [](const Norm& op) { return op.kind == Norm::Kind::layer; },
                          [&](const Reduce& op) { return !op.over[axis]; },
                          [&](const Slice& op) { return op.axes[axis] == Slice::Range{}; },
                          [&](const Softmax& op) { return op.axis != axis; },
                          [&](const Concat& op) { return op.axis != axis; },
                          [&](const Pick& op) { return op.axis != axis; },
                          [&](const auto&) {
                            return node.is<Activation>() || node.is<Function>() ||
                                   node.is<Scale>() || node.is<PRelu>() || node.is<BatchNorm>() ||
                                   node.is<Dropout>() || node.is<Quantise>() ||
                                   node.is<Eltwise>() || node.is<Arithmetic>() || node.is<Gate>();
                          }},
                    node.op);
}

bool is_uniform(const Literal& op) {
  return std::ranges::adjacent_find(op.values.values(), std::not_equal_to()) ==
         op.values.values().end();
}

/// Copies a graph node by node, and follows its short lists through them.
class TokenCutter {
 public:
  TokenCutter(const Graph& graph, const TokenCuts& cuts)
      : before_(graph), cuts_(cuts), after_(graph), blocks_(find_attention(graph)) {
    after_.nodes.clear();
    if (!blocks_.empty()) leading_ = leading_tokens(graph, blocks_.back());
    if (cuts.trims && !blocks_.empty() && leading_ == 0) refuse("its head reads every token");
  }

  Graph run() && {
    for (const Node& node : before_.nodes)
      naming(fmt::format("layer '{}'", node.name), [&] { add(node); });
    return std::move(after_);
  }

 private:
  Lists lists_of(ValueId value) const {
    return along_.contains(value) ? along_.at(value) : kNoLists;
  }

  const AttentionBlock* block_with(ValueId AttentionBlock::* part, const Node& node) const {
    const auto found = std::ranges::find(blocks_, node.output(), part);
    return found == blocks_.end() ? nullptr : &*found;
  }

  bool is_trimmed(const AttentionBlock* block) const {
    return cuts_.trims && block != nullptr && block == &blocks_.back();
  }

  void add(Node node) {
    Appender append(after_, node.name);
    for (ValueId& input : node.inputs) {
      if (stand_ins_.contains(input)) input = stand_ins_.at(input);
    }
    if (is_trimmed(block_with(&AttentionBlock::scores, node))) {
      lists_.push_back({leading_});
      node.inputs[0] = trimmed(append, node.input(), kRows, static_cast<int>(lists_.size()) - 1);
    }
    const auto is_short = [&](ValueId value) { return along_.contains(value); };
    if (node.is<Literal>() || std::ranges::none_of(node.inputs, is_short)) {
      after_.nodes.push_back(node);
    } else if (const std::optional<Lists> lists = followed(append, node)) {
      after_.nodes.push_back(node);
      infer_node_shapes(after_, after_.nodes.back());
      if (*lists != kNoLists) along_[node.output()] = *lists;
    } else {
      for (ValueId& input : node.inputs) input = whole(append, input);
      after_.nodes.push_back(node);
    }
    if (is_short(node.output()) && before_.is_output(node.output())) give_whole(append);
    const AttentionBlock* block = block_with(&AttentionBlock::sum, node);
    const auto merge = std::ranges::find(cuts_.merges, node.output(), &Merge::sum);
    if (block != nullptr && !is_trimmed(block) && merge != cuts_.merges.end())
      merge_after(*block, merge->share, node.name);
  }

  void merge_after(AttentionBlock block, double share, const std::string& name) {
    const ValueId sum = block.sum;
    if (stand_ins_.contains(sum)) block.sum = stand_ins_.at(sum);
    const int source = lists_of(block.sum)[kColumns];
    const int count =
        std::max(static_cast<int>(std::lround(share * before_.shape(sum).w)), leading_ + 1);
    if (count >= after_.shape(block.sum).w) return;
    Appender append(after_, name + "/merge");
    const Merged merged = merge_tokens(append, block, merged_into(source), leading_, count);
    along_[stand_ins_[sum] = merged.tokens] = {-1, -1, static_cast<int>(lists_.size())};
    lists_.push_back({count, merged, source});
  }

  const Merged* merged_into(int list) const {
    return list >= 0 && lists_[list].merged ? &*lists_[list].merged : nullptr;
  }

  ValueId trimmed(Appender& append, ValueId value, int axis, int list) {
    Lists lists = lists_of(value);
    lists[axis] = list;
    const ValueId front = append.first(value, axis, lists_[list].count);
    along_[front] = lists;
    return front;
  }

  /// With all the original's tokens.
  ValueId whole(Appender& append, ValueId value) {
    if (!along_.contains(value)) return value;
    if (unmerged_.contains(value)) return unmerged_.at(value);
    if (along_.at(value)[kRows] >= 0 || after_.shape(value).h > 1)
      refuse("it needs every token in its place, within attention");
    ValueId longer = value;
    for (int list = along_.at(value)[kColumns]; list >= 0; list = lists_[list].source) {
      if (merged_into(list) == nullptr) refuse("it needs every token");
      longer = unmerge_tokens(append, longer, *merged_into(list));
    }
    return unmerged_[value] = longer;
  }

  /// The latest node writes an output, which must keep its id and its shape.
  void give_whole(Appender& append) {
    const ValueId output = after_.nodes.back().output();
    const ValueId own = after_.add_value(
        unused_name(after_, after_.values[output].name + "_merged"), after_.shape(output));
    after_.nodes.back().outputs = {stand_ins_[output] = own};
    along_[own] = along_.extract(output).mapped();
    whole(append, own);
    after_.nodes.back().outputs = {unmerged_[own] = output};
    after_.values[output].shape = before_.shape(output);
  }

  /// Adapts a node to its short inputs, and gives its output's lists. None if it needs them whole.
  std::optional<Lists> followed(Appender& append, Node& node) {
    if (!is_runnable(before_, node)) return std::nullopt;
    const Lists first = lists_of(node.input());
    if (auto* op = std::get_if<Rearrange>(&node.op)) return rearranged(*op, node);
    if (node.is<MatrixProduct>()) {
      // Only attention's weights allow for the sizes of the tokens that they sum.
      const Lists second = lists_of(node.inputs[1]);
      const bool sums_tokens = first[kColumns] >= 0;
      if (first[kColumns] != second[kRows] || (sums_tokens && first[kRows] < 0))
        return std::nullopt;
      return Lists{-1, first[kRows], second[kColumns]};
    }
    if (block_with(&AttentionBlock::weights, node) != nullptr) return weighed(append, node);
    if (const auto* op = node.as<Slice>();
        op != nullptr && first[kRows] < 0 && op->axes[kColumns].begin >= 0 &&
        op->axes[kColumns].end > 0 && op->axes[kColumns].end <= leading_)
      return kNoLists;
    Lists lists = kNoLists;
    for (const int axis : {kRows, kColumns}) {
      for (const ValueId input : node.inputs)
        lists[axis] = std::max(lists[axis], lists_of(input)[axis]);
      if (lists[axis] >= 0 && !treats_places_alike(node, axis)) return std::nullopt;
    }
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : inputs) {
      if (!align(append, input, lists)) return std::nullopt;
    }
    node.inputs = inputs;
    return lists;
  }

  std::optional<Lists> rearranged(Rearrange& op, const Node& node) const {
    Rearrange shorter = op;
    Lists lists = kNoLists;
    for (const int from : {kRows, kColumns}) {
      const int list = lists_of(node.input())[from];
      if (list < 0) continue;
      const auto is_all = [&](const Factors& own) {
        return own.size() == 1 && own[0].axis == from;
      };
      const auto moves = [&](const Factors& own) {
        return std::ranges::count(own, from, &Factor::axis) > 0;
      };
      const int to = is_all(op.axes[kRows]) ? kRows : kColumns;
      if (!is_all(op.axes[to]) || std::ranges::count_if(op.axes, moves) > 1) return std::nullopt;
      shorter.axes[to] = merged(Factors{{from, lists_[list].count}});
      lists[to] = list;
    }
    op = shorter;
    return lists;
  }

  /// The node with the softmax, in which a key now counts as often as it has tokens.
  std::optional<Lists> weighed(Appender& append, Node& node) {
    const Lists first = lists_of(node.input());
    const bool is_fused = node.is<Attention>();
    const int keys = is_fused ? lists_of(node.inputs[1])[kRows] : first[kColumns];
    const size_t scores = is_fused ? 3 : 0;
    const bool has_scores = scores < node.inputs.size();
    if (has_scores && !align(append, node.inputs[scores], {-1, first[kRows], keys}))
      return std::nullopt;
    if (const Merged* merged = merged_into(keys); merged != nullptr && has_scores) {
      node.inputs[scores] = append(Arithmetic{}, {node.inputs[scores], merged->log_sizes});
    } else if (merged != nullptr) {
      node.inputs.push_back(merged->log_sizes);
    }
    return first;
  }

  /// Makes an input of a node run along the same lists as the others. Returns whether it can.
  bool align(Appender& append, ValueId& input, const Lists& lists) {
    for (const int axis : {kRows, kColumns}) {
      const int list = lists[axis];
      if (list < 0 || lists_of(input)[axis] == list || extents_of(after_.shape(input))[axis] == 1)
        continue;
      const int producer = after_.producer(input);
      Node* node = producer < 0 ? nullptr : &after_.nodes[producer];
      auto* literal = node == nullptr ? nullptr : std::get_if<Literal>(&node->op);
      if (literal != nullptr && (is_uniform(*literal) || !lists_[list].merged)) {
        literal->values = literal->values.gather(axis, first_indices(lists_[list].count));
        infer_node_shapes(after_, *node);
      } else if (lists_[list].merged) {
        return false;
      } else {
        input = trimmed(append, input, axis, list);
      }
    }
    return true;
  }

  const Graph& before_;
  const TokenCuts& cuts_;
  Graph after_;
  std::vector<AttentionBlock> blocks_;
  int leading_ = 0;
  std::vector<ShortList> lists_;
  std::map<ValueId, Lists> along_;        ///< For each value that runs along a short list.
  std::map<ValueId, ValueId> stand_ins_;  ///< What later nodes read in place of a value.
  std::map<ValueId, ValueId> unmerged_;
};

}  // namespace

Graph with_fewer_tokens(const Graph& graph, const TokenCuts& cuts) {
  return cuts == TokenCuts{} ? graph : TokenCutter(graph, cuts).run();
}

}  // namespace prune
