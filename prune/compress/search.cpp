#include "prune/compress/search.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "prune/plan/complete.h"
#include "prune/rebuild/packing.h"
#include "runtime/error.h"

namespace prune {
namespace {

constexpr double kNoiseOfTiming = 1.08;

/// Whether its rungs have no errors, so that each must be an entrant of its own.
bool is_raced(const Ladder& ladder) { return ladder.top() > 0 && !ladder.rungs.back().error; }

/// How many rungs of such a ladder get one.
int raced_rungs(Effort effort) { return effort == Effort::thorough ? 8 : 4; }

std::vector<Heat> heats_for(Effort effort, const Graph& graph) {
  if (effort == Effort::quick) return {{Build::unfitted, 1}};
  // A small network is built so soon that more can be finalists.
  constexpr double kMacsOfFinalists = 2e8;
  const auto finalists =
      static_cast<size_t>(std::max<int64_t>(images_within(kMacsOfFinalists, graph), 1));
  if (effort == Effort::normal) return {{Build::unfitted, finalists}};
  return {{Build::unfitted, 6 * finalists}, {Build::rough, 2 * finalists}};
}

}  // namespace

Search::Search(const Job& job, const Meter& meter, Checkpoints& checkpoints, Context& context)
    : job_(job), meter_(meter), context_(context), evaluator_(job, meter, checkpoints, context) {
  for (const OutlineMethod* method : outline_methods())
    ladders_.push_back(method->ladder_at(job.outlines.given));
}

void Search::measure_ladders(const std::function<bool(const OutlineMethod&)>& is_wanted) {
  for (size_t k = 0; k < ladders_.size(); ++k) {
    const OutlineMethod& method = *outline_methods()[k];
    const auto choices = job_.outlines.choices.find(method.name());
    if (is_wanted(method) && choices != job_.outlines.choices.end() && measured_.insert(k).second)
      std::ranges::move(method.rungs(choices->second, evaluator_.workshop()),
                        std::back_inserter(ladders_[k].rungs));
  }
}

Plan Search::exactly(const Mixing& mixing, double promise) {
  constexpr int kMostRounds = 12;
  Survey& survey = evaluator_.survey();
  for (int round = 0;; ++round) {
    Plan plan = plan_at(mixing, ladders_, job_.original, survey.dials, meter_.prices, promise);
    if (plan.ranks != unchanged_plan(job_.original).ranks) {
      Mixing fixed;
      for (const Ladder& ladder : ladders_) fixed.rungs.emplace_back(ladder.rung_of(plan.outline));
      plan = plan_at(fixed, ladders_, job_.original,
                     dials_at(survey, plan, job_.recipe, job_.original), meter_.prices, promise);
    }
    if (round == kMostRounds || !job_.placement ||
        !job_.placement->remove_culprits(plan, survey.dials))
      return plan;
  }
}

PlanAt Search::plans_of(const Mixing& mixing) {
  return [this, mixing](double promise, bool exact) {
    const std::vector<Dial>& dials = mixing.layers ? evaluator_.survey().dials : job_.dials;
    return context_.agreed([&] {
      std::optional<Stage> stage;
      if (mixing.layers) stage.emplace(context_.log, "Plan", 1);
      return exact && mixing.layers
                 ? exactly(mixing, promise)
                 : plan_at(mixing, ladders_, job_.original, dials, meter_.prices, promise);
    });
  };
}

/// A smaller input with all of int8, which begins with int8 alone; and a smaller input alone.
std::vector<Entrant> Search::plain_entrants() {
  measure_ladders(&OutlineMethod::is_plain);
  Mixing both{{}, false};
  Mixing alone{{}, false};
  for (size_t k = 0; k < ladders_.size(); ++k) {
    const int top = outline_methods()[k]->is_plain() ? ladders_[k].top() : 0;
    const bool moves = top > 0 && is_raced(ladders_[k]);
    both.rungs.push_back(moves ? std::nullopt : std::optional(top));
    alone.rungs.push_back(moves ? std::nullopt : std::optional(0));
  }
  const auto eased = [this, both](const Plan& plan) {
    Mixing mixing = both;
    for (size_t k = 0; k < ladders_.size(); ++k)
      mixing.rungs[k] =
          both.rungs[k] > 0 ? std::nullopt : std::optional(ladders_[k].rung_of(plan.outline));
    return plans_of(mixing);
  };
  std::vector<Entrant> entrants;
  if (both.rungs != alone.rungs) entrants.push_back({plans_of(both), eased});
  if (contains(alone.rungs, std::nullopt)) entrants.push_back({plans_of(alone)});
  return entrants;
}

bool Search::tokens_are_enough(double promise) {
  if (!job_.outlines.choices.contains(tokens_method().name())) return false;
  measure_ladders(&OutlineMethod::follows_layers);
  const Mixing open{std::vector<std::optional<int>>(ladders_.size()), false};
  return plans_of(open)(promise, false).expected_factor >= promise;
}

std::vector<Entrant> Search::mixtures(const Race& race, const std::vector<Standing>& plain) {
  const auto is_enough = [&](const Standing& one) { return race.is_met_by(one.factor); };
  if (job_.recipe.effort == Effort::quick && std::ranges::any_of(plain, is_enough)) return {};
  const double promise =
      race.target * (plain.empty() ? 1 : *plain[0].plan.expected_factor / plain[0].factor);
  const bool needs_fits = job_.recipe.effort == Effort::thorough || !tokens_are_enough(promise);
  if (needs_fits) measure_ladders([](const OutlineMethod&) { return true; });
  const bool has_layers = needs_fits && std::ranges::any_of(job_.dials, [](const Dial& dial) {
                            return dial.choices.size() > 1;
                          });
  const Mixing open{std::vector<std::optional<int>>(ladders_.size()), has_layers};
  std::vector<Mixing> mixings{open};
  for (size_t k = 0; k < ladders_.size(); ++k) {
    if (!is_raced(ladders_[k])) continue;
    // From the first rung that is enough by itself, the other methods have nothing left to do.
    int end = ladders_[k].top() + 1;
    for (const Standing& one : plain) {
      if (is_enough(one)) end = std::clamp(ladders_[k].rung_of(one.plan.outline), 1, end);
    }
    const auto stride = static_cast<int>(
        std::bit_ceil(static_cast<unsigned>((end - 1) / raced_rungs(job_.recipe.effort) + 1)));
    for (Mixing mixing : std::exchange(mixings, {})) {
      for (int rung = 0; rung < end; rung += stride) {
        mixing.rungs[k] = rung;
        mixings.push_back(mixing);
      }
    }
  }
  // Each round moves the plan, by less.
  constexpr int kProbings = 2;
  for (int round = 0; round < kProbings && has_layers; ++round) {
    const Plan plan = plans_of(mixings[mixings.size() / 2])(promise, false);
    Survey& survey = evaluator_.survey();
    const Calibration calibration = job_.fitting(job_.recipe.effort);
    context_.once([&] {
      survey = probed_at(std::move(survey), plan, job_.recipe, job_.original, calibration,
                         job_.survey_cache);
    });
  }
  // Refits repair some methods far better than others, so each also runs without its competitor.
  for (size_t k = 0; k < ladders_.size() && has_layers; ++k) {
    if (outline_methods()[k]->is_plain() || ladders_[k].top() == 0) continue;
    mixings.push_back({mixings.front().rungs, false});
    mixings.push_back(mixings.front());
    mixings.back().rungs[k] = 0;
  }
  std::vector<Entrant> entrants;
  entrants.reserve(mixings.size());
  for (const Mixing& mixing : mixings) entrants.push_back({plans_of(mixing)});
  return entrants;
}

Race Search::race_for(double factor) {
  const bool has_clock = context_.agreed([&] { return meter_.clock != nullptr; });
  Race race{factor, job_.target().counts_time() && has_clock, plain_entrants()};
  race.mixtures = [this, goal = race](const std::vector<Standing>& plain) {
    return mixtures(goal, plain);
  };
  race.heats = heats_for(job_.recipe.effort, job_.original.graph);
  race.is_exact = job_.target().kind != Target::Kind::max_drop;
  // A bound is met before finetuning, so it cannot count on any.
  constexpr double kRecoveredShare = 0.4;
  if (job_.recipe.finetune && race.is_exact) race.recovered = kRecoveredShare;
  return race;
}

Plan Search::announced(const Standing& winner, const Race& race) {
  if (!race.is_timed && !race.is_met_by(winner.factor))
    refuse("{}: the target of {:g}x is unreachable: the best reachable is {:.2f}x",
           job_.recipe.name, race.target, winner.factor);
  Plan plan = winner.plan;
  for (const Ladder& ladder : ladders_) {
    if (!is_raced(ladder) || ladder.rung_of(plan.outline) == 0) continue;
    Plan alone = unchanged_plan(job_.original);
    ladder.take(plan.outline, alone.outline);
    const double own = evaluator_.divergence(alone, Build::unfitted);
    const Workshop shop = evaluator_.workshop();
    // The other methods' errors are then in other units, so they share what this one leaves.
    if (context_.agreed([&] { return shop.judge().goes_by_detections(); }) &&
        plan.expected_divergence > 0) {
      const double rest = std::max(winner.divergence - own, 0.0);
      for (auto& [method, error] : plan.expected_by_method)
        error *= rest / *plan.expected_divergence;
      plan.expected_divergence = rest;
    }
    *plan.expected_divergence += plan.expected_by_method[ladder.method] = own;
  }
  return evaluator_.completed(plan);
}

Plan Search::favourite(double factor) {
  if (!job_.recipe.target)
    return evaluator_.completed(given_plan(job_.original, job_.dials, job_.outlines.given));
  const Race race = race_for(factor);
  return announced(favourite_in(race, evaluator_), race);
}

Planned Search::winner(double factor) {
  if (!job_.recipe.target) return {favourite(factor)};
  const Race race = race_for(factor);
  const std::vector<Standing> standings = run_race(race, evaluator_);
  const Standing& best = standings.front();
  const Effort effort = job_.recipe.effort;
  Planned planned{announced(best, race), {}, best.factor, best.divergence};
  // A plan that needed no build to be chosen is kept among the checkpoints before it gets one.
  if (race.is_timed || !job_.outlines.choices.empty())
    planned.rebuilt = evaluator_.whole(best.plan, effort);
  for (const Standing& other : std::span(standings).subspan(1))
    planned.others.push_back({{evaluator_.completed(other.plan), other.factor, other.divergence},
                              evaluator_.whole(other.plan, effort),
                              effort});
  if (evaluator_.has_survey())
    planned.sensitivities =
        layer_sensitivities(evaluator_.survey().dials, best.plan, job_.original);
  evaluator_.forget_networks();
  return planned;
}

double Search::safe_factor() {
  const Race race = race_for(1);
  if (race.plain.empty()) return 1;
  const Plan plan = race.plain.front().plan_at(1e-3, true);
  return (race.is_timed ? evaluator_.speed_up(plan, Build::unfitted, 0) : *plan.expected_factor) /
         kNoiseOfTiming;
}

void Search::add_slower(Planned& planned) {
  if (!planned.rebuilt || job_.recipe.effort == Effort::quick) return;
  const Race race = race_for(planned.factor);
  if (race.plain.empty()) return;
  Plan plan = race.plain.front().plan_at(1e-3, true);
  // Rounding takes minutes, which int8 that gains nothing is not worth.
  if (plan.expected_factor < kNoiseOfTiming)
    plan = race.plain.back().plan_at(std::sqrt(*planned.plan.expected_factor), true);
  if (plan.outline == job_.outlines.given || plan.expected_factor >= planned.plan.expected_factor)
    return;
  const double factor =
      race.is_timed ? evaluator_.speed_up(plan, Build::unfitted, 0) : *plan.expected_factor;
  Rebuilt rebuilt = evaluator_.whole(plan, Effort::quick);
  const Workshop shop = evaluator_.workshop();
  const double divergence = context_.agreed([&] { return shop.judge().divergence(rebuilt.graph); });
  planned.divergence = context_.agreed([&] {
    return planned.divergence > 0 ? planned.divergence
                                  : shop.judge().divergence(planned.rebuilt->graph);
  });
  planned.others.push_back(
      {{evaluator_.completed(plan), factor, divergence}, std::move(rebuilt), Effort::quick});
  evaluator_.forget_networks();
}

}  // namespace prune
