#include "prune/compress/choose.h"

namespace prune {
namespace {

/// Large enough to measure, and small enough that the network's response is still quadratic.
constexpr double kProbedError = 0.03;
/// All the probes together run about this many times the calibration images.
constexpr int kProbeEffort = 4;
constexpr int kFewestProbeImages = 16;

double error_at(const std::vector<double>& curve, int size) {
  return size < std::ssize(curve) ? curve[size] : 0;
}

/// The largest size whose error is worth probing.
int probed_size(const std::vector<double>& curve) {
  int size = static_cast<int>(curve.size()) - 1;
  while (size > 1 && curve[size] < kProbedError * curve[0]) --size;
  return size;
}

void set_errors(std::vector<Choice>& choices, const std::vector<double>& curve, double scale) {
  for (Choice& choice : choices)
    choice.error = choice.size > 0 ? scale * error_at(curve, choice.size) : 0;
}

}  // namespace

Chooser::Chooser(const Calibration& calibration, const Graph& graph, const ChannelGroups& groups,
                 const Freedom& freedom, const Survey& survey, double temperature,
                 int64_t cache_bytes)
    : calibration_(calibration),
      temperature_(temperature),
      cache_bytes_(cache_bytes),
      graph_(graph),
      groups_(groups),
      freedom_(freedom),
      survey_(survey),
      curves_(survey.rank_curves(groups.everything(), true)),
      width_scales_(groups.groups.size(), 1),
      rank_scales_(graph.nodes.size()) {
  probe(nullptr);
}

void Chooser::probe(const Plan* plan) {
  struct Trial {
    int node;
    const std::vector<double>& curve;
    double& scale;
    int planned;
    std::function<Graph(int)> change;
  };
  std::vector<Trial> trials;
  for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
    for (int group = 0; group < std::ssize(groups_.groups); ++group) {
      const std::vector<int>& readers = groups_.groups[group].readers;
      if (freedom_.widths[group].size() == 1 || readers.empty() || readers.front() != node)
        continue;
      trials.push_back({node, survey_.ranking(group).errors, width_scales_[group],
                        plan ? plan->widths[group] : 0,
                        [=, this](int size) { return survey_.with_width(group, size); }});
    }
    const std::vector<double>& spatial = curves_[node].spatial;
    const std::vector<double>& channel = curves_[node].channel;
    if (!spatial.empty())
      trials.push_back({node, spatial, rank_scales_[node].spatial,
                        plan ? plan->ranks[node].spatial : 0, [=, this](int size) {
                          return survey_.with_weight(
                              node, merged(leading_part(curves_[node].spatial_split, size)));
                        }});
    if (!channel.empty())
      trials.push_back({node, channel, rank_scales_[node].channel,
                        plan ? plan->ranks[node].channel : 0, [=, this](int size) {
                          return survey_.with_weight(
                              node, merged(leading_part(curves_[node].channel_split, size)));
                        }});
  }
  if (trials.empty()) return;
  Progress progress(calibration_.context.console, "Probe", static_cast<double>(trials.size()));
  Probe probe(calibration_, graph_,
              std::max(kFewestProbeImages,
                       static_cast<int>(kProbeEffort * calibration_.fitted.size() / trials.size())),
              temperature_, cache_bytes_);
  for (const Trial& trial : trials) {
    progress.set_detail(graph_.nodes[trial.node].name);
    const bool on_plan = trial.planned > 0 && error_at(trial.curve, trial.planned) > 0;
    const int size = on_plan ? trial.planned : probed_size(trial.curve);
    // A change that does nothing on these few images still costs something.
    if (trial.curve[size] > 0 && (on_plan || plan == nullptr)) {
      trial.scale = (probe.divergence(trial.change(size), trial.node) + 1e-12) / trial.curve[size];
    }
    progress.advance();
  }
}

PlanningProblem Chooser::problem(const CostModel& cost,
                                 const std::vector<RankCurves>& curves) const {
  PlanningProblem problem = blank_problem(freedom_, graph_, groups_, cost);
  for (int group = 0; group < std::ssize(problem.widths); ++group)
    set_errors(problem.widths[group], survey_.ranking(group).errors, width_scales_[group]);
  for (PlannedLayer& layer : problem.layers) {
    set_errors(layer.spatial, curves[layer.node].spatial, rank_scales_[layer.node].spatial);
    set_errors(layer.channel, curves[layer.node].channel, rank_scales_[layer.node].channel);
  }
  return problem;
}

void Chooser::correct(const CostModel& cost, double budget) {
  const Planned planned = plan_within(problem(cost, curves_), budget);
  probe(&planned.plan);
}

Planned Chooser::choose(const CostModel& cost, double budget) const {
  const Planned first = plan_within(problem(cost, curves_), budget);
  // A narrowed layer needs less rank, so plan the ranks again with its own curves.
  PlanningProblem second =
      problem(cost, survey_.rank_curves(survey_.kept(first.plan.widths), false));
  for (size_t group = 0; group < second.widths.size(); ++group) {
    std::erase_if(second.widths[group],
                  [&](const Choice& choice) { return choice.size != first.plan.widths[group]; });
  }
  return plan_within(second, budget);
}

}  // namespace prune
