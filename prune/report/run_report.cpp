#include "prune/report/run_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "prune/measure/speed.h"
#include "prune/recipe/names.h"
#include "prune/recipe/yaml.h"
#include "prune/report/brief.h"
#include "prune/report/explanation.h"
#include "prune/report/findings.h"
#include "prune/report/illustrations.h"
#include "prune/report/json.h"
#include "prune/report/run_charts.h"
#include "prune/report/tables.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/report/training.h"
#include "prune/report/verdict.h"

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

/// The keys that a dry run has too.
Json outline_json(const Run& run) {
  const bool is_timed = run.target && run.target->target.counts_time();
  const auto [c, h, w] = run.model.input_shape();
  Json json{{"input_shape", {c, h, w}}, {"methods", Json::array()}};
  json["gpu_prediction"] = run.prediction ? Json{{"gpu", run.prediction->gpu},
                                                 {"worse_placed", run.prediction->worse_placed}}
                                          : Json();
  for (const auto& [method, factor, macs_factor, divergence, change] : run.methods)
    json["methods"].push_back({{"name", method},
                               {"macs_factor", macs_factor},
                               {"speed_up", is_timed ? Json(factor) : Json()},
                               {"divergence", or_null(divergence)}});
  return json;
}

double gflops_of(const StageTotal& stage) { return stage.flops / stage.seconds / 1e9; }

Table stage_table(const std::vector<StageTotal>& stages) {
  Table table({"Stage", ">Seconds", ">GFLOP/s"});
  for (const StageTotal& stage : stages)
    table.add({stage.name, decimal_text(stage.seconds, 1), decimal_text(gflops_of(stage), 0)});
  return table;
}

Json frontier_json(const Run& run) {
  std::vector<Json> points;
  const auto add = [&](const std::string& description, const std::string& plan, const Costs& costs,
                       const Quality& quality, const std::optional<Timing>& timing) {
    Json& point = points.emplace_back(
        Json{{"description", description},
             {"plan", plan},
             {"speed_up", timing && timing->steady ? Json(timing->speed_up()) : Json()}});
    point.update(to_json(costs));
    point.update(to_json(quality));
  };
  if (run.calibration_images > 0)
    add("this model", "plan.yaml", run.costs(), run.quality, run.timing);
  for (size_t i = 0; i < run.frontier.size(); ++i) {
    const auto& [description, model, plan, quality, timing] = run.frontier[i];
    if (quality) add(description, frontier_file(i), costs_of(model->graph), *quality, timing);
  }
  return points;
}

Json report_json(const Run& run, const std::vector<StageTotal>& stages) {
  Json json{
      {"verdict", verdict_text(run)},
      {"summary", verdict_json(run)},
      {"check",
       {{"runtime", run.check.runtime},
        {"shapes", run.check.shapes},
        {"passed", run.check.passed},
        {"seconds", run.check.seconds}}},
      {"seed", run.plan.seed},
      {"runtime", run.timing ? Json(run.runtime.empty() ? "native" : run.runtime) : Json()},
      {"provider", run.provider.empty() ? Json() : Json(run.provider)},
      {"runtime_precision", run.runtime_precision.empty() ? Json() : Json(run.runtime_precision)},
      {"calibration_images", run.calibration_images},
      {"tested_on", name_of(run.tested_on)},
      {"compress_seconds", run.compress_seconds},
      {"device", labels_of({run.device})},
      {"original", to_json(run.original_costs, run.original_file_bytes, run.original_quality)},
      {"compressed", to_json(run.costs(), run.file_bytes, run.quality)},
      {"layers", Json::array()},
      {"frontier", frontier_json(run)},
      {"headline", headline_of(run).first},
      {"target", run.target ? target_json(*run.target) : Json()},
      {"finetune", run.trained ? to_json(*run.trained) : Json()},
      {"before_finetuning", run.before_finetuning ? to_json(*run.before_finetuning) : Json()}};
  json.update(outline_json(run));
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
  if (run.trained) text += training_text(*run.trained, "held-out") + "\n";
  if (run.check.passed) {
    std::vector<std::string> shapes;
    shapes.reserve(run.check.shapes.size());
    for (const Dims& dims : run.check.shapes) shapes.push_back(to_string(dims));
    text += fmt::format("The file ran in the runtime '{}' on inputs of {}. ", run.check.runtime,
                        fmt::join(shapes, ", "));
  }
  text +=
      fmt::format("Accuracy is on {} {}", with_commas(run.quality.images), name_of(run.tested_on));
  if (!has_steady_times(run)) return text + ".";
  return text + fmt::format("; the table's time is at batch {}, with BatchNorm folded in both.",
                            run.timings[1].execution.batch);
}

constexpr const char* kInOurRuntime = "In our own runtime, with BatchNorm folded in both:\n";

// In these three, `explanation` is null unless the layers were timed, and steadily.

