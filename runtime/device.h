#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/description.h"
#include "runtime/execution.h"
#include "runtime/graph/graph.h"
#include "runtime/train/optimiser.h"

namespace prune {

/// What a backward pass starts from and gives.
struct Gradients {
  std::vector<ValueId> from{};  ///< The outputs whose gradients the caller supplies.
  std::vector<ValueId> to{};
  bool parameters = false;
};

struct ProgramSpec {
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Execution execution{};
  Gradients gradients{};
  /// Whether Dropout drops, and BatchNorm uses and records each batch's statistics.
  bool training = false;
};

/// Decides Dropout's masks. An image's mask depends on the key and on its number.
struct DropoutKey {
  uint64_t key = 0;
  int first_image = 0;
};

/// An output position of a layer, in one image of a batch.
struct Position {
  int image;
  int y;
  int x;
};

/// A matrix in a device's memory, with one sampled patch, or one image, in each row.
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

/// Makes a Gram's float arithmetic the same, however its rows are shared among processes.
struct GramSharing {
  /// Each share is whole runs of this many rows, and no float sum crosses from one to the next.
  int64_t run = kNoLimit;
  /// Replaces this process's estimate of the means by the one that all use.
  std::function<void(std::vector<float>&)> agree = [](std::vector<float>&) {};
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
  /// Like `read`, into the device's own memory, with a row for each image.
  virtual std::unique_ptr<Rows> keep(ValueId value, int images) = 0;
  /// Like `write`, from what `keep` gave.
  virtual void restore(ValueId input, const Rows& kept) = 0;
  /// The patches of an input or output under `window`, in (channel, y, x) order; padding is zero.
  virtual std::unique_ptr<Rows> sample(ValueId value, const Window& window,
                                       std::span<const Position> positions) = 0;

  void run() { timed_run(1); }
  /// Runs `repeats` times with no inner timers, and returns the milliseconds that took.
  virtual double timed_run(int repeats) = 0;

  /// Like `write`, for one of Gradients::from.
  virtual void write_gradient(ValueId output, std::span<const float> values) = 0;
  /// Follows a run. It may be repeated, with other gradients written.
  void backward() { timed_backward(1); }
  virtual double timed_backward(int repeats) = 0;
  /// Like `read` and `sample`, for one of Gradients::to.
  virtual void read_gradient(ValueId value, std::span<float> values) = 0;
  virtual std::unique_ptr<Rows> sample_gradient(ValueId value,
                                                std::span<const Position> positions) = 0;
  virtual std::vector<float> parameter_gradient(int index, int parameter) = 0;
  virtual void set_dropout_key(const DropoutKey& key) = 0;
  /// For a program with Gradients::parameters.
  virtual std::unique_ptr<Optimiser> make_optimiser(const UpdateRule& rule) = 0;

  /// How the node at `index` runs: its algorithm, kFused, or empty where there is no choice.
  virtual std::string algorithm_of(int index, Direction direction = Direction::forward) const = 0;
  /// Algorithm::unfused, of that algorithm going forward.
  virtual std::string unfused_in(int index) const = 0;
  virtual MemoryUse memory() const = 0;

  static constexpr const char* kFused = "fused";
};

/// Writes a batch of data, each image of the graph's fed_shape, to the fed inputs.
void feed(Program& program, const Graph& graph, std::span<const float> images);

/// For one thread at a time.
class Device {
 public:
  virtual ~Device() = default;
  /// The hardware, library versions and settings, to be recorded with every measurement.
  virtual DeviceDescription description() const = 0;
  bool is_gpu() const { return description().is_gpu(); }
  /// None on a CPU, or where the driver does not say.
  virtual std::optional<GpuConditions> conditions() const { return std::nullopt; }

  /// The memory that it has of its own. A CPU has no limit but the host's.
  virtual int64_t memory_bytes() const { return kNoLimit; }

  /// Whether it only ranks algorithms, and can run nothing.
  virtual bool predicts_only() const { return false; }
  /// Every algorithm that the device has, each asked about the convolution `node`, best first by
  /// its own heuristic. Those over the workspace limit are included.
  virtual std::vector<Algorithm> algorithms(const Graph& graph, const Node& node,
                                            const Execution& execution,
                                            Direction direction = Direction::forward) = 0;
  virtual std::unique_ptr<Program> compile(const Graph& graph, const ProgramSpec& spec) = 0;
  virtual std::unique_ptr<Gram> make_gram(int x_columns, int y_columns,
                                          const GramSharing& sharing = {}) = 0;

  /// The operations of all its programs' runs and Gram products so far. A convolution counts as a
  /// direct one.
  double flops = 0;

  /// Where it may keep what it has measured, for later runs. Empty for nowhere.
  std::filesystem::path cache_folder;

  /// Called before each run of a program, outside its timing. It may throw, to stop long work.
  std::function<void()> before_run = [] {};

  /// Told of every fallback.
  std::function<void(const std::string&)> warn = [](const std::string&) {};
};

}  // namespace prune
