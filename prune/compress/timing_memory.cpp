#include "prune/compress/timing_memory.h"

#include "prune/calibrate/activations.h"
#include "prune/measure/bench.h"
#include "runtime/memory.h"

namespace prune {

int64_t bytes_to_time(const std::vector<const Graph*>& networks, const TimingRequest& request,
                      int64_t memory) {
  constexpr int64_t kRooflineBytes = 160 << 20;
  const int batch = request.execution.batch;
  int64_t bytes = kProgramBytes + (request.experiments ? kRooflineBytes : 0);
  // Layers that wait their turn.
  if (request.layers) bytes += 2 * std::min(memory / 8, Bench::kMostBytes);
  for (const Graph* graph : networks) {
    bytes += bytes_to_run(*graph, batch) + (request.backward ? bytes_to_train(*graph, batch) : 0);
    if (!request.batches.empty()) bytes += bytes_to_run(*graph, std::ranges::max(request.batches));
  }
  return bytes;
}

}  // namespace prune
