#include "prune/explain/network_timer.h"
#include "prune/report/json.h"
#include "prune/report/timing_json.h"
#include "prune/report/timing_tables.h"
#include "prune/setup/model.h"

namespace prune {

Result time(const TimeOptions& options) {
  Context context(options, options.gpu_profile);
  const TimingRequest request = timing_request(options, context);
  const Model model = load_model(with_flags({}, options), Weights::or_random, context);
  const NetworkTiming timing = time_networks({&model.graph}, request, context).front();
  return {timing_text(timing), json_document(to_json(timing), context.console)};
}

}  // namespace prune
