#include "prune/finetune/course.h"

#include <algorithm>
#include <cmath>

#include "prune/finetune/rate_trial.h"

namespace prune {
namespace {

constexpr int kMostSteps = 1'000'000'000;

/// The lengths that minutes may come to. They are few, so that a snapshot tells which it was for.
std::vector<int> timed_lengths() {
  constexpr int kSmallestShare = 30;
  std::vector<int> lengths;
  for (int steps = 1; steps < kMostSteps; steps += steps / kSmallestShare + 1)
    lengths.push_back(steps);
  return lengths;
}

}  // namespace

Course given_course(const Finetuning& settings, size_t images) {
  if (settings.minutes > 0) return {0, settings.rate};
  if (settings.steps > 0) return {settings.steps, settings.rate};
  const double steps = std::ceil(settings.epochs * static_cast<double>(images) / settings.batch);
  return {static_cast<int>(std::clamp<double>(steps, 1, kMostSteps)), settings.rate};
}

std::vector<Course> courses_within(const Course& given) {
  const std::vector<double> rates = given.rate > 0
                                        ? std::vector{given.rate}
                                        : std::vector(kTrialRates.begin(), kTrialRates.end());
  std::vector<Course> courses;
  for (const int steps : given.steps > 0 ? std::vector{given.steps} : timed_lengths()) {
    for (const double rate : rates) {
      courses.push_back({steps, rate});
      courses.push_back({steps, rate, true});
    }
  }
  return courses;
}

int Pace::steps_within(double seconds, int tests) const {
  const double most =
      (seconds - tests * seconds_of_test) * steps / std::max(seconds_of_steps, 1e-9);
  const std::vector<int> lengths = timed_lengths();
  return *std::prev(std::upper_bound(lengths.begin() + 1, lengths.end(), most));
}

}  // namespace prune
