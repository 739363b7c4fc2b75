#include "prune/compress/evaluator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "prune/compress/build.h"
#include "prune/plan/complete.h"
#include "prune/rebuild/packing.h"
#include "prune/survey/weighting.h"

namespace prune {
namespace {

std::string key_of(const Plan& plan) {
  Json sizes{plan.widths, plan.outline};
  for (const Ranks& ranks : plan.ranks) sizes.push_back({ranks.spatial, ranks.channel});
  return fmt::format("{:016x}", Random(0).fork(sizes.dump()).next());
}

Plan without_int8(Plan plan) {
  plan.outline.int8.clear();
  return plan;
}

Plan with_all_tokens(Plan plan) {
  plan.outline.tokens = {};
  return plan;
}

}  // namespace

std::string description_of(const Plan& plan, const Original& original) {
  std::vector<std::string> parts;
  parts.reserve(outline_methods().size() + 1);
  for (const OutlineMethod* method : outline_methods())
    parts.push_back(method->describe(plan.outline, original));
  if (changes_layers(plan, original)) parts.emplace_back("thinner layers");
  std::erase(parts, "");
  return parts.empty() ? "no change" : fmt::format("{}", fmt::join(parts, "; "));
}

Survey& JobEvaluator::survey() {
  if (!survey_)
    survey_ = survey_of(job_.recipe, job_.original, job_.dials, calibration_, job_.survey_cache);
  return *survey_;
}

Workshop JobEvaluator::workshop() {
  const Graph& original = job_.original.graph;
  if (!temperature_) temperature_ = softening_temperature(calibration_, original);
  return {calibration_,
          job_.original,
          job_.outlines,
          *temperature_,
          job_.survey_cache,
          meter_.prices,
          [this, &original]() -> Judge& {
            if (!judge_)
              judge_.emplace(calibration_, original, job_.outlines.may_resize(), *temperature_);
            return *judge_;
          }};
}

Plan JobEvaluator::completed(const Plan& sizes) {
  const auto [entry, is_new] = plans_.try_emplace(key_of(without_int8(with_all_tokens(sizes))));
  if (is_new) {
    const Survey none{};
    const Survey& known = changes_layers(sizes, job_.original) ? survey() : none;
    entry->second = context_.agreed([&] {
      std::optional<Stage> stage;
      if (&known != &none) stage.emplace(context_.log, "Plan", 1);
      return prune::completed(sizes, known, job_.recipe, job_.original, context_.log);
    });
  }
  Plan plan = entry->second;
  plan.outline = sizes.outline;
  plan.expected_divergence = sizes.expected_divergence;
  plan.expected_factor = sizes.expected_factor;
  plan.expected_by_method = sizes.expected_by_method;
  return plan;
}

Rebuilt JobEvaluator::fitted(Plan sizes, Effort effort) {
  sizes = without_int8(std::move(sizes));
  const std::pair key(key_of(sizes), effort);
  FitStore none;
  if (!networks_.contains(key))
    networks_[key] = in_floats(job_, completed(sizes), effort,
                               effort == job_.recipe.effort ? checkpoints_ : none);
  return networks_.at(key);
}

Rebuilt JobEvaluator::whole(const Plan& sizes, Effort effort) {
  const Plan layers = with_all_tokens(sizes);
  const std::pair key(key_of(layers), effort);
  if (!networks_.contains(key))
    networks_[key] = rounded(job_, layers, effort, fitted(layers, effort));
  return with_fewer_tokens(networks_.at(key), sizes.outline.tokens);
}

double JobEvaluator::remembered(const std::string& key, const std::function<double()>& measure) {
  if (const std::optional<double> known = checkpoints_.recall(key)) return *known;
  const double value = measure();
  checkpoints_.record(key, value);
  return value;
}

double JobEvaluator::speed_up(const Plan& plan, Build build, int attempt) {
  const bool is_built = build == Build::whole;
  return remembered(fmt::format("speed-up {} {} {}", key_of(plan), is_built, attempt), [&] {
    const Graph built = is_built ? whole(plan, job_.recipe.effort).graph : Graph();
    return context_.agreed([&] {
      const Stage stage(context_.log, "Clock", 1);
      const double measured =
          meter_.clock
              ->time_both(job_.original.given, is_built ? built : skeleton(job_.original, plan))
              .speed_up();
      context_.log.note(fmt::format("{} {:.2f}x faster: {}.",
                                    is_built ? "Built, it runs" : "A plan runs", measured,
                                    description_of(plan, job_.original)));
      return measured;
    });
  });
}

double JobEvaluator::divergence(const Plan& plan, Build build) {
  const Plan sizes = build == Build::whole ? plan : without_int8(plan);
  // Without int8, a fitted network is whole.
  if (build == Build::fitted) build = Build::whole;
  const double measured = measured_divergence(sizes, build);
  if (build != Build::unfitted) return measured;
  // A fit repairs about a third of what the layers and blocks lose, and nothing of the rest.
  constexpr double kLeftByAFit = 2.0 / 3;
  const double lasting = lasting_divergence(sizes);
  return lasting + kLeftByAFit * std::max(measured - lasting, 0.0);
}

double JobEvaluator::lasting_divergence(const Plan& plan) {
  if (!plan.outline.input.known() && plan.outline.tokens.merges.empty()) return 0;
  Plan beyond_repair = unchanged_plan(job_.original);
  beyond_repair.outline = plan.outline;
  beyond_repair.outline.removed.clear();
  return measured_divergence(without_int8(std::move(beyond_repair)), Build::unfitted);
}

double JobEvaluator::repairable_divergence(const Plan& plan, Build build) {
  if (plan.outline.removed.empty() && !changes_layers(plan, job_.original)) return 0;
  return std::max(divergence(without_int8(plan), build) - lasting_divergence(plan), 0.0);
}

double JobEvaluator::measured_divergence(const Plan& sizes, Build build) {
  return remembered(fmt::format("divergence {} {}", key_of(sizes), static_cast<int>(build)), [&] {
    const Original& original = job_.original;
    const Workshop shop = workshop();
    const bool is_trial = build == Build::unfitted;
    const Survey* known = is_trial && changes_layers(sizes, original) ? &survey() : nullptr;
    const Graph built =
        is_trial ? Graph()
                 : whole(sizes, build == Build::rough ? Effort::quick : job_.recipe.effort).graph;
    return context_.agreed([&] {
      const Stage stage(context_.log, "Judge", 1);
      const double measured =
          is_trial
              ? shop.judge().divergence_before_refit(
                    with_fewer_tokens(outlined(known != nullptr ? joint_trial(*known, sizes,
                                                                              job_.recipe, original)
                                                                : original.graph,
                                               original, sizes.outline),
                                      sizes.outline.tokens),
                    sizes.outline.zoom)
              : shop.judge().divergence(built);
      context_.log.note(fmt::format("{}, its trial error is {:.4f}: {}.",
                                    is_trial                ? "Unfitted"
                                    : build == Build::rough ? "Roughly fitted"
                                                            : "Fitted",
                                    measured, description_of(sizes, original)));
      return measured;
    });
  });
}

}  // namespace prune
