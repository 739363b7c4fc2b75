#include "tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace prune::testing {
namespace {

/// One image of a value, zero outside its bounds.
struct Planes {
  const float* data;
  Shape shape;

  bool has(int c, int y, int x) const {
    return c >= 0 && c < shape.c && y >= 0 && y < shape.h && x >= 0 && x < shape.w;
  }
  double operator()(int c, int y, int x) const {
    return has(c, y, x) ? data[(c * shape.h + y) * shape.w + x] : 0;
  }
};

/// A visitor that gives the output element at (c, y, x).
struct Element {
  const Node& node;
  const std::vector<Planes>& inputs;
  Planes in;
  int c;
  int y;
  int x;

  double own() const { return in(c, y, x); }
  double parameter(int which, int index) const {
    return node.parameters[which].tensor.data()[index];
  }
  double bias(bool present) const { return present ? parameter(1, c) : 0; }

  double operator()(const Convolution& op) const {
    const auto& [rows, columns] = op.window;
    const int depth = in.shape.c / op.groups;
    const int first = c / (op.outputs / op.groups) * depth;
    const float* weight = node.weight().data() + c * depth * rows.size * columns.size;
    double sum = bias(op.bias);
    for (int k = first; k < first + depth; ++k) {
      for (int i = 0; i < rows.size; ++i) {
        for (int j = 0; j < columns.size; ++j) {
          sum += *weight++ * in(k, y * rows.stride - rows.pad + i * rows.dilation,
                                x * columns.stride - columns.pad + j * columns.dilation);
        }
      }
    }
    return sum;
  }

  double operator()(const Deconvolution& op) const {
    const auto& [rows, columns] = op.window;
    const int depth = in.shape.c / op.groups;
    const int filters = op.outputs / op.groups;
    double sum = bias(op.bias);
    for (int k = c / filters * depth; k < (c / filters + 1) * depth; ++k) {
      for (int i = 0; i < rows.size; ++i) {
        for (int j = 0; j < columns.size; ++j) {
          const int down = y + rows.pad - i * rows.dilation;
          const int across = x + columns.pad - j * columns.dilation;
          if (down % rows.stride != 0 || across % columns.stride != 0) continue;
          sum += parameter(0, ((k * filters + c % filters) * rows.size + i) * columns.size + j) *
                 in(k, down / rows.stride, across / columns.stride);
        }
      }
    }
    return sum;
  }

  double operator()(const Gate&) const { return own() * inputs[1](c, 0, 0); }

  double operator()(const Pad& op) const {
    const auto source = [&](int index, int extent) {
      while (op.mode == Pad::Mode::reflect && extent > 1 && (index < 0 || index >= extent))
        index = index < 0 ? -index : 2 * extent - 2 - index;
      return op.mode == Pad::Mode::zero ? index : std::clamp(index, 0, extent - 1);
    };
    return in(source(c - op.before[0], in.shape.c), source(y - op.before[1], in.shape.h),
              source(x - op.before[2], in.shape.w));
  }

  double operator()(const Slice& op) const {
    const auto source = [](const Slice::Range& range, int index, int extent) {
      if (range.parts > 1) return range.begin * extent / range.parts + index;
      return (range.begin + extent) % extent + index * range.step;
    };
    return in(source(op.axes[0], c, in.shape.c), source(op.axes[1], y, in.shape.h),
              source(op.axes[2], x, in.shape.w));
  }

  double operator()(const Crop& op) const {
    return in(c + op.offsets[0], y + op.offsets[1], x + op.offsets[2]);
  }

