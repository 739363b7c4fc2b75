#include "prune/measure/losses.h"

#include <algorithm>
#include <cmath>

namespace prune {
namespace {

/// On the line through the aligned widths on either side, or through zero where there is one side.
double aligned_ms(const LayerTiming& layer) {
  const Experiment* wider = layer.experiment(experiment::kWider);
  if (wider == nullptr) return layer.ms().median;
  const Experiment* found = layer.experiment(experiment::kNarrower);
  const Experiment narrower = found != nullptr ? *found : Experiment{};
  const double share = static_cast<double>(layer.macs - narrower.macs) /
                       static_cast<double>(std::max<int64_t>(wider->macs - narrower.macs, 1));
  return std::lerp(narrower.ms.median, wider->ms.median, share);
}

double median_of(const LayerTiming& layer, const char* kind) {
  const Experiment* found = layer.experiment(kind);
  return found != nullptr ? found->ms.median : 0;
}

}  // namespace

Losses losses_of(const LayerTiming& layer, const NetworkTiming& timing) {
  Losses losses;
  const double ms = layer.ms().median;
  if (ms <= 0) return losses;
  double left = ms;
  const auto take = [&](double amount) {
    amount = std::clamp(amount, 0.0, left);
    left -= amount;
    return amount;
  };
  const auto take_share = [&](double after, double before) {
    return before > 0 ? take(left * (1 - after / before)) : 0;
  };

  if (const AlgorithmTiming* best = layer.fastest(Limit::obeyed)) {
    losses.algorithm = take(left - best->ms.median);
    losses.workspace = take(left - layer.fastest(Limit::lifted)->ms.median);
  }
  const Experiment* tiled = layer.experiment(experiment::kTiled);
  const double aligned =
      std::min({aligned_ms(layer), tiled != nullptr ? tiled->ms_for(layer.macs) : ms, ms});
  losses.padding = take_share(aligned, ms);

  // The other experiments ran the chosen algorithm at the layer's own widths.
  const double scale = left / ms;
  const double launch = median_of(layer, experiment::kLaunch);
  if (const Experiment* bare = layer.experiment(experiment::kBare))
    losses.fusion = take(scale * (ms - bare->ms.median));
  losses.launch = take(scale * launch);
  if (layer.experiment(experiment::kReading) != nullptr) {
    losses.reading = take(scale * (median_of(layer, experiment::kReading) - launch));
    losses.writing = take(scale * (median_of(layer, experiment::kWriting) - launch));
  } else if (layer.macs > 0 && timing.roofline.gflops > 0) {
    const int batch = timing.execution.batch;
    const int64_t bytes = layer.bytes(timing.execution);
    const Experiment* stream = layer.experiment(experiment::kStreaming);
    const double traffic_ms =
        stream != nullptr ? stream->ms.median - launch : timing.roofline.traffic_ms(bytes);
    const double excess = take(traffic_ms - timing.roofline.arithmetic_ms(layer.macs * batch));
    losses.writing =
        excess * static_cast<double>(batch * layer.output.size()) /
        static_cast<double>(batch * (layer.input.size() + layer.output.size()) + layer.parameters);
    losses.reading = excess - losses.writing;
  }

  // Less work can go at a better rate only if the whole leaves its last wave of tiles part empty.
  double whole_waves_ms = ms;
  for (const Experiment& shorter : layer.experiments) {
    if (shorter.kind == experiment::kShorter)
      whole_waves_ms = std::min(whole_waves_ms, shorter.ms_for(layer.macs));
  }
  losses.wave = take(scale * (ms - whole_waves_ms));

  double best_ms = ms;
  losses.full_batch = timing.execution.batch;
  for (const Experiment& larger : layer.experiments) {
    if (larger.kind != experiment::kBatch) continue;
    const double same_work_ms = larger.ms.median * timing.execution.batch / larger.batch;
    if (same_work_ms < 0.9 * best_ms) losses.full_batch = larger.batch;
    best_ms = std::min(best_ms, same_work_ms);
  }
  losses.batch = take(scale * (ms - best_ms) - losses.launch - losses.wave);

  if (const Experiment* square = layer.experiment(experiment::kSquareKernel)) {
    losses.thin_kernel = take(left - scale * ms / aligned * square->ms_for(layer.macs));
  }

  // If t = a·w + b·w² at a width w, then a·w = 2·t(w) − t(2w)/2. The launch and the traffic are
  // part of it.
  if (const Experiment* doubled = layer.experiment(experiment::kDoubled)) {
    losses.per_channel = take(scale * (2 * ms - doubled->ms.median / 2) - losses.launch -
                              losses.reading - losses.writing - losses.batch);
  }
  return losses;
}

}  // namespace prune
