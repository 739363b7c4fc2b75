#include "prune/compress/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "prune/compress/build.h"
#include "prune/plan/complete.h"
#include "prune/plan/correction.h"
#include "prune/rebuild/packing.h"
#include "prune/surgery/resize.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// The share of a joint trial's error that is taken to outlast the refits, until a build shows it.
constexpr double kUnrepaired = 0.75;

bool reaches(const Plan& plan, double factor) {
  return plan.expected_factor >= factor * (1 - 1e-9);
}

bool changes_layers(const Plan& plan, const Original& original) {
  const Plan unchanged = unchanged_plan(original);
  return plan.widths != unchanged.widths || plan.ranks != unchanged.ranks;
}

/// Plans of one sort differ too little to be worth judging both.
std::pair<Outline, bool> sort_of(const Plan& plan, const Original& original) {
  Outline outline = plan.outline;
  outline.int8.assign(outline.int8.empty() ? 0 : 1, 0);
  return {outline, changes_layers(plan, original)};
}

std::string mixture_text(const Plan& plan, const Original& original) {
  std::vector<std::string> parts;
  const auto& [input, keeps_input, removed, zoom, int8, symmetric, placement] = plan.outline;
  if (input.known()) parts.push_back(fmt::format("a resolution of {}x{}", input.h, input.w));
  if (!removed.empty())
    parts.push_back(
        fmt::format("{} block{} removed", removed.size(), removed.size() == 1 ? "" : "s"));
  if (changes_layers(plan, original)) parts.emplace_back("thinner layers");
  if (!int8.empty()) parts.push_back(fmt::format("{} of its layers in int8", int8.size()));
  return parts.empty() ? "no change" : fmt::format("{}", fmt::join(parts, " and "));
}

}  // namespace

Search::Search(const Job& job, const Meter& meter, double most_factor, Context& context)
    : job_(job),
      meter_(meter),
      context_(context),
      survey_(survey_of(job.recipe, job.original, job.dials, *job.calibration, job.survey_cache)),
      outlines_{job.outlines.given} {
  if (!job.outlines.is_open()) return;
  // Time falls more slowly than the maps shrink.
  constexpr double kTimeMargin = 1.6;
  context.once([&] { judge_.emplace(job, survey_.temperature); });
  outlines_ = outline_errors(job, meter.prices,
                             most_factor * (job.target().counts_time() ? kTimeMargin : 1),
                             survey_.temperature, judge_, context);
}

Plan Search::roughly(const Mixing& mixing, double most) const {
  return best_mixture(mixing, outlines_, job_.original, survey_.dials, meter_.prices, most);
}

Plan Search::exactly(const Mixing& mixing, double most) const {
  Plan rough = roughly(mixing, most);
  if (!mixing.layers) return rough;
  return plan_in(rough.outline, outlines_, job_.original,
                 dials_at(survey_, rough, job_.recipe, job_.original), meter_.prices, most);
}

double Search::table_factor_for(double factor, bool int8) const {
  if (!job_.target().counts_time() || !meter_.clock) return factor;
  const Plan plan = roughly({.int8 = int8}, meter_.prices.cost_at(factor));
  const double speed_up =
      meter_.clock->time_both(job_.original.given, skeleton(job_.original, plan)).speed_up();
  return factor * *plan.expected_factor / speed_up;
}

