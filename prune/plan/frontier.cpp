#include "prune/plan/frontier.h"

#include <algorithm>

namespace prune {

Frontier::Frontier(int node, std::vector<const Dial*> dials, const CostModel& cost)
    : node_(node), dials_(std::move(dials)), cost_(cost), settings_(1) {
  for (const Dial* dial : dials_) {
    for (const Setting& setting : std::exchange(settings_, {})) {
      for (const Choice& choice : dial->choices) {
        settings_.push_back({setting.sizes, {}, setting.error + choice.error});
        settings_.back().sizes.push_back(choice.size);
      }
    }
  }
  std::ranges::stable_sort(settings_, {}, &Setting::error);
  std::map<Part, int> indices;
  for (Setting& setting : settings_) {
    std::vector<Part> parts(1);
    for (size_t k = 0; k < dials_.size(); ++k) dials_[k]->method->divide(parts, setting.sizes[k]);
    for (const Part& part : parts) {
      const auto [entry, is_new] = indices.emplace(part, parts_.size());
      if (is_new) parts_.push_back(part);
      setting.parts.push_back(entry->second);
    }
  }
  part_costs_.resize(parts_.size());
}

const std::vector<LayerOption>& Frontier::at(int inputs, int outputs) {
  std::vector<LayerOption>& frontier = known_[{inputs, outputs}];
  if (!frontier.empty()) return frontier;
  for (size_t k = 0; k < parts_.size(); ++k) {
    const auto& [piece, from, to] = parts_[k];
    // A part in the middle costs the same at any widths.
    if (from == 0 || to == 0 || known_.size() == 1)
      part_costs_[k] = cost_(node_, piece, from > 0 ? from : inputs, to > 0 ? to : outputs);
  }
  // The settings go by rising error, so each must be cheaper than all before it.
  for (int index = 0; index < std::ssize(settings_); ++index) {
    LayerOption option{index, 0, settings_[index].error};
    for (const int part : settings_[index].parts) option.cost += part_costs_[part];
    if (!frontier.empty() && option.cost >= frontier.back().cost) continue;
    if (!frontier.empty() && option.error == frontier.back().error) frontier.pop_back();
    frontier.push_back(option);
  }
  std::ranges::reverse(frontier);
  return frontier;
}

void Frontier::put_in(Plan& plan, const LayerOption& option) const {
  for (size_t k = 0; k < dials_.size(); ++k)
    dials_[k]->method->size_in(plan, node_) = settings_[option.setting].sizes[k];
}

}  // namespace prune
