#include "prune/latency/runtime.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "prune/measure/speed.h"
#include "runtime/error.h"

namespace prune {

std::unique_ptr<Runtime> open_runtime(const std::string& name, Device& device,
                                      const Execution& execution) {
  std::vector<const char*> names;
  for (const auto& [known, open] : {std::pair{"native", &open_native_runtime},
                                    {"cuda", &open_cuda_runtime},
                                    {"caffe", &open_caffe_runtime},
                                    {"onnxruntime", &open_onnx_runtime},
                                    {"openvino", &open_openvino_runtime}}) {
    if (name == known) return open(device, execution);
    names.push_back(known);
  }
  refuse("the runtime must be one of {} or, in a recipe, auto or command; not '{}'",
         fmt::join(names, ", "), name);
}

NetworkTiming time_in(Runtime& runtime, const Graph& graph, const TimingRequest& request) {
  const auto measured = [&](int batch) {
    return measure({runtime.prepare(graph, batch).run}, request.whole).front();
  };
  NetworkTiming timing{runtime.platform(), request.execution, false, costs_of(graph),
                       measured(request.execution.batch)};
  for (const int batch : request.batches)
    timing.batches.push_back({batch, measured(batch).summary});
  return timing;
}

Timing Runtime::time_both(const Graph& original, const Graph& other) {
  // Each is run many times in a row, as its user will. The first of them finds the other network's
  // weights in the cache, which matters to a quick one, so it is not counted.
  const auto in_runs = [&](const Graph& one) {
    constexpr double kBurstMs = 20;
    const Timed run = prepare(one, platform().batch).run;
    run(1);
    const int repeats = std::clamp(static_cast<int>(kBurstMs / run(1)), 1, 200);
    return [run, repeats](int count) {
      if (repeats > 1) run(2);
      return run(count * repeats) / repeats;
    };
  };
  const std::vector<Measurement> measured =
      measure({in_runs(original), in_runs(other)}, {0.8, 0.005, 15});
  return paired_timing_of(measured[0], measured[1]);
}

}  // namespace prune
