#include "prune/surgery/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "prune/surgery/weights.h"
#include "runtime/graph/shapes.h"
#include "runtime/sequences.h"

namespace prune {
namespace {

/// Whether every node that uses one of its parameters is its twin.
bool shares_all_or_nothing(const Graph& graph, const Node& node) {
  if (!graph.shares_parameters(node)) return true;
  const auto twins = std::ssize(twins_of(graph, node));
  return std::all_of(node.parameters.begin(), node.parameters.end(), [&](const Parameter& own) {
    return !own.shared_as.empty() && graph.uses_of(own.shared_as) == twins;
  });
}

/// Every channel of every value starts alone. Operators link them into sets that go together, and
/// the sets that the same values hold equally often make a group.
class GroupFinder {
 public:
  explicit GroupFinder(const Graph& graph) : graph_(graph), first_(graph.values.size(), -1) {
    found_.segments.resize(graph.values.size());
    found_.members.resize(graph.values.size());
  }

  ChannelGroups run() && {
    for (const ValueId input : graph_.inputs) {
      start(input);
      hold(input, "they are the network's input");
    }
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) visit(index);
    for (const Node& node : graph_.nodes) tie_to_twin(node);
    for (const ValueId output : graph_.outputs) hold(output, "they are the network's output");
    for (const ValueId value : started_) {
      if (graph_.values[value].width_is_read) hold(value, "the model computes with their number");
    }
    for (const int index : constants_)
      hold(graph_.nodes[index].output(),
           fmt::format("they meet the constant '{}'", graph_.nodes[index].name));
    make_groups();
    for (const int index : mixers_) add_mixer(index);
    for (const auto& [value, reason] : holds_) {
      for (const Segment& segment : found_.segments[value]) {
        if (group_of(segment).held.empty()) group_of(segment).held = reason;
      }
    }
    for (const ValueId value : unpadded_) {
      for (const Segment& segment : found_.segments[value]) group_of(segment).takes_more = false;
    }
    return std::move(found_);
  }

 private:
  /// In all, so that a small file cannot ask for much memory.
  static constexpr int64_t kMostFollowed = 1 << 24;

  int width(ValueId value) const { return graph_.shape(value).c; }
  bool is_followed(ValueId value) const { return first_[value] >= 0; }
  ChannelGroup& group_of(const Segment& segment) { return found_.groups[segment.group]; }
  void hold(ValueId value, std::string reason) { holds_.emplace_back(value, std::move(reason)); }

  void start(ValueId value) {
    if (!graph_.shape(value).known()) return;
    started_.push_back(value);
    if (std::ssize(parents_) + width(value) > kMostFollowed)
      return hold(value, "the network has too many channels to follow");
    first_[value] = static_cast<int>(parents_.size());
    parents_.resize(parents_.size() + width(value));
    std::iota(parents_.begin() + first_[value], parents_.end(), first_[value]);
  }

  int set_of(ValueId value, int channel) {
    int at = first_[value] + channel;
    while (parents_[at] != at) at = parents_[at] = parents_[parents_[at]];
    return at;
  }

  void link(ValueId a, int channel_of_a, ValueId b, int channel_of_b) {
    const int p = set_of(a, channel_of_a);
    const int q = set_of(b, channel_of_b);
    parents_[std::max(p, q)] = std::min(p, q);
  }

  void visit(int index) {
    const Node& node = graph_.nodes[index];
    for (const ValueId value : node.outputs) start(value);
    if (!is_runnable(graph_, node)) return stop_at(node, "is not understood");
    if (!shares_all_or_nothing(graph_, node)) return stop_at(node, "shares some of its weights");
    if (is_refittable(graph_, node)) return mixers_.push_back(index);
    const auto followed = [&](ValueId value) { return is_followed(value); };
    if (!is_followed(node.output()) || !std::ranges::all_of(node.inputs, followed))
      return stop_at(node, "has too many channels to follow");
    const ChannelFlow flow = definition_of(node.op).flow(site_of(graph_, node));
    if (flow.obstacle != nullptr) return stop_at(node, flow.obstacle);
    if (flow.links.empty()) return constants_.push_back(index);
    for (const auto& [input, from, to] : flow.links)
      link(node.inputs[input], from, node.output(), to);
    if (!flow.takes_more) unpadded_.insert(unpadded_.end(), {node.input(), node.output()});
  }

