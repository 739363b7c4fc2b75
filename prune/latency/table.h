#pragma once

#include <map>

#include "proto/files.h"
#include "prune/measure/platform.h"
#include "prune/surgery/plan.h"

namespace prune {

/// One kind of layer's times at some input and output widths, which ascend.
struct LatencyGrid {
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<double> ms{};  ///< Inputs by outputs.
  std::vector<std::string> algorithms{};

  /// Linear between the points, and in proportion beyond them.
  double at(int input, int output) const;
};

/// The kind of one piece of a node: all that its time depends on but the widths.
struct LayerKind {
  std::string key;
  int inputs;  ///< The most that it can have.
  int outputs;
  bool reads_image = false;  ///< Then its few inputs are in the key, and never change.
};

/// What one piece of a node reads, if that is this many channels.
Shape piece_input(const Graph& graph, const Node& node, Piece piece, int channels);

LayerKind kind_of(const Graph& graph, const Node& node, Piece piece, bool int8 = false);

/// Whether a node's time is measured over two widths. Any other's is in proportion to its outputs.
bool has_grid(const Node& node);

/// ONNX Runtime's int8 depthwise kernel is three times as quick for channels in multiples of this.
/// So such a layer is timed at a width that is none, and at one that is.
constexpr int kDepthwiseMultiple = 16;

struct LatencyTable {
  Platform platform;
  int channel_multiple = 1;
  bool fuses_relu = false;
  bool folds_batch_norm = false;
  /// What a fixed layer took. Each grid is timed against it, so that drift in the machine cancels.
  double reference_ms = 0;
  std::map<std::string, LatencyGrid> grids{};
  /// For one number, from a float to a byte or back. None if the table has no times in int8.
  std::optional<double> conversion_ms{};

  /// Whether the node costs nothing there.
  bool is_free(const Graph& graph, const Node& node) const;
  bool covers(const LayerKind& kind) const;
  /// Milliseconds. The table must cover every piece asked about. A node with no time in int8 has
  /// its time in floats.
  CostModel costs(const Graph& graph, bool int8 = false) const;
};

LatencyTable read_latency_table(const Path& file);
std::string latency_table_text(const LatencyTable& table);

}  // namespace prune
