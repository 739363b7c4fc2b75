#include "prune/compress/goal.h"

#include <fmt/core.h>

#include <cmath>

#include "prune/plan/cost_models.h"
#include "prune/plan/profiler.h"
#include "prune/plan/skeleton.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"

namespace prune {

Goal::Goal(const Recipe& recipe, const Subject& subject, const Execution& execution,
           Context& context)
    : recipe_(recipe), target_(*recipe.target), subject_(subject), context_(context) {
  if (!target_.table.empty()) table_ = read_latency_table(target_.table);
  const auto recorded = [&](const char* key, const std::string& asked,
                            const std::string& otherwise) {
    if (!table_) return asked.empty() ? otherwise : asked;
    const std::string& value = table_->description.at(key);
    if (!asked.empty() && asked != value)
      refuse("{}: it is for {} {}, and the target asks for {}", target_.table.string(), key, value,
             asked);
    return value;
  };
  Execution settings = execution;
  settings.batch = batch_ = std::max(
      1, std::atoi(recorded("batch", target_.batch > 0 ? std::to_string(target_.batch) : "",
                            std::to_string(execution.batch))
                       .c_str()));
  const std::string name = recorded("runtime", target_.runtime, "native");
  try {
    runtime_ = open_runtime(name, *context.device, settings);
  } catch (const InputError&) {
    if (!table_) throw;  // With a table, the runtime need not be on this machine.
  }
  if (target_.counts_time()) {
    use_table(recipe.methods);
  } else if (target_.kind == Target::Kind::macs) {
    cost_ = mac_costs(subject.original);
    baseline_ = static_cast<double>(costs_of(subject.given).conv_macs);
    if (baseline_ == 0)
      refuse("{}: target.macs counts convolutions, and the model has none", recipe.file.string());
  } else {
    cost_ = parameter_costs(subject.original);
    baseline_ = static_cast<double>(costs_of(subject.given).parameters);
    for (const Node& node : subject.original.nodes)
      fixed_ +=
          node.is_linear() ? 0 : static_cast<double>(costs_of(subject.original, node).parameters);
  }
}

void Goal::use_table(const Methods& methods) {
  const std::vector<const Graph*> both{&subject_.given, &subject_.original};
  if (!table_) {
    table_ = profile_runtime(*runtime_, both, methods, false, context_.console);
  } else if (const auto missing = missing_kinds(*table_, both, methods); !missing.empty()) {
    refuse("{}: it has no times for layer '{}' ({}); run 'prune profile' on this model",
           target_.table.string(), missing[0].graph->nodes[missing[0].node].name, missing[0].key);
  } else if (!runtime_ || table_->description != runtime_->description()) {
    runtime_ = nullptr;
    context_.console.warn(
        "the latency table is from another machine or other settings, so the speed-up is its "
        "prediction and is not checked here");
  }
  cost_ = table_->costs(subject_.original);
  const CostModel as_given = table_->costs(subject_.given);
  for (int index = 0; index < std::ssize(subject_.given.nodes); ++index) {
    const Node& node = subject_.given.nodes[index];
    if (is_runnable(subject_.given, node))
      baseline_ += as_given(index, Piece::whole, subject_.given.shape(node.input()).c,
                            subject_.given.shape(node.output()).c);
  }
}

double Goal::best_reachable() const {
  return factor_of(
      plan_within(blank_problem(subject_.freedom, subject_.original, subject_.groups, cost_), 0));
}

void Goal::require_reachable(double factor) const {
  if (const double best = best_reachable(); best < factor) {
    refuse(
        "{}: the target of {:g}x {} is unreachable: the best reachable is {:.2f}x with these "
        "methods, holds and round_to: {}",
        recipe_.file.string(), factor,
        target_.counts_time()                ? "faster"
        : target_.kind == Target::Kind::macs ? "fewer MACs"
                                             : "fewer parameters",
        best, recipe_.round_to);
  }
}

std::optional<Goal::Times> Goal::time(const Graph& graph) const {
  if (!runtime_) return std::nullopt;
  // Each is run many times in a row, as its user will. The first of them finds the other network's
  // weights in the cache, which matters to a quick one, so it is not counted.
  const auto in_runs = [&](const Graph& one) {
    constexpr double kBurstMs = 20;
    const Timed run = runtime_->prepare(one, batch_).run;
    run(1);
    const int repeats = std::clamp(static_cast<int>(kBurstMs / run(1)), 1, 200);
    return [run, repeats](int count) {
      if (repeats > 1) run(2);
      return run(count * repeats) / repeats;
    };
  };
  const std::vector<Measurement> measured =
      measure({in_runs(subject_.given), in_runs(graph)}, {0.8, 0.005, 15});
  return Times{measured[0].summary.median,
               measured[0].summary.median * ratio(measured[1], measured[0]).median};
}

std::optional<Goal::Times> Goal::check(const Graph& finished, double factor) const {
  const std::optional<Times> times = time(finished);
  if (times && target_.kind == Target::Kind::latency)
    warn_if_slower(*times, factor, context_.console);
  return times;
}

Planned Goal::meet(Chooser& chooser, double factor) const {
  if (target_.counts_time() && runtime_)
    return correct_by_timing(chooser, factor * runtime_->margin());
  chooser.correct(cost_, baseline_ / factor - fixed_);
  return chooser.choose(cost_, baseline_ / factor - fixed_);
}

Planned Goal::correct_by_timing(Chooser& chooser, double factor) const {
  constexpr int kMostAttempts = 7;
  // A little over, since the next timing will differ.
  constexpr double kLeast = 1.02;
  constexpr double kAim = 1.05;
  constexpr double kMost = 1.09;
  std::optional<Planned> least_error;
  std::pair<double, Planned> fastest;
  double budget = baseline_ / factor / kAim;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Planned planned = chooser.choose(cost_, budget);
    const Times times = *time(skeleton(subject_.original, subject_.groups, planned.plan));
    const double speed_up = times.original_ms / times.ms;
    context_.console.note(fmt::format("A plan that the table puts at {:.2f}x runs {:.2f}x faster.",
                                      factor_of(planned), speed_up));
    // A step down the staircase may be wider than the miss, so later corrections are gentler.
    budget = (attempt < 2 ? planned.cost : budget) *
             std::pow(speed_up / factor / kAim, attempt < 2 ? 1 : 0.7);
    if (attempt == 0) {
      chooser.correct(cost_, budget);
      continue;
    }
    if (speed_up > fastest.first) fastest = {speed_up, planned};
    if (speed_up >= kLeast * factor && (!least_error || planned.error < least_error->error))
      least_error = planned;
    if (speed_up >= kLeast * factor && (speed_up < kMost * factor || planned.error == 0)) break;
  }
  if (fastest.first < factor)
    context_.console.warn(fmt::format(
        "no plan ran {:g}x faster{}; the best reached {:.2f}x", factor / runtime_->margin(),
        runtime_->margin() > 1 ? fmt::format(" with the margin that makes it {:g}x", factor) : "",
        fastest.first));
  return least_error.value_or(fastest.second);
}

void warn_if_slower(const Goal::Times& times, double asked, Console& console) {
  constexpr double kLeastShare = 0.95;
  const double speed_up = times.original_ms / times.ms;
  if (speed_up >= kLeastShare * asked) return;
  console.warn(fmt::format(
      "the finished model runs {:.2f}x faster, short of the {:g}x asked for. A shared machine's "
      "speed can change after planning: run again when it is quiet, or ask for more",
      speed_up, asked));
}

}  // namespace prune
