#include "prune/calibrate/side_by_side.h"

#include <omp.h>

#include <algorithm>
#include <exception>

namespace prune {

int layers_at_once() { return std::min(omp_get_max_threads(), 4); }

void side_by_side(const std::vector<int>& inputs, const std::function<void(int)>& work) {
  std::vector<int> small;
  for (int job = 0; job < std::ssize(inputs); ++job)
    inputs[job] <= kSmallLayerInputs ? small.push_back(job) : work(job);
  std::stable_sort(small.begin(), small.end(), [&](int a, int b) { return inputs[a] > inputs[b]; });
  std::vector<std::exception_ptr> failures(inputs.size());
#pragma omp parallel for schedule(dynamic) num_threads(layers_at_once())
  for (const int job : small) {
    try {
      work(job);
    } catch (...) {
      failures[job] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace prune
