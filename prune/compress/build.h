#pragma once

#include "prune/compress/job.h"
#include "prune/rebuild/rebuild.h"

namespace prune {

/// The network that a plan gives, in floats.
Rebuilt in_floats(const Job& job, const Plan& plan, Effort effort, FitStore& store);
/// That network quantised, if the plan says so.
Rebuilt rounded(const Job& job, const Plan& plan, Effort effort, Rebuilt rebuilt);

/// That network as it is written. Layers are fitted and rounded with all the tokens, since two
/// networks that merge them differently have no rows in common.
Rebuilt with_fewer_tokens(Rebuilt rebuilt, const TokenCuts& cuts);

/// All three, with the recipe's effort.
inline Rebuilt built(const Job& job, const Plan& plan, FitStore& store) {
  const Effort effort = job.recipe.effort;
  return with_fewer_tokens(rounded(job, plan, effort, in_floats(job, plan, effort, store)),
                           plan.outline.tokens);
}

/// `trained` is `quantised` with weights that have left their levels.
Graph rounded_again(const Job& job, const Graph& quantised, Graph trained);

}  // namespace prune
