#include "prune/report/sweep_report.h"

#include <fmt/core.h>

#include "prune/evaluate/confidence.h"
#include "prune/recipe/names.h"
#include "prune/report/json.h"
#include "prune/report/plot.h"
#include "prune/report/tables.h"

namespace prune {
namespace {

bool is_steady(const TargetOutcome& outcome) { return !outcome.timing || outcome.timing->steady; }

std::optional<double> value_of(const std::optional<Estimate>& estimate) {
  return estimate ? std::optional(estimate->value) : std::nullopt;
}

/// Measured, or else a table's prediction.
std::optional<double> speed_up_of(const TargetOutcome& outcome) {
  if (outcome.timing) return outcome.timing->speed_up();
  return outcome.target.counts_time() ? outcome.expected_factor : std::nullopt;
}

}  // namespace

void SweepReport::add(const Run& run, const std::string& folder) {
  original_costs_ = run.original_costs;
  original_quality_ = run.original_quality;
  original_file_bytes_ = run.original_file_bytes;
  tested_on_ = run.tested_on;
  entries_.push_back({folder, *run.target, run.costs(), run.file_bytes, run.quality});
}

Documents SweepReport::documents(const Warnings& warnings) const {
  const TargetOutcome& first = entries_[0].target;
  const std::string& kind = kTargetNames[static_cast<int>(first.target.kind)];
  const Quality& sample = entries_[0].quality;
  const bool labelled = original_quality_.accuracy.has_value();
  std::string accuracy = labelled ? original_quality_.accuracy->name : "top-1";
  if (accuracy != "mAP50") accuracy[0] = static_cast<char>(std::toupper(accuracy[0]));
  const bool is_pictured = !sample.likeness_by_image.empty();
  const std::string divergence = is_pictured ? "Disagreement" : sample.kl ? "KL" : "Output error";
  const std::string speed = first.timing ? "Measured speed-up" : "Predicted speed-up";
  const bool has_speeds =
      speed_up_of(first) && std::ranges::all_of(entries_, is_steady, &Entry::target);
  const std::string across = has_speeds ? speed : "Factor on " + kind;
  Table table({"Model", ">Fewer MACs", ">Smaller file", ">" + speed, ">" + accuracy + " %",
               ">Agreement %", ">" + divergence});
  table.add({"original", "", "", "", decimal_text(value_of(original_quality_.accuracy), 2)});
  Plot loss{labelled ? accuracy + " lost" : "Agreement lost",
            across,
            "points",
            {{kind, Series::Style::both}}};
  Plot distance{
      divergence + " from the original", across, divergence, {{kind, Series::Style::both}}};
  Json json{{"target", kind},
            {"tested_on", name_of(tested_on_)},
            {"original", to_json(original_costs_, original_file_bytes_, original_quality_)}};
  for (const auto& [folder, outcome, costs, file_bytes, quality] : entries_) {
    const double error = is_pictured ? 1 - value_of(quality.likeness).value_or(0) / 100
                                     : quality.kl.value_or(quality.output_error.value_or(0));
    const std::optional<double> speed_up = speed_up_of(outcome);
    const double x = (has_speeds ? speed_up : outcome.expected_factor).value_or(1);
    table.add({folder, ratio_text(original_costs_.repeated_macs, costs.repeated_macs),
               ratio_text(original_file_bytes_, file_bytes),
               !is_steady(outcome) ? "too noisy"
               : speed_up          ? ratio_text(*speed_up, 1)
                                   : "-",
               decimal_text(value_of(quality.accuracy), 2),
               decimal_text(value_of(quality.likeness), 2), decimal_text(error, 4)});
    if (value_of(quality.likeness))
      loss.series[0].points.push_back(
          {x,
           labelled ? *value_of(original_quality_.accuracy) - *value_of(quality.accuracy)
                    : 100 - *value_of(quality.likeness),
           folder});
    distance.series[0].points.push_back({x, error, folder});
    Json entry{{"target", outcome.target.value},
               {"folder", folder},
               {"speed_up", or_null(speed_up)},
               {"measured", outcome.timing.has_value()},
               {"steady", outcome.timing ? Json(outcome.timing->steady) : Json()}};
    entry.update(to_json(costs, file_bytes, quality));
    json["points"].push_back(entry);
  }
  const std::string method =
      fmt::format("Accuracy is on {} {}. Speed is against the model as it was given.{}\n",
                  with_commas(original_quality_.images), name_of(tested_on_),
                  original_costs_.layers_not_run > 0
                      ? " All but the size of the file is of the layers that can be run."
                      : "");
  Page page("Accuracy against speed");
  page.add_html(loss.svg() + distance.svg() + table.html());
  page.paragraph(method);
  page.warnings(warnings);
  return {table.text() + method, json_document(json, warnings), page.html()};
}

}  // namespace prune
