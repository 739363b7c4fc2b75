#include "prune/explain/request.h"

#include <fmt/format.h>

#include "proto/text.h"
#include "prune/setup/flag_values.h"
#include "runtime/error.h"

namespace prune {
namespace {

void require_algorithm(Device& device, const Execution& execution) {
  // Which engines there are depends on the layer.
  if (execution.algorithm.starts_with("engine_") && device.is_gpu()) return;
  Graph graph;
  graph.append("", Convolution{8, Window::square(3, 1, 1)}, {graph.add_value("", {8, 8, 8})});
  std::vector<std::string> names;
  for (const Direction direction : kDirections) {
    for (const Algorithm& algorithm :
         device.algorithms(graph, graph.nodes[0], execution, direction)) {
      const std::string name = algorithm.name.starts_with("engine_") ? "engine_N" : algorithm.name;
      if (!contains(names, name)) names.push_back(name);
    }
  }
  if (!contains(names, execution.algorithm))
    refuse("--algorithm: this device has {} and all, not '{}'", fmt::join(names, ", "),
           execution.algorithm);
}

Math math_named(const std::string& name) {
  for (const Math math : {Math::fp32, Math::tf32, Math::fp16}) {
    if (lower_case(name) == name_of(math)) return math;
  }
  refuse("--math must be fp32, tf32 or fp16, not '{}'", name);
}

}  // namespace

TimingRequest timing_request(const TimingOptions& options, Context& context) {
  TimingRequest request;
  Execution& execution = request.execution;
  execution.batch = std::max(options.batch, 1);
  execution.repeatable = false;
  const std::string layout = lower_case(options.layout);
  if (!layout.empty() && layout != "nchw" && layout != "nhwc")
    refuse("--layout must be nchw or nhwc, not '{}'", options.layout);
  execution.channels_last = layout == "nhwc";
  execution.math = !options.math.empty()      ? math_named(options.math)
                   : context.device->is_gpu() ? Math::tf32
                                              : Math::fp32;
  if (!context.device->is_gpu() && (execution.channels_last || execution.math != Math::fp32)) {
    refuse("--layout and --math are for GPUs: add --device cuda or --gpu-profile");
  }
  if (!options.workspace_limit.empty() && options.workspace_limit != "none")
    execution.workspace_limit = parse_bytes(options.workspace_limit, "--workspace-limit");
  if (options.algorithm != "all") execution.algorithm = lower_case(options.algorithm);
  if (!execution.algorithm.empty()) require_algorithm(*context.device, execution);
  return request;
}

TimingRequest timing_request(const MeasureOptions& options, Context& context) {
  TimingRequest request = timing_request(static_cast<const TimingOptions&>(options), context);
  if (options.iterations < 0) refuse("--iterations cannot be negative");
  if (options.iterations > 0)
    request.whole.min_samples = request.whole.max_samples = options.iterations;
  request.backward = !options.forward_only;
  if (!options.batches.empty())
    request.batches = parse_numbers(options.batches, "--batches", 1, kMaxBatch);
  return request;
}

}  // namespace prune