  void stop_at(const Node& node, const char* cause) {
    const std::string reason = fmt::format("'{}' {}", node.name, cause);
    for (const ValueId value : node.inputs) hold(value, reason);
    for (const ValueId value : node.outputs) hold(value, reason);
  }

  /// Layers of one weight must keep the same inputs and the same outputs.
  void tie_to_twin(const Node& node) {
    if (!is_runnable(graph_, node) || !graph_.shares_parameters(node)) return;
    const Node& first = graph_.nodes[twins_of(graph_, node).front()];
    for (const auto& [own, theirs] :
         {std::pair{node.input(), first.input()}, {node.output(), first.output()}}) {
      if (is_followed(own) && is_followed(theirs) && width(own) == width(theirs)) {
        for (int c = 0; c < width(own); ++c) link(own, c, theirs, c);
        continue;
      }
      for (const ValueId value : {own, theirs})
        hold(value, fmt::format("'{}' shares its weights", node.name));
    }
  }

  /// By set: a number that is equal for those which every value holds equally often.
  std::vector<int> signatures() {
    std::vector<int> signature(parents_.size());
    std::vector<int> repeats(parents_.size());
    int count = 1;
    for (const ValueId value : started_) {
      if (!is_followed(value)) continue;
      for (int c = 0; c < width(value); ++c) ++repeats[set_of(value, c)];
      std::map<std::pair<int, int>, int> finer;
      for (int c = 0; c < width(value); ++c) {
        const int set = set_of(value, c);
        if (repeats[set] == 0) continue;
        const auto [entry, is_new] =
            finer.try_emplace({signature[set], std::exchange(repeats[set], 0)}, count);
        signature[set] = entry->second;
        count += is_new ? 1 : 0;
      }
    }
    return signature;
  }

  void make_groups() {
    const std::vector<int> signature = signatures();
    std::map<int, int> group_by_signature;
    std::vector<Member> member(parents_.size());
    for (const ValueId value : started_) {
      if (!is_followed(value)) {
        found_.segments[value] = {{static_cast<int>(found_.groups.size())}};
        found_.groups.push_back({width(value)});
        continue;
      }
      std::map<int, int> channels;  // By group.
      for (int c = 0; c < width(value); ++c) {
        const int set = set_of(value, c);
        if (set == first_[value] + c) {
          const auto [entry, is_new] =
              group_by_signature.try_emplace(signature[set], found_.groups.size());
          if (is_new) found_.groups.emplace_back();
          member[set] = {entry->second, found_.groups[entry->second].width++};
        }
        found_.members[value].push_back(member[set]);
        if (channels[member[set].group]++ == 0)
          found_.segments[value].push_back({member[set].group});
      }
      for (Segment& segment : found_.segments[value])
        segment.repeat = channels[segment.group] / group_of(segment).width;
    }
  }

  void add_mixer(int index) {
    const Node& node = graph_.nodes[index];
    for (const Segment& segment : found_.segments[node.input()])
      group_of(segment).readers.push_back(index);
    for (const Segment& segment : found_.segments[node.output()]) {
      group_of(segment).producers.push_back(index);
      group_of(segment).filters = std::max(group_of(segment).filters, segment.repeat);
    }
    if (groups_of(node) == 1) return;
    for (const ValueId value : {node.input(), node.output()}) {
      const int group = found_.sole_group(value);
      if (group < 0 || found_.segments[value][0].repeat > 1 ||
          !std::ranges::is_sorted(found_.members[value], {}, &Member::index)) {
        hold(value, fmt::format("'{}' cuts a concatenation into groups", node.name));
      } else {
        found_.groups[group].blocks = std::lcm(found_.groups[group].blocks, groups_of(node));
      }
    }
  }

