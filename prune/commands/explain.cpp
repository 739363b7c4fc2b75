#include "proto/text.h"
#include "prune/commands/invocation.h"
#include "prune/commands/output_folder.h"
#include "prune/compress/timing_memory.h"
#include "prune/inputs/images.h"
#include "prune/measure/network_timer.h"
#include "prune/report/csv.h"
#include "prune/report/explanation.h"
#include "prune/report/timing_json.h"
#include "runtime/error.h"

namespace prune {
namespace {

bool is_saved_timing(const Path& file) { return lower_case(file.extension()) == ".json"; }

std::vector<NetworkTiming> time_models(const ExplainOptions& options, Invocation& call) {
  Context& context = call.context;
  TimingRequest request = timing_request(options, *call.context.device);
  request.experiments = true;
  request.layer = {0.25, 0.007, 15, 80, false, true};
  const Model model = call.load(with_flags({}, options), Weights::or_random);
  // It may have another input shape.
  ModelSource source = with_flags({}, options);
  source.model = options.baseline;
  source.weights = options.baseline_weights;
  const Model baseline = call.load(source, Weights::or_random);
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
  if (options.baseline.empty() || options.model.empty())
    refuse("explain compares two models: give --baseline FILE and --model FILE");
  const bool saved = is_saved_timing(options.model);
  if (saved != is_saved_timing(options.baseline))
    refuse("give two models or two files from 'prune time --json', not one of each");
  Context& context = call.context;
  call.reads({options.baseline, options.baseline_weights});
  const std::vector<std::string> names = {"report.json", "report.html", "iterations.csv",
                                          "layers.csv"};
  const auto folder = call.folder(options.out, names);
  call.warn_of_leftovers(options.out, names);
  const std::vector<NetworkTiming> timings =
      saved ? std::vector{read_timing(options.baseline), read_timing(options.model)}
            : time_models(options, call);
  if (timings[0].predicted != timings[1].predicted)
    refuse("one of the files has times and the other only predictions");
  const Explanation explanation(timings[0], timings[1]);
  context.log.warn_all(explanation.diagnosis().warnings);

  write_file(folder->staged("iterations.csv"),
             iterations_csv({{"baseline", &timings[0]}, {"model", &timings[1]}}));
  write_file(folder->staged("layers.csv"),
             layers_csv({{"baseline", &timings[0]}, {"model", &timings[1]}}));
  return folder->commit_with(explanation.documents(options.model.filename().string() + " against " +
                                                       options.baseline.filename().string(),
                                                   context.log.warnings()),
                             "report.html");
}

}  // namespace

Result explain(const ExplainOptions& options) {
  return run_once(explain_command, options, options.gpu_profile);
}

}  // namespace prune
