#include "prune/race/race.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "prune/race/root_finder.h"

namespace prune {
namespace {

// The band that a timed plan is steered into. It lies a little over the target, since the next
// timing will differ.
constexpr double kLeastMargin = 1.02;
constexpr double kMostMargin = 1.10;
constexpr double kMiddleMargin = (kLeastMargin + kMostMargin) / 2;

struct Contender : Standing {
  Entrant entrant;
  bool is_plain = false;
  bool is_fitted = false;
  double recovery = 0;  ///< What finetuning will take off its divergence.

  double final_divergence() const { return divergence - recovery; }
};

class Racer {
 public:
  Racer(const Race& race, Evaluator& evaluator) : race_(race), evaluator_(evaluator) {}

  /// Each at its final plan, and each plan once.
  std::vector<Contender> finalists() {
    std::vector<Contender> all;
    all.reserve(race_.plain.size());
    for (const Entrant& entrant : race_.plain) all.push_back(settled({{}, entrant, true}));
    std::vector<Contender> field;
    for (Entrant& entrant : race_.mixtures({all.begin(), all.end()}))
      field.push_back({{}, std::move(entrant)});
    if (!all.empty()) learn_from(all.front());
    for (const Heat& heat : race_.heats) {
      if (field.size() > heat.survivors) run_heat(heat, field);
    }
    for (Contender& survivor : field) {
      if (survivor.plan.expected_factor) learn_from(survivor);
      all.push_back(settled(std::move(survivor)));
    }
    drop_twins(all);
    return all;
  }

  /// Sorts them. One that misses the target comes last whatever its error, so it is not built.
  void judge(std::vector<Contender>& contenders, Build build) {
    for (Contender& one : contenders) {
      if (contenders.size() > 1 && race_.is_met_by(one.factor)) measure(one, build);
    }
    sort(contenders);
  }

  /// An open contender's divergence is the least that it may yet come to, and the one with the
  /// least is taken a step further. So none is given up before another was built and found better.
  std::vector<Standing> run() {
    std::vector<Contender> open = finalists();
    const bool has_rivals = open.size() > 1;
    judge(open, Build::unfitted);
    constexpr double kLeastLeftByAFit = 0.5;  // Of what it is likely to leave.
    for (Contender& one : open) {
      one.divergence *= kLeastLeftByAFit;
      one.recovery *= kLeastLeftByAFit;
    }
    std::vector<Contender> done;
    while (!open.empty()) {
      sort(open);
      Contender& one = open.front();
      if (!done.empty() && !may_beat(one, done.front())) break;
      if (has_rivals && race_.is_met_by(one.factor) && !std::exchange(one.is_fitted, true)) {
        // Rounding only adds to this.
        measure(one, Build::fitted);
        continue;
      }
      finish(one, has_rivals, done);
      open.erase(open.begin());
    }
    return {done.begin(), done.end()};
  }

 private:
  bool is_in_band(double factor) const {
    return race_.is_met_by(factor) && factor <= kMostOvershoot * race_.target;
  }

  void measure(Contender& one, Build build) {
    one.divergence = evaluator_.divergence(one.plan, build);
    if (race_.recovered > 0)
      one.recovery = race_.recovered * evaluator_.repairable_divergence(one.plan, build);
  }

  bool may_beat(const Contender& open, const Contender& best) const {
    return race_.is_met_by(open.factor) &&
           (!race_.is_met_by(best.factor) || open.final_divergence() < best.final_divergence());
  }

  void sort(std::vector<Contender>& contenders) const {
    std::ranges::stable_sort(contenders, {}, [&](const Contender& one) {
      return race_.is_met_by(one.factor) ? std::pair(0, one.final_divergence())
                                         : std::pair(1, -one.factor);
    });
  }

  static void drop_twins(std::vector<Contender>& contenders) {
    for (Contender& one : std::exchange(contenders, {})) {
      if (std::ranges::none_of(
              contenders, [&](const Contender& kept) { return has_sizes_of(kept.plan, one.plan); }))
        contenders.push_back(std::move(one));
    }
  }

  void learn_from(const Standing& measured) {
    optimism_ = *measured.plan.expected_factor / measured.factor;
  }

  Standing timed(Plan plan) {
    const double factor =
        race_.is_timed ? evaluator_.speed_up(plan, Build::unfitted, 0) : *plan.expected_factor;
    return {std::move(plan), factor};
  }

