#include "prune/report/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "prune/evaluate/confidence.h"
#include "prune/measure/speed.h"
#include "prune/report/plot.h"

namespace prune {

namespace {

/// Those that say something of this model. Raw values say nothing of boxes or masks.
std::vector<Measure> measures_of(const Quality& quality) {
  std::vector<Measure> measures(kMeasures.begin(), kMeasures.end());
  std::erase_if(measures, [&](const Measure& one) {
    const bool is_raw = one.member == &Quality::output_error || one.member == &Quality::psnr;
    return !(quality.*one.member) || (is_raw && quality.likeness && !quality.variance_explained);
  });
  return measures;
}

}  // namespace

const char* name_of(TestSet::Origin origin) {
  return std::array{"test images", "held-out calibration images", "held-out training images",
                    "test images that it was partly fitted to"}[static_cast<int>(origin)];
}

bool has_steady_times(const Run& run) {
  return !run.timings.empty() && speed_of(run.timing) != Speed::too_noisy &&
         timing_of(run.timings[0].forward, run.timings[1].forward).steady;
}

Table comparison_table(const Run& run) {
  const Costs costs = run.costs();
  const std::optional<Quality>& before_finetuning = run.before_finetuning;
  std::vector<std::string> headings{costs.layers_not_run > 0 ? "Of the layers that can be run" : "",
                                    ">Original", ">Compressed", ">Change"};
  if (before_finetuning) headings.emplace_back(">Before finetuning");
  Table table(headings);
  const auto count = [&](const char* name, int64_t Costs::* member) {
    const int64_t before = run.original_costs.*member;
    const int64_t after = costs.*member;
    if (before > 0)
      table.add({name, with_commas(before), with_commas(after), ratio_text(before, after)});
  };
  count("Convolution MACs", &Costs::conv_macs);
  count("Dense MACs", &Costs::dense_macs);
  if (run.original_costs.repeated_macs != run.original_costs.conv_macs)
    count("MACs repeated over positions", &Costs::repeated_macs);
  count("Convolution parameters", &Costs::conv_parameters);
  count("Dense parameters", &Costs::dense_parameters);
  for (const auto& [member, key, name, decimals, lower_is_better] : measures_of(run.quality)) {
    const auto& before = run.original_quality.*member;
    const auto& after = run.quality.*member;
    table.add({name, decimal_text(before, decimals), decimal_text(after, decimals),
               before ? fmt::format("{:+.2f}", *after - *before) : "",
               before_finetuning ? decimal_text((*before_finetuning).*member, decimals) : ""});
  }
  if (has_steady_times(run)) {
    const Timing timing = timing_of(run.timings[0].forward, run.timings[1].forward);
    table.add({"Measured ms", milliseconds_text(timing.original_ms), milliseconds_text(timing.ms),
               ratio_text(timing.original_ms, timing.ms)});
  }
  table.add({"The whole file", bytes_text(run.original_file_bytes), bytes_text(run.file_bytes),
             ratio_text(run.original_file_bytes, run.file_bytes)});
  return table;
}

Table quality_table(const std::vector<Quality>& results) {
  const std::vector<Measure> measures = measures_of(results.back());
  std::vector<std::string> headings{"", ">Images"};
  for (const Measure& measure : measures) headings.push_back(fmt::format(">{}", measure.heading));
  headings.emplace_back("95% interval");
  Table table(headings);
  for (const Quality& a : results) {
    std::vector<std::string> cells{&a == &results.back() ? "Model" : "Baseline",
                                   with_commas(a.images)};
    for (const auto& [member, key, name, decimals, lower_is_better] : measures)
      cells.push_back(decimal_text(a.*member, decimals));
    if (const auto& figure = a.accuracy ? a.accuracy : a.likeness)
      cells.push_back(fmt::format("{} {:.1f} to {:.1f}", figure->name, std::max(figure->low, 0.0),
                                  figure->high));
    table.add(cells);
  }
  return table;
}

Table output_table(const Quality& quality) {
  Table table({"Output", "Kind", "Figures"});
  for (const Quality& output : quality.outputs) {
    std::vector<std::string> figures;
    for (const auto& [member, key, name, decimals, lower_is_better] : measures_of(output))
      figures.push_back(fmt::format("{} {}", name, decimal_text(output.*member, decimals)));
    table.add({output.output, output.kind, fmt::format("{}", fmt::join(figures, ", "))});
  }
  return table;
}

std::string outcome_svg(const std::vector<LayerOutcome>& layers) {
  Plot widths{"Width",
              "layer",
              "channels",
              {{"original", Series::Style::both},
               {"kept", Series::Style::both},
               {"spatial rank", Series::Style::dots},
               {"channel rank", Series::Style::dots}}};
  Plot errors{"Error on held-out images",
              "layer",
              "% of the output",
              {{"without the refit", Series::Style::both}, {"fitted", Series::Style::both}}};
  double place = 0;
  for (const LayerOutcome& layer : layers) {
    ++place;
    const std::array sizes{layer.width, layer.keep, layer.ranks.spatial, layer.ranks.channel};
    for (size_t k = 0; k < sizes.size(); ++k) {
      if (sizes[k] > 0)
        widths.series[k].points.push_back({place, static_cast<double>(sizes[k]), layer.name});
    }
    if (!layer.errors) continue;
    errors.series[0].points.push_back({place, 100 * layer.errors->without_refit, layer.name});
    errors.series[1].points.push_back({place, 100 * layer.errors->final, layer.name});
  }
  return widths.svg() + errors.svg();
}

Table method_table(const Run& run) {
  const bool is_timed = run.target && run.target->target.counts_time();
  Table table({"Method", ">Fewer MACs", ">Predicted speed-up", ">Divergence", "What it did"});
  for (const auto& [method, factor, macs_factor, divergence, change] : run.methods) {
    table.add({method, decimal_text(macs_factor, 2), is_timed ? decimal_text(factor, 2) : "-",
               decimal_text(divergence, 4), change});
  }
  return table;
}

Table outcome_table(const std::vector<LayerOutcome>& layers) {
  Table table({"Layer", ">Width", ">Keep", ">Spatial", ">Channel", "Int8", ">Error % unfitted",
               ">fitted", "Width held because"});
  const auto rank = [](int size) { return size > 0 ? std::to_string(size) : "-"; };
  for (const LayerOutcome& layer : layers) {
    const auto error = [&](double FitErrors::* member) {
      return layer.errors ? decimal_text(100 * (*layer.errors).*member, 2) : "-";
    };
    table.add({layer.name, std::to_string(layer.width), std::to_string(layer.keep),
               rank(layer.ranks.spatial), rank(layer.ranks.channel), layer.int8 ? "yes" : "-",
               error(&FitErrors::without_refit), error(&FitErrors::final),
               layer.kept_because.empty() ? "not held" : layer.kept_because});
  }
  return table;
}

}  // namespace prune
