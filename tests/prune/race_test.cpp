#include "prune/race/race.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

#include "prune/race/root_finder.h"
#include "runtime/random.h"

namespace prune::testing {
namespace {

using ::testing::AllOf;
using ::testing::Ge;
using ::testing::Le;

constexpr int kOriginalCost = 1000;

/// One way of making plans. Each costs a multiple of `step` by the table.
struct Kind {
  int step = 1;
  double harm = 1;      ///< Its divergence at twice the speed.
  double repaired = 1;  ///< What a fit leaves of that.
  std::function<double(double)> ms = [](double cost) { return cost; };
  double rounding = 0;  ///< The divergence that only a whole build has.
};

/// A clock and a judge that are formulas. A plan's widths are its kind and its cost.
class Track final : public Evaluator {
 public:
  std::vector<Kind> kinds;  ///< The first is the plain one.
  double noise = 0;         ///< Of a timing, which is another each time that it is really taken.
  std::map<std::string, double> kept;
  std::set<int> fitted;  ///< Kinds.
  double recovered = 0;
  int measurements_left = INT32_MAX;
  Random random{1};

  double real_speed_up(const Plan& plan) const {
    return kind_of(plan).ms(kOriginalCost) / kind_of(plan).ms(plan.widths[1]);
  }

  double real_divergence(const Plan& plan) const {
    return kind_of(plan).repaired * kind_of(plan).harm * std::pow(*plan.expected_factor - 1, 2);
  }

  double speed_up(const Plan& plan, Build build, int attempt) override {
    const std::string key = fmt::format("{} {} {} {}", plan.widths[0], plan.widths[1],
                                        static_cast<int>(build), attempt);
    if (kept.contains(key)) return kept[key];
    if (measurements_left-- == 0) throw std::runtime_error("interrupted");
    return kept[key] = real_speed_up(plan) * (1 + noise * (random.uniform() - 0.5));
  }

  double divergence(const Plan& plan, Build build) override {
    if (build != Build::unfitted) fitted.insert(plan.widths[0]);
    return real_divergence(plan) / (build == Build::unfitted ? kind_of(plan).repaired : 1) +
           (build == Build::whole ? kind_of(plan).rounding : 0);
  }

  double repairable_divergence(const Plan& plan, Build build) override {
    return plan.widths[0] == 0 ? 0 : divergence(plan, build);
  }

  Plan plan_of(int kind, double promise) const {
    const int step = kinds[kind].step;
    const int cost =
        std::clamp(static_cast<int>(kOriginalCost / promise / step) * step, step, kOriginalCost);
    return {.widths = {kind, cost}, .ranks = {}, .expected_factor = 1.0 * kOriginalCost / cost};
  }

  Standing winner(double target) {
    const auto entrant = [this](int kind) {
      return Entrant{[this, kind](double promise, bool) { return plan_of(kind, promise); }};
    };
    const auto mixtures = [&](const std::vector<Standing>&) {
      std::vector<Entrant> all;
      for (int kind = 1; kind < std::ssize(kinds); ++kind) all.push_back(entrant(kind));
      return all;
    };
    const std::vector<Heat> heats{{Build::unfitted, 2}, {Build::rough, 1}};
    return run_race({target, true, {entrant(0)}, mixtures, heats, true, recovered}, *this).front();
  }

 private:
  const Kind& kind_of(const Plan& plan) const { return kinds[plan.widths[0]]; }
};

Track random_track(uint64_t seed) {
  Random random(seed);
  Track track;
  for (int kind = 0; kind < 6; ++kind) {
    const double overhead = 100 * random.uniform();
    const double power = 0.8 + 0.5 * random.uniform();
    track.kinds.push_back({kind == 0 ? 50 : 1, 0.1 + random.uniform(),
                           kind == 0 ? 1 : 0.2 + random.uniform(),
                           [=](double cost) { return std::pow(cost + overhead, power); }});
  }
  return track;
}

TEST(Races, AreNeverWonByLessThanThePlainAnswer) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Track track = random_track(seed);
    const double target = 1.2 + 0.025 * static_cast<double>(seed);
    Plan plain = track.plan_of(0, 1);
    while (track.real_speed_up(plain) < 1.02 * target)
      plain = track.plan_of(0, *plain.expected_factor * 1.01);
    const Standing winner = track.winner(target);
    EXPECT_GE(track.real_speed_up(winner.plan), target) << seed;
    EXPECT_EQ(winner.factor, track.real_speed_up(winner.plan)) << seed;
    EXPECT_LE(track.real_divergence(winner.plan), track.real_divergence(plain)) << seed;
  }
}

