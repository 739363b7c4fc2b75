#include <algorithm>
#include <cmath>

#include "proto/caffe/messages.h"
#include "proto/caffe/solver.h"
#include "runtime/error.h"
#include "runtime/random.h"

namespace prune::caffe {
namespace {

using Filler = schema::FillerParameter;

Filler filler_of(const Node& node, size_t parameter) {
  const auto layer = from_source<Layer>(node.source);
  const auto either = [&](const auto& p) {
    return parameter == 0 ? p.weight_filler() : p.bias_filler();
  };
  if (node.is<Convolution>() || node.is<Deconvolution>()) return either(layer.convolution_param());
  if (node.is<Dense>()) return either(layer.inner_product_param());
  if (node.is<Scale>() && parameter == 1) return layer.scale_param().bias_filler();
  if (layer.scale_param().has_filler()) return layer.scale_param().filler();
  if (layer.prelu_param().has_filler()) return layer.prelu_param().filler();
  Filler constant;
  constant.set_value(node.is<Scale>() ? 1.0F : node.is<PRelu>() ? 0.25F : 0.0F);
  return constant;
}

void fill(const Filler& filler, Tensor& tensor, Random random) {
  const Dims& dims = tensor.dims();
  const auto size = static_cast<float>(tensor.size());
  const float fan_in = size / static_cast<float>(dims[0]);
  const float fan_out = dims.size() > 1 ? size / static_cast<float>(dims[1]) : size;
  const float fan = filler.variance_norm() == Filler::FAN_IN    ? fan_in
                    : filler.variance_norm() == Filler::FAN_OUT ? fan_out
                                                                : (fan_in + fan_out) / 2;
  const std::span<float> values = tensor.mutable_values();
  const auto draw = [&](auto one) { std::generate(values.begin(), values.end(), one); };
  const std::string& type = filler.type();
  if (filler.sparse() >= 0) refuse("a sparse filler is not supported");
  if (type == "constant") return draw([&] { return filler.value(); });
  if (type == "uniform")
    return draw([&] { return std::lerp(filler.min(), filler.max(), random.uniform()); });
  if (type == "gaussian")
    return draw([&] { return filler.mean() + filler.std() * random.normal(); });
  if (type == "msra") return draw([&] { return std::sqrt(2 / fan) * random.normal(); });
  if (type != "xavier") refuse("the filler '{}' is not supported", type);
  random.fill(values, 1 / std::sqrt(fan));
}

}  // namespace

void fill_parameters(Graph& graph, uint64_t seed) {
  for (Node& node : graph.nodes) {
    for (size_t k = 0; k < node.parameters.size(); ++k) {
      Parameter& parameter = node.parameters[k];
      if (parameter.tensor.has_values()) continue;
      naming(fmt::format("layer '{}'", node.name), [&] {
        fill(filler_of(node, k), parameter.tensor,
             parameter.shared_as.empty() ? Random(seed).fork(node.name).fork(k)
                                         : Random(seed).fork(parameter.shared_as));
      });
    }
  }
}

}  // namespace prune::caffe
