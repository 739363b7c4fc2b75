#include "prune/surgery/weights.h"

#include <algorithm>

namespace prune {

int groups_of(const Node& node) {
  if (node.is<Deconvolution>()) return node.as<Deconvolution>()->groups;
  return node.is<Convolution>() ? node.as<Convolution>()->groups : 1;
}

int patch_size(const Node& node) {
  if (node.is<Deconvolution>()) return static_cast<int>(node.weight().dims()[0]);
  return static_cast<int>(node.weight().size() / node.weight().dims()[0]) * groups_of(node);
}

void separate_groups(Moments& moments, int groups) {
  if (groups == 1) return;
  for (Matrix* matrix : {&moments.xx, &moments.xy}) {
    const int width = matrix->columns() / groups;
    for (int i = 0; i < matrix->rows(); ++i) {
      double* own = matrix->row(i) + i / (matrix->rows() / groups) * width;
      std::fill(matrix->row(i), own, 0.0);
      std::fill(own + width, matrix->row(i + 1), 0.0);
    }
  }
}

void leave_means_in(Moments& moments) {
  for (int i = 0; i < moments.xx.rows(); ++i) {
    for (int j = 0; j < moments.xx.columns(); ++j)
      moments.xx.row(i)[j] += moments.x_mean[i] * moments.x_mean[j];
    for (int j = 0; j < moments.xy.columns(); ++j)
      moments.xy.row(i)[j] += moments.x_mean[i] * moments.y_mean[j];
  }
  std::ranges::fill(moments.x_mean, 0.0);
  std::ranges::fill(moments.y_mean, 0.0);
}

Affine affine_of(const Node& node) {
  if (node.is<Deconvolution>()) {
    const auto values = node.weight().values();
    const int columns = static_cast<int>(values.size() / patch_size(node));
    return {{patch_size(node), columns, {values.begin(), values.end()}},
            std::vector<float>(columns)};
  }
  const int outputs = static_cast<int>(node.weight().dims()[0]);
  FloatMatrix filters(outputs, patch_size(node));
  const int64_t depth = filters.columns() / groups_of(node);
  for (int c = 0; c < outputs; ++c)
    std::copy_n(node.weight().data() + c * depth, depth,
                filters.row(c) + c / (outputs / groups_of(node)) * depth);
  Affine map{filters.transposed(), std::vector<float>(outputs)};
  if (node.bias() != nullptr) std::copy_n(node.bias(), outputs, map.bias.begin());
  return map;
}

void set_weight(Node& node, const FloatMatrix& weight) {
  if (node.is<Deconvolution>()) {
    node.parameters[0].tensor = Tensor(node.weight().dims(), FloatMatrix(weight).release());
    return;
  }
  std::vector<float> values = weight.transposed().release();
  const int groups = groups_of(node);
  const int64_t depth = weight.rows() / groups;
  for (int64_t c = 1; c < weight.columns() && groups > 1; ++c)
    std::copy_n(&values[c * weight.rows() + c / (weight.columns() / groups) * depth], depth,
                &values[c * depth]);
  values.resize(weight.columns() * depth);
  node.parameters[0].tensor = Tensor(node.weight().dims(), std::move(values));
}

void set_bias(Node& node, std::vector<float> bias) {
  if (node.is<Deconvolution>()) return;
  if (auto* convolution = std::get_if<Convolution>(&node.op)) convolution->bias = true;
  if (auto* dense = std::get_if<Dense>(&node.op)) dense->bias = true;
  node.parameters.resize(2);
  const Dims dims{std::ssize(bias)};
  node.parameters[1].tensor = Tensor(dims, std::move(bias));
}

}  // namespace prune
