#include "runtime/cuda/engines.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace prune::cuda {
namespace {

bool may_need_less(const Descriptor& configuration, int64_t bytes) {
  try {
    return configuration.integer(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE) < bytes;
  } catch (const Unsupported&) {
    return false;
  }
}

/// An engine that refuses all its configurations is listed last, with the reason. Those that
/// compile are left to the tuner, which times each one that it plans.
std::vector<Method> distinct_engines(const Ranking& ranking) {
  struct Seen {
    int kept = 0;
    int64_t least_workspace = kNoLimit;
    Method refused;
  };
  std::map<std::string, Seen> engines;
  std::vector<Method> found;
  for (const Ranking::Entry& entry : ranking.entries()) {
    if (entry.compiles) continue;
    Seen& seen = engines[entry.algorithm.name];
    if (seen.kept > 0 && !may_need_less(entry.configuration, seen.least_workspace)) continue;
    Method method = ranking.plan(entry);
    if (!method.algorithm.refusal.empty()) {
      seen.refused = std::move(method);
    } else if (method.algorithm.workspace_bytes < seen.least_workspace) {
      seen.least_workspace = method.algorithm.workspace_bytes;
      if (++seen.kept > 1) method.algorithm.name += fmt::format("_{}", seen.kept);
      found.push_back(std::move(method));
    }
  }
  for (const auto& [name, engine] : engines) {
    if (engine.kept == 0) found.push_back(engine.refused);
  }
  return found;
}

bool is_ranked(const Method& method) {
  return !method.algorithm.fallback && method.algorithm.refusal.empty();
}

}  // namespace

std::vector<Method> bare_engines(Asked asked, const kernels::ConvolutionProblem& problem,
                                 Math math) {
  const Ranking ranking(asked, problem, Fusion::none, math);
  if (ranking.entries().empty()) return {{{"engines", ranking.failure()}}};
  return distinct_engines(ranking);
}

std::vector<Fusion> fusions_of(const kernels::ConvolutionProblem& problem) {
  std::vector<Fusion> fusions;
  const bool sums = problem.bias || problem.adds;
  if (sums || problem.activates()) fusions.push_back(Fusion::all);
  if (sums && problem.activates()) fusions.push_back(Fusion::sum_and_bias);
  fusions.push_back(Fusion::none);
  return fusions;
}

std::vector<Method> fused_engines(Asked asked, const kernels::ConvolutionProblem& problem,
                                  Math math) {
  std::vector<Method> found;
  for (const Fusion fusion : fusions_of(problem)) {
    if (fusion == Fusion::sum_and_bias && std::ranges::any_of(found, is_ranked)) continue;
    for (Method& method : fusion == Fusion::none
                              ? bare_engines(asked, problem, math)
                              : distinct_engines({asked, problem, fusion, math})) {
      method.algorithm.unfused = left_by(fusion, problem);
      found.push_back(std::move(method));
    }
  }
  std::ranges::stable_partition(found, is_ranked);
  return found;
}

}  // namespace prune::cuda