  /// The slowest plan that is at least `least` times faster, or any that is less than `most` times.
  /// With none, the fastest.
  Standing search(const PlanAt& plan_at, double least, double most) {
    constexpr int kMostPlans = 14;
    constexpr size_t kMostTimings = 6;
    const double aim = (least + most) / 2;
    RootFinder finder;
    std::set<double> timings;
    std::optional<Standing> best;
    double promise = aim * optimism_;
    for (int step = 0; step < kMostPlans && timings.size() < kMostTimings; ++step) {
      const Standing tried = timed(plan_at(promise, true));
      const bool is_enough = tried.factor >= least;
      const bool is_cheapest = *tried.plan.expected_factor < promise * (1 - 1e-9);
      if (!best || (is_enough ? best->factor < least ||
                                    tried.plan.expected_factor < best->plan.expected_factor
                              : tried.factor > best->factor))
        best = tried;
      timings.insert(tried.factor);
      finder.tell(promise, tried.factor / aim);
      if ((is_enough ? tried.factor < most : is_cheapest) || finder.is_within(1.01)) break;
      promise = finder.next();
    }
    learn_from(*best);
    return *std::move(best);
  }

  /// At its plan for the target, if a shape must be `allowance` times faster than that.
  Contender settled(Contender one, double allowance = 1) {
    Standing& standing = one;
    if (!race_.is_timed) {
      standing = timed(one.entrant.plan_at(race_.target, true));
      return one;
    }
    const double least = kLeastMargin * race_.target * allowance;
    const double most = kMostMargin * race_.target * allowance;
    // A plain entrant's steps are large, so it must take the very first that is enough.
    standing = search(one.entrant.plan_at, least, one.is_plain ? least : most);
    if (one.factor > most && one.entrant.eased) {
      const Standing eased = search(one.entrant.eased(one.plan), least, most);
      if (eased.factor >= least) standing = eased;
    }
    return one;
  }

  /// A timing near the target shows how far the table errs for an entrant, which is enough to
  /// compare them.
  void run_heat(const Heat& heat, std::vector<Contender>& field) {
    constexpr int kMostHeatTimings = 3;
    const double aim = race_.target * (race_.is_timed ? kMiddleMargin : 1);
    for (Contender& one : field) {
      if (one.plan.expected_factor) continue;
      for (int timings = 0; race_.is_timed && timings < kMostHeatTimings; ++timings) {
        const Standing tried = timed(one.entrant.plan_at(aim * optimism_, false));
        learn_from(tried);
        if (std::abs(std::log(tried.factor / aim)) < std::log(kMostMargin)) break;
      }
      one.plan = one.entrant.plan_at(aim * optimism_, false);
      one.factor = *one.plan.expected_factor / optimism_;
    }
    drop_twins(field);
    if (field.size() <= heat.survivors) return;
    judge(field, heat.build);
    field.resize(heat.survivors);
  }

  Contender built(Contender one, bool judged) {
    if (judged) measure(one, Build::whole);
    if (!race_.is_timed) return one;
    const auto attempt = [&](int k) { return evaluator_.speed_up(one.plan, Build::whole, k); };
    one.factor = attempt(0);
    if (is_in_band(one.factor) || !race_.is_exact) return one;
    // Another build costs far more than making sure.
    std::array factors{one.factor, attempt(1), attempt(2)};
    std::ranges::sort(factors);
    one.factor = factors[1];
    return one;
  }

  /// Builds it whole, and files it among those that are `done`.
  void finish(const Contender& one, bool judged, std::vector<Contender>& done) {
    const Contender first = done.emplace_back(built(one, judged));
    if (race_.is_timed && race_.is_exact && !is_in_band(first.factor)) {
      // The finished network does not run as its shape did, so that is allowed for.
      learn_from(first);
      const Contender again = settled(one, one.factor / first.factor);
      if (!has_sizes_of(again.plan, one.plan)) {
        measure(done.back(), Build::whole);
        done.push_back(built(again, true));
      }
    }
    sort(done);
  }

  const Race& race_;
  Evaluator& evaluator_;
  double optimism_ = 1;  ///< What the table last promised, over what was measured.
};

}  // namespace

std::vector<Standing> run_race(const Race& race, Evaluator& evaluator) {
  return Racer(race, evaluator).run();
}

Standing favourite_in(Race race, Evaluator& evaluator) {
  race.heats = {{Build::unfitted, 1}};
  Racer racer(race, evaluator);
  std::vector<Contender> finalists = racer.finalists();
  racer.judge(finalists, Build::unfitted);
  return {std::move(finalists.front().plan), finalists.front().factor};
}

}  // namespace prune
