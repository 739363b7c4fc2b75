#pragma once

#include <map>

namespace prune {

/// What a dial's error in its own layers does to the answers, from probes at a few sizes.
///
/// One factor does not do for a whole curve. The first channels to go may be dead ones, and a probe
/// there would make the rest look free too.
class Sensitivity {
 public:
  /// Both must be positive.
  void add(double error, double divergence);
  /// Whether a probe was so near this error that another would add only noise.
  bool is_known_at(double error) const;
  /// A power law between two probes, and in proportion beyond the outermost. With none, the error.
  double divergence_at(double error) const;

 private:
  std::map<double, double> factors_;  ///< By error.
};

}  // namespace prune
