// Operators that work element by element, and reductions.

#include <algorithm>
#include <cmath>

#include "proto/onnx/qdq.h"
#include "proto/onnx/translation.h"

namespace prune::onnx {
namespace {

void apply(Translation& t, Operator op) { t.give(t.add(std::move(op), {t.value(0)})); }

void apply_ramp(Translation& t, const Ramp& ramp, int operand = 0) {
  t.give(t.add(Activation{Activation::Kind::ramp, 0, ramp}, {t.value(operand)}));
}

template <Function::Kind Kind>
void function(Translation& t) {
  Operand y = t.add(Function{Kind, real_of(t.node, "alpha", 1)}, {t.value(0)});
  if (Kind == Function::Kind::is_nan) y.type = TensorProto::BOOL;
  t.give(y);
}

template <Activation::Kind Kind>
void activation(Translation& t) {
  apply(t, Activation{Kind});
}

/// The one axis of `x` along which a constant varies when it is broadcast, or -1.
int sole_axis_of(const Dims& constant, const Operand& x) {
  const auto varies = [](int64_t extent) { return extent != 1; };
  if (constant.size() > x.rank() || std::ranges::count_if(constant, varies) != 1) return -1;
  const auto own = std::ranges::find_if(constant, varies);
  const int axis = static_cast<int>(std::ssize(x.form.axes) - (constant.end() - own));
  return *own == x.dims()[axis] ? axis : -1;
}

void prelu(Translation& t) {
  const Tensor slopes = t.parameter(1);
  const int axis = sole_axis_of(slopes.dims(), t.view(0));
  const bool shared = slopes.size() == 1 && slopes.dims().size() <= t.view(0).rank();
  require(shared || axis >= 0, "its constant is not one number for each channel");
  t.give(t.add(PRelu{shared}, {shared ? t.value(0) : t.with_channels({axis})},
               {slopes.reshaped({slopes.size()})}));
}

/// With one number, or one for each channel, it is a layer that can be narrowed and folded.
bool with_plain_constant(Translation& t, Arithmetic::Kind kind) {
  using enum Arithmetic::Kind;
  const bool leading = !t.is_value(0);
  const int own = leading ? 1 : 0;
  const Operand x = t.view(own);
  Tensor constant = t.constant(1 - own);
  const bool single = constant.size() == 1 && constant.dims().size() <= x.rank();
  const int axis = sole_axis_of(constant.dims(), x);
  if (!single && (axis < 0 || x.form.axes[axis][0].axis != kChannels)) return false;
  const float first = constant.data()[0];
  if (single && kind == power && !leading) {
    apply(t, Function{Function::Kind::power, first});
    return true;
  }
  if (single && (kind == max || kind == min)) {
    apply_ramp(t, kind == max ? Ramp{.low = first} : Ramp{.high = first}, own);
    return true;
  }
  const bool multiplies = kind == multiply || (kind == divide && !leading);
  if (!multiplies && kind != add && kind != subtract) return false;
  require(all_finite(constant.values()), "its constant is not finite");  // As in a mask.
  constant = constant.reshaped({constant.size()});
  if (kind == divide || (kind == subtract && !leading)) {
    for (float& value : constant.mutable_values()) value = kind == divide ? 1 / value : -value;
    require(all_finite(constant.values()), "it divides by zero");
  }
  const Tensor factor =
      multiplies ? constant : Tensor(constant.dims(), kind == subtract && leading ? -1.0F : 1.0F);
  if (single) {
    apply_ramp(t, {factor.data()[0], multiplies ? 0 : constant.data()[0]}, own);
  } else {
    t.give(t.add(Scale{!multiplies}, {t.with_channels({axis}, own)},
                 multiplies ? std::vector{factor} : std::vector{factor, constant}));
  }
  return true;
}

/// All the inputs under one placement, and the form of their broadcast.
std::pair<std::vector<Operand>, Form> aligned(Translation& t) {
  const int count = t.node.input_size();
  std::vector<Operand> inputs;
  std::vector<Dims> extents;
  Operand largest;
  size_t rank = 0;
  for (int i = 0; i < count; ++i) {
    if (t.is_value(i)) {
      const Operand& x = inputs.emplace_back(t.value(i));
      if (x.shape.size() > largest.shape.size()) largest = x;
    }
    extents.push_back(t.is_value(i) ? extents_per_image(inputs.back().form) : t.constant(i).dims());
    rank = std::max(rank, extents.back().size());
  }
  const auto is_alike = [&](const Operand& x) { return x.form == largest.form; };
  if (std::ssize(inputs) == count && std::ranges::all_of(inputs, is_alike))
    return {inputs, largest.form};
  for (Dims& own : extents) own.insert(own.begin(), rank - own.size(), 1);
  largest.form.axes.insert(largest.form.axes.begin(), rank - largest.rank(), {});
  const Placement placement = broadcasting_placement(largest, extents);
  inputs.clear();
  Form form = rearranged(largest.form, placement).second;
  const int images = form.axis_along(kImages);
  for (int i = 0; i < count; ++i) {
    const Form& own = inputs.emplace_back(t.placed(i, placement, rank)).form;
    require(images < 0 ||
                (t.is_value(i) ? own.axes[images] == form.axes[images] : own.axes[images].empty()),
            "it broadcasts across the batch");
    for (size_t axis = 0; axis < rank; ++axis) {
      if (form.axes[axis].empty()) form.axes[axis] = own.axes[axis];
    }
  }
  return {inputs, form};
}

/// The operator that is quickest for inputs of these shapes. It may swap them.
Operator joining(Arithmetic::Kind kind, std::vector<Operand>& inputs, bool has_constant) {
  using enum Arithmetic::Kind;
  const auto is_alike = [&](const Operand& x) { return x.shape == inputs[0].shape; };
  if (std::ranges::all_of(inputs, is_alike)) {
    if (kind == add) return Eltwise{};
    if (kind == subtract) return Eltwise{Eltwise::Kind::sum, {1, -1}};
    if (kind == multiply) return Eltwise{Eltwise::Kind::product, {}};
    if (kind == max) return Eltwise{Eltwise::Kind::max, {}};
  }
  require(inputs.size() == (kind == where ? 3 : 2), "it broadcasts among too many inputs");
  if (kind != multiply || has_constant || inputs[0].shape.c != inputs[1].shape.c)
    return Arithmetic{kind};
  if (inputs[0].shape.area() == 1) std::swap(inputs[0], inputs[1]);
  return inputs[1].shape.area() == 1 ? Operator(Gate{}) : Arithmetic{kind};
}

template <Arithmetic::Kind Kind>
void arithmetic(Translation& t) {
  using enum Arithmetic::Kind;
  if (t.node.input_size() == 1) return t.give(t.view(0));
  const bool has_constant = !t.is_value(0) || !t.is_value(1);
  if (t.node.input_size() == 2 && has_constant && with_plain_constant(t, Kind)) return;
  auto [inputs, form] = aligned(t);
  const Operator op = joining(Kind, inputs, has_constant);
  Operand y = t.add(op, inputs);
  y.form = form;
  const int typed = Kind == where ? 1 : 0;
  y.type = t.is_value(typed) ? t.view(typed).type : t.constants.type_of(t.node.input(typed));
  if (Kind >= equal && Kind != where) y.type = TensorProto::BOOL;
  require(is_floating(y.type) || y.type == TensorProto::BOOL, "it computes with integers");
  t.give(y);
}

void reduce_along(Translation& t, Reduce::Kind kind, const Axes& axes, bool keeps_axes) {
  Operand x = t.value(0);
  Reduce op{kind};
  const auto covers_whole_axes = [&] {
    op.over = {};
    for (const int axis : axes) {
      require(!x.form.moves(axis, kImages), "it works across the batch");
      for (const Factor& factor : x.form.axes[axis]) op.over[factor.axis] = true;
    }
    return std::ranges::none_of(axes_from(0, x.rank()), [&](int axis) {
      return !contains(axes, axis) && std::ranges::any_of(x.form.axes[axis], [&](const Factor& f) {
        return f.axis != kImages && op.over[f.axis];
      });
    });
  };
  if (!covers_whole_axes()) {
    x = t.placed(0, placement_for(x, extents_per_image(x.form), {axes}));
    covers_whole_axes();
  }
  const bool pools = (kind == Reduce::Kind::mean || kind == Reduce::Kind::max) &&
                     !op.over[kChannels] && (op.over[kRows] || x.shape.h == 1) &&
                     (op.over[kColumns] || x.shape.w == 1);
  const Pooling pooling{
      kind == Reduce::Kind::max ? Pooling::Kind::max : Pooling::Kind::average, {}, true};
  Operand y = t.add(pools ? Operator(pooling) : op, {x});
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    y.form.axes[*axis].clear();
    if (!keeps_axes) y.form.axes.erase(y.form.axes.begin() + *axis);
  }
  t.give(y);
}

template <Reduce::Kind Kind>
void reduction(Translation& t) {
  const size_t rank = t.view(0).rank();
  std::set<int> listed;
  for (const int64_t axis : t.constants.list(t.node, "axes", 1))
    listed.insert(axis_among(axis, rank));
  const bool is_all = listed.empty() && integer_of(t.node, "noop_with_empty_axes", 0) == 0;
  reduce_along(t, Kind, is_all ? axes_from(0, rank) : Axes(listed.begin(), listed.end()),
               integer_of(t.node, "keepdims", 1) != 0);
}

template <Reduce::Kind Kind>
void global_pooling(Translation& t) {
  const size_t rank = t.view(0).rank();
  require(rank > 2, "it has no spatial axes");
  reduce_along(t, Kind, axes_from(2, rank), true);
}

void quantise(Translation& t) { t.give(t.add(levels_in(t.node, t.constants), {t.value(0)})); }

}  // namespace

