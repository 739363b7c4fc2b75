#include "prune/evaluate/confidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace prune {

Quality worst_of(std::vector<Quality> outputs) {
  // The damaged first, and then the least alike.
  const auto rank = [](const Quality& one) {
    return std::tuple{one.damage.empty(), !one.likeness, one.likeness.value_or(Estimate()).value};
  };
  Quality whole = std::ranges::min(outputs, {}, rank);
  if (outputs.size() > 1) {
    for (std::string* text : {&whole.damage, &whole.comparison}) {
      if (!text->empty()) *text = fmt::format("in the output '{}', {}", whole.output, *text);
    }
  }
  whole.divergence = 0;
  for (const Quality& own : outputs) {
    whole.divergence += own.divergence;
    for (const Measure& measure : kMeasures) {
      std::optional<double>& worst = whole.*measure.member;
      const std::optional<double>& figure = own.*measure.member;
      if (figure && (!worst || (*figure > *worst) == measure.lower_is_better)) worst = figure;
    }
    if (own.accuracy && (!whole.accuracy || (own.loss && own.loss->value > whole.loss->value)))
      std::tie(whole.labelled, whole.accuracy, whole.loss, whole.near_chance) =
          std::tie(own.labelled, own.accuracy, own.loss, own.near_chance);
    if (whole.blind_spot.empty()) whole.blind_spot = own.blind_spot;
  }
  whole.output.clear();
  whole.kind.clear();
  whole.outputs = std::move(outputs);
  return whole;
}

std::optional<Estimate> drop_of(const Quality& quality, bool by_labels) {
  if (by_labels && quality.loss) return quality.loss;
  if (!quality.likeness) return std::nullopt;
  const auto& [name, value, low, high] = *quality.likeness;
  return Estimate{name, 100 - value, 100 - high, 100 - std::max(low, 0.0)};
}

bool has_few_images(const Quality& quality) { return quality.images < 100; }

void warn_if_near_chance(const Quality& quality, Log& log) {
  constexpr int kFewestLabels = 20;
  if (quality.labelled >= kFewestLabels && !quality.near_chance.empty())
    log.alarm(quality.near_chance);
}

void warn_of_quality(const Quality& quality, const std::string& name, Log& log) {
  if (!quality.damage.empty())
    log.alarm(fmt::format("{} is badly damaged: {}", name, quality.damage));
  if (!quality.blind_spot.empty()) log.alarm(quality.blind_spot);
  if (has_few_images(quality) && (quality.accuracy || !quality.comparison.empty()))
    log.warn(
        fmt::format("accuracy was measured on only {} image{}, so it is a rough figure; give more, "
                    "or --test-data",
                    quality.images, quality.images == 1 ? "" : "s"));
}

}  // namespace prune
