#include "prune/report/run_report.h"

#include <fmt/format.h>

#include "prune/recipe/names.h"
#include "prune/report/explanation.h"
#include "prune/report/json.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/report/training.h"

namespace prune {
namespace {

Json target_json(const TargetOutcome& outcome) {
  const auto& times = outcome.times;
  return {{"kind", kTargetNames[static_cast<int>(outcome.target.kind)]},
          {"value", outcome.target.value},
          {"expected_factor", or_null(outcome.expected_factor)},
          {"expected_divergence", or_null(outcome.expected_divergence)},
          {"held_out_divergence", or_null(outcome.held_out_divergence)},
          {"original_ms", times ? Json(times->original_ms) : Json()},
          {"ms", times ? Json(times->ms) : Json()},
          {"speed_up", times ? Json(times->original_ms / times->ms) : Json()}};
}

std::string target_text(const TargetOutcome& outcome) {
  if (const auto& times = outcome.times) {
    return fmt::format(
        "In the target's runtime it is {} faster than the model as it was given: {} ms against "
        "{}.\n",
        ratio_text(times->original_ms, times->ms), milliseconds_text(times->ms),
        milliseconds_text(times->original_ms));
  }
  return outcome.target.counts_time()
             ? fmt::format("The latency table predicts {:.2f}x faster on its machine.\n",
                           outcome.expected_factor.value_or(1))
             : "";
}

double gflops_of(const Stage& stage) { return stage.flops / stage.seconds / 1e9; }

Table stage_table(const std::vector<Stage>& stages) {
  Table table({"Stage", ">Seconds", ">GFLOP/s"});
  for (const Stage& stage : stages)
    table.add({stage.name, decimal_text(stage.seconds, 1), decimal_text(gflops_of(stage), 0)});
  return table;
}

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
  json["target"] = report.target ? target_json(*report.target) : Json();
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
  if (report.target) text += target_text(*report.target);
  if (report.trained) text += training_text(*report.trained, "held-out") + "\n";
  return text + fmt::format(
                    "Accuracy is on {} {}; the table's time is at batch {}, with BatchNorm folded "
                    "in both.",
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
  page.heading("Where this run's time went");
  page.add_html(stage_table(console.stages()).html());
  Json json = report_json(report, explanation);
  for (const Stage& stage : console.stages())
    json["stages"].push_back(
        {{"name", stage.name}, {"seconds", stage.seconds}, {"gflops", gflops_of(stage)}});
  text += fmt::format("{}\n{}\n{}\n{}\n", timing_table(report.timings[1]).text(),
                      explanation.summary(), comparison.text(), method_text(report));
  return {text, json_document(json, console), page.html()};
}

Documents dry_run_documents(const Costs& original, const Compressed& sketch,
                            const Goal::Times& times, const MemoryUse& memory, int64_t run_bytes,
                            const Console& console) {
  const Costs costs = costs_of(sketch.graph);
  Json json{{"original", to_json(original)},
            {"compressed", to_json(costs)},
            {"original_ms", times.original_ms},
            {"ms", times.ms},
            {"expected_divergence", or_null(sketch.expected_divergence)},
            {"weight_bytes", memory.weight_bytes},
            {"activation_bytes", memory.activation_bytes},
            {"run_bytes", run_bytes},
            {"plan", to_yaml(sketch.plan)}};
  for (const LayerOutcome& layer : sketch.layers) json["layers"].push_back(to_json(layer));
  return {fmt::format(
              "{}\nThis plan has {} fewer convolution MACs and {} fewer parameters. A model of its "
              "shape takes {} ms against {} ({}),\nwith {} of weights and {} of activations. "
              "Building it needs about {} of memory. Nothing was written.\n",
              outcome_table(sketch.layers).text(), ratio_text(original.conv_macs, costs.conv_macs),
              ratio_text(original.parameters, costs.parameters), milliseconds_text(times.ms),
              milliseconds_text(times.original_ms), ratio_text(times.original_ms, times.ms),
              bytes_text(memory.weight_bytes), bytes_text(memory.activation_bytes),
              bytes_text(run_bytes)),
          json_document(json, console), ""};
}

}  // namespace prune
