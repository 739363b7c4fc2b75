#include "prune/report/explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "prune/measure/speed.h"
#include "prune/report/brief.h"
#include "prune/report/charts.h"
#include "prune/report/console.h"
#include "prune/report/findings.h"
#include "prune/report/json.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/report/verdict.h"

namespace prune {
namespace {

std::string choice_text(const LayerTiming& layer) {
  const AlgorithmTiming* chosen = layer.find(layer.chosen);
  if (chosen == nullptr) return "none";
  return fmt::format("{}{}{}{}, {}", chosen->name, chosen->tensor_cores ? ", tensor cores" : "",
                     chosen->pads ? ", padded" : "", layer.unfused.empty() ? "" : ", not fused",
                     bytes_text(chosen->workspace_bytes));
}

std::string widths_text(const LayerTiming& layer) {
  return fmt::format("{} to {}", layer.input.c, layer.output.c);
}

std::string predicted_verdict(const Diagnosis& diagnosis) {
  std::set<std::string> layers;
  for (const Finding& finding : diagnosis.findings) layers.insert(finding.layer);
  return fmt::format(
      "The model has {:.2f} times fewer convolution MACs, and cuDNN predicts that {} of its layers "
      "lose tensor cores or a fusion, or are padded. Nothing was run or timed.",
      diagnosis.promised_speed_up, layers.size());
}

/// For a timing that was steady.
std::string promise_text(const Diagnosis& diagnosis) {
  const std::string first =
      fmt::format(", where {} was promised. ", milliseconds_text(diagnosis.promised_ms()));
  const double gap = diagnosis.measured_ms - diagnosis.promised_ms();
  if (gap <= 0.02 * diagnosis.measured_ms) return first + "It keeps its promise.";
  if (gap <= diagnosis.noise_ms) return first + "That difference is within the noise.";
  auto causes = diagnosis.causes;
  std::stable_sort(causes.begin(), causes.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<std::string> largest;
  for (const auto& [name, ms] : causes) {
    if (largest.size() < 3 && ms > 0.05 * gap)
      largest.push_back(fmt::format("{} ({} ms)", name, milliseconds_text(ms)));
  }
  return first + fmt::format("The {} ms between are mostly {}.", milliseconds_text(gap),
                             fmt::join(largest, ", "));
}

}  // namespace

std::string Explanation::verdict() const {
  if (compressed_.predicted) return predicted_verdict(diagnosis_);
  const Timing timing = timing_of(original_.forward, compressed_.forward);
  return speed_text(original_.costs, compressed_.costs, timing) +
         (timing.steady ? promise_text(diagnosis_) : ".");
}

Table Explanation::pairs_table() const {
  Table table(
      compressed_.predicted
          ? std::vector<std::string>{"Layer", "Widths", "Engine", "Became", "Widths", "Engine"}
          : std::vector<std::string>{"Layer", "Became", ">Original ms", ">Promised", ">Measured",
                                     ">Explained", ">Speed-up", ""});
  for (const PairAccount& pair : diagnosis_.pairs) {
    std::vector<std::string> names;
    for (const int index : pair.parts) {
      const LayerTiming& part = compressed_.layers[index];
      names.push_back(part.is_convolution() ? fmt::format("{}x{} {}", part.window.y.size,
                                                          part.window.x.size, widths_text(part))
                                            : part.type);
      if (!compressed_.predicted || !part.is_convolution()) continue;
      const LayerTiming* whole =
          pair.original >= 0 && names.size() == 1 ? &original_.layers[pair.original] : nullptr;
      table.add({whole ? whole->name : "", whole ? widths_text(*whole) : "",
                 whole ? choice_text(*whole) : "", part.name, widths_text(part),
                 choice_text(part)});
    }
    if (compressed_.predicted) continue;
    if (!pair.parts.empty() && !compressed_.layers[pair.parts[0]].not_run.empty()) {
      table.add({pair.name, names[0], "", "", "not run"});
    } else if (std::max(pair.original_ms / diagnosis_.original_ms,
                        pair.measured_ms / diagnosis_.measured_ms) > 0.002) {
      table.add({pair.name,
                 pair.parts.empty() ? "removed" : fmt::format("{}", fmt::join(names, ", ")),
                 milliseconds_text(pair.original_ms), milliseconds_text(pair.promised_ms),
                 milliseconds_text(pair.measured_ms),
                 pair.explained_ms > 0 ? milliseconds_text(pair.explained_ms) : "",
                 pair.original < 0 ? "new" : ratio_text(pair.original_ms, pair.measured_ms),
                 pair.slower ? "slower" : ""});
    }
  }
  return table;
}

std::string Explanation::convolutions_text() const {
  const auto& [gap_ms, explained_ms, noise_ms] = diagnosis_.convolutions;
  if (gap_ms <= noise_ms) return "";
  return fmt::format(
      "Convolutions miss their own promises by {} ms: {:.0f}% is explained, and {:.0f}% more is "
      "within the noise.\n",
      milliseconds_text(gap_ms), 100 * explained_ms / gap_ms, 100 * noise_ms / gap_ms);
}

std::string Explanation::summary() const {
  std::string text = findings_text(diagnosis_.findings, compressed_.predicted);
  if (!compressed_.predicted) {
    Table table({"", ">ms"});
    table.add({"Promised by MACs", milliseconds_text(diagnosis_.promised_ms())});
    for (const auto& [name, ms] : diagnosis_.causes)
      table.add({"  " + name, (ms >= 0 ? "+" : "") + milliseconds_text(ms)});
    table.add({"Measured", milliseconds_text(diagnosis_.measured_ms)});
    text += "\n" + table.text() + convolutions_text();
  }
  return text;
}

Documents Explanation::documents(const std::string& title, const Warnings& warnings) const {
  Json json{{"verdict", verdict()}};
  json.update(to_json(diagnosis_, compressed_));
  for (const auto& [key, timing] :
       {std::pair{"original", &original_}, {"compressed", &compressed_}}) {
    json[key] = to_json(timing->costs);
    json[key]["time"] = to_json(*timing);
  }
  Page page(title);
  page.verdict(verdict());
  page.warnings(warnings);
  add_to(page);
  const std::string batches =
      compressed_.batches.empty() ? "" : batches_table({&original_, &compressed_}).text() + "\n";
  return {verdict() + "\n\n" + pairs_table().text() + "\n" + batches + summary() + "\n" +
              settings_text(compressed_) + "\n",
          json_document(json, warnings), page.html(),
          compressed_.predicted
              ? ""
              : fmt::format("{}\n\n{}{}\n{}", verdict(), batches,
                            largest_losses_text(diagnosis_.findings), warnings_text(warnings))};
}

void Explanation::add_to(Page& page) const {
  if (!compressed_.predicted) {
    page.add_html(waterfall_svg(diagnosis_));
    page.paragraph(largest_losses_text(diagnosis_.findings) + convolutions_text());
  }
  if (!compressed_.batches.empty()) page.add_html(batches_table({&original_, &compressed_}).html());
  if (!diagnosis_.findings.empty())
    page.folded("Every finding", findings_table(diagnosis_.findings).html());
  page.folded("Each layer and what replaced it", pairs_table().html());
  page.folded("Time against width", staircases_svg(compressed_));
  if (!compressed_.predicted)
    page.folded("Roofline and iterations",
                roofline_svg(original_, compressed_) + trace_svg(original_, compressed_));
  for (const auto& [title, timing] :
       {std::pair{"The model", &compressed_}, {"The baseline", &original_}}) {
    std::string html = timing->predicted
                           ? "<p>Each engine's workspace. Green is the first choice, and grey is "
                             "over the limit.</p>"
                           : "<p>Milliseconds. Green is a layer's fastest, red is three times that "
                             "or more, and bold is what the network ran.</p>";
    for (const Direction direction : kDirections) html += heat_map_html(*timing, direction);
    page.folded(fmt::format("{}, each layer under each algorithm", title),
                fmt::format("{}<p>{}</p>", html, escape_html(timing_notes(*timing))));
  }
}

}  // namespace prune
