#pragma once

// Which values are rounded to 8 bits decides what a runtime runs in integers, and each runtime
// wants them in other places.

#include <functional>

#include "runtime/graph/graph.h"

namespace prune {

/// Whose quantisers a model has. Checkpoints store the numbers.
enum class Placement { onnx_runtime, tensorrt, openvino };

struct IntegerPart {
  std::vector<bool> nodes;
  /// By value: the one whose levels it is rounded to, which may be itself; or -1 if no quantiser
  /// follows it.
  std::vector<ValueId> leaders;
  /// The values that are converted from floats or to them, each with the node at which that
  /// happens.
  std::vector<std::pair<ValueId, int>> conversions{};
  /// Those whose numbers decide their leaders' levels.
  std::vector<ValueId> measured{};
  std::vector<ValueId> symmetric{};  ///< The leaders whose levels must be signed, around zero.
};

bool may_be_int8(const Graph& graph, const Node& node);

/// Whether a layer only takes a mean under a softmax, as a detector does to find the edges of its
/// boxes. That is next to no work, and rounding would blur the answer itself.
bool reads_probabilities(const Graph& graph, const Node& layer);

/// Whether its output has only numbers that its input has.
bool keeps_levels(const Node& node);

/// Whether it is a ReLU or a ReLU6, which rounding to the right levels does for nothing.
bool only_clips(const Node& node);

/// Whether ONNX Runtime has an integer kernel for this node between two layers.
bool carries_integers(const Graph& graph, const Node& node);

/// Those that a value's numbers lie on, through any nodes that keep them. Null for floats.
const Quantise* levels_reaching(const Graph& graph, ValueId value);

/// Who reads and who writes each value of a graph, to which it refers.
struct Wiring {
  explicit Wiring(const Graph& of);

  const Graph& graph;
  std::vector<int> producers;
  std::vector<int> sole_consumers;
};

/// One runtime's ways. To add one, define it in a file of placements/, and list it in
/// integer_part.cpp.
struct PlacementRules {
  /// Where the quantisers go for these layers, which may be int8.
  IntegerPart (*place)(const Wiring& wiring, const std::vector<int>& layers);
  /// Rewrites what is around the layers as something equal that the runtime runs better. It may
  /// add layers. The values that were there keep their ids.
  void (*respell)(Graph& graph, std::vector<int>& layers);
  /// Whether the runtime folds a factor for each channel into the quantiser after it.
  bool scales_for_free;
};

extern const PlacementRules kOnnxRuntimePlacement, kTensorRtPlacement, kOpenVinoPlacement;

const PlacementRules& rules_of(Placement placement);

/// Runs `change`, which may insert nodes, and keeps `layers` pointing at the same ones. Meanwhile
/// it holds their outputs.
void keeping_track_of(Graph& graph, std::vector<int>& layers, const std::function<void()>& change);

}  // namespace prune
