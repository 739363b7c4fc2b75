#include "prune/explain/network_timer.h"
#include "prune/plan/runtimes.h"
#include "prune/report/caffe_lines.h"
#include "prune/report/csv.h"
#include "prune/report/json.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/setup/model.h"
#include "runtime/error.h"

namespace prune {

namespace {

/// Another runtime shows nothing of its layers.
NetworkTiming time_in(Runtime& runtime, const Graph& graph, const TimingRequest& request) {
  const auto measured = [&](int batch) {
    return measure({runtime.prepare(graph, batch).run}, request.whole).front();
  };
  NetworkTiming timing{runtime.description(), request.execution, false, costs_of(graph),
                       measured(request.execution.batch)};
  for (const int batch : request.batches)
    timing.batches.push_back({batch, measured(batch).summary});
  return timing;
}

}  // namespace

Result time(const TimeOptions& options) {
  Context context(options, options.gpu_profile);
  if (!context.team->leads()) return {};
  TimingRequest request = timing_request(options, context);
  request.experiments = options.experiments;
  request.layers = !options.whole_only;
  if (options.runtime != "native" &&
      (!request.execution.algorithm.empty() || !options.workspace_limit.empty() ||
       !options.data.empty() || options.experiments))
    refuse("--algorithm, --workspace-limit, --data and --experiments are for --runtime native");
  if (!options.csv.empty()) context.outputs.push_back(options.csv);
  context.protect({options.preprocess});
  const Model model = load_model(with_flags({}, options), Weights::or_random, context);
  if (options.like_caffe && options.batch == 0 && model.format() == Format::caffe)
    request.execution.batch = caffe::declared_batch(model.graph);
  const auto images = options.data.empty() ? nullptr : open_images(model, options.data, context);
  request.images = images.get();
  const NetworkTiming timing =
      options.runtime == "native"
          ? time_networks({&model.graph}, request, context).front()
          : time_in(*open_runtime(options.runtime, *context.device, request.execution), model.graph,
                    request);
  if (!options.csv.empty())
    write_file(options.csv, iterations_csv({{model.source.model.filename(), &timing}}));
  return {timing_text(timing) +
              (options.like_caffe && !timing.predicted ? "\n" + caffe_time_lines(timing) : ""),
          json_document(to_json(timing), context.console)};
}

}  // namespace prune
