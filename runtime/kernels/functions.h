#pragma once
// The bodies of Function and Arithmetic.

#include "runtime/kernels/pointwise.h"

namespace prune::kernels::body {

/// A body that need not be finite at zero derives from this, and is then not run on padding lanes.
struct SkipsPadding {};

PRUNE_PORTABLE inline float logistic(float x) { return 1 / (1 + std::exp(-x)); }
PRUNE_PORTABLE inline float soft_plus(float x) {
  return larger(x, 0) + std::log1p(std::exp(-std::abs(x)));
}
PRUNE_PORTABLE inline float truth(bool holds) { return holds ? 1 : 0; }

constexpr float kRootHalf = 0.70710678F;
constexpr float kRootTwoOverPi = 0.79788456F;
constexpr float kGeluCubic = 0.044715F;

/// The normal distribution's Φ, or the approximation of it by tanh.
PRUNE_PORTABLE inline float gelu_gate(float x, bool exact) {
  return 0.5F + 0.5F * (exact ? std::erf(x * kRootHalf)
                              : std::tanh(kRootTwoOverPi * x * (1 + kGeluCubic * x * x)));
}

struct Apply : SkipsPadding {
  Function function;

  PRUNE_PORTABLE float operator()(float x) const {
    using Kind = Function::Kind;
    const float alpha = function.alpha;
    switch (function.kind) {
      case Kind::abs: return std::abs(x);
      case Kind::ceil: return std::ceil(x);
      case Kind::celu: return x > 0 ? x : alpha * std::expm1(x / alpha);
      case Kind::cos: return std::cos(x);
      case Kind::elu: return x > 0 ? x : alpha * std::expm1(x);
      case Kind::erf: return std::erf(x);
      case Kind::exp: return std::exp(x);
      case Kind::floor: return std::floor(x);
      case Kind::gelu: return x * gelu_gate(x, true);
      case Kind::gelu_tanh: return x * gelu_gate(x, false);
      case Kind::is_nan: return truth(std::isnan(x));
      case Kind::log: return std::log(x);
      case Kind::logical_not: return truth(x == 0);
      case Kind::mish: return x * std::tanh(soft_plus(x));
      case Kind::power: return alpha == 2 ? x * x : std::pow(x, alpha);
      case Kind::reciprocal: return 1 / x;
      case Kind::round: return std::nearbyint(x);
      case Kind::sign: return truth(x > 0) - truth(x < 0);
      case Kind::sin: return std::sin(x);
      case Kind::softplus: return soft_plus(x);
      case Kind::softsign: return x / (1 + std::abs(x));
      case Kind::sqrt: return std::sqrt(x);
      case Kind::swish: return x * logistic(x);
    }
    return 0;
  }
};

struct ApplyBackward : SkipsPadding {
  Function function;

  /// Where the slope is infinite, as a root's is at zero, no gradient passes.
  PRUNE_PORTABLE float operator()(float dy, float x, float y) const {
    const float rate = slope(x, y);
    return std::abs(rate) < INFINITY ? dy * rate : 0;
  }

  PRUNE_PORTABLE float slope(float x, float y) const {
    using Kind = Function::Kind;
    const float alpha = function.alpha;
    switch (function.kind) {
      case Kind::abs: return truth(x > 0) - truth(x < 0);
      case Kind::celu: return x > 0 ? 1 : y / alpha + 1;
      case Kind::cos: return -std::sin(x);
      case Kind::elu: return x > 0 ? 1 : y + alpha;
      case Kind::erf: return kRootTwoOverPi / kRootHalf * std::exp(-x * x);
      case Kind::exp: return y;
      case Kind::gelu: return gelu_gate(x, true) + x * kRootTwoOverPi / 2 * std::exp(-x * x / 2);
      case Kind::gelu_tanh: {
        const float gate = gelu_gate(x, false);
        return gate + 2 * x * gate * (1 - gate) * kRootTwoOverPi * (1 + 3 * kGeluCubic * x * x);
      }
      case Kind::log: return 1 / x;
      case Kind::mish: {
        const float gate = std::tanh(soft_plus(x));
        return gate + x * (1 - gate * gate) * logistic(x);
      }
      case Kind::power: return alpha == 2 ? 2 * x : alpha * std::pow(x, alpha - 1);
      case Kind::reciprocal: return -y * y;
      case Kind::sin: return std::cos(x);
      case Kind::softplus: return logistic(x);
      case Kind::softsign: return (1 - std::abs(y)) * (1 - std::abs(y));
      case Kind::sqrt: return 0.5F / y;
      case Kind::swish: return y + logistic(x) * (1 - y);
      default: return 0;
    }
  }
};

struct Operate : SkipsPadding {
  Arithmetic::Kind kind;

  PRUNE_PORTABLE float operator()(float a, float b, float c) const {
    using Kind = Arithmetic::Kind;
    switch (kind) {
      case Kind::add: return a + b;
      case Kind::subtract: return a - b;
      case Kind::multiply: return a * b;
      case Kind::divide: return a / b;
      case Kind::power: return std::pow(a, b);
      case Kind::max: return larger(a, b);
      case Kind::min: return b < a ? b : a;
      case Kind::equal: return truth(a == b);
      case Kind::less: return truth(a < b);
      case Kind::less_or_equal: return truth(a <= b);
      case Kind::greater: return truth(a > b);
      case Kind::greater_or_equal: return truth(a >= b);
      case Kind::logical_and: return truth(a != 0 && b != 0);
      case Kind::logical_or: return truth(a != 0 || b != 0);
      case Kind::where: return a != 0 ? b : c;
    }
    return 0;
  }
};

/// The gradient of one operand. Of equal ones, the first is the larger and the smaller.
struct OperateBackward : SkipsPadding {
  Arithmetic::Kind kind;
  int operand;

  PRUNE_PORTABLE float operator()(float dy, float a, float b) const {
    const float rate = slope(a, b);
    return std::abs(rate) < INFINITY ? dy * rate : 0;
  }

  PRUNE_PORTABLE float slope(float a, float b) const {
    using Kind = Arithmetic::Kind;
    const bool first = operand == 0;
    switch (kind) {
      case Kind::add: return 1;
      case Kind::subtract: return first ? 1 : -1;
      case Kind::multiply: return first ? b : a;
      case Kind::divide: return first ? 1 / b : -a / b / b;
      case Kind::power: return first ? b * std::pow(a, b - 1) : std::pow(a, b) * std::log(a);
      case Kind::max: return truth((a >= b) == first);
      case Kind::min: return truth((a <= b) == first);
      case Kind::where: return truth(!first && (a != 0) == (operand == 1));
      default: return 0;
    }
  }
};

}  // namespace prune::kernels::body
