#include "prune/compress/meter.h"

#include "prune/inputs/saving.h"
#include "prune/latency/command.h"
#include "prune/latency/profiler.h"
#include "prune/plan/mixture.h"
#include "runtime/error.h"

namespace prune {
namespace {

LatencyTable table_named_by(const Target& target, const Original& original, const PiecesOf& pieces,
                            bool with_int8) {
  LatencyTable table = read_latency_table(target.table);
  const auto require_same = [&](const char* key, const auto& recorded, const auto& asked) {
    if (asked != std::decay_t<decltype(asked)>() && asked != recorded)
      refuse("{}: it is for {} {}, and the target asks for {}", target.table.string(), key,
             recorded, asked);
  };
  require_same("batch", table.platform.batch, target.batch);
  if (target.runtime != "auto" && target.runtime != "command")
    require_same("runtime", table.platform.runtime, target.runtime);
  if (const auto missing = missing_kinds(table, original, pieces, with_int8 && table.conversion_ms);
      !missing.empty()) {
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

bool has_int8(const Job& job) {
  return job.outlines.may_quantise() || job.model->graph.is_quantised();
}

/// Whether only whole models are timed where they will run. TensorRT would build an engine for
/// each width of each layer.
bool borrows_table(const Job& job) {
  return job.target().runtime == "command" || job.provider().kind == Provider::tensorrt;
}

/// If the table is borrowed, the one that it comes from.
std::unique_ptr<Runtime> runtime_for(const Job& job, Device& device, Log& log) {
  // Only the processor's table has int8.
  if (job.provider().kind == Provider::cuda ||
      (job.provider().is_gpu() && !job.outlines.may_quantise()))
    return open_provider(device, job.execution, {Provider::cuda});
  std::string name = borrows_table(job) ? "command" : job.target().runtime;
  if (name.empty()) name = has_int8(job) ? "auto" : "native";
  if (name != "auto" && name != "command") return open_runtime(name, device, job.execution);
  try {
    if (job.model.format() == Format::onnx && !device.is_gpu())
      return open_onnx_runtime(device, job.execution);
  } catch (const InputError& error) {
    if (name == "auto")
      log.warn(fmt::format("time is measured in our own runtime, since {}", error.what()));
  }
  return open_native_runtime(device, job.execution);
}

/// The clock of a command or of a provider. Null if the target has neither.
std::unique_ptr<Clock> outer_clock(const Job& job, Context& context) {
  if (job.provider().is_gpu()) return open_provider(*context.device, job.execution, job.provider());
  if (job.target().runtime != "command") return nullptr;
  return open_command_clock(
      job.target(), job.execution.batch, job.original.given,
      [model = job.model](const Graph& graph, const Path& stem) {
        save_model(with_graph(model, graph), model.format(), stem);
        return stem.parent_path() / model_files(model.format(), stem.filename()).front();
      },
      context.log);
}

void measure_here(Meter& meter, const Job& job, const PiecesOf& pieces, const Path& cache,
                  Context& context) {
  const Target target = job.target();
  // A recipe for a GPU may be given a target of MACs on a machine that has none.
  const bool is_at_hand =
      target.runtime != "tensorrt" && (target.runtime != "cuda" || context.device->is_gpu());
  if (job.recipe.timing && !is_at_hand && !target.counts_time())
    context.log.warn(fmt::format(
        "time cannot be measured in the runtime '{}' here, so any figure is our own runtime's",
        target.runtime));
  const bool is_timed = (job.recipe.timing && is_at_hand) || target.counts_time();
  if (is_timed) meter.clock = outer_clock(job, context);
  std::shared_ptr<Runtime> runtime;
  if (is_timed && (!meter.clock || target.counts_time()))
    runtime = runtime_for(job, *context.device, context.log);
  if (!meter.clock) meter.clock = meter.runtime = runtime;
  if (meter.runtime &&
      (target.runtime == "auto" || (target.runtime.empty() && job.outlines.may_quantise())))
    context.log.note(
        fmt::format("Time is measured in the runtime '{}'.", runtime->platform().runtime));
  if (!job.recipe.target || !job.calibration) return;
  const bool with_int8 = job.outlines.may_quantise() && runtime && runtime->runs_int8();
  meter.prices =
      target.counts_time()
          ? latency_prices(job.original, profile_runtime(*runtime, job.original, pieces, with_int8,
                                                         cache, false, context))
      : target.kind == Target::Kind::macs ? mac_prices(job.original)
                                          : parameter_prices(job.original);
  // A cached table may have int8 times from another run.
  if (!with_int8) meter.prices.int8_cost = {};
}

double best_reachable(const Job& job, const Prices& prices) {
  Outline outline = job.outlines.given;
  for (const OutlineMethod* method : outline_methods()) {
    if (const auto own = job.outlines.choices.find(method->name());
        own != job.outlines.choices.end())
      method->take(method->cheapest(own->second, job.outlines.given, job.original, prices),
                   outline);
  }
  return *plan_in(outline, job.original, job.dials, prices, 0).expected_factor;
}

}  // namespace

Meter meter_for(const Job& job, const Path& cache, Context& context) {
  const Recipe& recipe = job.recipe;
  const Original& original = job.original;
  const Target target = job.target();
  const PiecesOf pieces = std::bind_front(pieces_of, recipe.methods);
  Meter meter;
  if (!target.table.empty()) {
    const LatencyTable table =
        table_named_by(target, original, pieces, job.outlines.may_quantise());
    meter.prices = latency_prices(original, table);
    if (recipe.timing) meter.clock = outer_clock(job, context);
    if (recipe.timing && !meter.clock)
      meter.clock = meter.runtime = runtime_behind(table, job.execution, *context.device);
    if (recipe.timing && !meter.clock)
      context.log.warn(
          "the latency table is from another machine or other settings, so the speed-up is its "
          "prediction and is not checked here");
  } else if (recipe.target || has_int8(job) || !target.runtime.empty()) {
    measure_here(meter, job, pieces, cache, context);
  }
  if (!recipe.target || !job.calibration) return meter;
  if (target.counts_time() && job.outlines.may_quantise() && !meter.prices.int8_cost) {
    const char* cause = target.table.empty()
                            ? "no runtime here has integer kernels: 'pip install onnxruntime'"
                            : "the latency table has no times in int8";
    if (!job.outlines.given.int8.empty()) refuse("{}: int8: {}", recipe.name, cause);
    context.log.note(fmt::format("No layer can be int8: {}.", cause));
  }
  if (target.kind == Target::Kind::macs && meter.prices.given == 0)
    refuse("{}: target.macs counts convolutions, and the model has none", recipe.name);
  meter.best_reachable = best_reachable(job, meter.prices);
  // The table says little of what another program can reach.
  if (target.kind != Target::Kind::max_drop && meter.best_reachable < target.value &&
      !(target.counts_time() && borrows_table(job))) {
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
