#include "prune/compress/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "prune/evaluate/evaluate.h"
#include "prune/labels/metadata.h"

namespace prune {
namespace {

using Reached = std::pair<Verdict::Target, double>;

/// The bound's own images may show that it is broken, and so may the test's.
Reached against_bound(const Run& run, const Bound& bound, const std::optional<Estimate>& drop) {
  using enum Verdict::Target;
  if (!bound.holds()) return {missed, bound.points + bound.margin};
  if (bound.basis == Bound::Basis::metric) return {met, bound.points};
  const Estimate lost = drop.value_or(Estimate());
  const bool is_fresh = run.tested_on == TestSet::Origin::test_data;
  return {lost.value <= bound.allowed || !is_fresh ? met
          : lost.low <= bound.allowed              ? within_noise
                                                   : missed,
          lost.value};
}

Reached against_target(const Run& run) {
  using enum Verdict::Target;
  if (!run.target || run.target->target.kind == Target::Kind::max_drop) return {none, 0};
  const auto& [target, expected_factor, expected_divergence, held_out_divergence, timing] =
      *run.target;
  const Costs costs = run.costs();
  if (target.kind == Target::Kind::latency && !timing)
    return {predicted, expected_factor.value_or(1)};
  const auto member =
      target.kind == Target::Kind::macs ? &Costs::repeated_macs : &Costs::parameters;
  const double factor =
      target.kind == Target::Kind::latency
          ? timing->speed_up()
          : static_cast<double>(run.original_costs.*member) / static_cast<double>(costs.*member);
  if (!costs.total_macs) return {partly_counted, factor};
  if (target.kind == Target::Kind::latency && !timing->steady) return {too_noisy, factor};
  if (factor >= target.value * (1 - 1e-9)) return {met, factor};
  const bool may_be_met = target.kind == Target::Kind::latency && timing->high >= target.value &&
                          factor >= 0.95 * target.value;
  return {may_be_met ? within_noise : missed, factor};
}

Verdict::Next next_after(const Verdict& verdict, const Run& run) {
  using enum Verdict::Next;
  const bool asked_for_time = run.target && run.target->target.counts_time();
  if (verdict.damaged) return ask_less;
  if (verdict.speed == Speed::too_noisy) return time_again;
  if (verdict.target == Verdict::Target::missed) return verdict.is_of_bound ? test_more : run_again;
  if (verdict.is_no_faster() && !asked_for_time) return ask_for_time;
  if (run.original_costs.layers_not_run > 0) return test_whole;
  if (has_few_images(run.quality) || run.tested_on != TestSet::Origin::test_data) return test_more;
  return verdict.speed == Speed::untimed ? time_it : deploy;
}

}  // namespace

Verdict verdict_of(const Run& run) {
  const std::optional<Estimate> drop =
      drop_of(run.quality, run.original_quality.near_chance.empty());
  const auto [target, reached] = against_target(run);
  Verdict verdict{speed_of(run.timing), target, reached, drop, !run.quality.damage.empty(), {}};
  if (run.bound) {
    const Reached bounded = against_bound(run, *run.bound, drop);
    verdict.is_of_bound =
        target == Verdict::Target::none || bounded.first == Verdict::Target::missed;
    if (verdict.is_of_bound) std::tie(verdict.target, verdict.reached) = bounded;
  }
  verdict.next = next_after(verdict, run);
  return verdict;
}

void warn_of(const Run& run, const std::string& name, Log& log) {
  const Verdict verdict = verdict_of(run);
  warn_of_quality(run.quality, name, log);
  if (const Shape& was = run.plan.source.input_shape;
      run.model.input_shape() != was && task_of(run.model->graph).empty())
    log.warn(fmt::format("{} takes an input of {}, not {}: {}", name,
                         to_string(run.model.input_shape()), to_string(was),
                         answers_of(run.model->graph).any(&Traits::has_anchors)
                             ? "change the size in the code that feeds it, and in the code that "
                               "decodes and scales its boxes"
                             : "scale the resize and the crop of whatever feeds it"));
  if (run.prediction && !run.prediction->worse_placed.empty())
    log.warn(
        fmt::format("on the {}, these layers are predicted to lose tensor cores or a fusion, or to "
                    "be padded: {}",
                    run.prediction->gpu, fmt::join(run.prediction->worse_placed, ", ")));
  if (verdict.speed == Speed::too_noisy)
    log.warn("the machine was too busy for timing, so the speed-up is unknown");
  if (verdict.speed == Speed::slower) log.warn(name + " runs slower than the original");
  if (verdict.target == Verdict::Target::too_noisy)
    log.alarm("the target of time could not be checked");
  if (verdict.target == Verdict::Target::partly_counted)
    log.alarm(
        "the target was applied only to the layers that can be run, so the whole model may be far "
        "from it");
  if (verdict.target != Verdict::Target::missed) return;
  log.alarm(verdict.is_of_bound
                ? fmt::format("{} may lose {:.2f} points, more than the {:g} allowed", name,
                              verdict.reached, run.bound->allowed)
                : fmt::format("{} reaches {:.2f}x, short of the {:g}x asked for", name,
                              verdict.reached, run.target->target.value));
}

}  // namespace prune
