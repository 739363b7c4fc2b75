#include "proto/text.h"
#include "prune/commands/invocation.h"
#include "prune/compress/timing_memory.h"
#include "prune/explain/int8.h"
#include "prune/inputs/images.h"
#include "prune/measure/network_timer.h"
#include "prune/report/csv.h"
#include "prune/report/explanation.h"
#include "prune/report/findings.h"
#include "prune/report/timing_json.h"
#include "runtime/error.h"

namespace prune {
namespace {

bool is_saved_timing(const Path& file) { return lower_case(file.extension()) == ".json"; }

/// The baseline, which may have another input shape, and then the model.
std::vector<Model> load_both(const ExplainOptions& options, Invocation& call) {
  const Model model = call.load(with_flags({}, options), Weights::or_random);
  ModelSource source = with_flags({}, options);
  source.model = options.baseline;
  source.weights = options.baseline_weights;
  return {call.load(source, Weights::or_random, Invocation::Role::baseline), model};
}

/// Our own runtime only simulates int8, so its layers' times would say nothing.
Documents explain_int8(const Model& baseline, const Model& model, const std::string& title,
                       const ExplainOptions& options, Context& context) {
  const std::string name = options.runtime.empty() ? "onnxruntime" : options.runtime;
  const auto runtime = open_runtime(name, *context.device, execution_of(options, *context.device));
  if (!runtime->runs_int8()) refuse("--runtime: '{}' has no integer kernels", name);
  const Timing timing = runtime->time_both(baseline->graph, model->graph);
  return int8_documents(title, costs_of(baseline->graph), costs_of(model->graph), timing, name,
                        int8_findings(*runtime, model->graph), context.log.warnings());
}

std::vector<NetworkTiming> time_models(const Model& baseline, const Model& model,
                                       const ExplainOptions& options, Invocation& call) {
  Context& context = call.context;
  TimingRequest request = timing_request(options, *call.context.device);
  request.experiments = true;
  request.layer = {0.25, 0.007, 15, 80, false, true};
  const ModelSource& source = baseline->source;
  const Model& feeder = feeder_of(model, baseline);
  const auto images =
      options.data.empty()
          ? nullptr
          : as_inputs(call.open(source, Invocation::Purpose::calibrating, feeder), feeder, context);
  request.images = images.get();
  context.require_memory(bytes_to_time({&baseline->graph, &model->graph}, request, context.memory));
  return time_networks({&baseline->graph, &model->graph}, request, context);
}

Result explain_command(const ExplainOptions& options, Invocation& call) {
  if (!gives_baseline(options) || !gives_model(options))
    refuse("explain compares two models: give --baseline FILE and --model FILE");
  const bool saved = is_saved_timing(options.model);
  if (saved != is_saved_timing(options.baseline))
    refuse("give two models or two files from 'prune time --json', not one of each");
  Context& context = call.context;
  call.reads({options.baseline, options.baseline_weights});
  const std::vector<std::string> names = {"report.json", "report.html", "iterations.csv",
                                          "layers.csv"};

  const std::string title = fmt::format(
      "{} against {}", options.model.empty() ? "The model" : options.model.filename().string(),
      options.baseline.empty() ? "its baseline" : options.baseline.filename().string());
  const auto folder = call.result_folder(options.out, names, title);
  const std::vector<Model> models = saved ? std::vector<Model>() : load_both(options, call);
  if (std::ranges::any_of(models, [](const Model& one) { return one->graph.is_quantised(); }))
    return folder->commit(
        [&] { return explain_int8(models[0], models[1], title, options, context); }, "report.html");
  if (!options.runtime.empty())
    refuse("--runtime is for a quantised model; any other is explained in our own");
  const std::vector<NetworkTiming> timings =
      saved ? std::vector{read_timing(options.baseline), read_timing(options.model)}
            : time_models(models[0], models[1], options, call);
  if (timings[0].predicted != timings[1].predicted)
    refuse("one of the files has times and the other only predictions");
  const Explanation explanation(timings[0], timings[1]);
  context.log.warn_all(explanation.diagnosis().warnings);

  folder->stage(
      {.tables = {
           {"iterations.csv", iterations_csv({{"baseline", &timings[0]}, {"model", &timings[1]}})},
           {"layers.csv", layers_csv({{"baseline", &timings[0]}, {"model", &timings[1]}})}}});
  return folder->commit([&] { return explanation.documents(title, context.log.warnings()); },
                        "report.html", options.verbose);
}

}  // namespace

Result explain(const ExplainOptions& options) {
  return run_once(explain_command, options, options.gpu_profile);
}

}  // namespace prune
