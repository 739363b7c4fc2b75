#pragma once

#include <limits>

namespace prune::kernels {

/// An activation other than ReLU that runs inside the convolution before it.
struct FusedActivation {
  enum class Kind { none, capped_relu, swish, hard_swish };

  Kind kind = Kind::none;
  float cap = std::numeric_limits<float>::infinity();

  explicit operator bool() const { return kind != Kind::none; }
};

/// What a device's convolutions take in, beyond a bias and a ReLU.
struct Fusions {
  bool sum = false;
  bool activations = false;
};

}  // namespace prune::kernels
