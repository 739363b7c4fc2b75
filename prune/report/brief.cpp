#include "prune/report/brief.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "prune/compress/verdict.h"
#include "prune/evaluate/evaluate.h"
#include "prune/report/console.h"
#include "prune/report/tables.h"

namespace prune {
namespace {

const std::map<std::string, const char*> kCausesInWords{
    {cause::kAlgorithmChanged, "layers that run under a slower algorithm"},
    {cause::kWorkspaceLimit, "fast algorithms that need more workspace"},
    {cause::kChannelPadding, "widths that leave part of each vector or tile empty"},
    {cause::kMemoryBound, "layers that wait for memory"},
    {cause::kExtraLayers, "the extra layers that splitting makes"},
    {cause::kSmallBatch, "too little work at this batch"},
    {cause::kUnprunedShare, "layers that take more time than their MACs suggest"},
    {cause::kTensorCores, "widths that do not suit tensor cores"},
    {cause::kLostFusion, "operations that are no longer fused"},
    {cause::kTooNarrow, "layers too narrow to keep the processor busy"},
    {cause::kBetweenLayers, "passing values from one layer to the next"},
    {cause::kPartialWave, "a last wave of tiles that is mostly empty"},
    {cause::kLaunchBound, "launching kernels"},
    {cause::kFloatLayer, "layers that are left in floats"},
    {cause::kConversion, "converting between floats and int8"}};

std::string gain_text(const Run& run, const Verdict& verdict) {
  std::string text = verdict.speed == Speed::faster
                         ? fmt::format("{:.2f} times faster", run.timing->speed_up())
                         : "of unknown speed";
  if (!verdict.drop) return text;
  const std::string& measure = verdict.drop->name;
  return verdict.drop->value >= 0.05
             ? fmt::format("{}, and loses {:.1f} points of {}", text, verdict.drop->value, measure)
             : fmt::format("{}, with no loss of {} measured", text, measure);
}

}  // namespace

std::pair<std::string, Page::Tone> headline_of(const Run& run) {
  const Verdict verdict = verdict_of(run);
  if (verdict.damaged)
    return {"Do not use this model as it is: it answers too differently from the original.",
            Page::Tone::bad};
  if (verdict.is_no_faster())
    return {"Do not use this model for speed: it is no faster than the original.", Page::Tone::bad};
  if (verdict.next == Verdict::Next::deploy && !run.fell_short)
    return {fmt::format("Ready to try: the model is {}.", gain_text(run, verdict)),
            Page::Tone::good};
  return {fmt::format("Check before you use it: the model is {}.", gain_text(run, verdict)),
          Page::Tone::doubtful};
}

std::string methods_text(const Run& run) {
  std::string text = run.methods.empty() ? "" : "What was done:\n";
  const bool is_timed = run.target && run.target->target.counts_time();
  for (const auto& [method, factor, macs_factor, divergence, change] : run.methods) {
    const std::string gain = is_timed ? fmt::format(", for a predicted speed-up of {:.2f}", factor)
                             : macs_factor > 1
                                 ? fmt::format(", for {:.2f} times fewer MACs", macs_factor)
                                 : "";
    text += fmt::format("  {:<11}{}{}\n", method, printable(change), gain);
  }
  std::map<std::string, std::vector<std::string>> in_floats;  // By reason.
  for (const LayerOutcome& layer : run.layers) {
    if (!layer.float_because.empty())
      in_floats[layer.float_because].push_back(printable(layer.name));
  }
  for (const auto& [reason, names] : in_floats)
    text +=
        fmt::format("  {:<11}{}{}: {}\n", "in floats", names[0],
                    names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "", reason);
  return text;
}

std::string largest_losses_text(const std::vector<Finding>& findings) {
  constexpr size_t kMostLosses = 3;
  struct Loss {
    const Finding* worst;
    double ms = 0;
  };
  std::vector<Loss> losses;
  for (const Finding& finding : findings) {
    if (finding.ms <= 0 || !kCausesInWords.contains(finding.cause)) continue;
    auto loss =
        std::ranges::find(losses, finding.cause, [](const Loss& one) { return one.worst->cause; });
    if (loss == losses.end()) loss = losses.insert(loss, {&finding});
    loss->ms += finding.ms;
    if (finding.ms > loss->worst->ms) loss->worst = &finding;
  }
  std::ranges::stable_sort(losses, std::greater(), &Loss::ms);
  std::string text;
  for (const auto& [worst, ms] : std::span(losses).first(std::min(losses.size(), kMostLosses))) {
    const bool names_its_layer = worst->evidence.find(worst->layer) != std::string::npos;
    text += fmt::format("  {} ms go to {} ({}).\n      {}\n      What to do: {}\n",
                        milliseconds_text(ms), kCausesInWords.at(worst->cause), worst->cause,
                        printable((names_its_layer ? "" : worst->layer + ": ") + worst->evidence),
                        worst->advice);
  }
  return text;
}

std::string warnings_text(const Warnings& warnings) {
  constexpr size_t kMostWarnings = 5;
  std::string text;
  for (const std::string& warning :
       std::span(warnings).last(std::min(warnings.size(), kMostWarnings)))
    text += "Warning: " + printable(warning) + "\n";
  if (warnings.size() > kMostWarnings)
    text += fmt::format("The report has {} more warnings.\n", warnings.size() - kMostWarnings);
  return text;
}

}  // namespace prune
