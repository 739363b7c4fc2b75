#pragma once

#include "runtime/timing/measure.h"

namespace prune {

/// Where a user will run the model. To add one, implement this and name it in open_runtime.
class Runtime {
 public:
  struct Prepared {
    Timed run;
    int64_t bytes = 0;
    std::string algorithm{};  ///< Of the first layer, where the runtime says.
  };

  virtual ~Runtime() = default;
  /// Everything but the network that its times depend on. "runtime" and "batch" are among the keys.
  virtual std::map<std::string, std::string> description() const = 0;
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

inline const std::vector<std::string> kRuntimeNames{"native", "caffe", "onnxruntime"};

/// It refers to `device`.
std::unique_ptr<Runtime> open_runtime(const std::string& name, Device& device,
                                      const Execution& execution);

}  // namespace prune
