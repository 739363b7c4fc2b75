#pragma once

#include <condition_variable>
#include <mutex>

#include "proto/data/image.h"

namespace prune {

/// A photograph takes far more memory while it is decoded than as a network's input. This makes the
/// threads that decode large ones take turns.
class DecodingGate {
 public:
  explicit DecodingGate(int64_t memory) : memory_(memory) {}

  /// Calls `decode` with what admits its image. Throws std::invalid_argument if that alone takes
  /// more than the memory. It is no InputError, since the memory must not decide which images are
  /// skipped.
  void pass(const std::function<std::string()>& name,
            const std::function<void(const Admit&)>& decode);
  /// An upper estimate of what is taken at once, by the largest image so far.
  int64_t most_bytes() const;

 private:
  int64_t shared_bytes() const { return memory_ / 8; }

  int64_t memory_;
  int64_t taken_ = 0;
  int64_t largest_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace prune
