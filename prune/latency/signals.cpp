#include "prune/latency/signals.h"

#include <atomic>
#include <csignal>

namespace prune {
namespace {

std::atomic<int> waiting_signal = 0;

}  // namespace

DeferredSignals::DeferredSignals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    // A program that handles or ignores one has its own plans.
    if (action.sa_handler != SIG_DFL) continue;
    std::signal(number, [](int caught) { waiting_signal = caught; });
    deferred_.push_back(number);
  }
}

DeferredSignals::~DeferredSignals() {
  for (const int number : deferred_) std::signal(number, SIG_DFL);
  if (const int number = waiting_signal.exchange(0); number != 0) std::raise(number);
}

bool DeferredSignals::has_one() { return waiting_signal != 0; }

}  // namespace prune
