#include "runtime/timing/measure.h"

#include <algorithm>

#include "runtime/threads.h"
#include "runtime/timing/scheduler.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

/// A shorter sample would measure the timer.
constexpr double kShortestSampleMs = 0.2;
constexpr int kMaxRepeats = 200;

void summarise_all(std::vector<Measurement>& results, bool cancel_drift) {
  for (Measurement& result : results) result.summary = summarise(result.samples_ms);
  if (!cancel_drift || results.size() < 4) return;
  std::vector<double> drift;
  for (size_t round = 0; round < results[0].samples_ms.size(); ++round) {
    std::vector<double> slowness;
    slowness.reserve(results.size());
    for (const Measurement& result : results)
      slowness.push_back(result.samples_ms[round] / std::max(result.summary.median, 1e-9));
    drift.push_back(std::max(summarise(slowness).median, 1e-9));
  }
  for (Measurement& result : results) {
    std::vector<double> steady = result.samples_ms;
    for (size_t round = 0; round < steady.size(); ++round) steady[round] /= drift[round];
    result.summary = summarise(steady);
  }
}

}  // namespace

std::vector<Measurement> measure(const std::vector<Timed>& things, const Patience& patience) {
  std::vector<Measurement> results(things.size());
  std::vector<int> repeats;
  for (size_t i = 0; i < things.size(); ++i) {
    results[i].first_call_ms = things[i](1);
    const double warm_ms = std::max(things[i](1), kShortestSampleMs / kMaxRepeats);
    repeats.push_back(std::max(1, static_cast<int>(kShortestSampleMs / warm_ms)));
  }

  const auto preemptions_before = SchedulerState::now().preemptions;
  const std::optional<double> waited_before = seconds_kept_waiting();
  const Stopwatch stopwatch;
  for (int round = 1; round <= patience.max_samples; ++round) {
    for (size_t i = 0; i < things.size(); ++i) {
      const SchedulerState before =
          patience.watch_scheduler ? SchedulerState::now() : SchedulerState{};
      const double seconds = stopwatch.seconds();
      results[i].samples_ms.push_back(things[i](repeats[i]) / repeats[i]);
      if (!patience.watch_scheduler) continue;
      const SchedulerState after = SchedulerState::now();
      results[i].events.push_back({seconds, after.processor != before.processor,
                                   after.preemptions > before.preemptions,
                                   after.throttles > before.throttles});
    }
    if (round < patience.min_samples) continue;
    if (stopwatch.seconds() > patience.seconds * static_cast<double>(things.size())) break;
    summarise_all(results, patience.cancel_drift);
    if (std::all_of(results.begin(), results.end(), [&](const Measurement& m) {
          return m.summary.half_width() <= patience.precision * m.summary.median;
        }))
      break;
  }
  summarise_all(results, patience.cancel_drift);
  const auto preemptions =
      static_cast<double>(SchedulerState::now().preemptions - preemptions_before);
  const std::optional<double> waited = seconds_kept_waiting();
  // A few in a short timing are chance.
  const double thread_seconds = std::max(stopwatch.seconds(), 0.2) * pool_size();
  for (Measurement& result : results) {
    result.preemptions_per_second = preemptions / thread_seconds;
    if (waited && waited_before)
      result.waiting_share = std::max(*waited - *waited_before, 0.0) / thread_seconds;
  }
  return results;
}

Summary ratio(const Measurement& one, const Measurement& other) {
  std::vector<double> ratios = one.samples_ms;
  for (size_t round = 0; round < ratios.size(); ++round) ratios[round] /= other.samples_ms[round];
  return summarise(ratios);
}

}  // namespace prune
