#pragma once
// Labels for a model that has only some of their classes. A renumbering gives, by a label's class,
// the model's or kNoLabel.

#include "proto/data/dataset.h"
#include "runtime/annotations.h"

namespace prune {

/// Which classes a model has kept.
struct ClassCut {
  int count;                       ///< That it had.
  std::vector<std::string> names;  ///< Of those, if it had names.
  std::vector<int> kept;

  /// Each of `wanted` is a name or a number. Throws InputError, with the nearest names, for one
  /// that is neither.
  static ClassCut of(const std::vector<std::string>& wanted, int count,
                     std::vector<std::string> names);

  std::vector<int> renumbering() const;
};

/// Empty unless the labels have each of the model's names, once.
std::vector<int> renumbering_by_name(const std::vector<std::string>& of_labels,
                                     const std::vector<std::string>& of_model);

/// Objects of other classes are left out, and their pixels are ignored.
std::shared_ptr<const Annotations> renumbered(std::shared_ptr<const Annotations> labels,
                                              std::vector<int> renumbering);

/// Images of other classes are left out if it `may_drop` any, and otherwise have no label.
std::shared_ptr<const Dataset> renumbered(std::shared_ptr<const Dataset> dataset,
                                          const std::vector<int>& renumbering, bool may_drop);

}  // namespace prune
