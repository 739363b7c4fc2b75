#pragma once
// A layer is well placed on a GPU if cuDNN's heuristics give it an engine that fuses it, uses
// tensor cores and pads nothing. These are predictions from a profile: nothing is run.

#include "prune/methods/method.h"
#include "runtime/device.h"

namespace prune {

class GpuPlacement {
 public:
  /// It refers to the predictor.
  GpuPlacement(Original original, Device& predictor, Execution execution);

  /// The original's layers that `graph` has made into anything that is worse placed.
  std::vector<int> worse_placed(const Graph& graph) const;

  /// Removes the sizes that alone would place a layer worse. cuDNN minds how often 2 divides a
  /// size, so one size is asked for all that are alike in that.
  void remove_unsuited(std::vector<Dial>& dials, Log& log) const;
  /// Removes the sizes that together place a layer of `plan` worse. Says whether there were any.
  bool remove_culprits(Plan plan, std::vector<Dial>& dials) const;

 private:
  Algorithm first_choice(const Graph& graph, const Node& node) const;

  Original original_;  ///< Without weights, which would only be copied.
  Device& predictor_;
  Execution execution_;
};

}  // namespace prune
