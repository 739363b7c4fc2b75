#pragma once

#include <algorithm>

#include "runtime/graph/graph.h"

namespace prune {

/// `name`, lengthened until no node or value has it.
inline std::string unused_name(const Graph& graph, std::string name) {
  const auto taken = [&](const Value& value) { return value.name == name; };
  while (graph.find(name) >= 0 || std::any_of(graph.values.begin(), graph.values.end(), taken))
    name += "_";
  return name;
}

}  // namespace prune
