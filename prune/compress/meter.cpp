#include "prune/compress/meter.h"

#include "prune/latency/profiler.h"
#include "prune/plan/mixture.h"
#include "runtime/error.h"

namespace prune {
namespace {

LatencyTable table_named_by(const Target& target, const Original& original,
                            const PiecesOf& pieces) {
  LatencyTable table = read_latency_table(target.table);
  const auto require_same = [&](const char* key, const auto& recorded, const auto& asked) {
    if (asked != std::decay_t<decltype(asked)>() && asked != recorded)
      refuse("{}: it is for {} {}, and the target asks for {}", target.table.string(), key,
             recorded, asked);
  };
  require_same("batch", table.platform.batch, target.batch);
  if (target.runtime != "auto") require_same("runtime", table.platform.runtime, target.runtime);
  if (const auto missing = missing_kinds(table, original, pieces); !missing.empty()) {
    refuse("{}: it has no times for layer '{}' ({}); run 'prune profile' on this model",
           target.table.string(), missing[0].graph->nodes[missing[0].node].name, missing[0].key);
  }
  return table;
}

/// Null if the table's times do not hold on this machine.
std::unique_ptr<Runtime> runtime_behind(const LatencyTable& table, Execution execution,
                                        Device& device) {
  execution.batch = table.platform.batch;
  try {
    auto runtime = open_runtime(table.platform.runtime, device, execution);
    return is_same_platform(table.platform, runtime->platform()) ? std::move(runtime) : nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
}

std::unique_ptr<Runtime> runtime_for(const Job& job, Device& device) {
  const std::string name = job.target().runtime;
  if (name == "auto" && job.model.format() == Format::onnx && !device.is_gpu()) {
    try {
      return open_onnx_runtime(device, job.execution);
    } catch (const InputError&) {
      return open_native_runtime(device, job.execution);
    }
  }
  return open_runtime(name.empty() || name == "auto" ? "native" : name, device, job.execution);
}

}  // namespace

Meter meter_for(const Job& job, const Path& cache, Context& context) {
  const Recipe& recipe = job.recipe;
  const Original& original = job.original;
  Meter meter;
  if (!recipe.target) return meter;
  const Target& target = *recipe.target;
  const PiecesOf pieces = std::bind_front(pieces_of, recipe.methods);
  if (!target.table.empty()) {
    const LatencyTable table = table_named_by(target, original, pieces);
    meter.prices = latency_prices(original, table);
    if (recipe.timing) meter.runtime = runtime_behind(table, job.execution, *context.device);
    if (recipe.timing && !meter.runtime)
      context.log.warn(
          "the latency table is from another machine or other settings, so the speed-up is its "
          "prediction and is not checked here");
  } else {
    if (recipe.timing || target.counts_time()) meter.runtime = runtime_for(job, *context.device);
    if (meter.runtime && target.runtime == "auto")
      context.log.note(
          fmt::format("Time is measured in the runtime '{}'.", meter.runtime->platform().runtime));
    meter.prices = target.counts_time()
                       ? latency_prices(original, profile_runtime(*meter.runtime, original, pieces,
                                                                  cache, false, context))
                   : target.kind == Target::Kind::macs ? mac_prices(original)
                                                       : parameter_prices(original);
  }
  if (target.kind == Target::Kind::macs && meter.prices.given == 0)
    refuse("{}: target.macs counts convolutions, and the model has none", recipe.name);
  meter.best_reachable =
      *plan_in(smallest(job.outlines), {}, original, job.dials, meter.prices, 0).expected_factor;
  if (target.kind != Target::Kind::max_drop && meter.best_reachable < target.value) {
    refuse(
        "{}: the target of {:g}x {} is unreachable: the best reachable is {:.2f}x with these "
        "methods, holds and round_to: {}",
        recipe.name, target.value,
        target.counts_time()                ? "faster"
        : target.kind == Target::Kind::macs ? "fewer MACs"
                                            : "fewer parameters",
        meter.best_reachable, recipe.round_to);
  }
  return meter;
}

}  // namespace prune
