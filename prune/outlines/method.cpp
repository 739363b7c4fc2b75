#include "prune/outlines/method.h"

namespace prune {

std::vector<const OutlineMethod*> outline_methods() {
  return {&resolution_method(), &depth_method(), &tokens_method(), &int8_method()};
}

Ladder OutlineMethod::ladder_at(const Outline& given) const {
  return {name(), std::bind_front(&OutlineMethod::take, this), follows_layers(), {{given}}};
}

Outlines outlines_of(const Rules& rules, const ImageSource& images, Log& log) {
  Outlines outlines;
  for (const OutlineMethod* method : outline_methods()) {
    if (auto choices = method->choices(outlines, rules, images, log); !choices.empty())
      outlines.choices[method->name()] = std::move(choices);
  }
  return outlines;
}

}  // namespace prune