  /// By whole factors.
  double operator()(const Resize& op) const {
    const auto weight = [&](int position, int axis, int extent, int index) -> double {
      const double factor = op.size[axis] > 0 ? 1.0 * op.size[axis] / extent : op.scale[axis];
      double source = (position + 0.5) / factor - 0.5;
      if (op.grid == Resize::Grid::starts) source = position / factor;
      if (op.grid == Resize::Grid::corners)
        source = position * (extent - 1) / std::max(extent * factor - 1, 1.0);
      source = std::clamp(source, 0.0, extent - 1.0);
      if (op.mode == Resize::Mode::linear) return std::max(1 - std::abs(source - index), 0.0);
      const double nearest = op.mode == Resize::Mode::floor          ? std::floor(source)
                             : op.mode == Resize::Mode::ceil         ? std::ceil(source)
                             : op.mode == Resize::Mode::nearest_down ? std::ceil(source - 0.5)
                                                                     : std::round(source);
      return index == nearest ? 1 : 0;
    };
    double sum = 0;
    for (int i = 0; i < in.shape.h; ++i) {
      for (int j = 0; j < in.shape.w; ++j)
        sum += weight(y, 0, in.shape.h, i) * weight(x, 1, in.shape.w, j) * in(c, i, j);
    }
    return sum;
  }

  double operator()(const Dense& op) const {
    const int64_t size = in.shape.size();
    const float* weight = node.weight().data() + c * size;
    double sum = bias(op.bias);
    for (int64_t i = 0; i < size; ++i) sum += double{weight[i]} * in.data[i];
    return sum;
  }

  double operator()(const Pooling& op) const {
    const auto [rows, columns] = op.global ? Window{{in.shape.h}, {in.shape.w}} : op.window;
    const int top = y * rows.stride - rows.pad;
    const int left = x * columns.stride - columns.pad;
    double peak = std::numeric_limits<float>::lowest();
    double sum = 0;
    int count = 0;
    for (int i = top; i < top + rows.size && i < in.shape.h + rows.end_pad(); ++i) {
      for (int j = left; j < left + columns.size && j < in.shape.w + columns.end_pad(); ++j) {
        count += op.counts_padding || in.has(c, i, j) ? 1 : 0;
        sum += in(c, i, j);
        if (in.has(c, i, j)) peak = std::max(peak, in(c, i, j));
      }
    }
    return op.kind == Pooling::Kind::max ? peak : sum / std::max(count, 1);
  }

  double operator()(const Activation& op) const {
    if (op.kind == Activation::Kind::relu) return own() > 0 ? own() : op.negative_slope * own();
    if (op.kind == Activation::Kind::ramp)
      return std::clamp<double>(op.ramp.slope * own() + op.ramp.offset, op.ramp.low, op.ramp.high);
    if (op.kind == Activation::Kind::hard_swish) return own() * std::clamp(own() + 3, 0.0, 6.0) / 6;
    return op.kind == Activation::Kind::sigmoid ? 1 / (1 + std::exp(-own())) : std::tanh(own());
  }

  double operator()(const PRelu& op) const {
    return own() > 0 ? own() : parameter(0, op.shared ? 0 : c) * own();
  }

  double operator()(const BatchNorm& op) const {
    const double share = parameter(2, 0) == 0 ? 0 : 1 / parameter(2, 0);
    return (own() - parameter(0, c) * share) / std::sqrt(parameter(1, c) * share + op.epsilon);
  }

  double operator()(const Scale& op) const { return own() * parameter(0, c) + bias(op.bias); }

  double operator()(const Lrn& op) const {
    const int reach = op.size / 2;
    double mean = 0;
    for (int i = -reach; i <= reach; ++i) {
      if (op.across_channels) {
        mean += std::pow(in(c + i, y, x), 2) / op.size;
        continue;
      }
      for (int j = -reach; j <= reach; ++j)
        mean += std::pow(in(c, y + i, x + j), 2) / (op.size * op.size);
    }
    return own() / std::pow(op.k + op.alpha * mean, op.beta);
  }

  double operator()(const Eltwise& op) const {
    double sum = 0;
    double product = 1;
    double peak = own();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double value = inputs[i](c, y, x);
      sum += op.coefficient(i) * value;
      product *= value;
      peak = std::max(peak, value);
    }
    if (op.kind == Eltwise::Kind::sum) return sum;
    return op.kind == Eltwise::Kind::product ? product : peak;
  }

