#include "prune/compress/recovery.h"

#include <algorithm>

#include "prune/compress/build.h"
#include "prune/compress/checkpoints.h"
#include "prune/evaluate/answers.h"
#include "prune/surgery/resize.h"
#include "runtime/graph/parameters.h"

namespace prune {
namespace {

/// What stands in for a removed block's output is to match that.
FeaturePairs pairs_for(const std::vector<ValueId>& features, const Run& run, const Job& job) {
  FeaturePairs pairs;
  for (const ValueId value : features)
    pairs[stand_in_for(value, job.original, run.outline)] = value;
  return pairs;
}

Graph with_fixed_int8_weights(Graph graph) {
  for (Node& node : graph.nodes) {
    if (node.is_int8()) node.parameters[0].rate_factor = 0;
  }
  return graph;
}

}  // namespace

bool is_thinner(const Run& run) {
  return !run.outline.removed.empty() ||
         std::ranges::any_of(run.layers, [](const LayerOutcome& layer) {
           return layer.keep < layer.width || layer.ranks.pieces() > 1;
         });
}

void recover(Run& run, const Job& job, const Settings& settings, Context& context) {
  const Graph& original = job.original.graph;
  const Graph start = run.unmerged.value_or(run.model->graph);
  const TokenCuts& tokens = run.outline.tokens;
  const bool thinner = is_thinner(run);
  // Weights that have nothing else to make up for would lose their gain when rounded again.
  const Graph student = with_fewer_tokens(
      comparable_with(original, thinner ? start : with_fixed_int8_weights(start)), tokens);
  const Graph shrunk = comparable_with(
      original, as_written(at_resolution(job.original, run.outline), job.original, run.outline));
  const bool is_smaller = student.fed_shape() != original.fed_shape();
  const Graph teacher = is_smaller ? resized(original, student.fed_shape()) : original;
  const Graph& guide = thinner && run.outline.input.known() && !is_smaller ? shrunk : teacher;
  const std::vector<ValueId> features = thinner           ? trunk_features(original)
                                        : job.calibration ? last_features(original)
                                                          : std::vector<ValueId>();
  const DistillationData& data = job.finetuning.value();
  Finetuning& recorded = run.plan.finetune.value();
  Trained& trained = run.trained.emplace(
      distil({teacher, student, pairs_for(features, run, job), guide, job.has_photographs}, data,
             recorded, finetuning_snapshot(settings), settings.resume, context));
  if (std::exchange(recorded.minutes, 0) > 0) {
    recorded.steps = trained.iterations;
    recorded.rate = trained.rate;
  }
  if (trained.kept_iteration == 0) return;
  const Graph learnt = with_parameters(start, parameters_of(trained.graph));
  const bool rounds = start.is_quantised() && thinner;
  const Graph result =
      with_fewer_tokens(rounds ? rounded_again(job, start, learnt) : learnt, tokens);
  // Rounding the weights again may cost more than training won.
  const bool is_better = !rounds || context.agreed([&] {
    const std::vector<Quality> qualities =
        qualities_of({&run.model->graph, &result}, job,
                     {TestSet::Origin::finetuning, job.images, data.held_out}, context);
    return is_smaller ? qualities[2].detection_agreement > qualities[1].detection_agreement
                      : qualities[2].divergence < qualities[1].divergence;
  });
  if (is_better) run.model = with_graph(job.model, result);
  if (!is_better) trained.kept_iteration = 0;
}

}  // namespace prune
