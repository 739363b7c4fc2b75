#include "prune/survey/layer_sensitivity.h"

#include <algorithm>

namespace prune {

std::vector<LayerSensitivity> layer_sensitivities(const std::vector<Dial>& dials, Plan plan,
                                                  const Original& original) {
  std::vector<LayerSensitivity> layers(original.graph.nodes.size());
  for (const Dial& dial : dials) {
    if (dial.choices.size() == 1) continue;
    const auto error_near = [&](int size) {
      return std::ranges::min(dial.choices, {},
                              [&](const Choice& choice) { return std::abs(choice.size - size); })
          .error;
    };
    const bool is_width = dial.method->scope() == Method::Scope::group;
    const ChannelGroup* group = is_width ? &original.groups.groups[dial.place] : nullptr;
    LayerSensitivity& layer = layers[is_width ? group->producers.front() : dial.place];
    layer.planned += error_near(dial.method->size_in(plan, dial.place));
    if (is_width) layer.halved = layer.halved.value_or(0) + error_near(group->width / 2);
  }
  return layers;
}

}  // namespace prune
