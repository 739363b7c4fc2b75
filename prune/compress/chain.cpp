#include "prune/compress/chain.h"

#include "proto/onnx/writer.h"
#include "prune/check/check.h"
#include "prune/compress.h"
#include "prune/compress/build.h"
#include "prune/compress/checkpoints.h"
#include "prune/compress/illustrations.h"
#include "prune/compress/max_drop.h"
#include "prune/compress/recovery.h"
#include "prune/compress/timing_memory.h"
#include "prune/compress/verdict.h"
#include "prune/evaluate/answers.h"
#include "prune/explain/int8.h"
#include "prune/inputs/outputs.h"
#include "prune/measure/network_timer.h"
#include "prune/surgery/fold.h"
#include "prune/surgery/resize.h"
#include "runtime/cpu/processor.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"
#include "runtime/timing/timed_program.h"

namespace prune {
namespace {

TimingRequest report_timing(const Job& job) {
  return {.execution = job.execution, .experiments = true};
}

Meter meter_for(const Job& job, const Settings& settings, Context& context) {
  if (!job.calibration && job.finetuning) return {};
  return context.once([&] { return meter_for(job, settings.cache, context); });
}

/// Plans for several factors from one survey, unless an interrupted run has left the plans.
std::vector<Planned> plans_for(const std::vector<double>& factors, const Job& job,
                               const Meter& meter, Checkpoints& checkpoints, Context& context) {
  // Another timing may well differ by this much.
  constexpr double kSureMiss = 0.95;
  std::vector<Planned> all(factors.size());
  std::vector<Plan> plans = checkpoints.plans([&] {
    Search search(job, meter, checkpoints, context);
    std::vector<Plan> made;
    for (size_t i = 0; i < factors.size(); ++i) {
      made.push_back((all[i] = search.winner(factors[i])).plan);
      if (all[i].factor < kSureMiss * factors[i])
        context.log.alarm(fmt::format("no plan ran {:g}x faster; the best reached {:.2f}x",
                                      factors[i], all[i].factor));
    }
    if (all.size() == 1) search.add_slower(all[0]);
    return made;
  });
  for (size_t i = 0; i < factors.size(); ++i) all[i].plan = std::move(plans[i]);
  return all;
}

Run run_of(Planned& planned, const Job& job, const Meter& meter, Context& context) {
  Run run = run_with(planned.plan, std::move(*planned.rebuilt), job, meter, context);
  run.plan.effort = planned.effort.value_or(run.plan.effort);
  run.bound = planned.bound;
  for (LayerOutcome& layer : run.layers) {
    if (!planned.sensitivities.empty()) layer.sensitivity = planned.sensitivities[layer.node];
  }
  return run;
}

Planned chosen(const Job& job, const Meter& meter, const Settings& settings, Context& context) {
  const std::vector<double> values{job.target().value};
  Checkpoints checkpoints(job, values, settings, context);
  Planned planned = std::move(plans_for(values, job, meter, checkpoints, context).front());
  if (!planned.rebuilt) planned.rebuilt = built(job, planned.plan, checkpoints);
  return planned;
}

/// The other networks that none beats in both speed and divergence, from the slowest.
std::vector<FrontierPoint> frontier_of(Planned& planned, const Job& job, const Meter& meter,
                                       const Context& context) {
  std::ranges::stable_sort(planned.others, std::greater(), &Finisher::factor);
  std::vector<FrontierPoint> points;
  double least = INFINITY;
  for (Finisher& other : planned.others) {
    if (other.factor <= planned.factor) least = std::min(least, planned.divergence);
    if (other.divergence >= least || points.size() == kMostFrontierPoints) continue;
    least = other.divergence;
    Run run = run_with(other.plan, std::move(other.rebuilt), job, meter, context);
    run.plan.effort = other.effort;
    run.plan.finetune.reset();
    points.insert(points.begin(), {description_of(other.plan, job.original), run.model, run.plan});
  }
  return points;
}

/// They are only shown: the choice was made without the test images.
void measure_frontier(Run& run, const Job& job, const Meter& meter, Context& context) {
  if (run.frontier.empty()) return;
  std::vector<const Graph*> networks;
  networks.reserve(run.frontier.size());
  for (const FrontierPoint& point : run.frontier) networks.push_back(&point.model->graph);
  const std::vector<Quality> qualities = qualities_of(networks, job, job.test, context);
  for (size_t i = 0; i < networks.size(); ++i) {
    run.frontier[i].quality = qualities[i + 1];
    if (!run.timing) continue;
    run.frontier[i].timing = run.runtime.empty()
                                 ? open_native_runtime(*context.device, job.execution)
                                       ->time_both(job.original.graph, *networks[i])
                                 : meter.clock->time_both(job.original.given, *networks[i]);
  }
}

/// In the target's runtime, against the model as it was given. Our own only simulates int8.
void time_for_target(Run& run, const Job& job, const Meter& meter, Log& log) {
  if (!job.recipe.timing || !meter.clock) return;
  if (run.model->graph.is_quantised() && meter.runtime && !meter.runtime->runs_int8())
    return log.warn(
        "the model was not timed, since no runtime here has integer kernels: 'pip install "
        "onnxruntime'");
  run.timing = meter.clock->time_both(job.original.given, run.model->graph);
  if (run.target) run.target->timing = run.timing;
  run.runtime = meter.clock->platform().runtime;
  run.runtime_precision = meter.clock->platform().runtime_precision;
  run.provider = meter.clock->platform().provider;
  if (!run.provider.empty() &&
      !takes_every_node(job.provider(), onnx::rewritten_model(run.model->graph)))
    log.warn(fmt::format(
        "the provider '{}' leaves some nodes to the processor, and the times include those",
        run.provider));
  run.batch = meter.clock->platform().batch;
}

/// int8 that is written for other hardware has weights of 8 bits, whose sums may overflow here.
OrtProvider checking_provider(const Job& job) {
  OrtProvider provider = job.provider();
  const Processor processor = job.recipe.deployment.processor;
  provider.sums_exactly = job.outlines.may_quantise() && !cpu::has_byte_dot_product() &&
                          (processor == Processor::vnni || processor == Processor::arm64 ||
                           job.outlines.given.placement == Placement::tensorrt);
  return provider;
}

/// Checks the run's file, and gives the run its quality. Returns why it failed, or nothing.
std::string fault_in_file(Run& run, const Job& job, std::optional<Checker>& checker,
                          Context& context) {
  return context.agreed([&]() -> std::string {
    if (!checker)
      checker.emplace(job.baseline, job.target().runtime, checking_provider(job), context);
    try {
      const Checked checked = checker->check(run.model, run.unrounded ? &*run.unrounded : nullptr,
                                             *job.test.source, job.test.images);
      std::tie(run.check, run.original_quality, run.quality) =
          std::tie(checked.check, checked.original_quality, checked.quality);
      run.file_bytes = file_bytes_of(run.model);
      return "";
    } catch (const FailedCheck& failure) {
      return failure.what();
    }
  });
}

[[noreturn]] void give_up(const std::string& fault) {
  throw std::runtime_error(
      fmt::format("no model is written, since its file failed the check: {}. This is a fault of "
                  "prune's, and other "
                  "methods may avoid it",
                  fault));
}

/// The run of the best plan whose file passes. Those that it beat stay in `planned`.
Run first_to_pass(Planned& planned, const Job& job, const Meter& meter,
                  std::optional<Checker>& checker, Context& context) {
  while (true) {
    Run run = run_of(planned, job, meter, context);
    const std::string fault = fault_in_file(run, job, checker, context);
    if (fault.empty()) return run;
    const auto next = std::ranges::find_if(planned.others, [&](const Finisher& other) {
      return job.target().kind == Target::Kind::max_drop
                 ? other.divergence <= job.target().value
                 : other.effort == job.recipe.effort &&
                       other.factor >= std::min(planned.factor, job.target().value);
    });
    if (next == planned.others.end()) throw FailedCheck(fault);
    Finisher taken = std::move(*next);
    planned.others.erase(next);
    context.log.warn(
        fmt::format("the best plan's file failed the check, so the next best is taken ({}): {}",
                    description_of(taken.plan, job.original), fault));
    planned = {std::move(taken.plan), std::move(taken.rebuilt),  taken.factor,
               taken.divergence,      std::move(planned.others), {},
               taken.effort};
  }
}

/// Gives `keep` a model that a search may yet better. Returns whether its file passed the check.
bool keep_so_far(Planned planned, const Job& job, const Meter& meter, const RunTaker& keep,
                 std::optional<Checker>& checker, Context& context) {
  Run run = run_of(planned, job, meter, context);
  if (const std::string fault = fault_in_file(run, job, checker, context); !fault.empty()) {
    context.log.warn("a model is passed over, since its file failed the check: " + fault);
    return false;
  }
  run.plan.finetune.reset();
  if (keep) context.once([&] { keep(run); });
  return true;
}

Run compressed(const Job& job, const Meter& meter, const Settings& settings, const RunTaker& keep,
               std::optional<Checker>& checker, Context& context) {
  const auto keep_best = [&](const Planned& best) {
    return keep_so_far(best, job, meter, keep, checker, context);
  };
  try {
    Planned planned = job.target().kind == Target::Kind::max_drop
                          ? fastest_within_drop(job, meter, settings, context, keep_best)
                          : chosen(job, meter, settings, context);
    Run run = first_to_pass(planned, job, meter, checker, context);
    run.frontier = frontier_of(planned, job, meter, context);
    return run;
  } catch (const FailedCheck& failure) {
    if (job.outlines.choices.empty()) give_up(failure.what());
    context.log.warn(fmt::format(
        "the file failed the check, so the model is planned again with only thinner layers: {}",
        failure.what()));
  }
  Job plain = job;
  plain.outlines = {.given = job.outlines.given, .fixes_size = job.outlines.fixes_size};
  return compressed(plain, meter, {}, keep, checker, context);
}

/// `unfinetuned` is the network that the plan gave.
void assess(Run& run, const Graph& unfinetuned, const Job& job, Context& context) {
  const Graph& original = job.original.graph;
  if (run.target) {
    const Quality held_out =
        job.test.origin == TestSet::Origin::calibration
            ? run.quality
            : qualities_of({&unfinetuned}, job,
                           {TestSet::Origin::calibration, job.images, job.calibration->held_out},
                           context)
                  .back();
    const bool has_other_anchors = answers_of(original).any(&Traits::has_anchors) &&
                                   unfinetuned.fed_shape() != original.fed_shape();
    run.target->held_out_divergence = has_other_anchors
                                          ? 1 - held_out.detection_agreement.value_or(100) / 100
                                          : held_out.divergence;
    share_out(*run.target->held_out_divergence, run.methods);
  }
  run.original_quality.metric = job.original_metric;
  run.quality.metric = metric_of(run.model->graph, job, context);
  run.illustrations = illustrations_of(run.model->graph, run.quality, job, *context.device);
}

void time_and_explain(Run& run, const Job& job, const Meter& meter, Context& context) {
  const bool is_quantised = run.model->graph.is_quantised();
  if (job.target().counts_time() || !job.target().runtime.empty() || is_quantised)
    time_for_target(run, job, meter, context.log);
  if (is_quantised && run.timing && meter.runtime)
    run.int8_findings = int8_findings(*meter.runtime, run.model->graph);
  // Timing every layer takes longer than a budget of minutes can spare.
  if (!job.recipe.timing || is_quantised || (job.target().minutes > 0 && run.timing)) return;
  run.timings =
      time_networks({&job.original.graph, &run.model->graph}, report_timing(job), context);
  if (!run.timing) run.timing = timing_of(run.timings[0].forward, run.timings[1].forward);
}

/// Nothing that goes wrong in `work` may cost the model.
void try_to_time(const std::function<void()>& work, Log& log) {
  try {
    work();
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    log.alarm(fmt::format("the model is made, but timing it failed: {}", error.what()));
  }
}

}  // namespace

Run run_job(const Job& job, const Settings& settings, Context& context, const RunTaker& keep) {
  if (job.recipe.timing)
    context.require_memory(bytes_to_time({&job.original.graph, &job.model->graph},
                                         report_timing(job), context.memory));
  const Meter meter = meter_for(job, settings, context);
  std::optional<Checker> checker;
  const auto require_pass = [&](Run& tried) {
    if (const std::string fault = fault_in_file(tried, job, checker, context); !fault.empty())
      give_up(fault);
  };

  Run run = job.calibration ? compressed(job, meter, settings, keep, checker, context)
                            : run_with(job.finetuning ? folded(job.model->graph) : job.model->graph,
                                       job, context);
  if (!job.calibration) require_pass(run);
  const Model unfinetuned = run.model;
  if (job.finetuning) {
    run.before_finetuning = run.quality;
    checker.reset();
    recover(run, job, settings, context);
    run.bound.reset();
    require_pass(run);
  }
  checker.reset();
  if (job.recipe.bound && context.agreed([&] { return !run.bound; })) {
    const BoundJudge judge(job, context);
    context.once([&] { run.bound = judge.of(run.model->graph); });
  }
  context.once([&] {
    assess(run, unfinetuned->graph, job, context);
    if (keep) keep(run);
    try_to_time(
        [&] {
          time_and_explain(run, job, meter, context);
          measure_frontier(run, job, meter, context);
        },
        context.log);
    warn_of(run, "the new model", context.log);
  });
  context.log.stop_if_cancelled();
  run.warnings = context.log.warnings();
  run.fell_short = context.log.has_alarms() || verdict_of(run).rejects();
  return run;
}

DryRun dry_run(const Job& job, const Settings& settings, Context& context) {
  if (!job.calibration) refuse("--dry-run shows a plan, and with --baseline there is none");
  if (job.target().kind == Target::Kind::max_drop)
    refuse("--dry-run cannot plan for max_drop, which builds models to find its plan");
  const Meter meter = meter_for(job, settings, context);
  Checkpoints none(job, {}, {}, context);
  const Plan plan = Search(job, meter, none, context).favourite(job.target().value);
  DryRun run{run_with(plan, unfitted(skeleton(job.original, plan), job.original.graph), job, meter,
                      context),
             {},
             job.memory.most()};
  context.once([&] {
    const Graph& graph = run.model->graph;
    run.file_bytes = file_bytes_of(run.model);
    run.model_memory =
        TimedProgram(*context.device, runnable_part(graph), job.execution).program().memory();
    if (job.recipe.timing && !meter.clock && !graph.is_quantised())
      run.timing =
          open_native_runtime(*context.device, job.execution)->time_both(job.original.given, graph);
    time_for_target(run, job, meter, context.log);
  });
  return run;
}

void run_each(const std::vector<double>& values, const Job& job, const Settings& settings,
              Context& context, const RunTaker& keep, const RunTaker& take) {
  const Meter meter = meter_for(job, settings, context);
  Checkpoints checkpoints(job, values, settings, context);
  std::vector<Planned> plans = plans_for(values, job, meter, checkpoints, context);
  for (size_t i = 0; i < values.size(); ++i) {
    Planned planned = std::move(plans[i]);
    if (!planned.rebuilt) planned.rebuilt = built(job, planned.plan, checkpoints);
    std::optional<Checker> checker;
    std::optional<Run> run;
    try {
      run = first_to_pass(planned, job, meter, checker, context);
    } catch (const FailedCheck& failure) {
      give_up(failure.what());
    }
    checker.reset();
    run->target->target.value = values[i];
    context.once([&] {
      keep(*run);
      try_to_time([&] { time_for_target(*run, job, meter, context.log); }, context.log);
      warn_of(*run, fmt::format("the model for {:g}x", values[i]), context.log);
      take(*run);
    });
  }
}

Outcome compress(const Model& model, const Images& images, const Recipe& recipe,
                 const Settings& settings) {
  if (const Shape& shape = recipe.source.input_shape; shape.known() && shape != model.input_shape())
    refuse("{}: its input_shape is {}, and the model was loaded at {}", recipe.name,
           to_string(shape), to_string(model.input_shape()));
  Context context(settings);
  context.plan_for(recipe.gpu_profile);
  context.log.warn_all(model->warnings);
  const Model known = with_outputs(*model, recipe.source);
  if (!known->recognised.empty()) context.log.note(known->recognised);
  const Job job =
      job_of(known, std::nullopt, {images, settings.test_images, settings.validation_images},
             recipe, deployed_execution(context.planned_device(), 1), context);
  return run_job(job, settings, context);
}

}  // namespace prune
