#pragma once

#include <optional>

#include "runtime/graph/graph.h"

namespace prune {

/// An activation that a file spells as several nodes, such as SiLU as a sigmoid and a product.
struct SpelledFunction {
  Operator op;
  std::vector<int> nodes;  ///< In order. The last gives the result.
};

/// The longest that starts at node `first`. `readers` are by value; a value that is `wanted` cannot
/// lie inside one.
std::optional<SpelledFunction> spelled_function_at(const Graph& graph, int first,
                                                   const std::vector<std::vector<int>>& readers,
                                                   const std::function<bool(ValueId)>& wanted);

}  // namespace prune
