#pragma once

#include <map>

#include "runtime/timing/measure.h"

namespace prune::cpu {

/// A network run the way Caffe 1.0 runs it on a CPU, so that it takes about as long: NCHW, nothing
/// fused, matrix products in BLAS, and every other pass a plain loop on one thread.
class CaffeStyleNetwork {
 public:
  /// `device` runs the layers that have no loop here. Their outputs are not passed on.
  CaffeStyleNetwork(Device& device, Graph graph, int batch);

  std::vector<float>& value(ValueId id) { return *blobs_[id]; }
  double timed_run(int repeats);
  int64_t bytes() const;

 private:
  void run(const Node& node);
  void convolve(const Node& node);
  void multiply(const Node& node);
  void pool(const Node& node);
  void normalise(const Node& node);
  void scale(const Node& node);
  /// y += a value for each channel, which Caffe does as a product with a vector of ones.
  void add_by_channel(const float* values, const Shape& shape, float* y, float keep = 1);

  Graph graph_;
  int batch_;
  std::vector<std::shared_ptr<std::vector<float>>>
      blobs_;  ///< By value. A layer in place shares one.
  std::map<const Node*, std::array<std::vector<float>, 2>> scratch_;  ///< Each layer has its own.
  std::map<const Node*, Timed> others_;
  std::vector<float> ones_;
};

}  // namespace prune::cpu
