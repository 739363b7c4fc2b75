#pragma once
// What every use of oneDNN shares, in its versions 2 and 3.

#include <dnnl.hpp>
#include <tuple>

namespace prune::cpu {

/// A primitive descriptor, empty if oneDNN has no implementation. `hint` is empty or one argument.
template <class Primitive, class... Arguments, class... Hint>
typename Primitive::primitive_desc describe_one(const dnnl::engine& engine,
                                                const dnnl::primitive_attr& attributes,
                                                const std::tuple<Arguments...>& arguments,
                                                const Hint&... hint) {
  return std::apply(
      [&](const auto&... all) -> typename Primitive::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
        return {engine, all..., hint..., attributes, true};
#else
        return {typename Primitive::desc(all...), attributes, engine, hint..., true};
#endif
      },
      arguments);
}

}  // namespace prune::cpu
