#pragma once
// The settings of each operator, and the list of them all. Their behaviour is in
// runtime/operators/.

#include <array>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "runtime/graph/form.h"

namespace prune {

struct Definition;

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
  bool per_token =
      false;  ///< Whether it stands for a dense layer that is applied at each position.
  bool as_one_matrix = false;  ///< Whether a file then multiplies all images' tokens in one Gemm.
  bool operator==(const Convolution&) const = default;
  static const Definition kDefinition;
};

/// The transpose of a convolution. Parameters: weight (inputs, outputs / groups, height, width),
/// then the bias if any.
struct Deconvolution {
  int outputs = 0;
  Window window;
  int groups = 1;
  bool bias = true;
  bool operator==(const Deconvolution&) const = default;
  static const Definition kDefinition;
};

/// Flattens its input. Parameters: weight (outputs, inputs), then the bias if any.
struct Dense {
  int outputs = 0;
  bool bias = true;
  bool operator==(const Dense&) const = default;
  static const Definition kDefinition;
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
  static const Definition kDefinition;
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
  static const Definition kDefinition;
};

/// Parameter: a negative slope for each channel, or one for all.
struct PRelu {
  bool shared = false;
  bool operator==(const PRelu&) const = default;
  static const Definition kDefinition;
};

/// Parameters: running sums of the mean and of the variance, and the sum of their weights.
struct BatchNorm {
  float epsilon = 1e-5F;
  float momentum = 0.999F;
  bool frozen = false;  ///< Uses the stored statistics in training too.
  bool operator==(const BatchNorm&) const = default;
  static const Definition kDefinition;
};

/// Parameters: a factor for each channel, then the bias if any.
struct Scale {
  bool bias = false;
  bool operator==(const Scale&) const = default;
  static const Definition kDefinition;
};

/// y = x / (k + alpha · mean of x² over the neighbourhood)^beta
struct Lrn {
  int size = 5;
  float alpha = 1;
  float beta = 0.75F;
  float k = 1;
  bool across_channels = true;
  bool operator==(const Lrn&) const = default;
  static const Definition kDefinition;
};

struct Dropout {
  float ratio = 0.5F;
  bool operator==(const Dropout&) const = default;
  static const Definition kDefinition;
};

struct Eltwise {
  enum class Kind { sum, product, max };
  Kind kind = Kind::sum;
  std::vector<float> coefficients;  ///< For a sum: one for each input, or none for all ones.

  float coefficient(size_t input) const { return coefficients.empty() ? 1 : coefficients[input]; }
  bool operator==(const Eltwise&) const = default;
  static const Definition kDefinition;
};

/// Multiplies each channel of its first input by one number of its second: squeeze-and-excite.
struct Gate {
  bool operator==(const Gate&) const = default;
  static const Definition kDefinition;
};

// Arrays of three are for channels, rows and columns.

struct Pad {
  enum class Mode { zero, reflect, edge };
  std::array<int, 3> before{};
  std::array<int, 3> after{};
  Mode mode = Mode::zero;
  bool operator==(const Pad&) const = default;
  static const Definition kDefinition;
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
  static const Definition kDefinition;
};

/// Cuts its first input to the extents of its second, from `first_axis` on.
struct Crop {
  int first_axis = 1;
  std::array<int, 3> offsets{};
  bool operator==(const Crop&) const = default;
  static const Definition kDefinition;
};

/// The slices at `indices` along one axis.
struct Pick {
  int axis = kChannels;
  std::vector<int> indices;
  bool operator==(const Pick&) const = default;
  static const Definition kDefinition;
};

struct Resize {
  enum class Mode { linear, floor, ceil, nearest_down, nearest_up, cubic };
  /// What lines up in input and output: the edges; the first pixels; the first and last pixels; the
  /// middles; or each output's middle and an input's near edge.
  enum class Grid { edges, starts, corners, middles, shifted };
  Mode mode = Mode::linear;
  Grid grid = Grid::edges;
  std::array<float, 2> scale{1, 1};
  std::array<int, 2> size{};  ///< In place of `scale`, unless it is 0.
  float cubic_coefficient = -0.75F;
  bool excludes_outside = false;  ///< Whether taps beyond the edge are dropped, or read the edge.
  bool antialias = false;         ///< Whether the filter widens as the map shrinks.
  bool operator==(const Resize&) const = default;
  static const Definition kDefinition;
};

struct Concat {
  int axis = kChannels;
  bool operator==(const Concat&) const = default;
  static const Definition kDefinition;
};

/// Any reshape, transpose and broadcast: each axis of the output, as factors of the input's.
struct Rearrange {
  std::array<Factors, 3> axes;
  bool operator==(const Rearrange&) const = default;
  static const Definition kDefinition;
};

struct Flatten {
  bool operator==(const Flatten&) const = default;
  static const Definition kDefinition;
};

