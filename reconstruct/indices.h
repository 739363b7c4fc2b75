// Which rows of a layer's matrices belong to which channel.
#pragma once

#include <numeric>
#include <span>
#include <vector>

namespace prune {

/// For each channel, its inputs.
using ChannelInputs = std::vector<std::vector<int>>;

/// The indices below `count` that are not among `these`, ascending.
inline std::vector<int> other_indices(std::span<const int> these, int count) {
  std::vector<int> others(count);
  std::iota(others.begin(), others.end(), 0);
  for (const int index : these) others[index] = -1;
  std::erase(others, -1);
  return others;
}

inline std::vector<int> inputs_of(const ChannelInputs& all, std::span<const int> channels) {
  std::vector<int> inputs;
  for (const int channel : channels)
    inputs.insert(inputs.end(), all[channel].begin(), all[channel].end());
  return inputs;
}

/// The same, once only the `kept` of `count` inputs remain, in that order.
inline ChannelInputs renumbered(ChannelInputs all, std::span<const int> kept, int count) {
  std::vector<int> places(count, -1);
  for (size_t i = 0; i < kept.size(); ++i) places[kept[i]] = static_cast<int>(i);
  for (std::vector<int>& inputs : all) {
    for (int& input : inputs) input = places[input];
    std::erase(inputs, -1);
  }
  return all;
}

}  // namespace prune
