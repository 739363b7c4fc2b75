#include "prune/report/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace prune {

Table comparison_table(const ModelSummary& original, const ModelSummary& compressed) {
  Table table({"", ">Original", ">Compressed", ">Change"});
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
                 before ? fmt::format("{:+.2f}", *after - *before) : ""});
  };
  measure("Top-1 %", &Accuracy::top1, 2);
  measure("Top-5 %", &Accuracy::top5, 2);
  measure("Agreement %", &Accuracy::agreement, 2);
  measure("KL divergence", &Accuracy::kl, 4);
  measure("Output error", &Accuracy::output_error, 6);
  measure("PSNR dB", &Accuracy::psnr, 1);
  if (original.forward_ms > 0) {
    table.add({"Measured ms", milliseconds_text(original.forward_ms),
               milliseconds_text(compressed.forward_ms),
               ratio_text(original.forward_ms, compressed.forward_ms)});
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

Table timing_table(const NetworkTiming& timing) {
  std::vector<std::string> names;
  for (const LayerTiming& layer : timing.layers) {
    for (const AlgorithmTiming& algorithm : layer.algorithms) {
      if (layer.type == "Convolution" && !contains(names, algorithm.name))
        names.push_back(algorithm.name);
    }
  }
  std::vector<std::string> headings{"Layer", "Output", ">MACs", ">ms", "Algorithm", ">GFLOP/s"};
  if (names.size() == 1) names.clear();
  for (const std::string& name : names) headings.push_back(">" + name);
  Table table(headings);
  for (const LayerTiming& layer : timing.layers) {
    if (layer.algorithms.empty()) continue;
    const double ms = layer.median_ms();
    std::vector<std::string> cells{
        layer.name,
        to_string(layer.output),
        layer.macs > 0 ? with_commas(layer.macs) : "",
        milliseconds_text(ms),
        layer.type == "Convolution" ? layer.chosen : "",
        layer.macs > 0 && ms > 0 ? decimal_text(2e-6 * layer.macs * timing.execution.batch / ms, 0)
                                 : ""};
    for (const std::string& name : names) {
      const auto found = std::find_if(layer.algorithms.begin(), layer.algorithms.end(),
                                      [&](const AlgorithmTiming& a) { return a.name == name; });
      cells.push_back(found == layer.algorithms.end() ? ""
                      : found->ok()                   ? milliseconds_text(found->ms.median)
                                                      : found->status);
    }
    table.add(cells);
  }
  return table;
}

std::string timing_notes(const NetworkTiming& timing) {
  const Summary& ms = timing.forward.summary;
  std::string text = fmt::format(
      "Whole network, batch {}: median {} ms (95% interval {} to {}; quartiles {} to {}; p99 {}; "
      "{} runs), {:.1f} images/s\n"
      "Sum of layers {} ms; first call {} ms, not counted\nMemory: weights {}, activations {}, "
      "workspace {}\n",
      timing.execution.batch, milliseconds_text(ms.median), milliseconds_text(ms.low),
      milliseconds_text(ms.high), milliseconds_text(ms.q1), milliseconds_text(ms.q3),
      milliseconds_text(ms.p99), ms.count, 1e3 * timing.execution.batch / ms.median,
      milliseconds_text(timing.layer_sum_ms()), milliseconds_text(timing.forward.first_call_ms),
      bytes_text(timing.memory.weight_bytes), bytes_text(timing.memory.activation_bytes),
      bytes_text(timing.memory.workspace_bytes));
  std::map<std::string, int> reasons;
  for (const LayerTiming& layer : timing.layers) {
    for (const AlgorithmTiming& algorithm : layer.algorithms) {
      if (!algorithm.reason.empty()) ++reasons[algorithm.name + ": " + algorithm.reason];
    }
  }
  for (const auto& [reason, layers] : reasons)
    text += fmt::format("{} ({} layer{})\n", reason, layers, layers == 1 ? "" : "s");
  return text;
}

std::string device_text(const std::map<std::string, std::string>& description) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : description) {
    if (key != "name" && key != "device") parts.push_back(fmt::format("{} {}", key, value));
  }
  return fmt::format("{}: {}", description.at("name"), fmt::join(parts, "; "));
}

}  // namespace prune
