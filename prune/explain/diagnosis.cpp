#include "prune/explain/diagnosis.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "prune/context/numbers.h"

namespace prune {
namespace {

std::vector<std::string> differences(const NetworkTiming& a, const NetworkTiming& b) {
  const auto settings = [](const NetworkTiming& timing) {
    Platform platform = timing.platform;
    platform.batch = timing.execution.batch;
    if (!platform.execution) platform.execution = timing.execution;
    return labels_of(platform);
  };
  auto first = settings(a);
  auto second = settings(b);
  for (const auto& entry : second) first[entry.first];
  std::vector<std::string> found;
  for (const auto& [key, value] : first) {
    if (value != second[key])
      found.push_back(
          fmt::format("the two timings are unlike: {} is '{}' in one and '{}' in the other", key,
                      value, second[key]));
  }
  return found;
}

/// The advertised ratio counts only the convolutions' arithmetic, and weighs them all alike.
void account_for_unpruned(Diagnosis& diagnosis) {
  double noise_ms = 0;
  double promised = 0;
  double original = 0;
  double untouched = 0;
  std::vector<const PairAccount*> largest;
  for (const PairAccount& pair : diagnosis.pairs) {
    promised += pair.promised_ms;
    original += pair.original_ms;
    if (pair.promised_ms < 0.75 * pair.original_ms || pair.original_ms == 0) continue;
    untouched += pair.promised_ms;
    noise_ms = std::hypot(noise_ms, pair.noise_ms);
    largest.push_back(&pair);
  }
  const double ms = promised - original / diagnosis.promised_speed_up;
  if (ms <= std::max(noise_ms, 0.02 * diagnosis.measured_ms)) return;
  std::sort(largest.begin(), largest.end(), [](const PairAccount* a, const PairAccount* b) {
    return a->promised_ms > b->promised_ms;
  });
  std::vector<std::string> names;
  for (size_t k = 0; k < std::min<size_t>(4, largest.size()); ++k)
    names.push_back(largest[k]->name);
  std::string evidence = fmt::format(
      "If every layer kept its own promise, the whole would be {:.2f} times faster, not {:.2f}.",
      original / promised, diagnosis.promised_speed_up);
  if (untouched > 0)
    evidence += fmt::format(
        " Layers that were barely touched ({}) take {:.0f}% of the original's time, and cap any "
        "speed-up at {:.1f}.",
        fmt::join(names, ", "), 100 * untouched / original, original / untouched);
  diagnosis.findings.push_back({cause::kUnprunedShare, "", evidence,
                                "Target time, not MACs, and compress the layers that take it.", ms,
                                false, true});
}

/// What the whole takes beyond its layers, less the original's own on as much work.
void account_for_handing_over(const NetworkTiming& original, const NetworkTiming& compressed,
                              Diagnosis& diagnosis) {
  const Summary& before = original.layers_share;
  const Summary& after = compressed.layers_share;
  if (before.count == 0 || after.count == 0) return;
  const double own_ms = diagnosis.measured_ms * (1 - after.median);
  const double ms = own_ms - diagnosis.promised_ms() * std::max(1 - before.median, 0.0);
  const double noise_ms = std::hypot(diagnosis.measured_ms * after.half_width(),
                                     diagnosis.promised_ms() * before.half_width());
  if (ms <= noise_ms + 0.02 * diagnosis.measured_ms) return;
  diagnosis.findings.push_back(
      {cause::kBetweenLayers, "",
       fmt::format("The network takes {} ms more than its layers do when none reads what another "
                   "has just written.",
                   milliseconds_text(own_ms)),
       "Try fewer threads, or fewer splits: values move between cores and between layouts.", ms,
       true, true});
}

void total_causes(Diagnosis& diagnosis) {
  std::map<std::string, double> totals;
  double rest = diagnosis.measured_ms - diagnosis.promised_ms();
  for (const Finding& finding : diagnosis.findings) {
    if (finding.cause == cause::kUnexplained) continue;
    totals[finding.cause] += finding.ms;
    rest -= finding.ms;
  }
  diagnosis.causes.assign(totals.begin(), totals.end());
  std::sort(diagnosis.causes.begin(), diagnosis.causes.end(),
            [](const auto& a, const auto& b) { return a.second > b.second; });
  diagnosis.causes.emplace_back(cause::kUnexplained, rest);
  double in_layers = 0;
  for (const PairAccount& pair : diagnosis.pairs) in_layers += pair.rest_ms();
  if (rest <= std::max(diagnosis.noise_ms, 0.05 * diagnosis.measured_ms)) return;
  diagnosis.findings.push_back(
      {cause::kUnexplained, "",
       fmt::format("Layers timed alone leave {} ms, and the whole network differs from their sum "
                   "by {} more.",
                   milliseconds_text(in_layers), milliseconds_text(rest - in_layers)),
       "Time again on a quiet machine, with --pin.", rest});
}

}  // namespace

Diagnosis diagnose(const NetworkTiming& original, const NetworkTiming& compressed) {
  Diagnosis diagnosis;
  diagnosis.warnings = differences(original, compressed);
  if (original.costs.repeated_macs > 0 && compressed.costs.repeated_macs > 0)
    diagnosis.promised_speed_up = static_cast<double>(original.costs.repeated_macs) /
                                  static_cast<double>(compressed.costs.repeated_macs);
  for (const Pair& pair : pair_layers(original.layers, compressed.layers)) {
    const PairAccount& account =
        diagnosis.pairs.emplace_back(account_for(pair, original, compressed, diagnosis.findings));
    if (pair.parts.empty() || !compressed.layers[pair.parts[0]].is_convolution() ||
        account.measured_ms <= account.promised_ms)
      continue;
    diagnosis.convolutions.gap_ms += account.measured_ms - account.promised_ms;
    diagnosis.convolutions.explained_ms += account.explained_ms;
    diagnosis.convolutions.noise_ms += std::min(account.noise_ms, account.rest_ms());
  }
  if (compressed.predicted) return diagnosis;
  const Summary& before = original.forward.summary;
  const Summary& after = compressed.forward.summary;
  diagnosis.original_ms = before.median;
  diagnosis.measured_ms = after.median;
  diagnosis.noise_ms =
      std::hypot(after.half_width(), before.half_width() / diagnosis.promised_speed_up);
  account_for_unpruned(diagnosis);
  account_for_handing_over(original, compressed, diagnosis);
  total_causes(diagnosis);
  std::stable_sort(diagnosis.findings.begin(), diagnosis.findings.end(),
                   [](const Finding& a, const Finding& b) {
                     return std::pair(a.in_gap, a.ms) > std::pair(b.in_gap, b.ms);
                   });
  for (const auto& more : {conditions_of(compressed, "model"), conditions_of(original, "baseline"),
                           missing_instructions(compressed)}) {
    diagnosis.findings.insert(diagnosis.findings.end(), more.begin(), more.end());
  }
  return diagnosis;
}

}  // namespace prune
