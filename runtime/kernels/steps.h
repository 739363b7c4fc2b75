#pragma once

#include "runtime/graph/arena.h"
#include "runtime/kernels/kernel_device.h"

namespace prune::kernels {

/// One layout of one value or gradient. Several slots may name one buffer.
struct Slot {
  int buffer = -1;  ///< -1 for none: its view has no data.
  Shape shape;
  int layout = kChannelsFirst;
};

/// A list of work over one arena, in which buffers that are never alive together share memory.
class Steps {
 public:
  using Work = std::function<void(std::span<const View>)>;

  Steps(KernelDevice& device, int batch) : device_(device), batch_(batch) {}

  int size() const { return static_cast<int>(steps_.size()); }
  /// A new buffer, for the next step to write.
  Slot add_slot(const Shape& shape, int layout);
  /// `work` is given the slots' views.
  void add(std::vector<Slot> slots, Work work);
  /// Keeps a slot's contents from when they are written to the end, or through every run.
  void keep(const Slot& slot) { plan_.use(slot.buffer, ArenaPlan::kAlways - 1); }
  void keep_always(const Slot& slot) { plan_.use(slot.buffer, ArenaPlan::kAlways); }
  /// One of `slots`, which hold the same values, in this layout; a step copies it if need be.
  Slot in_layout(std::vector<Slot>& slots, int layout);

  /// Call once, after the last step is added.
  void allocate();
  View view(const Slot& slot) const;
  void run(int begin, int end) const;
  int64_t bytes() const { return bytes_; }

 private:
  struct Step {
    std::vector<Slot> slots;
    Work work;
    std::vector<View> views{};
  };

  View unbound(const Shape& shape, int layout) const {
    return View::of(nullptr, batch_, shape, layout);
  }

  KernelDevice& device_;
  int batch_;
  std::vector<Step> steps_;
  ArenaPlan plan_;
  Buffer arena_;
  int64_t bytes_ = 0;
};

}  // namespace prune::kernels
