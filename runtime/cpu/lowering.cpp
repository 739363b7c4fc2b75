#include "runtime/cpu/lowering.h"

#include <array>

namespace prune::cpu {
namespace {

struct ConvolutionAlgorithm {
  const char* name;
  KernelPtr (*make)(const KernelSpec&);  ///< Gives null for a layer that it cannot run.
  const char* refusal;
};

/// In order of preference. The last runs everything.
constexpr std::array kAlgorithms{
    ConvolutionAlgorithm{"direct", make_direct_convolution,
                         "oneDNN has no vectorised kernel for this shape"},
    ConvolutionAlgorithm{"gemm", make_gemm_convolution, ""},
};

Lowered lower_convolution(const KernelSpec& spec, const std::string& wanted) {
  for (const bool any : {false, true}) {
    for (const auto& algorithm : kAlgorithms) {
      if (!any && algorithm.name != wanted) continue;
      if (KernelPtr kernel = algorithm.make(spec)) return {std::move(kernel), algorithm.name};
    }
  }
  return {};
}

KernelSpec spec_of(const Graph& graph, const Node& node, const Execution& execution, int lanes,
                   bool relu) {
  return {node, graph.shape(node.input()), graph.shape(node.output()), execution.batch, lanes,
          relu};
}

}  // namespace

Lowered lower(const Graph& graph, const Node& node, const Execution& execution, int lanes,
              bool relu) {
  KernelSpec spec = spec_of(graph, node, execution, lanes, relu);
  return std::visit(
      Cases{
          [&](const Convolution&) { return lower_convolution(spec, execution.algorithm); },
          [&](const Dense&) { return Lowered{make_dense(spec)}; },
          [&](const Pooling&) { return Lowered{make_pooling(spec)}; },
          [&](const Activation&) { return Lowered{make_activation(spec)}; },
          [&](const PRelu&) { return Lowered{make_prelu(spec)}; },
          [&](const BatchNorm&) { return Lowered{make_channel_affine(spec)}; },
          [&](const Scale&) { return Lowered{make_channel_affine(spec)}; },
          [&](const Lrn&) { return Lowered{make_lrn(spec)}; },
          [&](const Eltwise&) { return Lowered{make_eltwise(spec)}; },
          [&](const Softmax&) { return Lowered{make_softmax(spec)}; },
          [&](const Concat&) {
            for (const ValueId part : node.inputs) {
              if (graph.shape(part).c % lanes != 0) spec.lanes = 1;
            }
            return Lowered{make_concat(spec)};
          },
          [](const Dropout&) { return Lowered{}; },
          [](const Flatten&) { return Lowered{}; },
          [](const Opaque&) { return Lowered{}; },
      },
      node.op);
}

int arriving_lanes(const Shape& shape, const Execution& execution) {
  return execution.algorithm == "gemm" || shape.c <= 3 || shape.area() == 1 ? 1 : native_lanes();
}

std::vector<Algorithm> convolution_algorithms(const Graph& graph, const Node& node,
                                              const Execution& execution) {
  std::vector<Algorithm> found;
  for (const auto& algorithm : kAlgorithms) {
    const KernelPtr kernel = algorithm.make(spec_of(graph, node, execution, 1, false));
    found.push_back(kernel ? Algorithm{algorithm.name, "", kernel->workspace_size() * 4}
                           : Algorithm{algorithm.name, algorithm.refusal});
  }
  return found;
}

}  // namespace prune::cpu
