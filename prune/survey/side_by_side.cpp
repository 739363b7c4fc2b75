#include "prune/survey/side_by_side.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <map>

namespace prune {

int layers_at_once() { return std::min(omp_get_max_threads(), 4); }

void for_each_place(const std::vector<Dial>& dials, Method::Scope scope, const Basis& basis,
                    const std::function<void(int, Basis&)>& work) {
  std::map<int, std::vector<int>> places;
  for (int index = 0; index < std::ssize(dials); ++index) {
    if (dials[index].method->scope() == scope) places[dials[index].place].push_back(index);
  }
  const auto visit = [&](const std::vector<int>& indices) {
    Basis own = basis;
    for (const int index : indices) work(index, own);
  };
  std::vector<std::pair<int, std::vector<int>>> small;
  for (const auto& [place, indices] : places) {
    // The layers' matrices are all held at once, so it is their areas that add.
    int inputs = 0;
    for (const int node : dials[indices.front()].layers)
      inputs = static_cast<int>(std::hypot(inputs, patch_size(basis.original.graph.nodes[node])));
    inputs <= kSmallLayerInputs ? small.push_back({inputs, indices}) : visit(indices);
  }
  std::ranges::sort(small, std::greater());
  std::vector<std::exception_ptr> failures(small.size());
  std::atomic<bool> failed = false;
#pragma omp parallel for schedule(dynamic) num_threads(layers_at_once())
  for (size_t job = 0; job < small.size(); ++job) {
    try {
      if (!failed) visit(small[job].second);
    } catch (...) {
      failures[job] = std::current_exception();
      failed = true;
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace prune
