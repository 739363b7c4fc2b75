#include "runtime/cpu/algorithm_choice.h"

#include <omp.h>

#include <algorithm>

#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/direct_convolution.h"
#include "runtime/cpu/tap_convolution.h"
#include "runtime/timing/measure.h"

namespace prune::cpu {

using kernels::Buffer;
using kernels::Candidate;
using kernels::View;

std::vector<Candidate> AlgorithmChoice::ordered(const kernels::ConvolutionProblem& problem,
                                                const Execution& execution) {
  std::vector<RatedCandidate> rated = winograd_candidates(device_, problem, native_lanes());
  rated.insert(rated.begin(), {direct_candidate(device_, problem)});
  if (!rated[0].candidate.make) rated[0].relative_time = INFINITY;
  std::stable_sort(rated.begin(), rated.end(),
                   [](const auto& a, const auto& b) { return a.relative_time < b.relative_time; });

  // The rule is never so far out that one which it puts at twice the time is worth measuring.
  const size_t rivals = std::count_if(rated.begin(), rated.end(), [&](const RatedCandidate& one) {
    return one.relative_time < 2 * rated[0].relative_time;
  });
  if (!execution.repeatable && execution.algorithm.empty() && rivals > 1) {
    std::vector<int> key = problem.key();
    key.push_back(omp_get_max_threads());
    if (!measured_.contains(key)) measured_[key] = fastest(problem, rated, rivals);
    std::swap(rated[0], rated[measured_[key]]);
  }

  std::vector<Candidate> candidates;
  candidates.reserve(rated.size() + 2);
  for (RatedCandidate& one : rated) candidates.push_back(std::move(one.candidate));
  if (const std::optional<Candidate> by_tap = tap_candidate(device_, problem))
    candidates.push_back(*by_tap);
  kernels::ConvolutionProblem plain = problem;
  if (problem.direction == Direction::forward)
    plain.input_layout = plain.output_layout = kernels::kChannelsFirst;
  candidates.push_back(kernels::unfolding_candidate(device_, plain, kPlainAlgorithm));
  return candidates;
}

size_t AlgorithmChoice::fastest(const kernels::ConvolutionProblem& problem,
                                const std::vector<RatedCandidate>& rated, size_t count) const {
  // Alone, a layer has the caches to itself, so only a clear win overrules the rule.
  constexpr double kClearWin = 0.88;
  const auto room_for = [&](const Shape& shape) {
    return device_.allocate(View::of(nullptr, problem.batch, shape, native_lanes()).size());
  };
  const Buffer x = room_for(problem.input);
  const Buffer y = room_for(problem.output);
  const Buffer weight = device_.allocate(problem.filters(nullptr).size());
  const Buffer bias = device_.allocate(problem.output.c);
  std::vector<Timed> runs;
  for (size_t i = 0; i < count; ++i) {
    const Candidate& candidate = rated[i].candidate;
    const std::shared_ptr pass = candidate.make();
    pass->load(weight.get());
    const kernels::ConvolutionOperands operands{
        View::of(x.get(), problem.batch, problem.input, candidate.input_layout), weight.get(),
        View::of(y.get(), problem.batch, problem.output, candidate.output_layout),
        problem.bias ? bias.get() : nullptr};
    runs.emplace_back([this, pass, operands](int repeats) {
      return device_.timed({}, [&] {
        for (int repeat = 0; repeat < repeats; ++repeat) pass->run(operands);
      });
    });
  }
  const std::vector<Measurement> times = measure(runs, {0.005, 0.02, 3, 7});
  std::pair<double, size_t> best{kClearWin, 0};
  for (size_t i = 1; i < count; ++i) best = std::min(best, {ratio(times[i], times[0]).median, i});
  return best.second;
}

}  // namespace prune::cpu
