#pragma once
// A few images teach far more through the features that a network's last layers read than through
// its answers alone (Wang et al., arXiv 2201.02620).

#include "runtime/device.h"

namespace prune {

/// The loss Σ (s - a·t)² between the student's features and the teacher's, with a fitted factor `a`
/// for each channel that the student still has.
class FeatureLoss {
 public:
  /// The loss of no features.
  FeatureLoss() = default;
  /// `student` came from `teacher`, so a value has the same id in both. Maps of two sizes are left
  /// out.
  FeatureLoss(const Graph& teacher, const Graph& student);

  std::vector<ValueId> values() const;
  /// Takes in a batch that both have run, for the fit.
  void observe(Program& teacher, Program& student, int images);
  /// Fits the factors, and scales the loss to come to `total` on what was observed.
  void fit(double total);
  /// Returns `weight` times the loss of a batch, and writes its gradients to the student.
  double learn(Program& teacher, Program& student, int images, double weight) const;

 private:
  struct Channel {
    int source;  ///< The teacher's.
    double products = 0;
    double teacher_squares = 0;
    double student_squares = 0;

    double factor() const { return products / (teacher_squares + 1e-30); }
  };

  struct Feature {
    ValueId value;
    Shape shape;  ///< The teacher's.
    std::vector<Channel> channels;
    double weight = 0;
  };

  /// Calls `visit` with each number's channel, the student's and the teacher's, in the student's
  /// order.
  template <class Own, class Visit>
  static void pair_up(Own& feature, Program& teacher, Program& student, int images, Visit visit);

  std::vector<Feature> features_;
};

}  // namespace prune