Translators arithmetic_translators() {
  using A = Arithmetic::Kind;
  using F = Function::Kind;
  using R = Reduce::Kind;
  return {
      {"QuantizeLinear", quantise},
      {"Relu", activation<Activation::Kind::relu>},
      {"Sigmoid", activation<Activation::Kind::sigmoid>},
      {"Tanh", activation<Activation::Kind::tanh>},
      {"HardSwish", activation<Activation::Kind::hard_swish>},
      {"LeakyRelu",
       [](Translation& t) {
         apply(t, Activation{Activation::Kind::relu, real_of(t.node, "alpha", 0.01F)});
       }},
      {"HardSigmoid",
       [](Translation& t) {
         apply_ramp(t, {real_of(t.node, "alpha", 0.2F), real_of(t.node, "beta", 0.5F), 0, 1});
       }},
      {"Clip",
       [](Translation& t) {
         apply_ramp(t, {1, 0, t.scalar("min", 1, -INFINITY), t.scalar("max", 2, INFINITY)});
       }},
      {"Neg", [](Translation& t) { apply_ramp(t, {-1}); }},
      {"PRelu", prelu},
      {"Gelu",
       [](Translation& t) {
         apply(t,
               Function{text_of(t.node, "approximate", "none") == "tanh" ? F::gelu_tanh : F::gelu});
       }},
      {"Swish",
       [](Translation& t) {
         require(real_of(t.node, "alpha", 1) == 1, "its alpha is not 1");
         function<F::swish>(t);
       }},
      {"Abs", function<F::abs>},
      {"Ceil", function<F::ceil>},
      {"Celu", function<F::celu>},
      {"Elu", function<F::elu>},
      {"Erf", function<F::erf>},
      {"Exp", function<F::exp>},
      {"Floor", function<F::floor>},
      {"IsNaN", function<F::is_nan>},
      {"Log", function<F::log>},
      {"Mish", function<F::mish>},
      {"Not", function<F::logical_not>},
      {"Reciprocal", function<F::reciprocal>},
      {"Round", function<F::round>},
      {"Sign", function<F::sign>},
      {"Sin", function<F::sin>},
      {"Cos", function<F::cos>},
      {"Softplus", function<F::softplus>},
      {"Softsign", function<F::softsign>},
      {"Sqrt", function<F::sqrt>},
      {"Add", arithmetic<A::add>},
      {"Sum", arithmetic<A::add>},
      {"Sub", arithmetic<A::subtract>},
      {"Mul", arithmetic<A::multiply>},
      {"Div", arithmetic<A::divide>},
      {"Pow", arithmetic<A::power>},
      {"Max", arithmetic<A::max>},
      {"Min", arithmetic<A::min>},
      {"Equal", arithmetic<A::equal>},
      {"Less", arithmetic<A::less>},
      {"LessOrEqual", arithmetic<A::less_or_equal>},
      {"Greater", arithmetic<A::greater>},
      {"GreaterOrEqual", arithmetic<A::greater_or_equal>},
      {"And", arithmetic<A::logical_and>},
      {"Or", arithmetic<A::logical_or>},
      {"Where", arithmetic<A::where>},
      {"ReduceSum", reduction<R::sum>},
      {"ReduceMean", reduction<R::mean>},
      {"ReduceMax", reduction<R::max>},
      {"ReduceMin", reduction<R::min>},
      {"ReduceSumSquare", reduction<R::sum_of_squares>},
      {"ReduceL1", reduction<R::l1>},
      {"ReduceL2", reduction<R::l2>},
      {"GlobalAveragePool", global_pooling<R::mean>},
      {"GlobalMaxPool", global_pooling<R::max>},
  };
}

}  // namespace prune::onnx