  const Graph& graph_;
  std::vector<int> first_;  ///< By value: where its channels are in parents_, or -1.
  std::vector<int> parents_;
  std::vector<ValueId> started_;
  std::vector<int> mixers_;
  std::vector<int> constants_;
  std::vector<std::pair<ValueId, std::string>> holds_;
  std::vector<ValueId> unpadded_;
  ChannelGroups found_;
};

}  // namespace

KeptChannels ChannelGroups::everything() const {
  KeptChannels kept;
  for (const ChannelGroup& group : groups) kept.push_back(first_indices(group.width));
  return kept;
}

std::vector<int> ChannelGroups::kept_of(ValueId value, const KeptChannels& kept) const {
  const std::vector<Member>& own = members[value];
  if (own.empty()) return segments[value].empty() ? std::vector<int>() : kept[sole_group(value)];
  std::vector<int> channels;
  int run = 0;
  for (int c = 0; c < std::ssize(own); ++c) {
    const auto [group, index] = own[c];
    const auto zeros = std::ranges::partition_point(kept[group], [](int at) { return at >= 0; });
    if (std::binary_search(kept[group].begin(), zeros, index)) channels.push_back(c);
    ++run;
    if (c + 1 < std::ssize(own) && own[c + 1] == own[c]) continue;
    if (index + 1 == groups[group].width)
      channels.insert(channels.end(), run * (kept[group].end() - zeros), -1);
    run = 0;
  }
  return channels;
}

std::vector<std::vector<int>> ChannelGroups::places(ValueId value, int group) const {
  std::vector<std::vector<int>> found(groups[group].width);
  for (int c = 0; c < std::ssize(members[value]); ++c) {
    if (members[value][c].group == group) found[members[value][c].index].push_back(c);
  }
  return found;
}

int ChannelGroups::width_of(ValueId value, const std::vector<int>& widths) const {
  int width = 0;
  for (const auto& [group, repeat] : segments[value]) width += widths[group] * repeat;
  return width;
}

std::string ChannelGroups::why_held(ValueId value) const {
  const auto is_free = [&](const Segment& segment) { return groups[segment.group].held.empty(); };
  return segments[value].empty() || std::ranges::any_of(segments[value], is_free)
             ? ""
             : groups[segments[value][0].group].held;
}

ChannelGroups find_channel_groups(const Graph& graph) { return GroupFinder(graph).run(); }

bool is_depthwise(const Graph& graph, const Node& node) {
  return groups_of(node) > 1 && groups_of(node) == graph.shape(node.input()).c;
}

bool is_refittable(const Graph& graph, const Node& node) {
  return node.has_filters() && is_runnable(graph, node) && !is_depthwise(graph, node) &&
         (groups_of(node) == 1 || node.is<Convolution>()) &&
         (patch_size(node) <= kMaxGramColumns || (node.is_linear() && groups_of(node) == 1)) &&
         shares_all_or_nothing(graph, node);
}

bool is_splittable(const Graph& graph, const Node& node) {
  return node.is_linear() && is_refittable(graph, node) && groups_of(node) == 1 &&
         !graph.shares_parameters(node);
}

std::vector<int> twins_of(const Graph& graph, const Node& node) {
  const auto same = [](const Parameter& a, const Parameter& b) {
    return !a.shared_as.empty() && a.shared_as == b.shared_as && a.tensor.dims() == b.tensor.dims();
  };
  std::vector<int> twins;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& other = graph.nodes[index];
    if (&other == &node || (!node.parameters.empty() && other.op.index() == node.op.index() &&
                            is_runnable(graph, other) &&
                            std::equal(node.parameters.begin(), node.parameters.end(),
                                       other.parameters.begin(), other.parameters.end(), same)))
      twins.push_back(index);
  }
  return twins;
}

std::vector<int> in_turns(const std::vector<int>& order, const ChannelGroup& group) {
  std::vector<int> turns(group.blocks);
  std::vector<int> result(order.size());
  for (const int channel : order) {
    const int block = channel / (group.width / group.blocks);
    result[turns[block]++ * group.blocks + block] = channel;
  }
  return result;
}

}  // namespace prune
