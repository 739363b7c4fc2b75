#include "runtime/timing/measure.h"

#include <algorithm>

#include "runtime/random.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

/// A shorter sample would measure the timer.
constexpr double kShortestSampleMs = 0.2;
constexpr int kMaxRepeats = 200;

bool is_settled(const Measurement& measurement, const Patience& patience) {
  const Summary summary = summarise(measurement.samples_ms);
  return summary.half_width() <= patience.precision * summary.median;
}

}  // namespace

std::vector<Measurement> measure(const std::vector<Program*>& programs, const Patience& patience) {
  std::vector<Measurement> results(programs.size());
  std::vector<int> repeats;
  for (size_t i = 0; i < programs.size(); ++i) {
    results[i].first_call_ms = programs[i]->timed_run(1);
    const double warm_ms = std::max(programs[i]->timed_run(1), kShortestSampleMs / kMaxRepeats);
    repeats.push_back(std::max(1, static_cast<int>(kShortestSampleMs / warm_ms)));
  }

  const Stopwatch stopwatch;
  for (int round = 1; round <= patience.max_samples; ++round) {
    for (size_t i = 0; i < programs.size(); ++i) {
      results[i].samples_ms.push_back(programs[i]->timed_run(repeats[i]) / repeats[i]);
    }
    if (round < patience.min_samples) continue;
    if (stopwatch.seconds() > patience.seconds * static_cast<double>(programs.size())) break;
    if (std::all_of(results.begin(), results.end(),
                    [&](const Measurement& m) { return is_settled(m, patience); }))
      break;
  }
  for (Measurement& result : results) result.summary = summarise(result.samples_ms);
  return results;
}

std::unique_ptr<Program> compile_for_timing(Device& device, const Graph& graph,
                                            const Execution& execution) {
  auto program = device.compile(graph, {graph.inputs, graph.outputs, execution});
  Random random(1);
  for (const ValueId input : graph.inputs) {
    std::vector<float> values(execution.batch * graph.shape(input).size());
    random.fill(values);
    program->write(input, values);
  }
  return program;
}

}  // namespace prune
