#pragma once

#include "prune/measure/request.h"
#include "prune/measure/timing.h"
#include "prune/outcome.h"
#include "runtime/timing/measure.h"

namespace prune {

/// Where a user will run the model. To add one, implement this in a file of its own and
/// list it in runtime.cpp.
class Runtime {
 public:
  struct Prepared {
    Timed run;
    int64_t bytes = 0;
    std::string algorithm{};  ///< Of the first layer, where the runtime says.
  };

  virtual ~Runtime() = default;
  virtual Platform platform() const = 0;
  /// A width costs as much as the next multiple of this.
  virtual int channel_multiple() const = 0;
  /// Whether a ReLU after a convolution, a dense layer or a sum is free.
  virtual bool fuses_relu() const = 0;
  /// Whether a BatchNorm or Scale after a convolution or a dense layer is free.
  virtual bool folds_batch_norm() const { return false; }
  /// How much more speed-up to ask of it, where it only stands in for the user's runtime.
  virtual double margin() const { return 1; }
  virtual Prepared prepare(const Graph& graph, int batch) = 0;
};

// Each refers to `device`, and throws InputError if it cannot be had.
std::unique_ptr<Runtime> open_native_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_caffe_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_onnx_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_runtime(const std::string& name, Device& device,
                                      const Execution& execution);

/// The whole network, forward: a runtime shows nothing of its layers.
NetworkTiming time_in(Runtime& runtime, const Graph& graph, const TimingRequest& request);

/// Two whole networks, in turns, at the runtime's batch.
Timing time_both(Runtime& runtime, const Graph& original, const Graph& other);

}  // namespace prune