TEST(Races, CountForLessWhatFinetuningWillWinBack) {
  Track track;
  track.kinds = {{.harm = 1}, {.harm = 1.2}};
  EXPECT_EQ(track.winner(2).plan.widths[0], 0);
  track.recovered = 1.0 / 3;
  const Standing winner = track.winner(2);
  EXPECT_EQ(winner.plan.widths[0], 1);
  EXPECT_EQ(winner.divergence, track.real_divergence(winner.plan));
  track.kinds[1].harm = 1.7;
  EXPECT_EQ(track.winner(2).plan.widths[0], 0);
}

TEST(Races, GiveFasterAndWorseModelsForHigherTargets) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Track track = random_track(seed);
    Standing last = track.winner(1.2);
    for (const double target : {1.7, 2.4, 3.4}) {
      const Standing next = track.winner(target);
      EXPECT_GT(next.factor, last.factor) << seed;
      EXPECT_GT(track.real_divergence(next.plan), track.real_divergence(last.plan)) << seed;
      last = next;
    }
  }
}

TEST(Races, EndTheSameAfterAnInterruptionAnywhere) {
  Track whole = random_track(3);
  whole.noise = 0.1;
  Track fresh = whole;
  const Standing expected = whole.winner(2.5);
  for (int stop = 0; stop < std::ssize(whole.kept); ++stop) {
    Track track = fresh;
    track.measurements_left = stop;
    EXPECT_THROW(track.winner(2.5), std::runtime_error);
    EXPECT_EQ(track.winner(2.5).plan.widths, expected.plan.widths) << stop;
    EXPECT_EQ(track.kept, whole.kept) << stop;
  }
}

TEST(Races, EndALittleOverTheTargetWhenTheTableIsWrongByHalf) {
  for (const double truth : {0.5, 1.0, 1.5}) {
    for (const double target : {1.3, 2.0, 4.0}) {
      Track track;
      const auto ms = [=](double cost) {
        return cost == kOriginalCost ? cost : std::pow(cost / kOriginalCost, truth) * kOriginalCost;
      };
      track.kinds = {{200, 10, 1, ms}, {1, 1, 1, ms}, {1, 2, 1, ms}, {1, 3, 1, ms}};
      const Standing winner = track.winner(target);
      EXPECT_THAT(winner.factor / target, AllOf(Ge(1.02), Le(1.1))) << truth << " " << target;
      EXPECT_EQ(winner.plan.widths[0], 1);
    }
  }
}

TEST(Races, AreWonByWhatAFitRepairsBestOfTheFavourites) {
  Track track;
  track.kinds = {{50, 1}, {1, 0.5, 1}, {1, 0.7, 0.1}, {1, 5, 1}};
  EXPECT_EQ(track.winner(2).plan.widths[0], 2);
}

TEST(Races, FitThePlainAnswerOnlyIfTheFavouriteDisappoints) {
  Track track;
  track.kinds = {{50, 1}, {1, 0.1}};
  EXPECT_EQ(track.winner(2).plan.widths[0], 1);
  EXPECT_FALSE(track.fitted.contains(0));
  track.kinds[1].rounding = 5;
  EXPECT_EQ(track.winner(2).plan.widths[0], 0);
}

TEST(Races, FitNoMixtureThatIsFarBehindThePlainAnswer) {
  Track track;
  track.kinds = {{50, 0.1}, {1, 1}};
  EXPECT_EQ(track.winner(2).plan.widths[0], 0);
  EXPECT_FALSE(track.fitted.contains(1));
}

TEST(Races, TakeTheStepBeyondTheTargetOfAStaircase) {
  Track track;
  track.kinds = {{1, 1, 1, [](double cost) { return std::ceil(cost / 200); }}};
  const Standing winner = track.winner(1.8);
  EXPECT_DOUBLE_EQ(winner.factor, 2.5);
  EXPECT_GE(winner.plan.widths[1], 380);
}

TEST(Races, GiveTheFastestWhenNoPlanIsFastEnough) {
  Track track;
  track.kinds = {{100, 1, 1, [](double cost) { return cost + 1000; }},
                 {1, 9, 1, [](double cost) { return cost + 1000; }}};
  EXPECT_NEAR(track.winner(3).factor, 2, 0.05);
}

TEST(RootFinders, BracketTheRootOfAnyPowerInAFewSteps) {
  for (const double power : {0.3, 1.0, 3.0}) {
    for (const double root : {0.2, 1.1, 30.0}) {
      RootFinder finder;
      double x = 1;
      for (int step = 0; step < 14 && !finder.is_within(1.01); ++step) {
        finder.tell(x, std::pow(x / root, power));
        x = finder.next();
      }
      EXPECT_NEAR(x / root, 1, 0.01) << power << " " << root;
    }
  }
}

}  // namespace
}  // namespace prune::testing
