#include "prune/surgery/weights.h"

namespace prune {

Affine affine_of(const Node& node) {
  const auto values = node.weight().values();
  const int outputs = static_cast<int>(node.weight().dims()[0]);
  Affine map{FloatMatrix(outputs, static_cast<int>(values.size() / outputs),
                         {values.begin(), values.end()})
                 .transposed(),
             std::vector<float>(outputs)};
  if (node.bias() != nullptr) std::copy_n(node.bias(), outputs, map.bias.begin());
  return map;
}

void set_weight(Node& node, const FloatMatrix& weight) {
  node.parameters[0].tensor = Tensor(node.weight().dims(), weight.transposed().release());
}

void set_bias(Node& node, std::vector<float> bias) {
  if (auto* convolution = std::get_if<Convolution>(&node.op)) convolution->bias = true;
  if (auto* dense = std::get_if<Dense>(&node.op)) dense->bias = true;
  node.parameters.resize(2);
  const Dims dims{std::ssize(bias)};
  node.parameters[1].tensor = Tensor(dims, std::move(bias));
}

}  // namespace prune
