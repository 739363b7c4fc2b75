#include "runtime/cuda/catalogue.h"

#include "runtime/cuda/engines.h"
#include "runtime/cuda/named_algorithms.h"
#include "runtime/cuda/tuner.h"

namespace prune::cuda {

std::optional<Method> Catalogue::measured(const kernels::ConvolutionProblem& problem,
                                          const Execution& execution, Answers& known) {
  const auto [entry, is_new] =
      known.measured.try_emplace({execution.workspace_limit, execution.cuda_graph});
  if (!is_new) return entry->second;
  try {
    entry->second = fastest_engine(device_, gpu_, problem, execution);
  } catch (const Unsupported& failure) {
    device_.warn(std::string("a layer's engines could not be measured: ") + failure.what());
  }
  if (entry->second) entry->second->algorithm.name = kMeasuredAlgorithm;
  return entry->second;
}

std::vector<kernels::Candidate> Catalogue::candidates(const kernels::ConvolutionProblem& problem,
                                                      const Execution& execution, bool everything) {
  const bool fuses =
      is_deployed(execution) && problem.direction == Direction::forward && !problem.weight_changes;
  Answers& known = answers_[{problem.key(), execution.math, fuses}];
  std::vector<Method> methods;
  const bool names_another =
      !execution.algorithm.empty() && execution.algorithm != kMeasuredAlgorithm;
  if (fuses && !execution.repeatable && (everything || !names_another)) {
    if (const std::optional<Method> fastest = measured(problem, execution, known))
      methods.push_back(*fastest);
  }
  // The named algorithms neither fuse nor pad unevenly.
  const bool prefers_engines = execution.halves || !problem.window.is_symmetric();
  const bool lists_engines = everything || execution.algorithm.starts_with(kEnginePrefix) ||
                             (prefers_engines && methods.empty());
  if (!known.named) known.named = named_algorithms(gpu_, problem, execution.math);
  if (lists_engines && !known.engines)
    known.engines = (fuses ? fused_engines : bare_engines)({&gpu_}, problem, execution.math);
  const auto named = methods.insert(methods.end(), known.named->begin(), known.named->end());
  if (lists_engines)
    methods.insert(prefers_engines ? named : methods.end(), known.engines->begin(),
                   known.engines->end());

  std::vector<kernels::Candidate> all;
  all.reserve(methods.size() + 1);
  for (Method& method : methods) {
    if (barred_.contains(method.algorithm.name)) {
      method.algorithm.refusal = "it failed the self-check";
      method.call = nullptr;
    }
    if (fuses) method.algorithm.unfused = left_by(method.fusion, problem);
    all.push_back(candidate_of(device_, problem, method));
  }
  all.push_back(kernels::unfolding_candidate(device_, problem, "im2col"));
  if (fuses) all.back().algorithm.unfused = left_by(Fusion::none, problem);
  return all;
}

}  // namespace prune::cuda
