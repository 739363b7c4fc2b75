#pragma once

#include "prune/latency/ort_library.h"
#include "prune/measure/request.h"
#include "prune/measure/timing.h"
#include "prune/outcome.h"
#include "runtime/timing/measure.h"

namespace prune {

/// Times whole networks where a user will run them.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Platform platform() const = 0;
  /// In turns, at the platform's batch.
  virtual Timing time_both(const Graph& original, const Graph& other) = 0;
};

/// A clock that can also time any single layer. To add one, implement this in a file of its own and
/// list it in runtime.cpp.
class Runtime : public Clock {
 public:
  struct Prepared {
    Timed run;
    int64_t bytes = 0;
    std::string algorithm{};  ///< Of the first layer, where the runtime says.
  };

  Timing time_both(const Graph& original, const Graph& other) final;
  /// A width costs as much as the next multiple of this.
  virtual int channel_multiple() const = 0;
  /// Whether a ReLU after a convolution, a dense layer or a sum is free.
  virtual bool fuses_relu() const = 0;
  /// Whether a BatchNorm or Scale after a convolution or a dense layer is free.
  virtual bool folds_batch_norm() const { return false; }
  /// Whether it has integer kernels, and does not only simulate them.
  virtual bool runs_int8() const { return false; }
  /// At how many output widths each kind of layer is worth timing.
  virtual int most_timed_widths() const { return 32; }
  virtual Prepared prepare(const Graph& graph, int batch) = 0;
  /// A quantised layer as it runs between two others, with no conversion from floats or to them.
  virtual Prepared prepare_among_integers(const Graph& graph, int batch) {
    return prepare(graph, batch);
  }
};

// Each refers to `device`, and throws InputError if it cannot be had.
std::unique_ptr<Runtime> open_native_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_cuda_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_caffe_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_onnx_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_provider(Device& device, const Execution& execution,
                                       const OrtProvider& provider);
std::unique_ptr<Runtime> open_openvino_runtime(Device& device, const Execution& execution);
std::unique_ptr<Runtime> open_runtime(const std::string& name, Device& device,
                                      const Execution& execution);

/// The whole network, forward: a runtime shows nothing of its layers.
NetworkTiming time_in(Runtime& runtime, const Graph& graph, const TimingRequest& request);

}  // namespace prune
