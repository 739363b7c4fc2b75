#pragma once

#include <array>
#include <limits>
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
  int extra_pad = 0;  ///< What the far end is padded by beyond `pad`. It may be negative.

  constexpr int end_pad() const { return pad + extra_pad; }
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

  constexpr bool is_symmetric() const { return y.extra_pad == 0 && x.extra_pad == 0; }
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
  bool operator==(const Convolution&) const = default;
};

/// The transpose of a convolution. Parameters: weight (inputs, outputs / groups, height, width),
/// then the bias if any.
struct Deconvolution {
  int outputs = 0;
  Window window;
  int groups = 1;
  bool bias = true;
  bool operator==(const Deconvolution&) const = default;
};

/// Flattens its input. Parameters: weight (outputs, inputs), then the bias if any.
struct Dense {
  int outputs = 0;
  bool bias = true;
  bool operator==(const Dense&) const = default;
};

struct Pooling {
  enum class Kind { max, average };
  Kind kind = Kind::max;
  Window window;
  bool global = false;
  bool round_up = true;
  /// Whether an average divides by the window clipped to the padded input, or to the input itself.
  bool counts_padding = true;
  bool operator==(const Pooling&) const = default;
};

/// slope · x + offset, held between two bounds: Clip, ReLU6 and HardSigmoid.
struct Ramp {
  float slope = 1;
  float offset = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  static constexpr Ramp hard_sigmoid() { return {1.0F / 6, 0.5F, 0, 1}; }
  bool operator==(const Ramp&) const = default;
};

struct Activation {
  enum class Kind { relu, sigmoid, tanh, ramp, hard_swish };
  Kind kind = Kind::relu;
  float negative_slope = 0;
  Ramp ramp{};

  bool is_plain_relu() const { return kind == Kind::relu && negative_slope == 0; }
  bool zeroes_negatives() const {
    return is_plain_relu() ||
           (kind == Kind::ramp && ramp.slope > 0 && ramp.offset == 0 && ramp.low == 0);
  }
  bool operator==(const Activation&) const = default;
};

/// Parameter: a negative slope for each channel, or one for all.
struct PRelu {
  bool shared = false;
  bool operator==(const PRelu&) const = default;
};

/// Parameters: running sums of the mean and of the variance, and the sum of their weights.
struct BatchNorm {
  float epsilon = 1e-5F;
  float momentum = 0.999F;
  bool frozen = false;  ///< Uses the stored statistics in training too.
  bool operator==(const BatchNorm&) const = default;
};

/// Parameters: a factor for each channel, then the bias if any.
struct Scale {
  bool bias = false;
  bool operator==(const Scale&) const = default;
};

/// y = x / (k + alpha · mean of x² over the neighbourhood)^beta
struct Lrn {
  int size = 5;
  float alpha = 1;
  float beta = 0.75F;
  float k = 1;
  bool across_channels = true;
  bool operator==(const Lrn&) const = default;
};

struct Dropout {
  float ratio = 0.5F;
  bool operator==(const Dropout&) const = default;
};

struct Eltwise {
  enum class Kind { sum, product, max };
  Kind kind = Kind::sum;
  std::vector<float> coefficients;  ///< For a sum: one for each input, or none for all ones.

  float coefficient(size_t input) const { return coefficients.empty() ? 1 : coefficients[input]; }
  bool operator==(const Eltwise&) const = default;
};

/// Multiplies each channel of its first input by one number of its second: squeeze-and-excite.
struct Gate {
  bool operator==(const Gate&) const = default;
};

// Arrays of three are for channels, rows and columns.

struct Pad {
  enum class Mode { zero, reflect, edge };
  std::array<int, 3> before{};
  std::array<int, 3> after{};
  Mode mode = Mode::zero;
  bool operator==(const Pad&) const = default;
};

struct Slice {
  /// A negative index counts from the end. With several `parts`, `begin` picks one of those.
  struct Range {
    int begin = 0;
    int end = std::numeric_limits<int>::max();
    int step = 1;
    int parts = 1;

    bool operator==(const Range&) const = default;
  };
  std::array<Range, 3> axes{};
  bool operator==(const Slice&) const = default;
};

/// Cuts its first input to the extents of its second, from `first_axis` on.
struct Crop {
  int first_axis = 1;
  std::array<int, 3> offsets{};
  bool operator==(const Crop&) const = default;
};

struct Resize {
  enum class Mode { linear, floor, ceil, nearest_down, nearest_up };
  /// What lines up in input and output: the edges, the first pixels, or the first and last pixels.
  enum class Grid { edges, starts, corners };
  Mode mode = Mode::linear;
  Grid grid = Grid::edges;
  std::array<float, 2> scale{1, 1};
  std::array<int, 2> size{};  ///< In place of `scale`, unless it is 0.
  bool operator==(const Resize&) const = default;
};

/// Along channels.
struct Concat {
  bool operator==(const Concat&) const = default;
};

struct Flatten {
  bool operator==(const Flatten&) const = default;
};

/// Across channels, at each position.
struct Softmax {
  bool operator==(const Softmax&) const = default;
};

/// A layer that cannot be run. Its outputs have unknown shapes.
struct Opaque {
  std::string type;
  std::string reason;
  bool may_multiply = true;  ///< Unless it is known to have no MACs.
  bool operator==(const Opaque&) const = default;
};

using Operator = std::variant<Convolution, Dense, Pooling, Activation, PRelu, BatchNorm, Scale, Lrn,
                              Dropout, Eltwise, Concat, Flatten, Softmax, Deconvolution, Gate, Pad,
                              Slice, Crop, Resize, Opaque>;

/// Joins lambdas into one visitor for std::visit.
template <class... Lambdas>
struct Cases : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Cases(Lambdas...) -> Cases<Lambdas...>;

std::string type_name(const Operator& op);

}  // namespace prune
