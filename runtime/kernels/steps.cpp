#include "runtime/kernels/steps.h"

namespace prune::kernels {

Slot Steps::add_slot(const Shape& shape, int layout) {
  return {plan_.add(4 * unbound(shape, layout).floats(), size()), shape, layout};
}

void Steps::add(std::vector<Slot> slots, Work work) {
  for (const Slot& slot : slots) {
    if (slot.buffer >= 0) plan_.use(slot.buffer, size());
  }
  steps_.push_back({std::move(slots), std::move(work)});
}

Slot Steps::in_layout(std::vector<Slot>& slots, int layout) {
  for (const Slot& slot : slots) {
    if (unbound(slot.shape, slot.layout).has_order_of(unbound(slot.shape, layout)))
      return {slot.buffer, slot.shape, layout};
  }
  const Slot copy = add_slot(slots.front().shape, layout);
  add({copy, slots.front()},
      [&device = device_](std::span<const View> views) { device.copy(views[0], views[1]); });
  return slots.emplace_back(copy);
}

void Steps::allocate() {
  bytes_ = plan_.place();
  arena_ = device_.allocate(bytes_ / 4);
  for (Step& step : steps_) {
    for (const Slot& slot : step.slots) step.views.push_back(view(slot));
  }
}

View Steps::view(const Slot& slot) const {
  if (slot.buffer < 0) return {};
  return View::of(arena_.get() + plan_.offset(slot.buffer) / 4, batch_, slot.shape, slot.layout);
}

void Steps::run(int begin, int end) const {
  for (int index = begin; index < end; ++index) steps_[index].work(steps_[index].views);
}

}  // namespace prune::kernels
