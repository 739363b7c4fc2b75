#include "prune/measure/speed.h"

namespace prune {
namespace {

/// A thread that shares its processor is put off it about a hundred times a second. It may then be
/// slow in every round alike, and so look steady. An idle kernel may interrupt as often, but only
/// for microseconds.
bool was_undisturbed(const Measurement& measured) {
  const bool shared_a_processor =
      measured.preemptions_per_second >= 25 && measured.waiting_share.value_or(1) >= 0.05;
  return measured.summary.q3 < 1.5 * measured.summary.q1 && !shared_a_processor;
}

Timing judged(Timing timing, const Measurement& original, const Measurement& other) {
  timing.steady =
      timing.high < 1.25 * timing.low && was_undisturbed(original) && was_undisturbed(other);
  return timing;
}

}  // namespace

Timing timing_of(const Measurement& original, const Measurement& other) {
  const Summary& before = original.summary;
  const Summary& after = other.summary;
  return judged({before.median, after.median, before.low / after.high, before.high / after.low},
                original, other);
}

Timing paired_timing_of(const Measurement& original, const Measurement& other) {
  const Summary share = ratio(other, original);
  return judged({original.summary.median, original.summary.median * share.median, 1 / share.high,
                 1 / share.low},
                original, other);
}

Speed speed_of(const std::optional<Timing>& timing) {
  // Two copies of one program differ a little for good, by where their memory lies.
  constexpr double kLeast = 1.02;
  if (!timing) return Speed::untimed;
  if (!timing->steady) return Speed::too_noisy;
  return timing->low > kLeast        ? Speed::faster
         : timing->high < 1 / kLeast ? Speed::slower
                                     : Speed::same;
}

}  // namespace prune
