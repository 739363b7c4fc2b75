#include "reconstruct/factorisation.h"

#include "runtime/graph/tensor.h"
#include "tests/reconstruct/planted.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

/// W(c, y, x; n) = Σ V(c, y; r) H(r, x; n), from the definition.
FloatMatrix compose(const FloatMatrix& v, const FloatMatrix& h, int kw) {
  FloatMatrix weight(v.rows() * kw, h.columns());
  for (int i = 0; i < weight.rows(); ++i) {
    for (int n = 0; n < h.columns(); ++n) {
      for (int r = 0; r < v.columns(); ++r) weight(i, n) += v(i / kw, r) * h(r * kw + i % kw, n);
    }
  }
  return weight;
}

RC_GTEST_PROP(SpatialSplit, RecoversAPlantedRank, (uint64_t seed)) {
  const int kw = *rc::gen::inRange(2, 5);
  const int rank = *rc::gen::inRange(1, 5);
  const FloatMatrix weight =
      compose(random_matrix(9, rank, seed), random_matrix(rank * kw, 6, seed + 1), kw);
  const Moments moments =
      moments_of(samples_of(linear(weight), correlated_rows(300, 9 * kw, seed + 2)));
  const SpatialFactoriser factoriser(moments.xx, weight, kw, {});
  const SpatialSplit split = factoriser.split(rank);
  RC_ASSERT(relative_error(compose(split.vertical, split.horizontal, kw).values(),
                           weight.values()) < 1e-3);
  RC_ASSERT(relative_error(merged(split).values(), weight.values()) < 1e-3);
  const std::vector<double> curve = factoriser.error_curve();
  RC_ASSERT(curve[rank] < 1e-6 * curve[rank - 1]);
}

RC_GTEST_PROP(SpatialSplit, RefittingVFindsThePlantedOneForItsH, (uint64_t seed)) {
  const FloatMatrix vertical = random_matrix(9, 2, seed);
  SpatialSplit split{random_matrix(9, 2, seed + 1), random_matrix(2 * 3, 6, seed + 2)};
  const FloatMatrix weight = compose(vertical, split.horizontal, 3);
  const Matrix xx =
      moments_of(samples_of(linear(weight), correlated_rows(300, 9 * 3, seed + 3))).xx;
  const SpatialFactoriser factoriser(xx, weight, 3,
                                     Metric(covariance(random_matrix(8, 6, seed + 4))));
  for (int round = 0; round < 2; ++round)
    split.vertical = factoriser.refit_vertical(split, FloatMatrix(xx), weight);
  RC_ASSERT(relative_error(split.vertical.values(), vertical.values()) < 1e-2);
}

TEST(Splits, OfALowerRankAreTheLeadingPartsOfAHigher) {
  const FloatMatrix weight = random_matrix(6 * 3, 5, 1);
  const Matrix xx = moments_of(samples_of(linear(weight), correlated_rows(200, 6 * 3, 2))).xx;
  const SpatialFactoriser factoriser(xx, weight, 3, {});
  EXPECT_LT(relative_error(merged(leading_part(factoriser.split(6), 2)).values(),
                           merged(factoriser.split(2)).values()),
            1e-5);
  const Matrix outputs = output_covariance(xx, weight);
  EXPECT_LT(relative_error(merged(leading_part(split_channels(weight, outputs, 5, {}), 2)).values(),
                           merged(split_channels(weight, outputs, 2, {})).values()),
            1e-5);
}

TEST(SpatialSplit, SpendsItsRankOnInputsThatVary) {
  // The larger weights are on a channel that is nearly silent.
  FloatMatrix x = random_matrix(500, 4, 1);
  for (int i = 0; i < x.rows(); ++i) x(i, 0) = x(i, 1) = 0.001F * x(i, 1);
  const FloatMatrix weight(4, 1, {5, 5, 1, -1});
  const Samples samples = samples_of(linear(weight), x);
  EXPECT_LT(mean_squared_error(
                linear(merged(SpatialFactoriser(moments_of(samples).xx, weight, 2, {}).split(1))),
                samples),
            0.01);
}

TEST(SpatialSplit, MomentsAfterVAreThoseOfTheRowsAfterV) {
  const Samples samples{correlated_rows(300, 6 * 3, 1), random_matrix(300, 2, 2)};
  const FloatMatrix vertical = random_matrix(6, 4, 3);
  const FloatMatrix rows = after_vertical(samples.x, vertical);
  const FloatMatrix horizontal = random_matrix(12, 2, 4);
  EXPECT_LT(relative_error(product(rows, horizontal).values(),
                           product(samples.x, compose(vertical, horizontal, 3)).values()),
            1e-5);
  const Moments expected = moments_of({rows, samples.y});
  const Moments actual = after_vertical(moments_of(samples), vertical);
  EXPECT_LT(relative_error(FloatMatrix(actual.xx).values(), FloatMatrix(expected.xx).values()),
            1e-5);
  EXPECT_LT(relative_error(FloatMatrix(actual.xy).values(), FloatMatrix(expected.xy).values()),
            1e-5);
  EXPECT_NEAR(actual.x_mean[7], expected.x_mean[7], 1e-5);
}

RC_GTEST_PROP(ChannelSplit, CurveIsTheRealError, (uint64_t seed)) {
  const FloatMatrix weight = random_matrix(12, 8, seed);
  const Samples samples = samples_of(linear(weight), correlated_rows(200, 12, seed + 1));
  const Moments moments = moments_of(samples);
  const Matrix outputs = output_covariance(moments.xx, weight);
  const int rank = *rc::gen::inRange(1, 8);
  const Affine thin = through_means(merged(split_channels(weight, outputs, rank, {})),
                                    moments.x_mean, moments.y_mean);
  RC_ASSERT(std::abs(mean_squared_error(thin, samples) / channel_error_curve(outputs, {})[rank] -
                     1) < 1e-3);
}

TEST(ChannelSplit, FromFewRowsTheCurveForetellsTheErrorOnOthers) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const FloatMatrix weight = random_matrix(80, 40, seed);
    const Samples fresh = samples_of(linear(weight), random_matrix(2000, 80, seed + 100));
    FloatMatrix few = random_matrix(8, 80, seed + 200);
    centre_columns(few);
    const Matrix outputs = hedged_output_covariance(few, weight);
    EXPECT_NEAR(
        hedged_output_covariance(covariance(few), 8, weight).dot(outputs) / outputs.squared_norm(),
        1, 1e-4);
    constexpr int kRank = 12;  // The rows alone would put its error at 0.
    const Moments moments = moments_of(fresh);
    const Affine thin = through_means(merged(split_channels(weight, outputs, kRank, {})),
                                      moments.x_mean, moments.y_mean);
    EXPECT_NEAR(channel_error_curve(outputs, {})[kRank] / mean_squared_error(thin, fresh), 1, 0.5)
        << seed;
  }
}

TEST(ChannelSplit, KeepsTheOutputThatTheMetricValues) {
  const FloatMatrix weight(2, 2, {2, 0, 0, 1});
  const Matrix outputs(2, 2, {4, 0, 0, 1});
  EXPECT_NEAR(merged(split_channels(weight, outputs, 1, {}))(1, 1), 0, 1e-6);
  EXPECT_NEAR(
      merged(split_channels(weight, outputs, 1, Metric(Matrix(2, 2, {1, 0, 0, 100}))))(1, 1), 1,
      1e-6);
}

}  // namespace
}  // namespace prune::testing
