#pragma once

#include "prune/compress/job.h"

namespace prune {

/// What a model loses, against what it may.
struct Bound {
  enum class Basis { metric, validation_images, unfitted_images, views };

  double allowed = 0;
  Basis basis = Basis::metric;
  int images = 0;
  std::string measure{};
  double points = 0;
  double margin = 0;  ///< For the size of the sample, and for having picked the best of several.

  bool holds() const { return points + margin <= allowed; }
};

/// What it comes to and what it rests on, in sentences.
std::string bound_text(const Bound& bound);

/// Holds networks to the recipe's bound, on images that are never the test's. It refers to its
/// arguments.
class BoundJudge {
 public:
  BoundJudge(const Job& job, Context& context);

  /// For the team's leader alone.
  Bound of(const Graph& graph) const;
  /// It loses nothing, which takes no measuring.
  Bound of_original() const;

 private:
  const Job& job_;
  Context& context_;
  Bound blank_;
  TestSet images_;
};

}  // namespace prune
