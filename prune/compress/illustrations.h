#pragma once

#include "prune/compress/job.h"
#include "prune/evaluate/output_kind.h"

namespace prune {

/// A test image, with what both models see in it.
struct Illustration {
  std::string name;
  Tensor picture;
  float agreement;
  bool is_among_worst;  ///< Or else it is typical.
  Reading original{};
  Reading compressed{};
};

/// None unless the models give boxes or masks. `quality` is that of `graph` on the job's test
/// images.
std::vector<Illustration> illustrations_of(const Graph& graph, const Quality& quality,
                                           const Job& job, Device& device);

}  // namespace prune
