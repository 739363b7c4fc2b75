#include "prune/commands/invocation.h"
#include "prune/compress/timing_memory.h"
#include "prune/inputs/images.h"
#include "prune/latency/runtime.h"
#include "prune/measure/network_timer.h"
#include "prune/report/caffe_lines.h"
#include "prune/report/csv.h"
#include "prune/report/json.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "runtime/error.h"

namespace prune {

namespace {

Result time_command(const TimeOptions& options, Invocation& call) {
  Context& context = call.context;
  TimingRequest request = timing_request(options, *call.context.device);
  request.experiments = options.experiments;
  request.layers = !options.whole_only;
  if (options.like_caffe) request.execution.cuda_graph = false;
  if (options.runtime != "native" &&
      (!request.execution.algorithm.empty() || !options.workspace_limit.empty() ||
       !options.data.empty() || options.experiments))
    refuse("--algorithm, --workspace-limit, --data and --experiments are for --runtime native");
  call.writes(options.csv);
  const Model model = call.load(with_flags({}, options), Weights::or_random);
  if (model->graph.is_quantised() && (options.runtime == "native" || options.runtime == "caffe"))
    context.log.warn(
        "our runtime only simulates int8, in floats, so these times say nothing of the model's "
        "speed: give --runtime onnxruntime or openvino");
  if (options.like_caffe && options.batch == 0 && model.format() == Format::caffe)
    request.execution.batch = caffe::declared_batch(model->graph);
  const auto images =
      options.data.empty()
          ? nullptr
          : as_inputs(call.open(model->source, Invocation::Purpose::calibrating, model), model,
                      context);
  request.images = images.get();
  context.require_memory(bytes_to_time({&model->graph}, request, context.memory));
  const NetworkTiming timing =
      options.runtime == "native"
          ? time_networks({&model->graph}, request, context).front()
          : time_in(*open_runtime(options.runtime, *context.device, request.execution),
                    model->graph, request);
  if (!options.csv.empty()) write_file(options.csv, iterations_csv({{model->title(), &timing}}));
  return {timing_text(timing) +
              (options.like_caffe && !timing.predicted ? "\n" + caffe_time_lines(timing) : ""),
          json_document(to_json(timing), context.log.warnings())};
}

}  // namespace

Result time(const TimeOptions& options) {
  return run_once(time_command, options, options.gpu_profile);
}

}  // namespace prune
