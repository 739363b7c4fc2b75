#include "runtime/graph/definition.h"
#include "runtime/kernels/kernel.h"

namespace prune {
namespace {

using namespace kernels;

class FunctionKernel final : public Kernel {
 public:
  using Kernel::Kernel;

  void forward(const Operands& o) override { launch(body::Apply{{}, op_}, o.output, o.inputs[0]); }
  void backward(const Operands& o) override {
    launch(body::ApplyBackward{{}, op_}, o.input_gradients[0], o.output_gradient, o.inputs[0],
           o.output);
  }

 private:
  const Function& op_ = *spec_.node.as<Function>();
};

/// In the order of Function::Kind.
constexpr std::array kFunctionNames{"Abs", "Ceil",     "Celu",     "Cos",        "Elu",   "Erf",
                                    "Exp", "Floor",    "Gelu",     "Gelu",       "IsNaN", "Log",
                                    "Not", "Mish",     "Pow",      "Reciprocal", "Round", "Sign",
                                    "Sin", "Softplus", "Softsign", "Sqrt",       "Swish"};

}  // namespace

constinit const Definition Function::kDefinition{
    .name = [](const Operator& op) -> std::string {
      return kFunctionNames[static_cast<int>(std::get<Function>(op).kind)];
    },
    .flow = channel_by_channel,
    .kernel = make<FunctionKernel>,
    .takes_halves = true,
};

}  // namespace prune
