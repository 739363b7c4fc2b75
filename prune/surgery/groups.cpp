#include "prune/surgery/groups.h"

#include <fmt/core.h>

#include <algorithm>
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

template <class Op, class... Listed>
concept OneOf = (std::is_same_v<Op, Listed> || ...);

/// Why the channels that reach a node cannot be dropped, or null if it passes them on.
const char* obstacle_in(const Graph& graph, const Node& node) {
  constexpr const char* kPicks = "picks channels by position";
  constexpr const char* kNormalises = "normalises across channels";
  return std::visit(
      Cases{
          [&](const Convolution&) {
            return is_depthwise(graph, node) ? nullptr : "is too wide a grouped convolution";
          },
          [](const Deconvolution&) { return "is a deconvolution"; },
          [](const Softmax&) { return kNormalises; },
          [](const Lrn& lrn) { return lrn.across_channels ? kNormalises : nullptr; },
          [](const Pad& pad) { return pad.before[0] == 0 && pad.after[0] == 0 ? nullptr : kPicks; },
          [](const Crop& crop) { return crop.first_axis > 0 ? nullptr : kPicks; },
          [](const Slice& slice) { return slice.axes[0] == Slice::Range{} ? nullptr : kPicks; },
          []<class Op>(const Op&) {
            return OneOf<Op, Activation, BatchNorm, Concat, Dropout, Eltwise, Flatten, Gate,
                         Pooling, PRelu, Resize, Scale>
                       ? nullptr
                       : "is not known to pass channels on";
          }},
      node.op);
}

class GroupFinder {
 public:
  explicit GroupFinder(const Graph& graph) : graph_(graph) {
    found_.segments.resize(graph.values.size());
  }

  ChannelGroups run() && {
    for (const ValueId input : graph_.inputs) start_held(input, "they are the network's input");
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) visit(index);
    for (const Node& node : graph_.nodes) tie_to_twin(node);
    for (const ValueId output : graph_.outputs) hold(output, "they are the network's output");
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      if (graph_.values[value].width_is_read) hold(value, "the model computes with their number");
    }
    drop_emptied_groups();
    return std::move(found_);
  }

 private:
  void visit(int index) {
    const Node& node = graph_.nodes[index];
    if (!is_runnable(graph_, node)) return stop_at(node, "is not understood");
    if (!shares_all_or_nothing(graph_, node)) return stop_at(node, "shares some of its weights");
    if (is_refittable(graph_, node)) return mix(index);
    if (const char* obstacle = obstacle_in(graph_, node)) return stop_at(node, obstacle);
    std::vector<Segment>& output = found_.segments[node.output()] = found_.segments[node.input()];
    if (node.is<Flatten>()) {
      for (Segment& segment : output)
        segment.repeat *= static_cast<int>(graph_.shape(node.input()).area());
    }
    for (size_t i = 1; i < node.inputs.size() && !node.is<Crop>(); ++i) {
      const std::vector<Segment>& other = found_.segments[node.inputs[i]];
      if (node.is<Concat>()) {
        output.insert(output.end(), other.begin(), other.end());
      } else if (!join(output, other)) {
        return stop_at(node, "combines channels that do not line up");
      }
    }
  }

  void mix(int index) {
    const Node& node = graph_.nodes[index];
    for (const Segment& segment : found_.segments[node.input()])
      add_once(found_.groups[segment.group].readers, index);
    start(node.output()).producers = {index};
    if (groups_of(node) == 1) return;
    for (const ValueId value : {node.input(), node.output()}) {
      const int group = found_.sole_group(value);
      if (group < 0 || found_.segments[value][0].repeat > 1) {
        hold(value, fmt::format("'{}' cuts a concatenation into groups", node.name));
      } else {
        found_.groups[group].blocks = std::lcm(found_.groups[group].blocks, groups_of(node));
      }
    }
  }

  /// Layers of one weight must keep the same inputs and the same outputs.
  void tie_to_twin(const Node& node) {
    if (!is_runnable(graph_, node) || !graph_.shares_parameters(node)) return;
    const Node& first = graph_.nodes[twins_of(graph_, node).front()];
    for (const auto& [own, theirs] :
         {std::pair{node.input(), first.input()}, {node.output(), first.output()}}) {
      if (join(found_.segments[own], found_.segments[theirs])) continue;
      for (const ValueId value : {own, theirs})
        hold(value, fmt::format("'{}' shares its weights", node.name));
    }
  }

  ChannelGroup& start(ValueId value) {
    found_.segments[value] = {{static_cast<int>(found_.groups.size())}};
    return found_.groups.emplace_back(ChannelGroup{graph_.shape(value).c});
  }

  void start_held(ValueId value, const std::string& reason) {
    if (graph_.shape(value).known()) start(value).held = reason;
  }

  void hold(ValueId value, const std::string& reason) {
    for (const Segment& segment : found_.segments[value]) {
      if (found_.groups[segment.group].held.empty()) found_.groups[segment.group].held = reason;
    }
  }

  void stop_at(const Node& node, const char* cause) {
    const std::string reason = fmt::format("'{}' {}", node.name, cause);
    for (const ValueId value : node.inputs) hold(value, reason);
    for (const ValueId value : node.outputs) start_held(value, reason);
  }

  bool join(const std::vector<Segment>& a, const std::vector<Segment>& b) {
    const auto alike = [&](const Segment& p, const Segment& q) {
      return p.repeat == q.repeat && found_.groups[p.group].width == found_.groups[q.group].width;
    };
    if (!std::equal(a.begin(), a.end(), b.begin(), b.end(), alike)) return false;
    for (size_t i = 0; i < a.size(); ++i)
      absorb(std::min(a[i].group, b[i].group), std::max(a[i].group, b[i].group));
    return true;
  }

  void absorb(int into, int from) {
    if (into == from) return;
    ChannelGroup& kept = found_.groups[into];
    const ChannelGroup gone = std::exchange(found_.groups[from], {});
    for (const int index : gone.producers) add_once(kept.producers, index);
    for (const int index : gone.readers) add_once(kept.readers, index);
    if (kept.held.empty()) kept.held = gone.held;
    kept.blocks = std::lcm(kept.blocks, gone.blocks);
    renumber(from, into);
  }

  void renumber(int from, int to) {
    for (auto& segments : found_.segments) {
      for (Segment& segment : segments) {
        if (segment.group == from) segment.group = to;
      }
    }
  }

  void drop_emptied_groups() {
    int next = 0;
    for (int group = 0; group < std::ssize(found_.groups); ++group) {
      if (found_.groups[group].width > 0) renumber(group, next++);
    }
    std::erase_if(found_.groups, [](const ChannelGroup& group) { return group.width == 0; });
  }

  static void add_once(std::vector<int>& sorted, int index) {
    if (!contains(sorted, index))
      sorted.insert(std::lower_bound(sorted.begin(), sorted.end(), index), index);
  }

  const Graph& graph_;
  ChannelGroups found_;
};

}  // namespace

