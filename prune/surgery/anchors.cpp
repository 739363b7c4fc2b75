#include "prune/surgery/anchors.h"

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

int extent(const Graph& graph, ValueId value, int axis) {
  return extents_of(graph.shape(value))[axis];
}

/// Priors in fractions of the input stay as many pixels large, and so grow. Where an axis has 2 or
/// 4 numbers, those are x and y in turn.
void rescale_fractions(Tensor& priors, const Shape& was, const Shape& now) {
  const std::array ratios{static_cast<float>(was.w) / static_cast<float>(now.w),
                          static_cast<float>(was.h) / static_cast<float>(now.h)};
  int64_t stride = priors.size();
  const bool has_pairs = std::ranges::any_of(priors.dims(), [&](int64_t size) {
    stride /= size;
    return size == 2 || size == 4;
  });
  if (!has_pairs && ratios[0] != ratios[1])
    refuse("its priors are fractions of an input of other proportions");
  const std::span<float> values = priors.mutable_values();
  for (int64_t i = 0; i < priors.size(); ++i) values[i] *= ratios[i / stride % 2];
}

}  // namespace

std::vector<int> AnchorTracker::kept(ValueId value, int axis) const {
  const auto found = kept_.find({value, axis});
  return found != kept_.end() ? found->second : first_indices(extent(after_, value, axis));
}

void AnchorTracker::adapt_rearrange(Node& node) {
  auto& op = std::get<Rearrange>(node.op);
  std::array<std::vector<Factor*>, 3> by_source;
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<int> places{0};
    for (Factor& factor : op.axes[axis]) {
      std::set<int> digits;
      if (factor.axis < kImages) by_source[factor.axis].push_back(&factor);
      for (const int index : factor.axis < kImages ? kept(node.input(), factor.axis)
                                                   : first_indices(static_cast<int>(factor.extent)))
        digits.insert(static_cast<int>(index / factor.stride % factor.extent));
      std::vector<int> finer;
      for (const int place : places) {
        for (const int digit : digits)
          finer.push_back(place * static_cast<int>(factor.extent) + digit);
      }
      places = std::move(finer);
      factor.extent = std::ssize(digits);
    }
    kept_[{node.output(), axis}] = std::move(places);
  }
  for (std::vector<Factor*>& factors : by_source) {
    std::ranges::sort(factors, {}, &Factor::stride);
    int64_t stride = 1;
    for (Factor* factor : factors) factor->stride = std::exchange(stride, stride * factor->extent);
  }
}

void AnchorTracker::adapt_literal(Node& literal, ValueId beside) {
  Tensor& values = std::get<Literal>(literal.op).values;
  const Dims was = values.dims();
  const auto [low, high] = std::ranges::minmax(values.values());
  for (int axis = 0; axis < 3; ++axis) {
    if (values.dims()[axis] > 1 && values.dims()[axis] == extent(before_, beside, axis) &&
        values.dims()[axis] != extent(after_, beside, axis))
      values = values.gather(axis, kept(beside, axis));
  }
  if (values.dims() != was && low >= 0 && low < high && high < 1.25F)
    rescale_fractions(values, before_.fed_shape(), after_.fed_shape());
  infer_node_shapes(after_, literal);
}

void AnchorTracker::adapt(int index) {
  Node& node = after_.nodes[index];
  if (node.is<Rearrange>()) {
    adapt_rearrange(node);
    return infer_node_shapes(after_, node);
  }
  const auto literal_of = [&](ValueId value) {
    const int producer = after_.producer(value);
    return producer >= 0 && after_.nodes[producer].is<Literal>() ? &after_.nodes[producer]
                                                                 : nullptr;
  };
  for (const ValueId value : node.inputs) {
    for (const ValueId beside : node.inputs) {
      if (literal_of(value) != nullptr && literal_of(beside) == nullptr)
        adapt_literal(*literal_of(value), beside);
    }
  }
  infer_node_shapes(after_, node);
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<int> places;
    int first = 0;
    for (const ValueId input : node.inputs) {
      if (node.is<Concat>() && node.as<Concat>()->axis == axis) {
        for (const int place : kept(input, axis)) places.push_back(first + place);
        first += extent(before_, input, axis);
      } else if (places.empty() && literal_of(input) == nullptr &&
                 extent(before_, input, axis) == extent(before_, node.output(), axis) &&
                 extent(after_, input, axis) == extent(after_, node.output(), axis)) {
        places = kept(input, axis);
      }
    }
    if (!places.empty()) kept_[{node.output(), axis}] = std::move(places);
  }
}

}  // namespace prune
