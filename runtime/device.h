#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace prune {

/// How a program computes, as against what.
struct Execution {
  int batch = 1;
  /// The convolution algorithm, wherever it applies. Empty leaves the choice to the device.
  std::string algorithm{};
  /// Whether a ReLU may run inside the layer before it.
  bool fuse = true;
  bool flush_denormals = true;
};

struct ProgramSpec {
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Execution execution{};
};

/// An output position of a layer, in one image of a batch.
struct Position {
  int image;
  int y;
  int x;
};

/// A matrix in a device's memory, with one sampled patch in each row.
class Rows {
 public:
  virtual ~Rows() = default;
  virtual int count() const = 0;
  virtual int columns() const = 0;
  /// Appends the values, row by row, to `host`.
  virtual void append_to(std::vector<float>& host) const = 0;
};

/// The means and centred products of rows x (d columns) and y (n columns), row-major.
struct GramTotals {
  int64_t count = 0;
  std::vector<double> x_mean;
  std::vector<double> y_mean;
  std::vector<double> xx;  ///< d by d, both triangles.
  std::vector<double> xy;  ///< d by n.
};

/// Sums XᵀX and XᵀY: in float within a batch of rows, in double across batches.
class Gram {
 public:
  virtual ~Gram() = default;
  /// `y` has as many rows, in host memory: it is small, and callers adjust it.
  virtual void add(const Rows& x, std::span<const float> y) = 0;
  /// The totals so far. More rows may follow.
  virtual GramTotals totals() = 0;
};

struct MemoryUse {
  int64_t weight_bytes = 0;
  int64_t activation_bytes = 0;
  int64_t workspace_bytes = 0;
};

/// A compiled part of a network. It owns its layouts, buffers and workspace, and must not outlive
/// its device. Values cross this interface as NCHW floats.
class Program {
 public:
  virtual ~Program() = default;
  /// Sets an input. If `values` holds fewer images than the batch, the others become zero.
  virtual void write(ValueId input, std::span<const float> values) = 0;
  /// Reads the first images of an input or output, as many as `values` holds.
  virtual void read(ValueId value, std::span<float> values) = 0;
  /// The patches of an input or output under `window`, in (channel, y, x) order; padding is zero.
  virtual std::unique_ptr<Rows> sample(ValueId value, const Window& window,
                                       std::span<const Position> positions) = 0;

  virtual void run() = 0;
  /// Runs `repeats` times with no inner timers, and returns the milliseconds that took.
  virtual double timed_run(int repeats) = 0;

  /// How the node at `index` runs: its algorithm, kFused, or empty where there is no choice.
  virtual std::string algorithm_of(int index) const = 0;
  virtual MemoryUse memory() const = 0;

  static constexpr const char* kFused = "fused";
};

/// One way to run a convolution.
struct Algorithm {
  std::string name;
  std::string refusal{};  ///< Why it cannot run this layer. Empty if it can.
  int64_t workspace_bytes = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  /// The hardware, library versions and settings, to be recorded with every measurement.
  virtual std::map<std::string, std::string> description() const = 0;
  /// Every algorithm that the device has, each asked about the convolution `node`.
  virtual std::vector<Algorithm> algorithms(const Graph& graph, const Node& node,
                                            const Execution& execution) = 0;
  virtual std::unique_ptr<Program> compile(const Graph& graph, const ProgramSpec& spec) = 0;
  virtual std::unique_ptr<Gram> make_gram(int x_columns, int y_columns) = 0;
};

}  // namespace prune
