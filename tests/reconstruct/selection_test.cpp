#include "reconstruct/selection.h"

#include <gmock/gmock.h>

#include "reconstruct/least_squares.h"
#include "runtime/sequences.h"
#include "tests/reconstruct/planted.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

constexpr int kTaps = 2;

struct Layer {
  Layer(FloatMatrix x, FloatMatrix w)
      : weight(std::move(w)),
        samples(samples_of(linear(weight), std::move(x))),
        moments(moments_of(samples)) {}

  /// With endless rows, so that no allowance is made for new data.
  Reader reader() const {
    Reader result{&moments.xx, int64_t{1} << 40, Matrix(weight), {}};
    for (int first = 0; first < weight.rows(); first += kTaps)
      result.columns.push_back({first, first + 1});
    return result;
  }
  SelectionProblem problem() const {
    return {{reader()}, std::vector<double>(weight.rows() / kTaps)};
  }

  /// By fitting afresh on the rows.
  double error_keeping(const std::vector<int>& channels) const {
    std::vector<int> inputs;
    for (const int channel : channels)
      inputs.insert(inputs.end(), {kTaps * channel, kTaps * channel + 1});
    const Samples narrow{samples.x.columns_at(inputs), samples.y};
    return mean_squared_error(refit(moments_of(narrow), weight.rows_at(inputs), kDefaultRidge),
                              narrow);
  }

  FloatMatrix weight;
  Samples samples;
  Moments moments;
};

RC_GTEST_PROP(Greedy, CurveIsTheErrorOfARealRefit, (uint64_t seed)) {
  const int channels = *rc::gen::inRange(2, 24);
  const Layer layer(correlated_rows(300, channels * kTaps, seed),
                    random_matrix(channels * kTaps, 3, seed + 1));
  const Ranking ranking = rank_greedily(layer.problem());
  const int width = *rc::gen::inRange(1, channels);
  RC_ASSERT(std::abs(ranking.errors[width] / layer.error_keeping(ranking.kept(width)) - 1) < 0.03);
  RC_ASSERT(ranking.errors[channels] == 0);
}

RC_GTEST_PROP(Swaps, EndWhereNoOneExchangeHelps, (uint64_t seed)) {
  const Layer layer(correlated_rows(200, 8 * kTaps, seed), random_matrix(8 * kTaps, 3, seed + 1));
  const std::vector<int> kept = improve_by_swaps(layer.problem(), {0, 1, 2});
  RC_ASSERT(kept.size() == 3U);
  const double error = layer.error_keeping(kept);
  for (int i = 0; i < 3 * 8; ++i) {
    std::vector<int> other = kept;
    if (std::count(kept.begin(), kept.end(), i / 3) == 0) other[i % 3] = i / 3;
    RC_ASSERT(layer.error_keeping(other) > 0.995 * error);
  }
}

TEST(Swaps, FindPlantedChannelsAmongMoreThanOneRoundTries) {
  constexpr int kChannels = 80;
  FloatMatrix weight = random_matrix(kChannels * kTaps, 8, 2);
  std::vector<int> useful;
  std::vector<int> useless;
  for (int channel = 0; channel < kChannels; ++channel) {
    (channel % 2 == 0 ? useful : useless).push_back(channel);
    if (channel % 2 == 1) std::fill_n(weight.row(channel * kTaps), kTaps * weight.columns(), 0.0F);
  }
  const Layer layer(random_matrix(2000, kChannels * kTaps, 1), weight);
  EXPECT_EQ(improve_by_swaps(layer.problem(), useless), useful);
}

RC_GTEST_PROP(Greedy, FirstDropIsTheBestOfAll, (uint64_t seed)) {
  const Layer layer(correlated_rows(200, 6 * kTaps, seed), random_matrix(6 * kTaps, 3, seed + 1));
  const double chosen = layer.error_keeping(rank_greedily(layer.problem()).kept(5));
  for (int dropped = 0; dropped < 6; ++dropped) {
    std::vector<int> others = first_indices(6);
    std::erase(others, dropped);
    RC_ASSERT(chosen <= 1.01 * layer.error_keeping(others));
  }
}

TEST(Greedy, KeepsOneOfEachPairOfDuplicates) {
  constexpr int kPairs = 32;  // Enough that they go in batches.
  FloatMatrix x = random_matrix(600, 2 * kPairs * kTaps, 1);
  for (int i = 0; i < x.rows(); ++i)
    std::copy_n(x.row(i), kPairs * kTaps, x.row(i) + kPairs * kTaps);
  const Layer layer(x, random_matrix(x.columns(), 16, 2));
  std::set<int> pairs;
  for (const int channel : rank_greedily(layer.problem()).kept(kPairs))
    pairs.insert(channel % kPairs);
  EXPECT_EQ(pairs.size(), kPairs);
}

TEST(Selection, DeadAndConstantChannelsGoFirst) {
  FloatMatrix x = correlated_rows(200, 5 * kTaps, 1);
  for (int i = 0; i < x.rows(); ++i) {
    x(i, 2) = x(i, 3) = 0;
    x(i, 6) = x(i, 7) = 9;
  }
  const Layer layer(x, random_matrix(5 * kTaps, 4, 2));
  EXPECT_THAT(rank_greedily(layer.problem()).kept(3), ElementsAre(0, 2, 4));
  EXPECT_THAT(rank_in_order(layer.problem(), lasso_order(layer.problem())).kept(3),
              ElementsAre(0, 2, 4));
}

TEST(Selection, RanksEveryChannelOfALayerThatIsAllZero) {
  const Layer layer(FloatMatrix(20, 4 * kTaps), FloatMatrix(4 * kTaps, 2));
  EXPECT_THAT(rank_greedily(layer.problem()).kept(4), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(rank_in_order(layer.problem(), lasso_order(layer.problem())).kept(4),
              ElementsAre(0, 1, 2, 3));
}

TEST(Lasso, FindsAPlantedSupport) {
  FloatMatrix weight = random_matrix(12 * kTaps, 5, 1);
  for (int i = 0; i < weight.rows(); ++i) {
    for (int j = 0; j < 5 && i / kTaps % 4 != 1; ++j) weight(i, j) *= 0.02F;
  }
  const Layer layer(correlated_rows(400, weight.rows(), 2), weight);
  EXPECT_THAT(rank_in_order(layer.problem(), lasso_order(layer.problem())).kept(3),
              ElementsAre(1, 5, 9));
}

TEST(Greedy, AChannelThatAnyReaderNeedsSurvives) {
  const FloatMatrix x = random_matrix(200, 4 * kTaps, 1);
  FloatMatrix first(4 * kTaps, 1);
  FloatMatrix second(4 * kTaps, 1);
  first(0, 0) = second(6, 0) = 1;
  const Layer a(x, first);
  const Layer b(x, second);
  EXPECT_THAT(rank_greedily({{a.reader(), b.reader()}, {0, 0, 0, 0}}).kept(2), ElementsAre(0, 3));
  EXPECT_THAT(rank_greedily({{a.reader()}, {0, 0, 5, 0}}).kept(1), Contains(2));
}

}  // namespace
}  // namespace prune::testing
