#include "prune/report/run_report.h"

#include <fmt/format.h>

#include "prune/recipe/names.h"
#include "prune/recipe/yaml.h"
#include "prune/report/explanation.h"
#include "prune/report/json.h"
#include "prune/report/tables.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/report/training.h"

namespace prune {
namespace {

Json target_json(const TargetOutcome& outcome) {
  const auto& timing = outcome.timing;
  return {{"kind", kTargetNames[static_cast<int>(outcome.target.kind)]},
          {"value", outcome.target.value},
          {"expected_factor", or_null(outcome.expected_factor)},
          {"expected_divergence", or_null(outcome.expected_divergence)},
          {"held_out_divergence", or_null(outcome.held_out_divergence)},
          {"original_ms", timing ? Json(timing->original_ms) : Json()},
          {"ms", timing ? Json(timing->ms) : Json()},
          {"speed_up", timing ? Json(timing->speed_up()) : Json()}};
}

std::string target_text(const TargetOutcome& outcome) {
  if (const auto& timing = outcome.timing) {
    return fmt::format(
        "In the target's runtime it is {} faster than the model as it was given: {} ms against "
        "{}.\n",
        ratio_text(timing->original_ms, timing->ms), milliseconds_text(timing->ms),
        milliseconds_text(timing->original_ms));
  }
  return outcome.target.counts_time()
             ? fmt::format("The latency table predicts {:.2f}x faster, which was not checked.\n",
                           outcome.expected_factor.value_or(1))
             : "";
}

double gflops_of(const StageTotal& stage) { return stage.flops / stage.seconds / 1e9; }

Table stage_table(const std::vector<StageTotal>& stages) {
  Table table({"Stage", ">Seconds", ">GFLOP/s"});
  for (const StageTotal& stage : stages)
    table.add({stage.name, decimal_text(stage.seconds, 1), decimal_text(gflops_of(stage), 0)});
  return table;
}

Json report_json(const Run& run, const std::vector<StageTotal>& stages) {
  Json json{
      {"seed", run.plan.seed},
      {"calibration_images", run.calibration_images},
      {"tested_on", name_of(run.tested_on)},
      {"compress_seconds", run.compress_seconds},
      {"device", labels_of({run.device})},
      {"original", to_json(run.original_costs, run.original_quality)},
      {"compressed", to_json(run.costs(), run.quality)},
      {"layers", Json::array()},
      {"target", run.target ? target_json(*run.target) : Json()},
      {"finetune", run.trained ? to_json(*run.trained) : Json()},
      {"before_finetuning", run.before_finetuning ? to_json(*run.before_finetuning) : Json()}};
  json["original"]["time"] = run.timings.empty() ? Json() : to_json(run.timings[0]);
  json["compressed"]["time"] = run.timings.empty() ? Json() : to_json(run.timings[1]);
  for (const LayerOutcome& layer : run.layers) json["layers"].push_back(to_json(layer));
  for (const StageTotal& stage : stages)
    json["stages"].push_back(
        {{"name", stage.name}, {"seconds", stage.seconds}, {"gflops", gflops_of(stage)}});
  return json;
}

std::string method_text(const Run& run) {
  std::string text =
      run.calibration_images == 0
          ? ""
          : fmt::format("Compressed in {:.0f} s from {} images with seed {}. ",
                        run.compress_seconds, with_commas(run.calibration_images), run.plan.seed);
  if (run.target) text += target_text(*run.target);
  if (run.trained) text += training_text(*run.trained, "held-out") + "\n";
  text +=
      fmt::format("Accuracy is on {} {}", with_commas(run.quality.images), name_of(run.tested_on));
  if (run.timings.empty()) return text + ".";
  return text + fmt::format("; the table's time is at batch {}, with BatchNorm folded in both.",
                            run.timings[1].execution.batch);
}

}  // namespace

Documents documents_of(const Run& run, const std::string& title, const Log& log) {
  std::optional<Explanation> explanation;
  if (!run.timings.empty()) explanation.emplace(run.timings[0], run.timings[1]);
  const std::string verdict =
      explanation ? explanation->verdict()
                  : "The model was not timed, so how much faster it runs is unknown.";
  const Table comparison = comparison_table(run);
  Page page(title);
  page.verdict(verdict);
  page.add_html(comparison.html());
  page.paragraph(method_text(run));
  for (const std::string& warning : log.warnings()) page.paragraph("Warning: " + warning);
  std::string text;
  if (!run.layers.empty()) {
    page.heading("Widths and errors");
    page.add_html(outcome_svg(run.layers) + outcome_table(run.layers).html());
    text = outcome_table(run.layers).text() + "\n";
  }
  if (run.trained) {
    page.heading("Finetuning");
    page.add_html(curves_svg(*run.trained, "held-out"));
  }
  Json json = report_json(run, log.stages());
  if (explanation) {
    explanation->add_to(page);
    json.update(to_json(explanation->diagnosis(), run.timings[1]));
    text += timing_table(run.timings[1]).text() + "\n" + explanation->summary();
  } else {
    json.update({{"findings", Json::array()}, {"gap", nullptr}, {"pairs", Json::array()}});
    text += verdict + "\n";
  }
  json["verdict"] = verdict;
  page.heading("Where this run's time went");
  page.add_html(stage_table(log.stages()).html());
  text += fmt::format("\n{}\n{}\n", comparison.text(), method_text(run));
  return {text, json_document(json, log.warnings()), page.html()};
}

Documents dry_run_documents(const DryRun& run, const Warnings& warnings) {
  const Costs& original = run.original_costs;
  const Costs costs = run.costs();
  const auto& timing = run.timing;
  Json json{{"original", to_json(original)},
            {"compressed", to_json(costs)},
            {"original_ms", timing ? Json(timing->original_ms) : Json()},
            {"ms", timing ? Json(timing->ms) : Json()},
            {"expected_divergence", run.target ? or_null(run.target->expected_divergence) : Json()},
            {"weight_bytes", run.model_memory.weight_bytes},
            {"activation_bytes", run.model_memory.activation_bytes},
            {"run_bytes", run.run_bytes},
            {"plan", to_yaml(run.plan)}};
  for (const LayerOutcome& layer : run.layers) json["layers"].push_back(to_json(layer));
  const std::string speed =
      timing ? fmt::format("takes {} ms against {} ({})", milliseconds_text(timing->ms),
                           milliseconds_text(timing->original_ms),
                           ratio_text(timing->original_ms, timing->ms))
             : "was not timed";
  return {fmt::format(
              "{}\nThis plan has {} fewer convolution MACs and {} fewer parameters. A model of its "
              "shape {}.\nIt has {} of weights and {} of activations. "
              "Building it needs about {} of memory. Nothing was written.\n",
              outcome_table(run.layers).text(), ratio_text(original.conv_macs, costs.conv_macs),
              ratio_text(original.parameters, costs.parameters), speed,
              bytes_text(run.model_memory.weight_bytes),
              bytes_text(run.model_memory.activation_bytes), bytes_text(run.run_bytes)),
          json_document(json, warnings)};
}

}  // namespace prune
