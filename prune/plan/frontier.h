#pragma once

#include <map>

#include "prune/methods/method.h"

namespace prune {

/// One setting of all a layer's dials.
struct LayerOption {
  int setting = 0;
  double cost = 0;
  double error = 0;
};

/// The settings of one layer's dials that no other beats in both cost and error.
class Frontier {
 public:
  /// It refers to the dials and to `cost`.
  Frontier(int node, std::vector<const Dial*> dials, const CostModel& cost);

  /// At these widths, by rising cost and falling error. Never empty.
  const std::vector<LayerOption>& at(int inputs, int outputs);
  void put_in(Plan& plan, const LayerOption& option) const;

 private:
  struct Setting {
    std::vector<int> sizes{};  ///< By dial.
    std::vector<int> parts{};  ///< Indices into parts_.
    double error = 0;
  };

  int node_;
  std::vector<const Dial*> dials_;
  const CostModel& cost_;
  std::vector<Setting> settings_;
  std::vector<Part> parts_;  ///< Each once: settings share most of them.
  std::vector<double> part_costs_;
  std::map<std::pair<int, int>, std::vector<LayerOption>> known_;
};

}  // namespace prune
