#pragma once
// Bodies that give each element from the operands at the same place. They suit any layout.

#include <cmath>

#include "runtime/graph/operators.h"
#include "runtime/kernels/view.h"

namespace prune::kernels::body {

/// An operand with one value for each channel.
struct Channel {
  float value;
};

PRUNE_PORTABLE inline float larger(float a, float b) { return a < b ? b : a; }
PRUNE_PORTABLE inline float leaky(float x, float slope) {
  return larger(x, 0) - slope * larger(-x, 0);
}

/// A `floor` that does nothing; one of 0 is a fused ReLU.
constexpr float kNoFloor = -INFINITY;

struct Fill {
  float value;
  PRUNE_PORTABLE float operator()() const { return value; }
};

struct Broadcast {
  PRUNE_PORTABLE float operator()(const View& single) const { return *single.data; }
};

struct Scaled {
  float factor = 1;
  PRUNE_PORTABLE float operator()(float x) const { return factor * x; }
};

struct Combine {
  float p = 1;
  float q = 1;
  float floor = kNoFloor;
  PRUNE_PORTABLE float operator()(float a, float b) const { return larger(p * a + q * b, floor); }
};

struct Product {
  float factor = 1;
  float floor = kNoFloor;
  PRUNE_PORTABLE float operator()(float a, float b) const { return larger(factor * a * b, floor); }
};

struct Maximum {
  float floor = kNoFloor;
  PRUNE_PORTABLE float operator()(float a, float b) const { return larger(larger(a, b), floor); }
};

struct WhereEqual {
  PRUNE_PORTABLE float operator()(float value, float a, float b) const {
    return a == b ? value : 0;
  }
};

struct Shift {
  float factor = 1;
  float floor = kNoFloor;
  PRUNE_PORTABLE float operator()(float x, Channel offset) const {
    return larger(x + factor * offset.value, floor);
  }
};

struct Stretch {
  PRUNE_PORTABLE float operator()(float x, Channel factor) const { return x * factor.value; }
};

struct StretchAndShift {
  PRUNE_PORTABLE float operator()(float x, Channel factor, Channel offset) const {
    return x * factor.value + offset.value;
  }
};

struct Rectify {
  float slope = 0;
  PRUNE_PORTABLE float operator()(float x) const { return leaky(x, slope); }
};

struct RectifyBackward {
  float slope = 0;
  PRUNE_PORTABLE float operator()(float dy, float x) const { return dy * (x > 0 ? 1 : slope); }
};

struct Squash {
  Activation::Kind kind;
  PRUNE_PORTABLE float operator()(float x) const {
    return kind == Activation::Kind::tanh ? std::tanh(x) : 1 / (1 + std::exp(-x));
  }
};

struct SquashBackward {
  Activation::Kind kind;
  PRUNE_PORTABLE float operator()(float dy, float y) const {
    return dy * (kind == Activation::Kind::tanh ? 1 - y * y : y * (1 - y));
  }
};

struct Clamp {
  Ramp ramp;
  PRUNE_PORTABLE float operator()(float x) const {
    return -larger(-larger(ramp.slope * x + ramp.offset, ramp.low), -ramp.high);
  }
};

struct ClampBackward {
  Ramp ramp;
  PRUNE_PORTABLE float operator()(float dy, float x) const {
    const float y = ramp.slope * x + ramp.offset;
    return dy * (y > ramp.low && y < ramp.high ? ramp.slope : 0);
  }
};

struct Round {
  Quantise levels;
  PRUNE_PORTABLE float operator()(float x) const {
    // A float this large has no fraction, so adding it rounds, with ties going to the even number.
    constexpr float kWhole = 3 << 22;
    const float steps = -larger(-larger(x / levels.scale, levels.lowest()), -levels.highest());
    return ((steps + kWhole) - kWhole) * levels.scale;
  }
};

struct HardSwish {
  PRUNE_PORTABLE float operator()(float x) const { return x * Clamp{Ramp::hard_sigmoid()}(x); }
};

struct HardSwishBackward {
  PRUNE_PORTABLE float operator()(float dy, float x) const {
    return dy * Clamp{Ramp::hard_sigmoid()}(x) + x * ClampBackward{Ramp::hard_sigmoid()}(dy, x);
  }
};

struct Leak {
  PRUNE_PORTABLE float operator()(float x, Channel slope) const { return leaky(x, slope.value); }
};

struct LeakBackward {
  PRUNE_PORTABLE float operator()(float dy, float x, Channel slope) const {
    return dy * (x > 0 ? 1 : slope.value);
  }
};

struct LeakSlopeGradient {
  PRUNE_PORTABLE float operator()(float dy, float x) const { return -dy * larger(-x, 0); }
};

/// BatchNorm stores sums, and the sum of their weights.
struct StoredAverage {
  PRUNE_PORTABLE float operator()(float sum, const View& weight) const {
    return *weight.data == 0 ? 0 : sum / *weight.data;
  }
};

struct InverseDeviation {
  float epsilon;
  PRUNE_PORTABLE float operator()(float variance) const {
    return 1 / std::sqrt(variance + epsilon);
  }
};

struct SquaredDeviation {
  float factor;
  PRUNE_PORTABLE float operator()(float x, Channel mean) const {
    return factor * (x - mean.value) * (x - mean.value);
  }
};

/// The mean and the variance depend on x too.
struct NormaliseBackward {
  PRUNE_PORTABLE float operator()(float dy, float y, Channel factor, Channel mean_dy,
                                  Channel mean_dy_y) const {
    return (dy - mean_dy.value - y * mean_dy_y.value) * factor.value;
  }
};

struct DivideByPower {
  float power;
  PRUNE_PORTABLE float operator()(float x, float base) const {
    // Nearly every LRN has this power, and square roots vectorise.
    return power == 0.75F ? x / std::sqrt(base * std::sqrt(base)) : x * std::pow(base, -power);
  }
};

struct Regularise {
  float scale;
  float decay;
  bool l1;
  PRUNE_PORTABLE float operator()(float gradient, float w) const {
    return scale * gradient + decay * (l1 ? (w > 0 ? 1.0F : 0.0F) - (w < 0 ? 1.0F : 0.0F) : w);
  }
};

struct AverageSquare {
  float momentum;
  PRUNE_PORTABLE float operator()(float average, float x) const {
    return momentum * average + (1 - momentum) * x * x;
  }
};

struct AdamStep {
  float rate;
  float delta;
  PRUNE_PORTABLE float operator()(float w, float first, float second) const {
    return w - rate * first / (std::sqrt(second) + delta);
  }
};

}  // namespace prune::kernels::body
