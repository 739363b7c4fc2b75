#include "prune/compress/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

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
  return {plan.outline, changes_layers(plan, original)};
}

std::string mixture_text(const Plan& plan, const Original& original) {
  std::vector<std::string> parts;
  const auto& [input, keeps_input, removed, zoom] = plan.outline;
  if (input.known()) parts.push_back(fmt::format("a resolution of {}x{}", input.h, input.w));
  if (!removed.empty())
    parts.push_back(
        fmt::format("{} block{} removed", removed.size(), removed.size() == 1 ? "" : "s"));
  if (changes_layers(plan, original)) parts.emplace_back("thinner layers");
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

std::vector<Search::Candidate> Search::candidates(double factor) {
  const Original& original = job_.original;
  std::vector<Mixing> mixings{{0, false, false}, {0, false, true}, {0, true, false}};
  for (int lowering = 0; lowering <= std::ssize(outlines_.resolutions); ++lowering)
    mixings.push_back({lowering});
  std::vector<Plan> plans;
  std::vector<std::pair<Candidate, size_t>> by_table;
  for (const Mixing& mixing : mixings) {
    Plan plan = roughly(mixing, meter_.prices.cost_at(factor));
    if (!reaches(plan, factor) || std::ranges::any_of(plans, [&](const Plan& other) {
          return sort_of(other, original) == sort_of(plan, original);
        }))
      continue;
    const double lasting = lasting_divergence(plan);
    const std::array changes{lasting > 0, !plan.outline.removed.empty(),
                             changes_layers(plan, original)};
    by_table.push_back({{mixing, lasting, *plan.expected_divergence - lasting,
                         std::ranges::count(changes, true) <= 1},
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
        candidate.repairable = std::max(whole - candidate.lasting, 0.0);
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
            const Plan rough = roughly(mixing, most);
            return mixing.layers ? plan_in(rough.outline, outlines_, original,
                                           dials_at(survey_, rough, job_.recipe, original),
                                           meter_.prices, most)
                                 : rough;
          },
      .speed_up =
          [&](const Plan& plan) {
            return time_both(*meter_.runtime, original.given, skeleton(original, plan)).speed_up();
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
  if (job_.target().counts_time() && meter_.runtime)
    return correct_by_timing(meter_.prices, factor, meter_.runtime->margin(), steps, log);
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
  if (!(job_.target().counts_time() && meter_.runtime) && !reaches(sizes, factor))
    refuse("{}: the target of {:g}x is unreachable: the best reachable is {:.2f}x",
           job_.recipe.name, factor, sizes.expected_factor.value_or(1));
  return finished(std::move(sizes));
}

Plan Search::likeliest(double factor) {
  return context_.agreed([&] {
    return planned(factor, job_.outlines.is_open() ? candidates(factor).front().mixing : Mixing());
  });
}

std::pair<Planned, double> Search::judged(Plan plan, FitStore& store) {
  const Original& original = job_.original;
  Rebuilt rebuilt = rebuild(*job_.calibration, original, plan, store, job_.rebuild_cache);
  const double divergence = context_.agreed([&] { return judge_->divergence(rebuilt.graph); });
  const bool by_detections = Judge::goes_by_detections(job_);
  if (by_detections) share_out_beyond_lasting(divergence, plan);
  context_.log.note(fmt::format(
      "With {}, the {} is {:.4f}.", mixture_text(plan, original),
      by_detections ? "disagreement of the detections" : "divergence on held-out images",
      divergence));
  return {{std::move(plan), std::move(rebuilt)}, divergence};
}

Planned Search::best(double factor, FitStore& store) {
  if (!job_.outlines.is_open()) return {likeliest(factor)};
  std::vector<Candidate> open;
  Candidate first{};
  Plan plan = context_.agreed([&] {
    open = candidates(factor);
    first = open.front();
    open.erase(open.begin());
    return planned(factor, first.mixing);
  });
  std::pair<Planned, double> best = judged(std::move(plan), store);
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
  const double doubt =
      job_.calibration->images() < images_within(kQuickMacs, job_.original.graph) ? 1.3 : 1;
  const auto next_rival = [&] {
    while (!open.empty()) {
      const Candidate rival = open.front();
      open.erase(open.begin());
      if (rival.expected(unrepaired) > (rival.is_pure ? doubt : 0.85) * best.second) continue;
      const Stage stage(context_.log, "Plan", 1);
      Log attempts;  // A rival that is too slow is dropped, and alarms nobody.
      Plan sizes = sizes_for(factor, rival.mixing, attempts);
      if (!attempts.has_alarms() && !contains(built, sort_of(sizes, job_.original)))
        return std::vector{finished(std::move(sizes))};
    }
    return std::vector<Plan>();
  };
  for (std::vector<Plan> rival; !(rival = context_.agreed(next_rival)).empty();) {
    built.push_back(sort_of(rival.front(), job_.original));
    if (auto other = judged(rival.front(), store); other.second < best.second)
      best = std::move(other);
  }
  return std::move(best.first);
}

}  // namespace prune
