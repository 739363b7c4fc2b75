#pragma once

#include <string>
#include <variant>
#include <vector>

namespace prune {

/// How a window slides along one spatial axis.
struct WindowAxis {
  int size = 1;
  int stride = 1;
  int pad = 0;
  int dilation = 1;

  constexpr int span() const { return dilation * (size - 1) + 1; }
  /// The input coordinate under tap `tap` of output `position`; it may lie in the padding.
  constexpr int source(int position, int tap) const {
    return position * stride - pad + tap * dilation;
  }
  bool operator==(const WindowAxis&) const = default;
};

struct Window {
  WindowAxis y;
  WindowAxis x;

  constexpr int taps() const { return y.size * x.size; }
  static Window square(int size, int stride = 1, int pad = 0) {
    return {{size, stride, pad}, {size, stride, pad}};
  }
  bool operator==(const Window&) const = default;
};

/// Parameters: weight (outputs, inputs / groups, height, width), then the bias if any.
struct Convolution {
  int outputs = 0;
  Window window;
  int groups = 1;
  bool bias = true;
};

/// Flattens its input. Parameters: weight (outputs, inputs), then the bias if any.
struct Dense {
  int outputs = 0;
  bool bias = true;
};

/// An average divides by the window clipped to the padded input, as Caffe's does.
struct Pooling {
  enum class Kind { max, average };
  Kind kind = Kind::max;
  Window window;
  bool global = false;
  bool round_up = true;
};

struct Activation {
  enum class Kind { relu, sigmoid, tanh };
  Kind kind = Kind::relu;
  float negative_slope = 0;

  bool is_plain_relu() const { return kind == Kind::relu && negative_slope == 0; }
};

/// Parameter: a negative slope for each channel, or one for all.
struct PRelu {
  bool shared = false;
};

/// Parameters: running sums of the mean and of the variance, and the sum of their weights.
struct BatchNorm {
  float epsilon = 1e-5F;
  float momentum = 0.999F;
  bool frozen = false;  ///< Uses the stored statistics in training too.
};

/// Parameters: a factor for each channel, then the bias if any.
struct Scale {
  bool bias = false;
};

/// y = x / (k + alpha · mean of x² over the neighbourhood)^beta
struct Lrn {
  int size = 5;
  float alpha = 1;
  float beta = 0.75F;
  float k = 1;
  bool across_channels = true;
};

struct Dropout {
  float ratio = 0.5F;
};

struct Eltwise {
  enum class Kind { sum, product, max };
  Kind kind = Kind::sum;
  std::vector<float> coefficients;  ///< For a sum: one for each input, or none for all ones.

  float coefficient(size_t input) const { return coefficients.empty() ? 1 : coefficients[input]; }
};

/// Along channels.
struct Concat {};

struct Flatten {};

/// Across channels, at each position.
struct Softmax {};

/// A layer that cannot be run. Its outputs have unknown shapes.
struct Opaque {
  std::string type;
  std::string reason;
};

using Operator = std::variant<Convolution, Dense, Pooling, Activation, PRelu, BatchNorm, Scale, Lrn,
                              Dropout, Eltwise, Concat, Flatten, Softmax, Opaque>;

/// Joins lambdas into one visitor for std::visit.
template <class... Lambdas>
struct Cases : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Cases(Lambdas...) -> Cases<Lambdas...>;

std::string type_name(const Operator& op);

}  // namespace prune
