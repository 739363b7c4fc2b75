#include "prune/report/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "prune/report/plot.h"

namespace prune {

Table comparison_table(const ModelSummary& original, const ModelSummary& compressed,
                       const std::optional<Accuracy>& before_finetuning, double original_ms,
                       double compressed_ms) {
  std::vector<std::string> headings{"", ">Original", ">Compressed", ">Change"};
  if (before_finetuning) headings.emplace_back(">Before finetuning");
  Table table(headings);
  const auto count = [&](const char* name, int64_t Costs::* member) {
    const int64_t before = original.costs.*member;
    const int64_t after = compressed.costs.*member;
    if (before > 0)
      table.add({name, with_commas(before), with_commas(after), ratio_text(before, after)});
  };
  count("Convolution MACs", &Costs::conv_macs);
  count("Dense MACs", &Costs::dense_macs);
  count("Convolution parameters", &Costs::conv_parameters);
  count("Dense parameters", &Costs::dense_parameters);
  table.add({"Size", bytes_text(4 * original.costs.parameters),
             bytes_text(4 * compressed.costs.parameters),
             ratio_text(original.costs.parameters, compressed.costs.parameters)});
  const auto measure = [&](const char* name, std::optional<double> Accuracy::* member,
                           int decimals) {
    const auto& before = original.accuracy.*member;
    const auto& after = compressed.accuracy.*member;
    if (after)
      table.add({name, decimal_text(before, decimals), decimal_text(after, decimals),
                 before ? fmt::format("{:+.2f}", *after - *before) : "",
                 before_finetuning ? decimal_text((*before_finetuning).*member, decimals) : ""});
  };
  measure("Top-1 %", &Accuracy::top1, 2);
  measure("Top-5 %", &Accuracy::top5, 2);
  measure("Agreement %", &Accuracy::agreement, 2);
  measure("KL divergence", &Accuracy::kl, 4);
  measure("Output error", &Accuracy::output_error, 6);
  measure("PSNR dB", &Accuracy::psnr, 1);
  table.add({"Measured ms", milliseconds_text(original_ms), milliseconds_text(compressed_ms),
             ratio_text(original_ms, compressed_ms)});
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
