#pragma once

#include "prune/compress/run.h"
#include "prune/evaluate/confidence.h"
#include "prune/measure/speed.h"

namespace prune {

/// What a run comes to. Every report, and every warning about its result, goes by this alone.
struct Verdict {
  enum class Target {
    none,
    met,
    missed,
    within_noise,  ///< The figure falls short, and its interval does not.
    too_noisy,
    partly_counted,  ///< Layers that cannot be run may have much of what it counts.
    predicted,       ///< Nothing was timed.
  };
  enum class Next {
    ask_less,
    time_again,
    ask_for_time,
    run_again,
    test_more,
    test_whole,
    time_it,
    deploy
  };

  Speed speed;
  Target target;
  double reached;  ///< The factor or the drop that the target is compared with.
  std::optional<Estimate> drop;
  bool damaged;
  Next next;
  bool is_of_bound = false;  ///< Whether `target` and `reached` speak of the bound on the loss.

  bool is_no_faster() const { return speed == Speed::slower || speed == Speed::same; }
  /// Whether the model should not be used, or is not what was asked for.
  bool rejects() const { return damaged || is_no_faster() || target == Target::missed; }
};

Verdict verdict_of(const Run& run);

/// Of what the verdict finds wrong with the model that `name` stands for.
void warn_of(const Run& run, const std::string& name, Log& log);

}  // namespace prune
