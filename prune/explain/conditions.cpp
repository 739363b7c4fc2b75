#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "prune/context/numbers.h"
#include "prune/explain/diagnosis.h"

namespace prune {
namespace {

/// `caffe time` is most often run for about this many iterations.
constexpr int kShortRun = 10;

void find_warm_up(const Measurement& forward, const std::string& model,
                  std::vector<Finding>& findings) {
  const double inflation = (forward.first_call_ms - forward.summary.median) / kShortRun;
  if (inflation < std::max(0.2 * forward.summary.median, 0.1)) return;
  findings.push_back({cause::kWarmUp, "",
                      fmt::format("The {}'s first call takes {} ms against a median of {}, which "
                                  "adds {:.0f}% to the mean of {} iterations.",
                                  model, milliseconds_text(forward.first_call_ms),
                                  milliseconds_text(forward.summary.median),
                                  100 * inflation / forward.summary.median, kShortRun),
                      "Leave the first iterations out, and compare medians.", inflation, true});
}

std::string period_text(const std::vector<int>& outliers, const Measurement& forward) {
  std::vector<double> gaps;
  for (size_t k = 1; k < outliers.size(); ++k) gaps.push_back(outliers[k] - outliers[k - 1]);
  const Summary gap = summarise(gaps);
  if (gap.median < 2 || gap.q3 - gap.q1 > 0.2 * gap.median) return "They have no steady period";
  std::string text = fmt::format("They come every {:.0f} iterations", gap.median);
  if (forward.events.size() == forward.samples_ms.size()) {
    text += fmt::format(" ({} ms)", milliseconds_text(1e3 *
                                                      (forward.events[outliers.back()].seconds -
                                                       forward.events[outliers.front()].seconds) /
                                                      static_cast<double>(gaps.size())));
  }
  return text;
}

/// The events that most outliers have, and far fewer of the other iterations.
std::vector<std::string> coincidences(const std::vector<int>& outliers,
                                      const Measurement& forward) {
  std::vector<std::string> found;
  if (forward.events.size() != forward.samples_ms.size()) return found;
  for (const auto& [name, member] : {std::pair{"migration", &SampleEvents::migrated},
                                     {"preemption", &SampleEvents::preempted},
                                     {"throttling", &SampleEvents::throttled}}) {
    double among_outliers = 0;
    double among_others = 0;
    for (int i = 0; i < std::ssize(forward.events); ++i)
      (contains(outliers, i) ? among_outliers : among_others) += forward.events[i].*member ? 1 : 0;
    const double share = among_outliers / static_cast<double>(outliers.size());
    if (share >= 0.5 &&
        share > 2 * among_others / static_cast<double>(forward.events.size() - outliers.size()))
      found.emplace_back(name);
  }
  return found;
}

void find_jitter(const Measurement& forward, const std::string& model,
                 std::vector<Finding>& findings) {
  const Summary& ms = forward.summary;
  const double threshold = ms.median + std::max(3 * (ms.q3 - ms.q1), 0.5 * ms.median);
  std::vector<int> outliers;
  double lost = 0;
  for (int i = 0; i < std::ssize(forward.samples_ms); ++i) {
    if (forward.samples_ms[i] <= threshold) continue;
    outliers.push_back(i);
    lost += (forward.samples_ms[i] - ms.median) / static_cast<double>(forward.samples_ms.size());
  }
  if (outliers.size() < 3 || lost < 0.03 * ms.median) return;
  const std::vector<std::string> events = coincidences(outliers, forward);
  findings.push_back(
      {cause::kJitter, "",
       fmt::format("{} of the {}'s {} iterations take over {} ms, against a median of {}. {}, and "
                   "coincide with {}.",
                   outliers.size(), model, forward.samples_ms.size(), milliseconds_text(threshold),
                   milliseconds_text(ms.median), period_text(outliers, forward),
                   events.empty() ? "no migration, preemption or throttling"
                                  : fmt::format("{}", fmt::join(events, " and "))),
       contains(events, "throttling") ? "Use no more threads than the processor quota allows."
                                      : "Stop other work, and pin the threads with --pin.",
       lost});
}

void find_gpu_conditions(const GpuConditions& gpu, const std::string& model,
                         std::vector<Finding>& findings) {
  if (!gpu.throttled_by.empty())
    findings.push_back(
        {cause::kGpuThrottled, "",
         fmt::format("While the {} was timed, {} held the GPU at {} of {} MHz.", model,
                     fmt::join(gpu.throttled_by, " and "), gpu.clock_mhz, gpu.most_clock_mhz),
         "Let it cool, or lock its clocks with nvidia-smi, and time again."});
  if (gpu.other_processes > 0)
    findings.push_back({cause::kGpuShared, "",
                        fmt::format("While the {} was timed, {} other processes used the GPU.",
                                    model, gpu.other_processes),
                        "Time again when the GPU is free."});
}

int width_of(const std::string& instructions) {
  const std::vector<std::string> ascending{"sse", "avx", "avx2", "avx512"};
  const auto found = std::find(ascending.begin(), ascending.end(), instructions);
  return found == ascending.end() ? -1 : static_cast<int>(found - ascending.begin());
}

}  // namespace

std::vector<Finding> conditions_of(const NetworkTiming& timing, const std::string& model) {
  std::vector<Finding> findings;
  if (timing.predicted) return findings;
  const double ms = timing.forward.summary.median;
  if (timing.input_wait_ms.low > 0.1 * ms) {
    findings.push_back(
        {cause::kInputBound, "",
         fmt::format("Fed from the data, the {} waits {} ms for each batch and computes for {}. "
                     "`caffe time` counts that wait as forward time.",
                     model, milliseconds_text(timing.input_wait_ms.median), milliseconds_text(ms)),
         "Time with an Input layer. Store images decoded and resized, or decode them on more "
         "threads.",
         timing.input_wait_ms.median, true});
  }
  if (timing.conditions) find_gpu_conditions(*timing.conditions, model, findings);
  find_warm_up(timing.forward, model, findings);
  find_jitter(timing.forward, model, findings);
  for (const LayerTiming& layer : timing.layers) {
    if (layer.copy_ms > 0) {
      findings.push_back({cause::kCpuFallback, layer.name,
                          fmt::format("The {}'s {} layer has no GPU kernel here. Copying its "
                                      "inputs to the CPU alone takes {} ms.",
                                      model, layer.type, milliseconds_text(layer.copy_ms)),
                          "Check that your runtime runs it on the GPU.", layer.copy_ms});
    }
    const Experiment* kept = layer.experiment(experiment::kDenormals);
    if (kept != nullptr && kept->ms.low > 1.15 * layer.ms().high) {
      findings.push_back(
          {cause::kDenormals, layer.name,
           fmt::format("The {}'s layer has tiny weights. It takes {} ms where denormals are kept, "
                       "as in Caffe, and {} where they are flushed.",
                       model, milliseconds_text(kept->ms.median),
                       milliseconds_text(layer.ms().median)),
           "Set flush-to-zero in your runtime, or set those weights to zero.",
           kept->ms.median - layer.ms().median, true});
    }
  }
  return findings;
}

std::vector<Finding> missing_instructions(const NetworkTiming& timing) {
  std::vector<Finding> findings;
  const DeviceDescription& device = timing.platform.device;
  const std::string& available = device.vector_instructions;
  const Roofline& roofline = timing.roofline;
  const auto check = [&](const char* library, const std::string& used, const char* algorithm,
                         double gflops, const char* advice) {
    const bool runs =
        std::any_of(timing.layers.begin(), timing.layers.end(),
                    [&](const LayerTiming& layer) { return layer.chosen == algorithm; });
    if (!runs || width_of(used) < 0 || width_of(used) >= width_of(available)) return;
    findings.push_back(
        {cause::kMissingSimd, "",
         fmt::format(
             "{} uses {} on a processor that has {}.{}", library, used, available,
             gflops > 0
                 ? fmt::format(" On a large layer, gemm reaches {:.0f} GFLOP/s and direct {:.0f}.",
                               roofline.gemm_gflops, roofline.direct_gflops)
                 : ""),
         advice});
  };
  check("oneDNN", device.onednn_instructions, "direct", roofline.direct_gflops,
        "Unset DNNL_MAX_CPU_ISA, or use a newer oneDNN.");
  check("OpenBLAS", device.openblas_instructions, "gemm", roofline.gemm_gflops,
        "Use a newer OpenBLAS, or name the processor in OPENBLAS_CORETYPE.");
  return findings;
}

}  // namespace prune
