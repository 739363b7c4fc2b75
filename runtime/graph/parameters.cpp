#include "runtime/graph/parameters.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/error.h"
#include "runtime/graph/shapes.h"
#include "runtime/random.h"

namespace prune {
namespace {

struct Distribution {
  float mean;
  float deviation;
};

/// Whether a rectifier, which halves the second moment, follows before the next linear layer.
bool is_rectified(const Graph& graph, const Node& node) {
  const std::vector<int> readers = graph.consumers(node.output());
  if (readers.empty()) return false;
  const Node& next = graph.nodes[readers.front()];
  if (next.is<Activation>() || next.is<PRelu>()) return true;
  return (next.is<BatchNorm>() || next.is<Scale>() || next.is<Pooling>()) &&
         is_rectified(graph, next);
}

Distribution distribution_of(const Graph& graph, const Node& node, size_t parameter) {
  constexpr Distribution kNearZero{0, 0.05F};
  constexpr Distribution kNearOne{1, 0.05F};
  if (node.is<PRelu>()) return {0.25F, 0.05F};
  if (node.is<BatchNorm>()) return parameter == 0 ? kNearZero : kNearOne;
  if (parameter > 0) return kNearZero;
  if (node.is<Scale>() || node.is<Norm>()) return kNearOne;
  float fan_in =
      static_cast<float>(node.weight().size()) / static_cast<float>(graph.shape(node.output()).c);
  // Each output of a deconvolution meets only one in `stride` of its taps.
  if (const auto* op = node.as<Deconvolution>())
    fan_in /= static_cast<float>(op->window.y.stride * op->window.x.stride);
  return {0, std::sqrt((is_rectified(graph, node) ? 2.0F : 1.0F) / fan_in)};
}

}  // namespace

ChannelAffine channel_affine(const Node& node) {
  const auto first = node.weight().values();
  ChannelAffine affine{{first.begin(), first.end()}, std::vector<float>(first.size())};
  if (const auto* norm = node.as<BatchNorm>()) {
    const double total_weight = node.parameters[2].tensor.data()[0];
    const double share = total_weight == 0 ? 0 : 1 / total_weight;
    for (size_t c = 0; c < first.size(); ++c) {
      const double factor =
          1 / std::sqrt(node.parameters[1].tensor.data()[c] * share + norm->epsilon);
      affine.factor[c] = static_cast<float>(factor);
      affine.offset[c] = static_cast<float>(-first[c] * share * factor);
    }
  } else if (node.bias() != nullptr) {
    std::copy_n(node.bias(), first.size(), affine.offset.begin());
  }
  return affine;
}

std::vector<Tensor> parameters_of(const Graph& graph) {
  std::vector<Tensor> tensors;
  for (const Node& node : graph.nodes) {
    for (const Parameter& parameter : node.parameters) tensors.push_back(parameter.tensor);
  }
  return tensors;
}

Graph with_parameters(Graph graph, const std::vector<Tensor>& tensors) {
  auto next = tensors.begin();
  for (Node& node : graph.nodes) {
    for (Parameter& parameter : node.parameters) {
      if (next == tensors.end() || next->size() != parameter.tensor.size())
        refuse("layer '{}': the stored parameters do not fit it", node.name);
      parameter.tensor = next++->reshaped(parameter.tensor.dims());
    }
  }
  return graph;
}

void share_values(Graph& graph) {
  std::map<std::string, Tensor> known;
  for (const Node& node : graph.nodes) {
    for (const Parameter& parameter : node.parameters) {
      if (!parameter.shared_as.empty() && parameter.tensor.has_values())
        known.emplace(parameter.shared_as, parameter.tensor);
    }
  }
  for (Node& node : graph.nodes) {
    for (Parameter& parameter : node.parameters) {
      const auto found = known.find(parameter.shared_as);
      if (!parameter.tensor.has_values() && found != known.end() &&
          found->second.size() == parameter.tensor.size())
        parameter.tensor = found->second.reshaped(parameter.tensor.dims());
    }
  }
}

void randomise_parameters(Graph& graph, uint64_t seed) {
  for (Node& node : graph.nodes) {
    if (!is_runnable(graph, node)) continue;
    for (size_t i = 0; i < node.parameters.size(); ++i) {
      Parameter& parameter = node.parameters[i];
      Random random = parameter.shared_as.empty() ? Random(seed).fork(node.name).fork(i)
                                                  : Random(seed).fork(parameter.shared_as);
      const auto [mean, deviation] = distribution_of(graph, node, i);
      const std::span<float> values = parameter.tensor.mutable_values();
      random.fill(values, deviation);
      for (float& value : values) value += mean;
    }
  }
}

}  // namespace prune