std::vector<Search::Candidate> Search::candidates(double factor) {
  const Original& original = job_.original;
  // Of two mixings that give the same plan, the first is kept: it has more ways to become faster.
  std::vector<Mixing> mixings{{}, {0, false, false}, {0, false, true}, {0, true, false}};
  for (int lowering = 1; lowering <= std::ssize(outlines_.resolutions); ++lowering)
    mixings.push_back({lowering});
  const double asked = table_factor_for(factor, true);
  const double asked_of_floats =
      outlines_.precisions.size() > 1 ? table_factor_for(factor, false) : asked;
  if (outlines_.precisions.size() > 1) {
    for (Mixing mixing : std::vector(mixings)) {
      mixing.int8 = false;
      mixings.push_back(mixing);
    }
  }
  std::vector<Plan> plans;
  std::vector<std::pair<Candidate, size_t>> by_table;
  for (const Mixing& mixing : mixings) {
    const double own = mixing.int8 ? asked : asked_of_floats;
    Plan plan = roughly(mixing, meter_.prices.cost_at(own));
    if (!reaches(plan, own) || std::ranges::any_of(plans, [&](const Plan& other) {
          return sort_of(other, original) == sort_of(plan, original);
        }))
      continue;
    const double lasting = lasting_divergence(plan);
    // int8 is not counted: it adds too little error to hide what another method does alone.
    const std::array changes{lasting > 0, !plan.outline.removed.empty(),
                             changes_layers(plan, original)};
    by_table.push_back({{mixing, lasting, *plan.expected_divergence - lasting,
                         std::ranges::count(changes, true) <= 1, *plan.expected_divergence},
                        plans.size()});
    plans.push_back(std::move(plan));
  }
  std::ranges::stable_sort(by_table, {},
                           [](const auto& one) { return one.first.expected(kUnrepaired); });
  Stage stage(context_.log, "Compare", static_cast<double>(plans.size()));
  std::vector<Candidate> found;
  double least = INFINITY;
  for (auto& [candidate, index] : by_table) {
    // Errors seldom come to less together than apart.
    if (Judge::goes_by_detections(job_)
            ? candidate.lasting <= least || candidate.is_pure
            : candidate.expected(kUnrepaired) <= (candidate.is_pure ? 3 : 1) * least) {
      const Plan& plan = plans[index];
      if (candidate.repairable > 0) {
        const Graph trial =
            outlined(joint_trial(survey_, plan, job_.recipe, original), original, plan.outline);
        const double whole = judge_->divergence_before_refit(trial, plan.outline.zoom);
        candidate.repairable = std::max(whole - candidate.lasting, 0.0) +
                               outlines_.judged_for_rounding * rounding_divergence(plan);
      }
      least = std::min(least, candidate.expected(kUnrepaired));
      found.push_back(candidate);
    }
    stage.advance();
  }
  if (found.empty()) return {{Mixing(), 0, 0, false}};
  std::ranges::stable_sort(found, {},
                           [](const Candidate& one) { return one.expected(kUnrepaired); });
  return found;
}

/// The survey is probed again on the way, and later plans gain by that.
Plan Search::sizes_for(double factor, const Mixing& mixing, Log& log) {
  const Original& original = job_.original;
  const Attempt steps{
      .plan =
          [&](double most) {
            constexpr int kMostRounds = 12;
            Plan plan = exactly(mixing, most);
            for (int round = 0; round < kMostRounds && job_.placement &&
                                job_.placement->remove_culprits(plan, survey_.dials);
                 ++round)
              plan = exactly(mixing, most);
            return plan;
          },
      .speed_up =
          [&](const Plan& plan) {
            return meter_.clock->time_both(original.given, skeleton(original, plan)).speed_up();
          },
      .probe_again =
          [&](double most) {
            // Each round moves the plan, by less.
            constexpr int kRounds = 2;
            for (int round = 0; round < kRounds && mixing.layers; ++round) {
              const Plan plan = roughly(mixing, most);
              survey_ = probed_at(std::move(survey_), plan, job_.recipe, original,
                                  *job_.calibration, job_.survey_cache);
            }
          }};
  if (job_.target().counts_time() && meter_.clock)
    return correct_by_timing(meter_.prices, factor, steps, log);
  steps.probe_again(meter_.prices.cost_at(factor));
  return steps.plan(meter_.prices.cost_at(factor));
}

Plan Search::finished(Plan sizes) {
  return completed(std::move(sizes), survey_, job_.recipe, job_.original, context_.log);
}

