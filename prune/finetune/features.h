#pragma once
// An image's answer is a few numbers, and its maps are hundreds of thousands. So a few images teach
// far more through the maps (Wang et al., arXiv 2201.02620).

#include <map>

#include "runtime/device.h"

namespace prune {

/// Which of the teacher's values each of the student's is to match.
using FeaturePairs = std::map<ValueId, ValueId>;

/// What the layers read that have no other layer between them and an answer.
std::vector<ValueId> last_features(const Graph& graph);

/// In order: those, and the maps that end a residual block or that are about to be made smaller.
std::vector<ValueId> trunk_features(const Graph& graph);

/// The loss Σ (s - a·t)² between the student's features and the teacher's, over the channels that
/// the student still has. Each feature is weighed by the inverse of its mean squared error at the
/// start, as in the likelihood of normal errors. The factor `a` is fitted: for each feature, or in
/// a quantised student, whose channels were equalised, for each channel.
class FeatureLoss {
 public:
  /// The loss of no features.
  FeatureLoss() = default;
  /// It leaves out answers, maps of two sizes, and those that the student no longer computes.
  FeatureLoss(const Graph& teacher, const Graph& student, const FeaturePairs& pairs);

  std::vector<ValueId> teacher_values() const;
  std::vector<ValueId> student_values() const;
  /// Takes in a batch that both have run, for the fit.
  void observe(Program& teacher, Program& student, int images);
  /// Fits the factors, and scales the loss to come to `total` on what was observed.
  void fit(double total);

  /// How many numbers of an image it compares, of the features that have any error.
  int64_t size() const;
  /// By the student's value: the share of its squares that was error.
  std::map<ValueId, double> errors() const;

  /// The loss of a batch. With a `weight`, it writes so many times its gradients to the student.
  double of_batch(Program& teacher, Program& student, int images,
                  std::optional<double> weight = {}) const;

 private:
  struct Sums {
    double products = 0;
    double teacher_squares = 0;
    double student_squares = 0;

    void add(const Sums& more);
    double factor() const;
  };

  struct Channel {
    int source;  ///< The teacher's.
    Sums sums{};
    double factor = 1;
  };

  struct Feature {
    ValueId own;
    ValueId theirs;
    Shape shape;  ///< The teacher's.
    std::vector<Channel> channels;
    double error = 0;
    double weight = 0;

    int64_t size() const { return std::ssize(channels) * shape.area(); }
  };

  /// Calls `visit` with each channel of each image, the student's map and the teacher's. Returns
  /// the student's numbers, as `visit` left them.
  template <class Own, class Visit>
  static std::vector<float> pair_up(Own& feature, Program& teacher, Program& student, int images,
                                    Visit visit);

  std::vector<Feature> features_;
  bool fits_each_channel_ = false;
};

}  // namespace prune
