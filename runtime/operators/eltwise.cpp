#include "runtime/error.h"
#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class EltwiseKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  int64_t workspace_bytes() const override {
    const bool needed = spec_.input_gradient && op_.kind == Eltwise::Kind::max;
    return needed ? 2 * 4 * View::of(nullptr, batch(), spec_.output, output_layout_).size() : 0;
  }

  bool passes_gradient(size_t input) const override {
    return op_.kind == Eltwise::Kind::sum && op_.coefficient(input) == 1;
  }

  void forward(const Operands& o) override {
    for (size_t k = 1; k < o.inputs.size(); ++k) {
      launch(join(k, k + 1 == o.inputs.size() ? floor() : body::kNoFloor), o.output,
             k == 1 ? o.inputs[0] : o.output, o.inputs[k]);
    }
  }

  void backward(const Operands& o) override {
    if (op_.kind == Eltwise::Kind::max) return route_to_the_largest(o);
    for (size_t k = 0; k < o.inputs.size(); ++k) {
      const View& dx = o.input_gradients[k];
      if (dx.data == nullptr) continue;
      const bool sum = op_.kind == Eltwise::Kind::sum;
      launch(body::Scaled{sum ? op_.coefficient(k) : 1}, dx, o.output_gradient);
      for (size_t other = 0; !sum && other < o.inputs.size(); ++other) {
        if (other != k) launch(body::Product{}, dx, dx, o.inputs[other]);
      }
    }
  }

 private:
  /// Combines input `k` with the result of those before it.
  body::Body join(size_t k, float lowest) const {
    if (op_.kind == Eltwise::Kind::product) return body::Product{1, lowest};
    if (op_.kind == Eltwise::Kind::max) return body::Maximum{lowest};
    return body::Combine{k == 1 ? op_.coefficient(0) : 1, op_.coefficient(k), lowest};
  }

  /// Of equal inputs, only the first takes the gradient.
  void route_to_the_largest(const Operands& o) const {
    const View left = scratch(o.output, 0);
    launch(body::Scaled{}, left, o.output_gradient);
    for (size_t k = 0; k < o.inputs.size(); ++k) {
      const View taken =
          o.input_gradients[k].data != nullptr ? o.input_gradients[k] : scratch(o.output, 1);
      launch(body::WhereEqual{}, taken, left, o.inputs[k], o.output);
      launch(body::Combine{1, -1}, left, left, taken);
    }
  }

  const Eltwise& op_ = *spec_.node.as<Eltwise>();
};

Signature eltwise_signature(const Site& site) {
  const std::vector<float>& coefficients = site.as<Eltwise>().coefficients;
  if (site.inputs.size() < 2) refuse("it needs at least two inputs");
  if (!coefficients.empty() && coefficients.size() != site.inputs.size())
    refuse("it has {} coefficients for {} inputs", coefficients.size(), site.inputs.size());
  for (const Shape& other : site.inputs) {
    if (other != site.input())
      refuse("its inputs differ: {} and {}", to_string(site.input()), to_string(other));
  }
  return {site.input()};
}

}  // namespace

constinit const Definition Eltwise::kDefinition{
    .name = named<"Eltwise">,
    .inputs = Definition::kAnyNumber,
    .signature = eltwise_signature,
    .flow = channel_by_channel,
    .kernel = make<EltwiseKernel>,
    .takes_halves = true,
};

}  // namespace prune
