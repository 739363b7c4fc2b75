#include "prune/report/run_charts.h"

#include <fmt/core.h>

#include <algorithm>

#include "prune/context/numbers.h"
#include "prune/evaluate/confidence.h"
#include "prune/report/plot.h"
#include "prune/report/tables.h"

namespace prune {

void add_accuracy_against_speed(const Run& run, Page& page) {
  const bool is_timed = run.timing && run.timing->steady;
  const bool is_labelled = run.quality.accuracy && run.original_quality.accuracy;
  const auto figure = is_labelled ? &Quality::accuracy : &Quality::likeness;
  const std::optional<Estimate>& own = run.quality.*figure;
  const std::string across = is_timed ? "times faster, as measured" : "times fewer MACs";
  const std::string up = own ? own->name + ", in percent" : "divergence from the original";
  const auto point_of = [&](const Costs& costs, const Quality& quality,
                            const std::optional<Timing>& timing, const std::string& name) {
    const double fewer = static_cast<double>(run.original_costs.covered_macs) /
                         static_cast<double>(costs.covered_macs);
    Point point{is_timed && timing ? timing->speed_up() : fewer, quality.divergence, name};
    const std::optional<Estimate>& estimate = quality.*figure;
    if (own) point.y = estimate ? estimate->value : 100;
    // Both models saw the same images, so what is uncertain is the loss.
    if (is_labelled && quality.loss) {
      const double whole = point.y + quality.loss->value;
      point.interval = {whole - quality.loss->high, whole - quality.loss->low};
    } else if (!is_labelled && estimate) {
      point.interval = {estimate->low, estimate->high};
    }
    return point;
  };
  Plot plot{"Accuracy against speed",
            across,
            up,
            {{"original",
              Series::Style::dots,
              {point_of(run.original_costs, run.original_quality, {}, "the original")}},
             {"this model",
              Series::Style::dots,
              {point_of(run.costs(), run.quality, run.timing, "this model")}}}};
  plot.from_zero = false;
  // A narrower axis would make a cliff of a loss that is only noise.
  constexpr double kFewestPoints = 5;
  const double top = plot.series[0].points[0].y;
  if (own) plot.shown_ys = {std::max(top - kFewestPoints, 0.0)};
  if (own && run.bound && run.bound->basis != Bound::Basis::metric) {
    const double least = top - run.bound->allowed;
    plot.series.push_back(
        {"bound", Series::Style::line, {{1, least}, {plot.series[1].points[0].x, least}}});
  }
  if (!run.frontier.empty()) plot.series.push_back({"frontier", Series::Style::dots});
  std::string key;
  for (size_t i = 0; i < run.frontier.size(); ++i) {
    const auto& [description, model, plan, quality, timing] = run.frontier[i];
    if (!quality || (is_timed && !(timing && timing->steady))) continue;
    std::vector<Point>& points = plot.series.back().points;
    points.push_back(point_of(costs_of(model->graph), *quality, timing, description));
    points.back().label = std::to_string(i + 1);
    key += fmt::format("\n{}: {}.", frontier_file(i), description);
  }
  page.add_html(plot.svg());
  if (!key.empty())
    page.paragraph(
        "These were also built and judged. To get one, give its file to 'prune --recipe':" + key);
}

void add_layer_shares(const Run& run, const Diagnosis* diagnosis, Page& page) {
  std::vector<BarPair> layers;
  if (diagnosis != nullptr) {
    for (const PairAccount& pair : diagnosis->pairs)
      layers.push_back({pair.name, {pair.original_ms, pair.measured_ms}, {}});
  } else {
    for (const LayerOutcome& layer : run.layers)
      layers.push_back({layer.name,
                        {static_cast<double>(layer.original_macs), static_cast<double>(layer.macs)},
                        {}});
  }
  if (layers.empty()) return;
  for (BarPair& layer : layers) {
    std::ranges::transform(layer.values, layer.texts.begin(), [&](double value) {
      return value <= 0             ? "none"
             : diagnosis != nullptr ? milliseconds_text(value) + " ms"
                                    : with_commas(static_cast<int64_t>(value));
    });
  }
  page.heading(diagnosis != nullptr ? "Where the time goes" : "Where the arithmetic is");
  page.paragraph(fmt::format("The layers with the most {}.",
                             diagnosis != nullptr ? "time in our own runtime" : "MACs"));
  page.add_html(bar_pairs_html(std::move(layers), {"before", "after"}));
}

void add_sensitivities(const Run& run, Page& page) {
  std::vector<BarPair> layers;
  for (const LayerOutcome& layer : run.layers) {
    if (!layer.sensitivity || !layer.sensitivity->halved) continue;
    const auto& [halved, planned] = *layer.sensitivity;
    layers.push_back(
        {layer.name, {*halved, planned}, {decimal_text(halved, 4), decimal_text(planned, 4)}});
  }
  if (layers.empty()) return;
  page.heading("Which layers are sensitive");
  page.paragraph(
      "How far the model's answers are expected to move from the original's when one layer "
      "changes, as a trial error. The planner spares the layers with long grey bars.");
  page.add_html(bar_pairs_html(std::move(layers),
                               {"before: if its width were halved", "after: at the sizes chosen"}));
}

}  // namespace prune
