#include "prune/report/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "prune/report/plot.h"
#include "prune/report/timing_tables.h"

namespace prune {
namespace {

std::string heat_cell(const LayerTiming& layer, const AlgorithmTiming* algorithm) {
  if (algorithm == nullptr) return "<td></td>";
  std::string colour = "#eef0f3";
  if (algorithm->timed()) {
    const double ratio =
        algorithm->ms.median / layer.fastest(Limit::lifted, algorithm->direction)->ms.median;
    colour = fmt::format("hsl({:.0f} 65% 84%)",
                         130 * (1 - std::min(std::log(ratio) / std::log(3), 1.0)));
  } else if (algorithm->usable() && !algorithm->over_limit) {
    colour = algorithm == layer.heuristic(Limit::obeyed, algorithm->direction) ? "hsl(130 65% 84%)"
                                                                               : "white";
  }
  const bool chosen = algorithm->direction == Direction::forward && algorithm->name == layer.chosen;
  return fmt::format(
      R"(<td class="n" style="background:{};font-weight:{}" title="{}">{}</td>)", colour,
      chosen ? 700 : 400,
      escape_html(algorithm->usable() ? "workspace " + bytes_text(algorithm->workspace_bytes)
                                      : algorithm->refusal),
      escape_html(algorithm->status == status::kPredicted
                      ? bytes_text(algorithm->workspace_bytes) +
                            (algorithm->tensor_cores ? " TC" : "")
                      : algorithm_cell(algorithm)));
}

}  // namespace

std::string waterfall_svg(const Diagnosis& diagnosis) {
  const auto total = [&](const char* name, double ms, int colour) {
    return Bar{
        name, 0, ms,
        fmt::format("{} ms, {}", milliseconds_text(ms), ratio_text(diagnosis.original_ms, ms)),
        colour};
  };
  std::vector<Bar> bars{total("Baseline", diagnosis.original_ms, 0),
                        total("Promised by MACs", diagnosis.promised_ms(), 3)};
  for (const auto& [name, ms] : diagnosis.causes) {
    const double reached = bars.back().end;
    bars.push_back({name, reached, reached + ms,
                    fmt::format("{}{} ms", ms >= 0 ? "+" : "", milliseconds_text(ms)),
                    name == cause::kUnexplained ? 0 : 2});
  }
  bars.push_back(total("Measured", diagnosis.measured_ms, 1));
  return bars_svg(bars);
}

std::string heat_map_html(const NetworkTiming& timing, Direction direction) {
  const std::vector<std::string> names = algorithm_names(timing, direction);
  if (names.empty()) return "";
  std::string html = fmt::format("<table class=\"heat\">\n<tr><th>{}</th>", name_of(direction));
  for (const std::string& name : names) html += "<th class=\"n\">" + escape_html(name) + "</th>";
  for (const LayerTiming& layer : timing.layers) {
    if (!layer.is_convolution()) continue;
    html += "</tr>\n<tr><td>" + escape_html(layer.name) + "</td>";
    for (const std::string& name : names) html += heat_cell(layer, layer.find(name, direction));
  }
  return html + "</tr></table>\n";
}

std::string staircases_svg(const NetworkTiming& timing) {
  std::string html;
  for (const LayerTiming& layer : timing.layers) {
    Plot plot{layer.name, "output channels",
              "ms",       {{"other widths", Series::Style::both}, {"its own", Series::Style::dots}},
              false,      315};
    for (const Experiment& step : layer.experiments) {
      if (step.kind != experiment::kWidth) continue;
      const Point point{static_cast<double>(step.outputs), step.ms.median,
                        fmt::format("{}: {} ms", step.outputs, milliseconds_text(step.ms.median))};
      plot.series[0].points.push_back(point);
      if (step.outputs == layer.output.c) plot.series[1].points.push_back(point);
    }
    html += plot.svg();
  }
  return html;
}

std::string roofline_svg(const NetworkTiming& original, const NetworkTiming& compressed) {
  const Roofline& roofline = compressed.roofline;
  if (roofline.gflops == 0) return "";
  Plot plot{"Roofline", "FLOP for each byte", "GFLOP/s", {}, true};
  const double ridge = roofline.gflops / roofline.gbytes_per_second;
  double least = ridge;
  double most = ridge;
  for (const auto& [name, timing] : {std::pair{"baseline", &original}, {"model", &compressed}}) {
    Series& series = plot.series.emplace_back(Series{name, Series::Style::dots});
    for (const LayerTiming& layer : timing->layers) {
      if (layer.macs == 0) continue;
      const double flops = 2.0 * layer.macs * timing->execution.batch;
      series.points.push_back(
          {flops / layer.bytes(timing->execution), flops / layer.ms().median / 1e6, layer.name});
      least = std::min(least, series.points.back().x);
      most = std::max(most, series.points.back().x);
    }
  }
  plot.series.push_back({"this device, as measured",
                         Series::Style::line,
                         {{least, least * roofline.gbytes_per_second},
                          {ridge, roofline.gflops},
                          {most, roofline.gflops}}});
  return plot.svg();
}

std::string trace_svg(const NetworkTiming& original, const NetworkTiming& compressed) {
  Plot plot{"The whole network", "iteration", "ms"};
  for (const auto& [name, timing] : {std::pair{"baseline", &original}, {"model", &compressed}}) {
    Series& series = plot.series.emplace_back(Series{name, Series::Style::line});
    for (const double ms : timing->forward.samples_ms)
      series.points.push_back({static_cast<double>(series.points.size() + 1), ms});
  }
  return plot.svg();
}

}  // namespace prune
