#include "prune/report/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "prune/compress/recovery.h"
#include "prune/compress/verdict.h"
#include "prune/evaluate/estimates.h"
#include "prune/labels/metadata.h"
#include "prune/report/json.h"
#include "prune/report/tables.h"

namespace prune {
namespace {

std::string accuracy_text(const Run& run) {
  const Quality& quality = run.quality;
  std::vector<std::string> parts;
  if (const auto& loss = quality.loss; loss && run.original_quality.accuracy)
    parts.push_back(fmt::format("{} is {:.1f}% against {:.1f}%, a loss of {:.1f} points {}",
                                loss->name, quality.accuracy->value,
                                quality.accuracy->value + loss->value, loss->value,
                                interval_text(loss->low, loss->high, 1)));
  if (!quality.comparison.empty()) parts.push_back(quality.comparison);
  return fmt::format(
      "On {} {}{}{}, {}.", with_commas(quality.images), name_of(run.tested_on),
      run.check.runtime == "native" ? "" : fmt::format(" in the runtime '{}'", run.check.runtime),
      run.original_costs.layers_not_run > 0 ? ", and as far as the model can be run" : "",
      fmt::join(parts.empty() ? std::vector<std::string>{"nothing could be compared"} : parts,
                ", and "));
}

std::string target_text(const Verdict& verdict) {
  switch (verdict.target) {
    case Verdict::Target::none: return "";
    case Verdict::Target::met: return "The target is met.\n";
    case Verdict::Target::missed: return "The target is missed.\n";
    case Verdict::Target::within_noise:
      return "It falls short of the target, by less than the measurement's error.\n";
    case Verdict::Target::too_noisy: return "The target could not be checked.\n";
    case Verdict::Target::partly_counted:
      return "The target was applied only to the layers that can be run.\n";
    case Verdict::Target::predicted: break;
  }
  return fmt::format("The latency table predicts {:.2f}x faster, which was not checked.\n",
                     verdict.reached);
}

std::string metric_text(const Run& run) {
  if (!run.quality.metric) return "";
  return fmt::format("By your metric it scores {:.4g}, and the original {:.4g}.\n",
                     *run.quality.metric, *run.original_quality.metric);
}

std::string recovery_text(const Run& run, const Verdict& verdict) {
  constexpr double kWorthwhilePoints = 2;
  if (run.trained || !is_thinner(run) ||
      !(verdict.damaged || (verdict.drop && verdict.drop->value > kWorthwhilePoints)))
    return "";
  return fmt::format(
      "Training may win some of the loss back: add 'finetune: {{minutes: {:.0f}}}'.\n",
      std::ceil(3 * run.compress_seconds / 60));
}

std::string prediction_text(const Run& run) {
  if (!run.prediction) return "";
  const size_t count = run.prediction->worse_placed.size();
  return fmt::format(
      "For the {}, cuDNN predicts a worse engine than the original's for {} of its layers. This is "
      "a prediction: nothing ran on that GPU.\n",
      run.prediction->gpu, count == 0 ? "none" : std::to_string(count));
}

Json bound_json(const Bound& bound) {
  constexpr std::array kBases{"metric", "validation-images", "unfitted-images", "views"};
  return {{"allowed", bound.allowed},
          {"points", bound.points},
          {"margin", bound.margin},
          {"holds", bound.holds()},
          {"basis", kBases[static_cast<int>(bound.basis)]},
          {"images", bound.images}};
}

const char* next_text(Verdict::Next next) {
  switch (next) {
    case Verdict::Next::ask_less:
      return "do not deploy it. Check the preprocessing, then ask for less, give more images, or "
             "finetune";
    case Verdict::Next::time_again:
      return "time it when the machine is quiet, with 'prune explain'";
    case Verdict::Next::ask_for_time: return "target time and not MACs, as auto.yaml does";
    case Verdict::Next::run_again:
      return "run again when the machine is quiet, or ask for a little more";
    case Verdict::Next::test_more:
      return "measure it on more images of its real work, with 'prune test --baseline'";
    case Verdict::Next::test_whole: return "test and time the whole model in your own runtime";
    case Verdict::Next::time_it: return "time it, with 'prune explain'";
    case Verdict::Next::deploy: break;
  }
  return "try it in your own runtime. 'prune sweep' shows what other targets would cost";
}

}  // namespace

std::string speed_text(const Costs& original, const Costs& costs,
                       const std::optional<Timing>& timing) {
  std::string text =
      costs.layers_not_run > 0 ? "The part of the model that can be run " : "The model ";
  if (costs.repeated_macs > 0 && costs.repeated_macs != original.repeated_macs)
    text += fmt::format(
        "has {:.2f} times fewer {}MACs and ",
        static_cast<double>(original.repeated_macs) / static_cast<double>(costs.repeated_macs),
        original.repeated_macs == original.conv_macs ? "convolution " : "");
  const Speed speed = speed_of(timing);
  if (!timing) return text + "was not timed";
  if (speed == Speed::too_noisy)
    return text + "could not be timed: the machine was too noisy to tell how fast it runs";
  const std::string times = fmt::format("{} ms against {}", milliseconds_text(timing->ms),
                                        milliseconds_text(timing->original_ms));
  if (speed == Speed::slower)
    return text + fmt::format("runs {:.2f} times slower {}: {}", 1 / timing->speed_up(),
                              interval_text(1 / timing->high, 1 / timing->low, 2), times);
  const std::string interval = interval_text(timing->low, timing->high, 2);
  return text +
         (speed == Speed::faster
              ? fmt::format("runs {:.2f} times faster {}: {}", timing->speed_up(), interval, times)
              : fmt::format("is not measurably faster, at {:.2f} times the speed {}: {}",
                            timing->speed_up(), interval, times));
}

std::string verdict_text(const Run& run) {
  const Verdict verdict = verdict_of(run);
  std::string speed = speed_text(run.original_costs, run.costs(), run.timing);
  if (run.timing && run.timing->steady)
    speed +=
        fmt::format(", at batch {}{}", run.batch,
                    run.runtime.empty()        ? ""
                    : run.runtime == "command" ? " by your command"
                                               : fmt::format(" in the runtime '{}'", run.runtime));
  if (run.timing && run.timing->steady && !run.provider.empty())
    speed += fmt::format(" with the provider '{}'", run.provider);
  if (run.timing && run.timing->steady && !run.runtime_precision.empty())
    speed += fmt::format(", whose floats are {} here", run.runtime_precision);
  if (const Shape& was = run.plan.source.input_shape; run.model.input_shape() != was)
    speed += fmt::format(".\nIt takes an input of {}, where the original takes {}: {}",
                         to_string(run.model.input_shape()), to_string(was),
                         task_of(run.model->graph).empty()
                             ? "your own code must follow"
                             : "Ultralytics' loader follows, and any other code must");
  if (!run.plan.source.classes.empty())
    speed +=
        ".\nIt has only the classes that you chose, and holds only for images like those that you "
        "gave";
  return fmt::format("{}{}.\n{}\nIts file has {}, and the original's {}.\n{}Next: {}.",
                     verdict.damaged ? "The model is badly damaged.\n" : "", speed,
                     accuracy_text(run), bytes_text(run.file_bytes),
                     bytes_text(run.original_file_bytes),
                     metric_text(run) + (run.bound ? bound_text(*run.bound) + "\n" : "") +
                         target_text(verdict) + prediction_text(run) + recovery_text(run, verdict),
                     next_text(verdict.next));
}

Json verdict_json(const Run& run) {
  constexpr std::array kSpeeds{"untimed", "too-noisy", "slower", "same", "faster"};
  constexpr std::array kTargets{"none",           "met",      "missed", "within-noise", "too-noisy",
                                "partly-counted", "predicted"};
  const Verdict verdict = verdict_of(run);
  const Timing* timing = run.timing && run.timing->steady ? &*run.timing : nullptr;
  const auto& drop = verdict.drop;
  return {{"speed", kSpeeds[static_cast<int>(verdict.speed)]},
          {"speed_up", timing != nullptr ? Json(timing->speed_up()) : Json()},
          {"speed_up_interval", timing != nullptr ? Json{timing->low, timing->high} : Json()},
          {"images", run.quality.images},
          {"drop", drop ? Json(drop->value) : Json()},
          {"drop_interval", drop ? Json{drop->low, drop->high} : Json()},
          {"bound", run.bound ? bound_json(*run.bound) : Json()},
          {"damaged", verdict.damaged},
          {"file_bytes", run.file_bytes},
          {"target", kTargets[static_cast<int>(verdict.target)]},
          {"next", next_text(verdict.next)}};
}

}  // namespace prune
