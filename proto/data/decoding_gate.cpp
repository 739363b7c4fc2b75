#include "proto/data/decoding_gate.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "runtime/threads.h"

namespace prune {

void DecodingGate::pass(const std::function<std::string()>& name,
                        const std::function<void(const Admit&)>& decode) {
  // For each value: its byte, a float, and a second float while the image is turned or resized.
  constexpr int64_t kBytesPerValue = 10;
  int64_t own = 0;
  const auto leave = [&](const void*) {
    const std::scoped_lock lock(mutex_);
    taken_ -= own;
    freed_.notify_all();
  };
  const std::unique_ptr<const void, decltype(leave)> ticket(this, leave);
  decode([&](const Shape& shape) {
    const int64_t bytes = kBytesPerValue * shape.size();
    if (bytes > memory_)
      throw std::invalid_argument(fmt::format(
          "{}: an image of {}x{} pixels needs about {} MB to decode, and --memory leaves {} MB for "
          "that",
          name(), shape.w, shape.h, bytes / 1000000 + 1, std::max<int64_t>(memory_, 0) / 1000000));
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return taken_ == 0 || taken_ + bytes <= shared_bytes(); });
    taken_ += own = bytes;
    largest_ = std::max(largest_, bytes);
  });
}

int64_t DecodingGate::most_bytes() const {
  const std::scoped_lock lock(mutex_);
  return std::max(largest_, std::min(shared_bytes(), 2 * largest_ * pool_size()));
}

}  // namespace prune
