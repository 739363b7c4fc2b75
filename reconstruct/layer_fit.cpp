#include "reconstruct/layer_fit.h"

#include "reconstruct/factorisation.h"
#include "reconstruct/least_squares.h"
#include "reconstruct/rectified.h"
#include "reconstruct/rounding.h"

namespace prune {
namespace {

constexpr double kSmallestRidge = 0.9e-5;
constexpr double kLargestRidge = 11;
constexpr double kLargestStepRidge = 1e-2;  // More would only slow the ReLU-aware refit down.

// Rounding moves a layer's inputs so little that a search for the ridge finds only noise.
constexpr double kRoundingRidge = 0.03;

class Fitter {
 public:
  Fitter(Evidence evidence, const FitRequest& request)
      : evidence_(std::move(evidence)), request_(request) {}

  LayerFit run() && {
    fit_.errors.without_refit = error_of(request_.original);
    if (request_.rescales) {
      rescaled_ = request_.original.weight;
      rescaled_.scale(static_cast<float>(matching_multiple(evidence_.kept, rescaled_)));
    }
    if (evidence_.moments.xx.empty()) {
      fit_in_dual();
    } else {
      fit_from_moments();
    }
    fit_.errors.linear = error_;
    if (request_.rectified && !evidence_.kept.x.empty()) improve_under_relu();
    fit_.errors.final = error_;
    fit_.weights.main =
        request_.channel_rank > 0 ? std::move(split_.thin) : std::move(best_.weight);
    fit_.weights.pointwise = std::move(split_.pointwise);
    fit_.weights.bias = std::move(best_.bias);
    return std::move(fit_);
  }

 private:
  double error_of(const Affine& map) const {
    return relative_squared_error(predict(map, evidence_.held_out.x), evidence_.held_out.y,
                                  request_.rectified);
  }

  void take(Affine map) {
    error_ = error_of(map);
    best_ = std::move(map);
  }

  bool take_if_better(Affine map) {
    const double error = error_of(map);
    if (!(error < error_)) return false;
    error_ = error;
    best_ = std::move(map);
    return true;
  }

  /// Walks by powers of ten, up or else down, while the held-out error falls.
  template <class Solve>
  void search_ridge(Solve solve) {
    take(solve(ridge_ = kDefaultRidge));
    for (const double step : {10.0, 0.1}) {
      while (ridge_ * step > kSmallestRidge && ridge_ * step < kLargestRidge &&
             take_if_better(solve(ridge_ * step)))
        ridge_ *= step;
      if (ridge_ != kDefaultRidge) break;
    }
    if (fit_.errors.without_refit < error_) take(request_.original);
  }

  /// The bias then takes up the mean of all that rounding has changed, here and before.
  void take_rounded(const Matrix& xx, std::span<const double> x_mean,
                    std::span<const double> y_mean) {
    RoundedWeight rounded = round_weight(best_.weight, xx, request_.levels);
    fit_.weights.scales = std::move(rounded.scales);
    take(through_means(std::move(rounded.weight), x_mean, y_mean));
  }

  /// What the ridge pulls toward.
  const FloatMatrix& prior() const {
    return request_.rescales ? rescaled_ : request_.original.weight;
  }

  void fit_in_dual() {
    const DualRefit dual(std::exchange(evidence_.kept, {}), prior());
    search_ridge([&](double ridge) { return dual.solve(ridge); });
    if (request_.levels > 0) take_rounded({}, dual.x_mean(), dual.y_mean());
    if (request_.channel_rank == 0) return;
    split_ =
        split_channels(best_.weight,
                       request_.hedges ? hedged_output_covariance(dual.centred_x(), best_.weight)
                                       : covariance(product(dual.centred_x(), best_.weight)),
                       request_.channel_rank, request_.metric);
    take(through_means(merged(split_), dual.x_mean(), dual.y_mean()));
  }

  void fit_from_moments() {
    Moments& moments = evidence_.moments;
    const auto solve = [&](double ridge) { return refit(moments, prior(), ridge); };
    if (request_.levels > 0) {
      take(request_.original);
      take_if_better(solve(kRoundingRidge));
    } else {
      search_ridge(solve);
    }
    if (request_.levels > 0) take_rounded(moments.xx, moments.x_mean, moments.y_mean);
    if (request_.spatial_rank > 0) split_spatially();
    if (request_.channel_rank > 0)
      take(through_means(constrain(best_.weight, moments.xx, split_), moments.x_mean,
                         moments.y_mean));
    moments = {};
  }

  /// Alternates between H and V. From then on the evidence is of what H sees.
  void split_spatially() {
    constexpr int kRounds = 2;
    const Moments moments = std::move(evidence_.moments);

    const FloatMatrix weight = std::move(best_.weight);
    const FloatMatrix xx(moments.xx);
    const SpatialFactoriser factoriser(moments.xx, weight, request_.kernel_width, request_.metric);
    SpatialSplit split = factoriser.split(request_.spatial_rank);
    for (int round = 0; round < kRounds; ++round) {
      split.horizontal =
          refit(after_vertical(moments, split.vertical), split.horizontal, ridge_).weight;
      split.vertical = factoriser.refit_vertical(split, xx, weight);
    }
    evidence_.moments = after_vertical(moments, split.vertical);
    evidence_.kept.x = after_vertical(evidence_.kept.x, split.vertical);
    evidence_.held_out.x = after_vertical(evidence_.held_out.x, split.vertical);
    take(refit(evidence_.moments, split.horizontal, ridge_));
    fit_.weights.vertical = std::move(split.vertical);
  }

  FloatMatrix constrain(FloatMatrix weight, const Matrix& xx, ChannelSplit& split) const {
    if (request_.channel_rank == 0) return weight;
    split = split_channels(weight, output_covariance(xx, weight), request_.channel_rank,
                           request_.metric);
    return merged(split);
  }

  void improve_under_relu() {
    constexpr int kCheapSteps = 10;  // After these, a step must gain much more to earn another.
    int steps = 0;
    ChannelSplit split;
    refit_rectified(
        std::move(evidence_.kept), Affine(best_), std::min(ridge_, kLargestStepRidge),
        [&](FloatMatrix weight, const Matrix& xx) {
          return constrain(std::move(weight), xx, split);
        },
        [&](const Affine& map) {
          const double before = error_;
          if (take_if_better(map)) split_ = split;
          return error_ < (++steps < kCheapSteps ? 0.997 : 0.98) * before;
        });
  }

  Evidence evidence_;
  const FitRequest& request_;
  FloatMatrix rescaled_;
  LayerFit fit_;
  Affine best_;  ///< From the inputs of the main layer to the outputs.
  ChannelSplit split_;
  double error_ = 0;
  double ridge_ = kDefaultRidge;
};

}  // namespace

LayerFit fit_layer(Evidence evidence, const FitRequest& request) {
  return Fitter(std::move(evidence), request).run();
}

}  // namespace prune
