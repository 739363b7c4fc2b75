#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "prune/commands/invocation.h"
#include "prune/compress/timing_memory.h"
#include "prune/latency/profiler.h"
#include "prune/methods/method.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// Whether the file has times for the same layers in the same place.
bool is_table_like(const Path& file, const LatencyTable& table) {
  try {
    const LatencyTable stored = read_latency_table(file);
    return is_same_platform(stored.platform, table.platform) &&
           std::ranges::equal(std::views::keys(stored.grids), std::views::keys(table.grids));
  } catch (const InputError&) {
    return false;
  }
}

Result profile_command(const ProfileOptions& options, Invocation& call) {
  Context& context = call.context;
  const Execution execution = execution_of(options, *context.device);
  const auto runtime = open_runtime(options.runtime, *context.device, execution);
  if (options.out.empty()) refuse("--out needs the name of a file");
  call.writes(options.out);
  const Model model = call.load(with_flags({}, options), Weights::or_random);
  if (model->graph.is_quantised())
    refuse("{}: it is already quantised: give the float model that it was made from",
           model->name());
  context.require_memory(bytes_to_time({&model->graph}, {execution}, context.memory));
  const LatencyTable table = profile_runtime(
      *runtime, original_of(model->graph, true), std::bind_front(pieces_of, Methods()),
      runtime->runs_int8() && model.format() == Format::onnx, call.settings.cache, true, context);
  size_t points = 0;
  for (const auto& [key, grid] : table.grids) points += grid.ms.size();
  if (options.out == ProfileOptions().out && is_there(options.out) &&
      !is_table_like(options.out, table))
    set_aside(".", {options.out}, context.log);
  write_file(options.out, latency_table_text(table));
  return {
      fmt::format("Wrote {}: {} times of {} kinds of layer. Name it as a recipe's target.table.\n",
                  options.out.string(), points, table.grids.size()),
      latency_table_text(table)};
}

}  // namespace

Result profile(const ProfileOptions& options) { return run_once(profile_command, options); }

}  // namespace prune
