#include "reconstruct/rounding.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "reconstruct/layer_fit.h"
#include "reconstruct/ranges.h"

namespace prune::testing {
namespace {

FloatMatrix normal_rows(int rows, int columns, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  FloatMatrix matrix(rows, columns);
  for (float& value : matrix.values()) value = normal(engine);
  return matrix;
}

/// Inputs that are mostly mixtures of a few causes, as a layer's are.
FloatMatrix mixed_rows(int rows, int columns, unsigned seed) {
  FloatMatrix x = product(normal_rows(rows, 12, seed), normal_rows(12, columns, 99));
  x.add(normal_rows(rows, columns, seed + 1), 0.2F);
  return x;
}

TEST(Rounding, FindsWeightsThatWerePlantedOnLevels) {
  FloatMatrix planted = normal_rows(150, 5, 1);
  const std::vector<float> scales{0.5F, 0.25F, 2, 1, 0.125F};
  for (int i = 0; i < planted.rows(); ++i) {
    for (int k = 0; k < 5; ++k)
      planted(i, k) =
          scales[k] * (i == k ? 7 : std::clamp(std::round(3 * planted(i, k)), -7.0F, 7.0F));
  }
  const RoundedWeight rounded = round_weight(planted, covariance(mixed_rows(600, 150, 2)), 7);
  EXPECT_EQ(rounded.scales, scales);
  EXPECT_TRUE(std::ranges::equal(rounded.weight.values(), planted.values()));
}

TEST(Rounding, FeedbackBeatsTheNearestLevelOnOtherRowsAndStaysOnTheLevels) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    const int inputs = 60 + 23 * static_cast<int>(seed);
    const FloatMatrix weight = normal_rows(inputs, 6, seed);
    const FloatMatrix other = mixed_rows(500, inputs, seed + 50);
    const auto error_of = [&](const RoundedWeight& rounded) {
      return relative_squared_error(product(other, rounded.weight), product(other, weight), false);
    };
    const RoundedWeight rounded =
        round_weight(weight, covariance(mixed_rows(2000, inputs, seed + 10)), 15);
    EXPECT_LT(error_of(rounded), 0.25 * error_of(round_weight(weight, {}, 15)));
    for (int i = 0; i < inputs; ++i) {
      const float steps = rounded.weight(i, 3) / rounded.scales[3];
      EXPECT_NEAR(steps, std::clamp(std::round(steps), -15.0F, 15.0F), 1e-4);
    }
  }
}

TEST(Rounding, AFitTakesUpAShiftOfItsInputsInItsBias) {
  const Affine original{normal_rows(40, 3, 1), {1, 2, 3}};
  Samples samples{mixed_rows(800, 40, 2), {}};
  samples.y = predict(original, samples.x);
  for (float& value : samples.x.values()) value += 1;
  Samples centred = samples;
  const Moments moments{800, centre_columns(centred.x), centre_columns(centred.y),
                        covariance(centred.x), covariance(centred.x, centred.y)};
  const LayerFit fit = fit_layer({moments, {}, samples}, {.original = original, .levels = 64});
  EXPECT_EQ(fit.weights.scales.size(), 3);
  EXPECT_GT(fit.errors.without_refit, 0.01);
  EXPECT_LT(fit.errors.final, 1e-4);
}

TEST(Ranges, KeepAFewHugeValuesWhoseGradientsHaveVanished) {
  std::vector<float> values(150000);
  std::vector<float> gradients(values.size(), 1);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 100) / 5;
  for (size_t i = 0; i < 3; ++i) {
    values[i] = 180 + 15 * static_cast<float>(i);
    gradients[i] = 0;
  }
  WeightedHistogram histogram;
  histogram.add(values, gradients);
  EXPECT_LT(histogram.best_range(false).high, 150);
  EXPECT_GT(histogram.best_range(false, true).high, 150);
}

TEST(Ranges, ClipWhatIsRareOrDoesNotMatter) {
  std::vector<float> values(100000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = -4 + 6 * static_cast<float>(i) / 1e5F;
  const auto range_with = [&](const std::function<float(float)>& gradient, bool symmetric) {
    std::vector<float> gradients;
    std::ranges::transform(values, std::back_inserter(gradients), gradient);
    WeightedHistogram histogram;
    histogram.add(values, gradients);
    return histogram.best_range(symmetric);
  };
  const LevelRange whole = range_with([](float) { return 1.0F; }, false);
  EXPECT_NEAR(whole.low, -4, 0.01);
  EXPECT_NEAR(whole.high, 2, 0.01);
  EXPECT_NEAR(whole.error / 1e5, std::pow(6.0 / 255, 2) / 12, 1e-6);
  EXPECT_NEAR(range_with([](float) { return 1.0F; }, true).high, 4, 0.01);

  values[0] = -300;
  const auto but_the_outlier = [](float x) { return x < -100 ? 0.0F : 1.0F; };
  EXPECT_GT(range_with(but_the_outlier, false).low, -10);
  EXPECT_LT(range_with([](float x) { return x < -100 ? 30.0F : 1.0F; }, false).low, -280);
}

}  // namespace
}  // namespace prune::testing
