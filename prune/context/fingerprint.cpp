#include "prune/context/fingerprint.h"

#include <bit>

#include "runtime/graph/parameters.h"
#include "runtime/random.h"

namespace prune {

uint64_t fingerprint_of(const std::string& settings, const Graph& graph) {
  uint64_t hash = Random(0).fork(settings).next();
  for (const Tensor& tensor : parameters_of(graph)) {
    for (const float value : tensor.values())
      hash = scramble(hash + std::bit_cast<uint32_t>(value));
  }
  return hash | 1U;
}

}  // namespace prune
