#pragma once

#include <string>
#include <vector>

#include "runtime/graph/definition.h"

namespace prune {

/// Channels that the same values hold, and so the unit of width. Each can only be dropped
/// everywhere at once, and may stand for several of a value's, as a head of attention does.
struct ChannelGroup {
  int width = 0;
  std::vector<int> producers{};  ///< The nodes whose filters these are. A sum joins several.
  std::vector<int> readers{};    ///< The nodes that mix them by weights.
  std::string held{};            ///< Why none can be dropped. Empty if they can.
  /// Grouped convolutions cut them into this many equal runs, which must each keep as many.
  int blocks = 1;
  int filters = 1;         ///< The most that one of them has in any producer.
  bool takes_more = true;  ///< Whether channels of zeros can be added.
};

/// A group's share of a value, which has `repeat` channels for each of the group's.
struct Segment {
  int group;
  int repeat = 1;
};

/// Which channel of which group one of a value's is.
struct Member {
  int group;
  int index;

  bool operator==(const Member&) const = default;
};

/// For each group, the channels that it keeps, ascending. A -1 adds a channel of zeros.
using KeptChannels = std::vector<std::vector<int>>;

struct ChannelGroups {
  std::vector<ChannelGroup> groups;
  std::vector<std::vector<Segment>> segments;  ///< By value. Empty where the shape is unknown.
  /// By value and channel. Empty too for a value that is too wide to follow, which is held.
  std::vector<std::vector<Member>> members;

  KeptChannels everything() const;
  /// The channels of `value` that remain.
  std::vector<int> kept_of(ValueId value, const KeptChannels& kept) const;
  /// For each channel of `group`, where it lies among the channels of `value`.
  std::vector<std::vector<int>> places(ValueId value, int group) const;
  /// The channels of `value`, given each group's width.
  int width_of(ValueId value, const std::vector<int>& widths) const;
  /// Empty if any channel of `value` can be dropped.
  std::string why_held(ValueId value) const;
  /// The one group that makes up `value`, or -1.
  int sole_group(ValueId value) const {
    return segments[value].size() == 1 ? segments[value][0].group : -1;
  }
};

/// Found from the graph's structure, never from names.
ChannelGroups find_channel_groups(const Graph& graph);

/// A convolution or deconvolution whose every filter reads one channel.
bool is_depthwise(const Graph& graph, const Node& node);

/// Whether least squares can rewrite this node: a layer that mixes channels by its filters.
bool is_refittable(const Graph& graph, const Node& node);

/// Whether it is also no deconvolution, has no groups, and owns its weights.
bool is_splittable(const Graph& graph, const Node& node);

/// The nodes that share all their parameters with this one, itself included, in order.
std::vector<int> twins_of(const Graph& graph, const Node& node);

/// `order`, with the group's blocks taking turns, so that any whole number of turns is balanced.
std::vector<int> in_turns(const std::vector<int>& order, const ChannelGroup& group);

/// Layers with more inputs than this are fitted in the dual, since their covariance is too large.
constexpr int kMaxGramColumns = 6144;

}  // namespace prune
