#include "prune/surgery/anchors.h"

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/error.h"
#include "runtime/graph/resampling.h"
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

/// Whether each axis that has changed is whole in the form, which then follows it.
bool follow(Form& form, const Shape& was, const Shape& now) {
  for (Factors& axis : form.axes) {
    for (Factor& factor : axis) {
      if (factor.axis >= kImages || extents_of(was)[factor.axis] == extents_of(now)[factor.axis])
        continue;
      if (factor.extent != extents_of(was)[factor.axis]) return false;
      factor.extent = extents_of(now)[factor.axis];
    }
    axis = merged(axis);
  }
  return true;
}

}  // namespace

std::vector<int> AnchorTracker::kept(ValueId value, int axis) const {
  const auto found = kept_.find({value, axis});
  if (found != kept_.end()) return found->second;
  std::vector<int> places = first_indices(extent(after_, value, axis));
  const int lost = extent(before_, value, axis) - extent(after_, value, axis);
  for (int& place : places) place += is_transformer_ ? lost : 0;
  return places;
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
  if (!is_transformer_ && values.dims() != was && low >= 0 && low < high && high < 1.25F)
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
  // A transformer joins maps to roll them, which leaves no place where it was.
  if (is_transformer_ && node.is<Concat>() && before_.shape(node.output()).h > 1) return;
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

void AnchorTracker::keep_channels(ValueId value, std::vector<int> remaining) {
  if (std::ssize(remaining) != before_.shape(value).c) after_.values[value].origins = remaining;
  kept_[{value, kChannels}] = std::move(remaining);
}

void AnchorTracker::adapt_to_cut(int index) {
  Node& node = after_.nodes[index];
  auto* slice = std::get_if<Slice>(&node.op);
  if (slice == nullptr) adapt(index);
  for (int axis = 0; axis < 3 && slice != nullptr; ++axis) {
    const int was = extent(before_, node.input(), axis);
    if (was == extent(after_, node.input(), axis)) continue;
    const Slice::Range range = resolved(slice->axes[axis], was);
    const std::vector<int> places = kept(node.input(), axis);
    const auto begin = std::ranges::lower_bound(places, range.begin);
    const auto end = std::ranges::lower_bound(places, range.end);
    if (range.step != 1 || begin == end) refuse("it picks fixed ones");
    if (slice->axes[axis] != Slice::Range{})
      slice->axes[axis] = {static_cast<int>(begin - places.begin()),
                           static_cast<int>(end - places.begin())};
    std::transform(begin, end, std::back_inserter(kept_[{node.output(), axis}]),
                   [&](int place) { return place - range.begin; });
  }
  if (slice != nullptr) {
    node.source_op.reset();
    infer_node_shapes(after_, node);
  }
  keep_channels(node.output(), kept(node.output(), kChannels));
}

std::string AnchorTracker::tie_in_tail(const Node& reader) const {
  for (const Node& node : before_.nodes) {
    const auto* op = node.as<Opaque>();
    if (op == nullptr) continue;
    if (op->may_multiply)
      return fmt::format("'{}' cannot be run, and may need this shape", node.name);
    for (const ValueId value : reader.inputs) {
      for (int axis = 0; axis < 3; ++axis) {
        const int was = extent(before_, value, axis);
        const int now = extent(after_, value, axis);
        for (const int64_t number : was == now ? Dims() : op->numbers) {
          if (number == was || number == before_.shape(value).size())
            return fmt::format("'{}' has the number {} built in", node.name, number);
          if (op->type == "TopK" && number > now && number < was)
            return fmt::format("'{}' takes the best {}, and only {} would be left", node.name,
                               number, now);
        }
      }
    }
  }
  return "";
}

void AnchorTracker::adapt_forms() {
  for (size_t value = 0; value < before_.values.size(); ++value) {
    const Value& was = before_.values[value];
    Value& now = after_.values[value];
    if (now.shape == was.shape) continue;
    now.form = was.form;
    if (now.form && !follow(*now.form, was.shape, now.shape))
      refuse("'{}' ties the input's size: it is reshaped on its way out", was.name);
  }
}

}  // namespace prune