struct Softmax {
  int axis = kChannels;
  bool logarithm = false;
  bool operator==(const Softmax&) const = default;
  static const Definition kDefinition;
};

/// Of each element alone.
struct Function {
  enum class Kind {
    abs,
    ceil,
    celu,
    cos,
    elu,
    erf,
    exp,
    floor,
    gelu,
    gelu_tanh,
    is_nan,
    log,
    logical_not,
    mish,
    power,
    reciprocal,
    round,
    sign,
    sin,
    softplus,
    softsign,
    sqrt,
    swish
  };
  Kind kind = Kind::abs;
  float alpha = 1;  ///< Of elu and celu, or the exponent of a power.
  bool operator==(const Function&) const = default;
  static const Definition kDefinition;
};

/// Of two inputs, or three for `where`. An axis of 1 is repeated to match the others. True is 1.
struct Arithmetic {
  enum class Kind {
    add,
    subtract,
    multiply,
    divide,
    power,
    max,
    min,
    equal,
    less,
    less_or_equal,
    greater,
    greater_or_equal,
    logical_and,
    logical_or,
    where
  };
  Kind kind = Kind::add;
  bool operator==(const Arithmetic&) const = default;
  static const Definition kDefinition;
};

/// Leaves one value along each axis that it is `over`.
struct Reduce {
  enum class Kind { sum, mean, max, min, sum_of_squares, l1, l2 };
  Kind kind = Kind::sum;
  std::array<bool, 3> over{};
  bool operator==(const Reduce&) const = default;
  static const Definition kDefinition;
};

/// Standardises each image by its own statistics. Parameters: a factor for each channel, and a
/// bias.
struct Norm {
  /// What shares a mean and a variance: a pixel's channels, or all the pixels of a group of
  /// channels.
  enum class Kind { layer, group };
  Kind kind = Kind::layer;
  int group_size = 1;
  float epsilon = 1e-5F;
  bool centres = true;  ///< Otherwise it only divides by the root of the mean square.
  bool operator==(const Norm&) const = default;
  static const Definition kDefinition;
};

/// In each channel, the matrix product of the two inputs' rows and columns.
struct MatrixProduct {
  bool operator==(const MatrixProduct&) const = default;
  static const Definition kDefinition;
};

/// softmax(scale · Q Kᵀ + B) V in each channel, where a row is a token. Its inputs are Q, K, V and
/// perhaps B, in which an axis of 1 is repeated.
struct Attention {
  float scale = 1;
  bool operator==(const Attention&) const = default;
  static const Definition kDefinition;
};

/// The same numbers for every image, such as anchors. Its input only says how many images there
/// are.
struct Literal {
  Tensor values;  ///< Channels by rows by columns.
  bool operator==(const Literal& other) const { return values.data() == other.values.data(); }
  static const Definition kDefinition;
};

/// Rounds to the nearest of 256 levels, as a QuantizeLinear and a DequantizeLinear do together.
struct Quantise {
  float scale = 1;
  int zero_point = 0;
  bool is_signed = false;

  // In steps from zero.
  constexpr float lowest() const { return static_cast<float>((is_signed ? -128 : 0) - zero_point); }
  constexpr float highest() const { return lowest() + 255; }
  bool operator==(const Quantise&) const = default;
  static const Definition kDefinition;
};

/// A layer that another runtime runs for us, on the host. No gradient passes through it.
struct Borrowed {
  /// From one image's share of each input.
  using Run = std::function<std::vector<float>(const std::vector<std::span<const float>>&)>;

  std::string type;
  std::string reason;  ///< Why we cannot run it ourselves.
  bool may_multiply = true;
  std::vector<Shape> inputs;
  Shape output;
  std::shared_ptr<const Run> run;
  bool operator==(const Borrowed&) const = default;
  static const Definition kDefinition;
};

/// A layer that cannot be run. Its outputs have unknown shapes.
struct Opaque {
  std::string type;
  std::string reason;
  bool may_multiply = true;  ///< Unless it is known to have no MACs.
  /// Unless it may multiply: the extents of its constants, and the values of the small ones of
  /// integers. They show which sizes it is tied to.
  std::vector<int64_t> numbers{};
  bool operator==(const Opaque&) const = default;
  static const Definition kDefinition;
};

using Operator = std::variant<Convolution, Dense, Pooling, Activation, PRelu, BatchNorm, Scale, Lrn,
                              Dropout, Eltwise, Concat, Flatten, Softmax, Deconvolution, Gate, Pad,
                              Slice, Crop, Resize, Pick, Rearrange, Function, Arithmetic, Reduce,
                              Norm, MatrixProduct, Literal, Quantise, Borrowed, Opaque, Attention>;

/// Joins lambdas into one visitor for std::visit.
template <class... Lambdas>
struct Cases : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Cases(Lambdas...) -> Cases<Lambdas...>;

std::string type_name(const Operator& op);

}  // namespace prune