KeptChannels ChannelGroups::everything() const {
  KeptChannels kept;
  for (const ChannelGroup& group : groups) kept.push_back(first_indices(group.width));
  return kept;
}

std::vector<int> ChannelGroups::kept_of(ValueId value, const KeptChannels& kept) const {
  std::vector<int> channels;
  int offset = 0;
  for (const auto& [group, repeat] : segments[value]) {
    for (const int channel : with_taps(kept[group], repeat))
      channels.push_back(channel < 0 ? -1 : offset + channel);
    offset += groups[group].width * repeat;
  }
  return channels;
}

std::vector<std::vector<int>> ChannelGroups::places(ValueId value, int group) const {
  std::vector<std::vector<int>> found(groups[group].width);
  int offset = 0;
  for (const Segment& segment : segments[value]) {
    const int size = groups[segment.group].width * segment.repeat;
    for (int i = 0; i < size && segment.group == group; ++i)
      found[i / segment.repeat].push_back(offset + i);
    offset += size;
  }
  return found;
}

int ChannelGroups::width_of(ValueId value, const std::vector<int>& widths) const {
  int width = 0;
  for (const auto& [group, repeat] : segments[value]) width += widths[group] * repeat;
  return width;
}

ChannelGroups find_channel_groups(const Graph& graph) { return GroupFinder(graph).run(); }

bool is_depthwise(const Graph& graph, const Node& node) {
  const auto* op = node.as<Convolution>();
  return op != nullptr && op->groups > 1 && op->groups == op->outputs &&
         op->groups == graph.shape(node.input()).c;
}

bool is_refittable(const Graph& graph, const Node& node) {
  return node.is_linear() && is_runnable(graph, node) && !is_depthwise(graph, node) &&
         (groups_of(node) == 1 || patch_size(node) <= kMaxGramColumns) &&
         shares_all_or_nothing(graph, node);
}

bool is_splittable(const Graph& graph, const Node& node) {
  return is_refittable(graph, node) && groups_of(node) == 1 && !graph.shares_parameters(node);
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

std::vector<int> with_taps(const std::vector<int>& channels, int taps) {
  std::vector<int> inputs;
  for (const int channel : channels) {
    for (int tap = 0; tap < taps; ++tap) inputs.push_back(channel < 0 ? -1 : channel * taps + tap);
  }
  return inputs;
}

}  // namespace prune
