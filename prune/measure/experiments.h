#pragma once
// A layer is timed again with one possible cause of slowness removed.

#include "prune/measure/bench.h"
#include "prune/measure/timing.h"

namespace prune {

/// Measures the device's limits, under the algorithm that `execution` names.
Roofline measure_roofline(Device& device, const Execution& execution);

/// The experiments on one layer, which `alone` holds with any ReLU that is fused into it.
class Experimenter {
 public:
  Experimenter(const Graph& alone, LayerTiming& layer, const NetworkTiming& timing, Device& device,
               Bench& bench)
      : alone_(alone), layer_(layer), timing_(timing), device_(device), bench_(bench) {}

  /// Puts those that apply on the bench, whose next run records them in the layer.
  void add_all();
  /// The same for output widths around the layer's own.
  void add_staircase();
  /// If the layer runs without tensor cores, asks the heuristic for wider widths that have them.
  void find_tensor_core_widths();

 private:
  void add_alignment();
  void add_traffic();
  void add_doubled();
  void add_batches();
  void add_denormals();
  void add_for_gpu();
  void add(const char* kind, const Graph& graph, const Execution& execution);
  /// The layer at other widths, with seeded weights.
  Graph twin(Shape input, int outputs, const Window& window) const;
  /// A width rounded down or up to a multiple. An image's few channels stay as they are.
  int rounded_inputs(int multiple, bool up) const;
  Execution under_chosen_algorithm() const;

  const Graph& alone_;
  LayerTiming& layer_;
  const NetworkTiming& timing_;
  Device& device_;
  Bench& bench_;
};

}  // namespace prune