Plan Search::planned(double factor, const Mixing& mixing) {
  const Stage stage(context_.log, "Plan", 1);
  if (!job_.recipe.target) return finished(given_plan(job_.original, job_.dials, outlines_.given));
  Plan sizes = sizes_for(factor, mixing, context_.log);
  if (!(job_.target().counts_time() && meter_.clock) && !reaches(sizes, factor))
    refuse("{}: the target of {:g}x is unreachable: the best reachable is {:.2f}x",
           job_.recipe.name, factor, sizes.expected_factor.value_or(1));
  return finished(std::move(sizes));
}

Plan Search::likeliest(double factor) {
  return context_.agreed([&] {
    return planned(factor, job_.outlines.is_open() ? candidates(factor).front().mixing : Mixing());
  });
}

std::pair<Planned, double> Search::judged(Plan plan, const Mixing& mixing, FitStore& store) {
  const Original& original = job_.original;
  Rebuilt rebuilt = build(job_, plan, store);
  const double divergence = context_.agreed([&] { return judge_->divergence(rebuilt.graph); });
  const bool by_detections = Judge::goes_by_detections(job_);
  if (by_detections) share_out_beyond_lasting(divergence, plan);
  context_.log.note(fmt::format(
      "With {}, the {} is {:.4f}.", mixture_text(plan, original),
      by_detections ? "disagreement of the detections" : "divergence on held-out images",
      divergence));
  return {{std::move(plan), std::move(rebuilt), mixing}, divergence};
}

std::pair<Plan, Search::Candidate> Search::first_plan(double factor, std::vector<Candidate>& open) {
  constexpr int kMostTried = 3;
  const Candidate likeliest = open.front();
  for (int tried = 0;
       job_.target().counts_time() && meter_.clock && tried < kMostTried && open.size() > 1;
       ++tried) {
    const Candidate candidate = open.front();
    open.erase(open.begin());
    const Stage stage(context_.log, "Plan", 1);
    Log attempts([&](const Progress& news) {
      if (news.kind == Progress::Kind::note) context_.log.note(news.text);
      return true;
    });
    Plan sizes = sizes_for(factor, candidate.mixing, attempts);
    if (!attempts.has_alarms()) return {finished(std::move(sizes)), candidate};
  }
  // With every method open, it comes as near as any can.
  const Candidate last = open.front().mixing == likeliest.mixing
                             ? likeliest
                             : Candidate{Mixing(), likeliest.lasting, likeliest.repairable, false};
  open.erase(open.begin());
  return {planned(factor, last.mixing), last};
}

Planned Search::corrected(Planned planned, double factor, FitStore& store) {
  constexpr int kMostCorrections = 2;
  if (!job_.target().counts_time() ||
      !context_.agreed([&] { return meter_.clock != nullptr && !context_.log.has_alarms(); }))
    return planned;
  // How far outside the band it runs, as a factor on the speed; 1 if it is inside, or if nobody can
  // tell.
  const auto miss_of = [&](const Planned& one) {
    return context_.agreed([&] {
      constexpr int kTimings = 3;
      std::vector<double> shares;
      while (std::ssize(shares) < kTimings) {
        const Timing timing = meter_.clock->time_both(job_.original.given, one.rebuilt->graph);
        const bool is_needless =
            timing.low > kMostOvershoot * factor && one.plan.expected_divergence > 0;
        if (!timing.steady || !(timing.high < factor || is_needless)) return 1.0;
        shares.push_back(timing.speed_up() / factor);
      }
      std::ranges::sort(shares);
      return shares.front() < 1 && shares.back() > 1 ? 1.0 : shares[kTimings / 2];
    });
  };
  // Too slow is worse than too fast.
  const auto badness = [](double miss) { return std::pair(miss < 1, std::abs(miss - 1)); };
  double miss = miss_of(planned);
  double asked = factor;
  for (int correction = 0; correction < kMostCorrections && miss != 1; ++correction) {
    context_.log.note(fmt::format("The finished model runs {:.2f}x faster, so it is planned again.",
                                  miss * factor));
    // The first time, the machine may only have changed since the plan was timed.
    if (correction > 0) asked *= 1.05 / miss;
    Planned again{context_.agreed([&] {
                    Log attempts;
                    return finished(sizes_for(asked, planned.mixing, attempts));
                  }),
                  {},
                  planned.mixing,
                  planned.rivals};
    const Plan& was = planned.plan;
    if (again.plan.outline == was.outline && again.plan.widths == was.widths &&
        again.plan.ranks == was.ranks)
      continue;
    again.rebuilt = build(job_, again.plan, store);
    if (const double other = miss_of(again); badness(other) < badness(miss)) {
      planned = std::move(again);
      planned.sensitivities = sensitivities_at(planned.plan);
      miss = other;
    }
  }
  return planned;
}