  /// The element of `part` here, but at `index` along one axis.
  double along(const Planes& part, int axis, int index) const {
    return part(axis == kChannels ? index : c, axis == kRows ? index : y,
                axis == kColumns ? index : x);
  }

  double operator()(const Concat& op) const {
    int index = std::array{c, y, x}[op.axis];
    size_t part = 0;
    while (index >= extents_of(inputs[part].shape)[op.axis])
      index -= extents_of(inputs[part++].shape)[op.axis];
    return along(inputs[part], op.axis, index);
  }

  double operator()(const Pick& op) const {
    return along(in, op.axis, op.indices[std::array{c, y, x}[op.axis]]);
  }

  double operator()(const Softmax& op) const {
    double total = 0;
    for (int k = 0; k < extents_of(in.shape)[op.axis]; ++k)
      total += std::exp(along(in, op.axis, k) - own());
    return op.logarithm ? -std::log(total) : 1 / total;
  }

  double operator()(const Rearrange& op) const {
    std::array<int64_t, 5> source{};
    for (int axis = 0; axis < 3; ++axis) {
      int64_t index = std::array{c, y, x}[axis];
      for (auto digit = op.axes[axis].rbegin(); digit != op.axes[axis].rend();
           index /= digit++->extent)
        source[digit->axis] += index % digit->extent * digit->stride;
    }
    return in.data[(source[0] * in.shape.h + source[1]) * in.shape.w + source[2]];
  }

  double operator()(const Quantise& op) const {
    return std::clamp<double>(std::nearbyint(own() / op.scale), op.lowest(), op.highest()) *
           op.scale;
  }

  double operator()(const Function& op) const {
    const double v = own();
    const double soft = std::log(1 + std::exp(v));
    switch (op.kind) {
      using enum Function::Kind;
      case abs: return std::abs(v);
      case ceil: return std::ceil(v);
      case celu: return std::max(v, 0.0) + std::min(op.alpha * (std::exp(v / op.alpha) - 1), 0.0);
      case elu: return v < 0 ? op.alpha * (std::exp(v) - 1) : v;
      case erf: return std::erf(v);
      case exp: return std::exp(v);
      case floor: return std::floor(v);
      case gelu: return v * std::erfc(-v / std::sqrt(2)) / 2;
      case gelu_tanh:
        return v * (1 + std::tanh(std::sqrt(2 / M_PI) * (v + 0.044715 * v * v * v))) / 2;
      case is_nan: return std::isnan(v) ? 1 : 0;
      case log: return std::log(v);
      case logical_not: return v == 0 ? 1 : 0;
      case mish: return v * std::tanh(soft);
      case power: return std::pow(v, op.alpha);
      case reciprocal: return 1 / v;
      case round: return v - std::remainder(v, 1);
      case sign: return v == 0 ? 0 : std::copysign(1, v);
      case sin: return std::sin(v);
      case cos: return std::cos(v);
      case softplus: return soft;
      case softsign: return v / (1 + std::abs(v));
      case sqrt: return std::sqrt(v);
      case swish: return v / (1 + std::exp(-v));
    }
    return 0;
  }

  double operator()(const Arithmetic& op) const {
    const auto operand = [&](size_t i) {
      const Shape& shape = inputs[i].shape;
      return inputs[i](c % shape.c, y % shape.h, x % shape.w);
    };
    const double a = operand(0);
    const double b = operand(1);
    if (op.kind == Arithmetic::Kind::where) return a != 0 ? b : operand(2);
    const std::array numbers{a + b,          a - b,          a * b,         a / b,
                             std::pow(a, b), std::max(a, b), std::min(a, b)};
    const std::array truths{a == b, a<b, a <= b, a> b, a >= b, a != 0 && b != 0, a != 0 || b != 0};
    const auto kind = static_cast<size_t>(op.kind);
    return kind < numbers.size() ? numbers[kind] : truths[kind - numbers.size()] ? 1 : 0;
  }

  /// The elements whose places pass a test.
  template <class Test>
  std::vector<double> elements(Test test) const {
    std::vector<double> found;
    for (int i = 0; i < in.shape.size(); ++i) {
      if (test(i / in.shape.w / in.shape.h, i / in.shape.w % in.shape.h, i % in.shape.w))
        found.push_back(in.data[i]);
    }
    return found;
  }

