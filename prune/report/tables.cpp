#include "prune/report/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "prune/evaluate/confidence.h"
#include "prune/measure/speed.h"
#include "prune/report/plot.h"

namespace prune {

const char* name_of(TestSet::Origin origin) {
  return std::array{"test images", "held-out calibration images",
                    "held-out training images"}[static_cast<int>(origin)];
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
  const auto measure = [&](const char* name, std::optional<double> Quality::* member,
                           int decimals) {
    const auto& before = run.original_quality.*member;
    const auto& after = run.quality.*member;
    if (after)
      table.add({name, decimal_text(before, decimals), decimal_text(after, decimals),
                 before ? fmt::format("{:+.2f}", *after - *before) : "",
                 before_finetuning ? decimal_text((*before_finetuning).*member, decimals) : ""});
  };
  measure("Top-1 %", &Quality::top1, 2);
  measure("Top-5 %", &Quality::top5, 2);
  measure("Agreement %", &Quality::agreement, 2);
  measure("KL divergence", &Quality::kl, 4);
  measure("Output error", &Quality::output_error, 6);
  measure("PSNR dB", &Quality::psnr, 1);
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
  Table table(
      {"", ">Images", ">Top-1 %", ">Top-5 %", ">Agreement %", ">KL", ">PSNR dB", "95% interval"});
  for (const Quality& a : results) {
    std::string interval;
    if (a.top1 || a.agreement) {
      const auto [low, high] =
          a.top1 ? share_interval(*a.top1, a.labelled) : share_interval(*a.agreement, a.images);
      interval = fmt::format("{} {:.1f} to {:.1f}", a.top1 ? "top-1" : "agreement", low, high);
    }
    table.add({&a == &results.back() ? "Model" : "Baseline", with_commas(a.images),
               decimal_text(a.top1, 2), decimal_text(a.top5, 2), decimal_text(a.agreement, 2),
               decimal_text(a.kl, 5), decimal_text(a.psnr, 1), interval});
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
  for (const auto& [method, factor, macs_factor, divergence] : run.methods) {
    std::string change;
    if (method == "depth") change = fmt::format("removed {}", fmt::join(run.plan.remove, ", "));
    if (const auto& sides = run.plan.resolution; sides && method == "resolution")
      change = fmt::format(
          "works at {}x{}{}", sides->height, sides->width,
          run.plan.zoom ? fmt::format(", on the middle {:.0f}% of each side", 100 / *run.plan.zoom)
                        : "");
    const auto count = [&](const char* verb, const auto& is_changed) {
      change = fmt::format("{} {} of {} layers", verb,
                           std::ranges::count_if(run.layers, is_changed), run.layers.size());
    };
    if (method == "prune")
      count("narrowed", [](const LayerOutcome& layer) { return layer.keep < layer.width; });
    if (method == "spatial")
      count("split", [](const LayerOutcome& layer) { return layer.ranks.spatial > 0; });
    if (method == "channel")
      count("split", [](const LayerOutcome& layer) { return layer.ranks.channel > 0; });
    table.add({method, decimal_text(macs_factor, 2), is_timed ? decimal_text(factor, 2) : "-",
               decimal_text(divergence, 4), change});
  }
  return table;
}

Table outcome_table(const std::vector<LayerOutcome>& layers) {
  Table table({"Layer", ">Width", ">Keep", ">Spatial", ">Channel", ">Error % unfitted", ">fitted",
               "Width held because"});
  const auto rank = [](int size) { return size > 0 ? std::to_string(size) : "-"; };
  for (const LayerOutcome& layer : layers) {
    const auto error = [&](double FitErrors::* member) {
      return layer.errors ? decimal_text(100 * (*layer.errors).*member, 2) : "-";
    };
    table.add({layer.name, std::to_string(layer.width), std::to_string(layer.keep),
               rank(layer.ranks.spatial), rank(layer.ranks.channel),
               error(&FitErrors::without_refit), error(&FitErrors::final), layer.held});
  }
  return table;
}

}  // namespace prune