Planned Search::best(double factor, FitStore& store) {
  if (!job_.outlines.is_open()) return {likeliest(factor)};
  std::vector<Candidate> open;
  Candidate first{};
  Plan plan = context_.agreed([&] {
    open = candidates(factor);
    Plan found;
    std::tie(found, first) = first_plan(factor, open);
    return found;
  });
  std::pair<Planned, double> best = judged(std::move(plan), first.mixing, store);
  // The first build shows how much this network repairs, but only as far as it had errors to
  // repair.
  const double surprise = (best.second - first.expected(kUnrepaired)) / (first.expected(1) + 1e-30);
  const double unrepaired = std::clamp(kUnrepaired + surprise, 0.1, 1.0);
  std::ranges::stable_sort(open, {},
                           [&](const Candidate& one) { return one.expected(unrepaired); });
  std::vector built{sort_of(best.first.plan, job_.original)};
  // One method alone gets the benefit of the doubt, so that no mixture is worse than it; but less
  // where a build takes minutes.
  constexpr double kQuickMacs = 5e11;
  const bool is_quick = job_.calibration->images() < images_within(kQuickMacs, job_.original.graph);
  const auto may_win = [&](const Candidate& rival) {
    const double expected = rival.expected(unrepaired);
    if (!rival.is_pure) return expected <= 0.85 * best.second;
    // Refits repair some methods far better than others, which only the table knows.
    return is_quick ? std::min(expected, rival.by_table) <= 1.3 * best.second
                    : expected <= best.second;
  };
  Mixing mixing;
  const auto next_rival = [&] {
    while (!open.empty()) {
      const Candidate rival = open.front();
      open.erase(open.begin());
      if (!may_win(rival)) continue;
      const Stage stage(context_.log, "Plan", 1);
      Log attempts;  // A rival that is too slow is dropped, and alarms nobody.
      Plan sizes = sizes_for(factor, mixing = rival.mixing, attempts);
      if (!attempts.has_alarms() && !contains(built, sort_of(sizes, job_.original)))
        return std::vector{finished(std::move(sizes))};
    }
    return std::vector<Plan>();
  };
  std::vector<Rival> beaten;
  for (std::vector<Plan> rival; !(rival = context_.agreed(next_rival)).empty();) {
    built.push_back(sort_of(rival.front(), job_.original));
    auto other = judged(rival.front(), mixing, store);
    if (other.second < best.second) std::swap(best, other);
    beaten.push_back({mixture_text(other.first.plan, job_.original), other.first.plan,
                      std::move(*other.first.rebuilt)});
  }
  best.first.rivals = std::move(beaten);
  return std::move(best.first);
}

std::vector<LayerSensitivity> Search::sensitivities_at(const Plan& plan) const {
  return job_.recipe.target ? layer_sensitivities(survey_.dials, plan, job_.original)
                            : std::vector<LayerSensitivity>();
}

}  // namespace prune