  static double sum_of(const std::vector<double>& values, double power, double centre = 0) {
    double sum = 0;
    for (const double value : values) sum += std::pow(value - centre, power);
    return sum;
  }

  double operator()(const Reduce& op) const {
    std::vector<double> terms = elements([&](int k, int i, int j) {
      return (op.over[0] || k == c) && (op.over[1] || i == y) && (op.over[2] || j == x);
    });
    for (double& term : terms) term = op.kind == Reduce::Kind::l1 ? std::abs(term) : term;
    return std::array{
        sum_of(terms, 1),           sum_of(terms, 1) / static_cast<double>(terms.size()),
        std::ranges::max(terms),    std::ranges::min(terms),
        sum_of(terms, 2),           sum_of(terms, 1),
        std::sqrt(sum_of(terms, 2))}[static_cast<int>(op.kind)];
  }

  double operator()(const Norm& op) const {
    const std::vector<double> set = elements([&](int k, int i, int j) {
      return op.kind == Norm::Kind::layer ? i == y && j == x
                                          : k / op.group_size == c / op.group_size;
    });
    const auto count = static_cast<double>(set.size());
    const double mean = op.centres ? sum_of(set, 1) / count : 0;
    return (own() - mean) / std::sqrt(sum_of(set, 2, mean) / count + op.epsilon) * parameter(0, c) +
           parameter(1, c);
  }

  double operator()(const MatrixProduct&) const {
    double sum = 0;
    for (int k = 0; k < in.shape.w; ++k) sum += in(c, y, k) * inputs[1](c, k, x);
    return sum;
  }

  double operator()(const Attention& op) const {
    double sum = 0;
    double total = 0;
    for (int key = 0; key < inputs[1].shape.h; ++key) {
      double score = 0;
      for (int k = 0; k < in.shape.w; ++k) score += op.scale * in(c, y, k) * inputs[1](c, key, k);
      if (inputs.size() > 3) {
        const Shape& mask = inputs[3].shape;
        score += inputs[3](c % mask.c, y % mask.h, key % mask.w);
      }
      total += std::exp(score);
      sum += std::exp(score) * inputs[2](c, key, x);
    }
    return sum / total;
  }

  double operator()(const Literal& op) const {
    const Dims& dims = op.values.dims();
    return op.values.data()[(c * dims[1] + y) * dims[2] + x];
  }

  double operator()(const Dropout&) const { return own(); }
  double operator()(const Flatten&) const { return in.data[c]; }
  double operator()(const Borrowed&) const { return (*this)(Opaque{}); }
  double operator()(const Opaque&) const {
    throw std::logic_error("the oracle cannot run " + node.name);
  }
};

}  // namespace

std::vector<std::vector<float>> reference_forward(const Graph& graph, std::span<const float> input,
                                                  int batch) {
  if (graph.inputs.size() != 1 ||
      std::ssize(input) != batch * graph.shape(graph.inputs[0]).size()) {
    throw std::logic_error("the oracle needs a graph with one input, and a whole batch for it");
  }
  std::vector<std::vector<float>> values(graph.values.size());
  values[graph.inputs[0]].assign(input.begin(), input.end());
  for (const Node& node : graph.nodes) {
    const Shape& shape = graph.shape(node.output());
    for (int image = 0; image < batch; ++image) {
      std::vector<Planes> inputs;
      inputs.reserve(node.inputs.size());
      for (const ValueId value : node.inputs)
        inputs.push_back(
            {&values[value].at(image * graph.shape(value).size()), graph.shape(value)});
      for (int i = 0; i < shape.size(); ++i) {
        const Element element{
            node, inputs, inputs[0], i / shape.w / shape.h, i / shape.w % shape.h, i % shape.w};
        values[node.output()].push_back(static_cast<float>(std::visit(element, node.op)));
      }
    }
  }
  return values;
}

}  // namespace prune::testing
