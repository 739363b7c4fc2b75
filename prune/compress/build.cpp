#include "prune/compress/build.h"

#include "prune/rebuild/int8.h"
#include "prune/survey/weighting.h"

namespace prune {

Rebuilt build(const Job& job, const Plan& plan, FitStore& store) {
  Rebuilt rebuilt = rebuild(*job.calibration, job.original, plan, store, job.rebuild_cache);
  if (job.outlines.fixes_size) rebuilt.graph.has_open_size = false;
  if (plan.outline.int8.empty()) return rebuilt;
  rebuilt.unrounded = std::move(rebuilt.graph);
  rebuilt.graph = quantise(job, *rebuilt.unrounded, plan.outline.int8);
  return rebuilt;
}

Graph quantise(const Job& job, const Graph& graph, const std::vector<int>& layers) {
  return quantised(*job.calibration, graph, pieces_in(graph, job.original.graph, layers),
                   job.recipe.int8, softening_temperature(*job.calibration, job.original.graph),
                   job.rebuild_cache);
}

}  // namespace prune
