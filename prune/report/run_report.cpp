#include "prune/report/run_report.h"

#include <fmt/format.h>

#include "prune/report/explanation.h"
#include "prune/report/json.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/report/training.h"

namespace prune {
namespace {

Json report_json(const RunReport& report, const Explanation& explanation) {
  Json json{{"seed", report.seed},
            {"calibration_images", report.calibration_images},
            {"tested_on", report.tested_on},
            {"compress_seconds", report.compress_seconds},
            {"device", report.timings[1].device}};
  for (const auto& [key, summary, timing] :
       {std::tuple{"original", &report.original, &report.timings[0]},
        {"compressed", &report.compressed, &report.timings[1]}}) {
    json[key] = to_json(summary->costs);
    json[key].update(to_json(summary->accuracy));
    json[key]["time"] = to_json(*timing);
  }
  json["layers"] = Json::array();
  for (const LayerOutcome& layer : report.layers) json["layers"].push_back(to_json(layer));
  json["finetune"] = report.trained ? to_json(*report.trained) : Json();
  json["before_finetuning"] =
      report.before_finetuning ? to_json(*report.before_finetuning) : Json();
  json.update(to_json(explanation.diagnosis(), report.timings[1]));
  return json;
}

std::string method_text(const RunReport& report) {
  std::string text = report.calibration_images == 0
                         ? ""
                         : fmt::format("Compressed in {:.0f} s from {} images with seed {}. ",
                                       report.compress_seconds,
                                       with_commas(report.calibration_images), report.seed);
  if (report.trained) text += training_text(*report.trained, "held-out") + "\n";
  return text +
         fmt::format("Accuracy is on {} {}; time is at batch {}, with BatchNorm folded in both.",
                     with_commas(report.original.accuracy.images), report.tested_on,
                     report.timings[1].execution.batch);
}

}  // namespace

Documents documents_of(const RunReport& report, const Console& console) {
  const Explanation explanation(report.timings[0], report.timings[1]);
  const Table comparison = comparison_table(
      report.original, report.compressed, report.before_finetuning,
      report.timings[0].forward.summary.median, report.timings[1].forward.summary.median);
  Page page(report.title);
  page.verdict(explanation.diagnosis().verdict);
  page.add_html(comparison.html());
  page.paragraph(method_text(report));
  for (const std::string& warning : console.warnings()) page.paragraph("Warning: " + warning);
  std::string text;
  if (!report.layers.empty()) {
    page.heading("Widths and errors");
    page.add_html(outcome_svg(report.layers) + outcome_table(report.layers).html());
    text = outcome_table(report.layers).text() + "\n";
  }
  if (report.trained) {
    page.heading("Finetuning");
    page.add_html(curves_svg(*report.trained, "held-out"));
  }
  explanation.add_to(page);
  text += fmt::format("{}\n{}\n{}\n{}\n", timing_table(report.timings[1]).text(),
                      explanation.summary(), comparison.text(), method_text(report));
  return {text, json_document(report_json(report, explanation), console), page.html()};
}

}  // namespace prune
