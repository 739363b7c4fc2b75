#pragma once

#include <vector>

namespace prune {

/// While it lives, Ctrl-C and the other signals that would end the process at once only set a flag,
/// so that there is time to clean up. They take effect when it is destroyed.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

  static bool has_one();

 private:
  std::vector<int> deferred_;
};

}  // namespace prune
