#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

/// Inputs that are smaller than the output are spread out first, in the workspace.
class ArithmeticKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  int64_t workspace_bytes() const override {
    return 4 * (count_ + 1) * View::of(nullptr, batch(), spec_.output, output_layout_).size();
  }

  void forward(const Operands& o) override {
    const auto [a, b, c] = spread(o);
    using enum Arithmetic::Kind;
    if (kind_ == multiply) return launch(body::Product{}, o.output, a, b);
    if (kind_ == add || kind_ == subtract)
      return launch(body::Combine{1, kind_ == add ? 1.0F : -1.0F}, o.output, a, b);
    launch(body::Operate{{}, kind_}, o.output, a, b, c);
  }

  void backward(const Operands& o) override {
    const auto [a, b, c] = spread(o);
    for (int k = 0; k < count_; ++k) {
      const View& dx = o.input_gradients[k];
      if (dx.data == nullptr) continue;
      const View whole = dx.shape == spec_.output ? dx : scratch(o.output, count_);
      launch(body::OperateBackward{{}, kind_, k}, whole, o.output_gradient, a, b);
      if (whole.data != dx.data) launch(body::Total{Reduce::Kind::sum, dx.shape}, dx, whole);
    }
  }

 private:
  std::array<View, 3> spread(const Operands& o) const {
    std::array<View, 3> views{o.output, o.output, o.output};
    for (int k = 0; k < count_; ++k) {
      views[k] = o.inputs[k].shape == spec_.output ? o.inputs[k] : scratch(o.output, k);
      if (views[k].data != o.inputs[k].data) launch(body::Spread{}, views[k], o.inputs[k]);
    }
    return views;
  }

  Arithmetic::Kind kind_ = spec_.node.as<Arithmetic>()->kind;
  int count_ = static_cast<int>(spec_.inputs.size());
};

Signature arithmetic_signature(const Site& site) {
  if (site.inputs.size() != (site.as<Arithmetic>().kind == Arithmetic::Kind::where ? 3 : 2))
    refuse("it cannot have {} inputs", site.inputs.size());
  Shape output{1, 1, 1};
  for (const Shape& input : site.inputs) {
    for (int Shape::* axis : {&Shape::c, &Shape::h, &Shape::w}) {
      if (output.*axis != input.*axis && std::min(output.*axis, input.*axis) > 1)
        refuse("its inputs differ: {} and {}", to_string(output), to_string(input));
      output.*axis = std::max(output.*axis, input.*axis);
    }
  }
  return {output};
}

/// In the order of Arithmetic::Kind.
constexpr std::array kArithmeticNames{"Add",  "Sub",         "Mul",     "Div",
                                      "Pow",  "Max",         "Min",     "Equal",
                                      "Less", "LessOrEqual", "Greater", "GreaterOrEqual",
                                      "And",  "Or",          "Where"};

}  // namespace

constinit const Definition Arithmetic::kDefinition{
    .name = [](const Operator& op) -> std::string {
      return kArithmeticNames[static_cast<int>(std::get<Arithmetic>(op).kind)];
    },
    .inputs = Definition::kAnyNumber,
    .signature = arithmetic_signature,
    .flow = channel_by_channel,
    .kernel = make<ArithmeticKernel>,
};

}  // namespace prune
