#include "prune/report/run_charts.h"

#include <fmt/core.h>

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
    return Point{
        is_timed && timing ? timing->speed_up() : fewer,
        own ? (quality.*figure).value_or(Estimate{.value = 100}).value : quality.divergence, name};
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
  for (size_t k = 0; k < 2; ++k) {
    double whole = 0;
    for (const BarPair& layer : layers) whole += layer.values[k];
    for (BarPair& layer : layers)
      layer.texts[k] = layer.values[k] > 0 ? share_text(layer.values[k], whole) : "none";
  }
  page.heading(diagnosis != nullptr ? "Where the time goes" : "Where the arithmetic is");
  page.paragraph(
      fmt::format("The layers with the most {0}. A bar's length is the layer's {0}, and its figure "
                  "is its share of its own model.",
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
      "changes, as a divergence. The planner spares the layers with long grey bars.");
  page.add_html(bar_pairs_html(std::move(layers),
                               {"before: if its width were halved", "after: at the sizes chosen"}));
}

}  // namespace prune
