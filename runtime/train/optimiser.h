#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/graph/tensor.h"

namespace prune {

/// The inverse of the second moments of a convolution's patches, as the Kronecker product of two
/// symmetric matrices. One with no values is the identity.
struct Whitening {
  Tensor of_channels;
  Tensor of_taps;
};

/// One step of gradient descent, with Caffe's formulas.
struct UpdateRule {
  enum class Method { sgd, nesterov, adam };
  Method method = Method::sgd;
  float momentum = 0;
  float momentum2 = 0.999F;
  float delta = 1e-8F;
  float decay = 0;
  bool l1 = false;
  /// For Adam, by node. With P for its whitening, a filter whose gradient is g steps by
  /// -rate · Pg / √(mean of gᵀPg), with no momentum. So its output changes by about `rate`.
  std::map<int, Whitening> whitenings{};
};

/// Changes a program's parameters where they lie. It must not outlive the program.
class Optimiser {
 public:
  virtual ~Optimiser() = default;
  /// Adds the last backward pass's gradients to the sums. After an update, it starts them afresh.
  virtual void accumulate() = 0;
  /// All the sums, in an order that depends only on the graph.
  virtual std::vector<float> sums() = 0;
  virtual void set_sums(std::span<const float> values) = 0;
  virtual double norm() = 0;
  /// The gradient is `scale` times the sums. `step` counts from 1.
  virtual void update(float rate, float scale, int step) = 0;

  /// In the order of the graph's nodes.
  virtual std::vector<Tensor> parameters() = 0;
  /// As in Caffe: one for each parameter that does not repeat a shared one; for Adam, twice over.
  virtual std::vector<Tensor> history() = 0;
  /// Throws InputError if they do not fit.
  virtual void restore(const std::vector<Tensor>& parameters,
                       const std::vector<Tensor>& history) = 0;
};

}  // namespace prune
