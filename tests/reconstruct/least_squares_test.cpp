#include "reconstruct/least_squares.h"

#include "reconstruct/layer_fit.h"
#include "runtime/graph/tensor.h"
#include "tests/reconstruct/planted.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

Evidence evidence_for(const Samples& all, int fitted) {
  const int rows = all.x.rows();
  const Samples kept{all.x.row_range(0, fitted), all.y.row_range(0, fitted)};
  return {moments_of(kept), kept, {all.x.row_range(fitted, rows), all.y.row_range(fitted, rows)}};
}

RC_GTEST_PROP(Refit, RecoversAPlantedMap, (uint64_t seed)) {
  const int d = *rc::gen::inRange(1, 20);
  const Affine planted{random_matrix(d, 3, seed), {1, -2, 3}};
  const Affine found = refit(moments_of(samples_of(planted, correlated_rows(200, d, seed + 1))),
                             FloatMatrix(d, 3), 1e-9);
  RC_ASSERT(relative_error(found.weight.values(), planted.weight.values()) < 1e-3);
  RC_ASSERT(relative_error(found.bias, planted.bias) < 1e-3);
}

TEST(Refit, LeavesADeadInputAtItsPrior) {
  FloatMatrix x = correlated_rows(100, 4, 1);
  for (int i = 0; i < x.rows(); ++i) x(i, 2) = 0;
  const FloatMatrix prior = random_matrix(4, 2, 2);
  const Affine found =
      refit(moments_of(samples_of(linear(random_matrix(4, 2, 3)), x)), prior, kDefaultRidge);
  EXPECT_FLOAT_EQ(found.weight(2, 0), prior(2, 0));
  EXPECT_FLOAT_EQ(found.weight(2, 1), prior(2, 1));
}

TEST(Refit, SurvivesInputsThatAreAllZero) {
  const FloatMatrix prior = random_matrix(3, 2, 2);
  const Affine found =
      refit(moments_of(samples_of({prior, {4, 5}}, FloatMatrix(10, 3))), prior, kDefaultRidge);
  EXPECT_LT(relative_error(found.weight.values(), prior.values()), 1e-6);
  EXPECT_EQ(found.bias, (std::vector<float>{4, 5}));
}

RC_GTEST_PROP(DualRefit, EqualsThePrimalFit, (uint64_t seed)) {
  const int rows = *rc::gen::inRange(3, 30);
  const Samples samples{correlated_rows(rows, 40, seed), random_matrix(rows, 3, seed + 1)};
  const FloatMatrix prior = random_matrix(40, 3, seed + 2);
  const Affine primal = refit(moments_of(samples), prior, 0.01);
  const Affine dual = DualRefit(samples, prior).solve(0.01);
  RC_ASSERT(relative_error(dual.weight.values(), primal.weight.values()) < 1e-3);
}

TEST(Cholesky, RefusesWhatIsNotFinite) {
  EXPECT_THROW(Cholesky(Matrix(1, 1, {NAN}), 0.1), std::runtime_error);
}

TEST(LayerFit, KeepsTheOriginalWhenFittingWouldMakeItWorse) {
  const Affine original = linear(random_matrix(12, 3, 1));
  Evidence evidence = evidence_for(samples_of(original, correlated_rows(200, 12, 2)), 20);
  evidence.moments = moments_of({evidence.kept.x, random_matrix(20, 3, 3)});
  const LayerFit fit = fit_layer(evidence, {original});
  EXPECT_EQ(relative_error(fit.weights.main.values(), original.weight.values()), 0);
}

TEST(LayerFit, FewRowsFindAPlantedMultipleOnlyIfItRescales) {
  const Affine original = linear(random_matrix(60, 3, 1));
  Affine planted{original.weight, {1, 2, 3}};
  planted.weight.scale(0.6F);
  for (const bool is_dual : {false, true}) {
    Evidence evidence = evidence_for(samples_of(planted, correlated_rows(60, 60, 2)), 10);
    if (is_dual) evidence.moments = {};
    for (const bool rescales : {false, true}) {
      const LayerFit fit = fit_layer(evidence, {.original = original, .rescales = rescales});
      const double error = relative_error(fit.weights.main.values(), planted.weight.values());
      EXPECT_TRUE(rescales ? error < 1e-3 : error > 0.1) << is_dual << rescales << " " << error;
    }
  }
}

TEST(LayerFit, ReluAwareRefitIgnoresWhatTheReluHides) {
  // Outputs are linear where they are positive, and far off that line where they are not.
  const Affine planted{random_matrix(10, 4, 1), {-1, 0, -2, 0}};
  Samples samples = samples_of(planted, correlated_rows(3000, 10, 2));
  for (float& y : samples.y.values()) y = y > 0 ? y : 4 * y;
  FitRequest request{linear(random_matrix(10, 4, 3))};
  const FitErrors plain = fit_layer(evidence_for(samples, 2500), request).errors;
  EXPECT_EQ(plain.final, plain.linear);
  request.rectified = true;
  const FitErrors aware = fit_layer(evidence_for(samples, 2500), request).errors;
  EXPECT_LT(aware.final, 0.1 * aware.linear);
}

TEST(LayerFit, GivesPiecesOfTheRanksAskedFor) {
  const Affine original = linear(random_matrix(4 * 9, 7, 1));
  const LayerWeights weights =
      fit_layer(evidence_for(samples_of(original, correlated_rows(600, 36, 2)), 500),
                {original, 3, 5, 2, true})
          .weights;
  EXPECT_EQ(std::pair(weights.vertical.rows(), weights.vertical.columns()), std::pair(12, 5));
  EXPECT_EQ(std::pair(weights.main.rows(), weights.main.columns()), std::pair(15, 2));
  EXPECT_EQ(std::pair(weights.pointwise.rows(), weights.pointwise.columns()), std::pair(2, 7));
}

}  // namespace
}  // namespace prune::testing
