#include "prune/compress/recovery.h"

#include "prune/compress/build.h"
#include "prune/compress/checkpoints.h"
#include "prune/evaluate/answers.h"
#include "prune/surgery/resize.h"
#include "runtime/graph/parameters.h"

namespace prune {

void recover(Run& run, const Job& job, const Settings& settings, Context& context) {
  const Graph& original = job.original.graph;
  const Graph start = run.unmerged.value_or(run.model->graph);
  const Graph student = with_fewer_tokens(comparable_with(original, start), run.tokens);
  const bool is_smaller = student.fed_shape() != original.fed_shape();
  const DistillationData& data = job.finetuning.value();
  Finetuning& recorded = run.plan.finetune.value();
  Trained& trained = run.trained.emplace(
      distil({is_smaller ? resized(original, student.fed_shape()) : original, student,
              job.calibration.has_value()},
             data, recorded, finetuning_snapshot(settings), settings.resume, context));
  if (std::exchange(recorded.minutes, 0) > 0) {
    recorded.steps = trained.iterations;
    recorded.rate = trained.rate;
  }
  if (context.agreed([&] { return trained.kept_iteration == 0; })) return;
  const Graph learnt = with_parameters(start, parameters_of(trained.graph));
  const Graph result = with_fewer_tokens(
      start.is_quantised() ? rounded_again(job, start, learnt) : learnt, run.tokens);
  // Rounding the weights again may cost more than training won.
  const bool is_better = !start.is_quantised() || context.agreed([&] {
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