std::string brief_text(const Run& run, const Explanation* explanation, const Warnings& warnings) {
  std::string losses = largest_losses_text(
      explanation != nullptr ? explanation->diagnosis().findings : run.int8_findings);
  if (!losses.empty())
    losses = fmt::format("Why it is not faster still{}:\n{}",
                         explanation != nullptr && !run.runtime.empty() && run.runtime != "native"
                             ? ", as measured in our own runtime"
                             : "",
                         losses);
  std::string text = headline_of(run).first + "\n\n";
  for (const std::string& part :
       {verdict_text(run) + "\n", methods_text(run), losses, warnings_text(warnings)}) {
    if (!part.empty()) text += part + "\n";
  }
  return text;
}

std::string full_text(const Run& run, const Explanation* explanation) {
  std::string text = verdict_text(run) + "\n\n";
  if (run.quality.outputs.size() > 1) text += output_table(run.quality).text() + "\n";
  if (!run.methods.empty()) text += method_table(run).text() + "\n";
  if (!run.layers.empty()) text += outcome_table(run.layers).text() + "\n";
  if (!run.int8_findings.empty()) text += findings_text(run.int8_findings) + "\n";
  if (explanation != nullptr)
    text += fmt::format("{}\n{}{}\n\n{}\n", timing_table(run.timings[1]).text(), kInOurRuntime,
                        explanation->verdict(), explanation->summary());
  return text + fmt::format("{}\n{}\n", comparison_table(run).text(), method_text(run));
}

std::string page_of(const Run& run, const Explanation* explanation, const std::string& title,
                    const Log& log) {
  Page page(title);
  const auto [headline, tone] = headline_of(run);
  page.verdict(verdict_text(run), headline, tone);
  page.warnings(log.warnings());
  add_accuracy_against_speed(run, page);
  add_layer_shares(run, explanation != nullptr ? &explanation->diagnosis() : nullptr, page);
  add_sensitivities(run, page);
  add_illustrations(run.illustrations, page);
  if (!run.methods.empty()) {
    page.heading("What was done");
    page.add_html(method_table(run).html());
  }
  if (run.trained) {
    page.heading("Finetuning");
    page.add_html(curves_svg(*run.trained, "held-out"));
  }
  if (!run.int8_findings.empty()) {
    page.heading("Why it is not faster");
    page.paragraph(largest_losses_text(run.int8_findings));
    page.folded("Every finding", findings_table(run.int8_findings).html());
  }
  if (explanation != nullptr) {
    page.heading("Why it is not faster");
    page.paragraph(kInOurRuntime + explanation->verdict());
    explanation->add_to(page);
  }
  page.heading("All the figures");
  page.paragraph(method_text(run));
  page.folded("The two models, side by side", comparison_table(run).html());
  if (run.quality.outputs.size() > 1) page.folded("Each output", output_table(run.quality).html());
  if (!run.layers.empty())
    page.folded("Each layer's width and error",
                outcome_svg(run.layers) + outcome_table(run.layers).html());
  page.folded("Where this run's own time went", stage_table(log.stages()).html());
  return page.html();
}

}  // namespace

Documents documents_of(const Run& run, const std::string& title, const Log& log) {
  std::optional<Explanation> explanation;
  if (!run.timings.empty()) explanation.emplace(run.timings[0], run.timings[1]);
  Json json = report_json(run, log.stages());
  json.update(explanation ? to_json(explanation->diagnosis(), run.timings[1])
                          : Json{{"findings", to_json(run.int8_findings)},
                                 {"gap", nullptr},
                                 {"pairs", Json::array()}});
  const Explanation* shown = has_steady_times(run) ? &*explanation : nullptr;
  return {full_text(run, shown), json_document(json, log.warnings()),
          page_of(run, shown, title, log), brief_text(run, shown, log.warnings())};
}

Documents dry_run_documents(const DryRun& run, const Path& folder, const Warnings& warnings) {
  const Costs& original = run.original_costs;
  const Costs costs = run.costs();
  const auto& timing = run.timing;
  Json json{{"original", to_json(original, run.original_file_bytes)},
            {"compressed", to_json(costs, run.file_bytes)},
            {"original_ms", timing ? Json(timing->original_ms) : Json()},
            {"ms", timing ? Json(timing->ms) : Json()},
            {"expected_divergence", run.target ? or_null(run.target->expected_divergence) : Json()},
            {"steady", timing ? Json(timing->steady) : Json()},
            {"weight_bytes", run.model_memory.weight_bytes},
            {"activation_bytes", run.model_memory.activation_bytes},
            {"run_bytes", run.run_bytes},
            {"plan", to_yaml(run.plan, folder)}};
  json.update(outline_json(run));
  for (const LayerOutcome& layer : run.layers) json["layers"].push_back(to_json(layer));
  return {
      fmt::format("With this plan, and weights that mean nothing:\n{}.\nIts file has {}, and the "
                  "original's {}. "
                  "Running it takes {} of weights and {} of activations.\n"
                  "Building it needs about {} of memory. Nothing was written.\n\n{}",
                  speed_text(original, costs, timing), bytes_text(run.file_bytes),
                  bytes_text(run.original_file_bytes), bytes_text(run.model_memory.weight_bytes),
                  bytes_text(run.model_memory.activation_bytes), bytes_text(run.run_bytes),
                  method_table(run).text() + "\n" + outcome_table(run.layers).text()),
      json_document(json, warnings)};
}

}  // namespace prune
