#pragma once

#include "prune/latency/profiler.h"
#include "prune/methods/method.h"

namespace prune::testing {

/// A runtime with no clock: widths fill blocks of 4, and each layer has a cost of starting.
class StaircaseRuntime final : public Runtime {
 public:
  explicit StaircaseRuntime(double start_ms) : start_ms_(start_ms) {}
  Platform platform() const override { return {{}, "staircase", std::to_string(start_ms_), 1}; }
  int channel_multiple() const override { return 4; }
  bool fuses_relu() const override { return true; }
  Prepared prepare(const Graph& graph, int) override {
    ++prepared;
    return {[ms = ms_of(graph)](int repeats) { return repeats * ms; }};
  }

  double ms_of(const Graph& graph) const {
    double ms = 0;
    for (const Node& node : graph.nodes) {
      if (!node.is<Convolution>()) continue;
      const auto blocks = [](int width) { return width <= 3 ? 1 : (width + 3) / 4; };
      const Shape& output = graph.shape(node.output());
      ms += start_ms_ + 1e-3 * static_cast<double>(output.area()) *
                            node.as<Convolution>()->window.taps() *
                            blocks(graph.shape(node.input()).c) * blocks(output.c);
    }
    return ms;
  }

  int prepared = 0;

 private:
  double start_ms_;
};

/// The text of its latency table for a network.
inline std::string table_of(Runtime& runtime, const Graph& graph, const Path& cache = {}) {
  Context context;
  return latency_table_text(profile_runtime(runtime, original_of(graph, true),
                                            std::bind_front(pieces_of, Methods()), false, cache,
                                            false, context));
}

}  // namespace prune::testing
