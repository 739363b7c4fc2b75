#pragma once
// All the channels of a value share its 256 levels, so a faint one gets few. Where a layer's
// outputs reach only other layers, and through nothing that minds their size, a channel can be
// scaled up in the one and down in the others (Nagel et al., arXiv 1906.04721).

#include "runtime/graph/graph.h"

namespace prune {

/// A layer whose output channels can be scaled freely.
struct Junction {
  int layer;
  ValueId value;  ///< What the others read, after any activation.
  std::vector<int> readers{};
  float ceiling = std::numeric_limits<float>::infinity();  ///< Of a ReLU6.
  float floor = -std::numeric_limits<float>::infinity();   ///< Below which a hard swish gives 0.
};

/// Those after these layers, Scales or Norms.
std::vector<Junction> junctions_of(const Graph& graph, const std::vector<int>& layers);

/// Where an activation such as SiLU minds the size of a value, a Scale can make a junction of it,
/// at the price of running that activation in floats. This puts one of ones after the value, and
/// gives the value that it writes.
ValueId insert_scale(Graph& graph, ValueId value);

/// Whether `value`, which an activation that minds its input's size gives, would be a junction if a
/// Scale followed it.
bool would_be_junction(const Graph& graph, ValueId value);

/// `ranges` are the largest sizes of the junction's channels. It changes no answer, unless a
/// channel comes to reach the ceiling.
void equalise(Graph& graph, const Junction& junction, const std::vector<float>& ranges);

}  // namespace prune
