#include "prune/report/json.h"
#include "prune/report/tables.h"
#include "prune/setup/model.h"
#include "runtime/error.h"

namespace prune {

Result time(const TimeOptions& options) {
  Context context(options);
  if (options.iterations < 0) refuse("--iterations cannot be negative");
  TimingRequest request;
  request.execution.batch = std::max(options.batch, 1);
  request.every_algorithm = options.algorithm.empty() || options.algorithm == "all";
  if (!request.every_algorithm)
    require_algorithm(*context.device, request.execution.algorithm = options.algorithm);
  if (options.iterations > 0)
    request.whole.min_samples = request.whole.max_samples = options.iterations;
  const Model model = load_model(with_flags({}, options), Weights::or_random, context);
  const NetworkTiming timing = time_networks({&model.graph}, request, context).front();
  Json json = to_json(timing);
  json["device"] = context.device->description();
  return {timing_table(timing).text() + "\n" + timing_notes(timing) +
              device_text(context.device->description()) + "\n",
          json_document(json, context.console)};
}

}  // namespace prune
