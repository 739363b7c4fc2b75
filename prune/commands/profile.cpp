#include <fmt/core.h>

#include "prune/explain/request.h"
#include "prune/plan/profiler.h"
#include "prune/setup/model.h"
#include "prune/surgery/fold.h"

namespace prune {

Result profile(const ProfileOptions& options) {
  Context context(options);
  if (!context.team->leads()) return {};
  const auto runtime =
      open_runtime(options.runtime, *context.device, timing_request(options, context).execution);
  context.outputs.push_back(options.out);
  const Model model = load_model(with_flags({}, options), Weights::or_random, context);
  const Graph original = folded(model.graph);
  const LatencyTable table =
      profile_runtime(*runtime, {&model.graph, &original}, {}, true, context.console);
  size_t points = 0;
  for (const auto& [key, grid] : table.grids) points += grid.ms.size();
  write_file(options.out, latency_table_text(table));
  return {
      fmt::format("Wrote {}: {} times of {} kinds of layer. Name it as a recipe's target.table.\n",
                  options.out.string(), points, table.grids.size()),
      latency_table_text(table)};
}

}  // namespace prune
