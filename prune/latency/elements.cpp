#include "prune/latency/elements.h"

#include <algorithm>

#include "runtime/half.h"

namespace prune {
namespace {

template <class Number>
void store_numbers(std::span<const float> values, void* data) {
  std::ranges::transform(values, static_cast<Number*>(data),
                         [](float value) { return static_cast<Number>(value); });
}

template <class Number>
void load_numbers(const void* data, std::span<float> values) {
  const std::span numbers(static_cast<const Number*>(data), values.size());
  std::ranges::transform(numbers, values.begin(),
                         [](Number number) { return static_cast<float>(number); });
}

}  // namespace

void store_as(Element element, std::span<const float> values, void* data) {
  switch (element) {
    case Element::float16:
      std::ranges::transform(values, static_cast<uint16_t*>(data), to_half);
      return;
    case Element::float32: return store_numbers<float>(values, data);
    case Element::float64: return store_numbers<double>(values, data);
    case Element::int32: return store_numbers<int32_t>(values, data);
    case Element::int64: return store_numbers<int64_t>(values, data);
    case Element::byte:
      std::ranges::transform(values, static_cast<uint8_t*>(data), [](float value) {
        return static_cast<uint8_t>(std::clamp(value, 0.0F, 255.0F));
      });
  }
}

Tensor tensor_from(Element element, const Dims& dims, const void* data) {
  std::vector<float> values(element_count(dims));
  switch (element) {
    case Element::float16:
      std::ranges::transform(std::span(static_cast<const uint16_t*>(data), values.size()),
                             values.begin(), from_half);
      break;
    case Element::float32: load_numbers<float>(data, values); break;
    case Element::float64: load_numbers<double>(data, values); break;
    case Element::int32: load_numbers<int32_t>(data, values); break;
    case Element::int64: load_numbers<int64_t>(data, values); break;
    case Element::byte: load_numbers<uint8_t>(data, values); break;
  }
  return {dims, std::move(values)};
}

}  // namespace prune
