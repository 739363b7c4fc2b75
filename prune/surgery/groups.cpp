#include "prune/surgery/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/graph/shapes.h"
#include "runtime/images.h"

namespace prune {
namespace {

class GroupFinder {
 public:
  explicit GroupFinder(const Graph& graph) : graph_(graph) {
    found_.segments.resize(graph.values.size());
  }

  ChannelGroups run() && {
    for (const ValueId input : graph_.inputs) start_held(input, "they are the network's input");
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) visit(index);
    for (const ValueId output : graph_.outputs) hold(output, "they are the network's output");
    drop_emptied_groups();
    return std::move(found_);
  }

 private:
  void visit(int index) {
    const Node& node = graph_.nodes[index];
    if (!is_runnable(graph_, node)) return stop_at(node, "is not understood");
    if (graph_.shares_parameters(node)) return stop_at(node, "shares its weights");
    if (is_refittable(graph_, node)) return mix(index);
    if (node.is_linear() && !is_depthwise(graph_, node))
      return stop_at(node, "is a grouped convolution");
    if (node.is<Softmax>() || (node.is<Lrn>() && node.as<Lrn>()->across_channels))
      return stop_at(node, "normalises across channels");
    std::vector<Segment>& output = found_.segments[node.output()] = found_.segments[node.input()];
    if (node.is<Flatten>()) {
      for (Segment& segment : output)
        segment.repeat *= static_cast<int>(graph_.shape(node.input()).area());
    }
    for (size_t i = 1; i < node.inputs.size(); ++i) {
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
  const bool grouped = node.is<Convolution>() && node.as<Convolution>()->groups > 1;
  return node.is_linear() && !grouped && is_runnable(graph, node) && !graph.shares_parameters(node);
}

std::vector<int> with_taps(const std::vector<int>& channels, int taps) {
  std::vector<int> inputs;
  for (const int channel : channels) {
    for (int tap = 0; tap < taps; ++tap) inputs.push_back(channel < 0 ? -1 : channel * taps + tap);
  }
  return inputs;
}

}  // namespace prune
