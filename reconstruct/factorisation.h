#pragma once
// The two low-rank splits. An error curve holds the error at each rank, from 0 to full.

#include "reconstruct/metric.h"
#include "reconstruct/samples.h"

namespace prune {

/// A kh×kw layer as a kh×1 layer V and then a 1×kw layer H (Jaderberg et al. 2014).
struct SpatialSplit {
  FloatMatrix vertical;    ///< (channels · kh) by rank.
  FloatMatrix horizontal;  ///< (rank · kw) by outputs.
};

/// The singular value decomposition of a weight seen as (channels · kh) by (kw · outputs). It takes
/// the patches' covariance to be a Kronecker product A ⊗ K of a vertical and a horizontal one, and
/// whitens by both, so that what it minimises is the error in the outputs and not in the weight.
class SpatialFactoriser {
 public:
  SpatialFactoriser(const Matrix& xx, const FloatMatrix& weight, int kernel_width,
                    const Metric& metric);

  std::vector<double> error_curve() const;
  SpatialSplit split(int rank) const;
  /// A better V for this H, by the true covariance `xx`: a few steps of conjugate gradients, which
  /// the Kronecker product preconditions. `xx` and `weight` are those given to the constructor.
  FloatMatrix refit_vertical(const SpatialSplit& split, const FloatMatrix& xx,
                             const FloatMatrix& weight) const;

 private:
  /// Weighs rows of (kw · outputs) values by the horizontal covariance and the metric.
  Matrix whiten_right(const Matrix& rows) const;

  int kernel_width_;
  Metric metric_;
  Cholesky vertical_;
  Cholesky horizontal_;
  Matrix whitened_;  ///< The weight, whitened on the left.
  Matrix scatter_;   ///< Its product with itself, whitened on the right too.
};

/// The weight of the one layer that a split equals.
FloatMatrix merged(const SpatialSplit& split);

/// What H sees of the data, once V has run.
Moments after_vertical(const Moments& moments, const FloatMatrix& vertical);
FloatMatrix after_vertical(const FloatMatrix& x, const FloatMatrix& vertical);

/// A layer as a thinner one and then a 1×1 layer P (Zhang et al. 2015).
struct ChannelSplit {
  FloatMatrix thin;       ///< Inputs by rank.
  FloatMatrix pointwise;  ///< Rank by outputs.
};

/// Wᵀ G W
Matrix output_covariance(const Matrix& xx, const FloatMatrix& weight);

/// The same from fewer rows than inputs. Those span few directions, and a split would drop all the
/// others for free. So as many rows as there are outputs are added, in which the inputs vary as
/// much but independently.
Matrix hedged_output_covariance(const Matrix& xx, int64_t rows, const FloatMatrix& weight);
Matrix hedged_output_covariance(const FloatMatrix& centred_rows, const FloatMatrix& weight);

std::vector<double> channel_error_curve(const Matrix& output_covariance, const Metric& metric);

/// Reduced-rank regression: of the least-squares `weight`'s outputs, keeps the leading directions.
ChannelSplit split_channels(const FloatMatrix& weight, const Matrix& output_covariance, int rank,
                            const Metric& metric);

FloatMatrix merged(const ChannelSplit& split);

/// The split that the same layer has at a lower rank.
SpatialSplit leading_part(const SpatialSplit& split, int rank);
ChannelSplit leading_part(const ChannelSplit& split, int rank);

}  // namespace prune
