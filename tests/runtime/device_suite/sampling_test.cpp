// Patches and their Gram matrices.

#include <gmock/gmock.h>

#include "tests/runtime/device_suite/device_suite.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

std::vector<Position> all_positions(int images, int height, int width) {
  std::vector<Position> positions;
  positions.reserve(images * height * width);
  for (int i = 0; i < images * height * width; ++i)
    positions.push_back({i % images, i / images / width, i / images % width});
  return positions;
}

std::vector<double> column_means(const std::vector<float>& rows, int64_t count) {
  std::vector<double> means(rows.size() / count);
  for (size_t i = 0; i < rows.size(); ++i)
    means[i % means.size()] += rows[i] / static_cast<double>(count);
  return means;
}

std::vector<double> centred_product(const std::vector<float>& x, const std::vector<float>& y,
                                    int64_t count) {
  const std::vector<double> x_mean = column_means(x, count);
  const std::vector<double> y_mean = column_means(y, count);
  const size_t d = x_mean.size();
  const size_t n = y_mean.size();
  std::vector<double> product(d * n);
  for (int64_t row = 0; row < count; ++row) {
    for (size_t i = 0; i < d * n; ++i)
      product[i] += (x[row * d + i / n] - x_mean[i / n]) * (y[row * n + i % n] - y_mean[i % n]);
  }
  return product;
}

double error_of(const std::vector<double>& actual, const std::vector<double>& expected) {
  return relative_error(std::vector<float>(actual.begin(), actual.end()),
                        std::vector<float>(expected.begin(), expected.end()));
}

TEST_P(DeviceTest, SamplesPatchesInChannelRowColumnOrder) {
  const Graph graph = chain({3, 7, 6}, {Convolution{19, {}}});
  const Window window{{3, 2, 1, 1}, {2, 1, 2, 3}};
  const std::vector<Position> positions = all_positions(2, 4, 7);
  for (const std::string& algorithm : algorithm_names()) {
    const auto program =
        device_->compile(graph, {graph.inputs, graph.outputs, GetParam().adjusted({2, algorithm})});
    program->write(0, random_values(2 * graph.shape(0).size()));
    program->run();
    for (const ValueId value : {0, 1}) {
      const int channels = graph.shape(value).c;
      const std::vector<float> whole = read_value(*program, graph, value, 2);
      std::vector<float> expected{42};
      for (const Position& at : positions) {
        for (int i = 0; i < channels * 6; ++i) {
          const int y = at.y * 2 - 1 + i / 2 % 3;
          const int x = at.x - 2 + i % 2 * 3;
          expected.push_back(y >= 0 && y < 7 && x >= 0 && x < 6
                                 ? whole[((at.image * channels + i / 6) * 7 + y) * 6 + x]
                                 : 0);
        }
      }
      const auto rows = program->sample(value, window, positions);
      EXPECT_EQ(rows->count(), std::ssize(positions));
      EXPECT_EQ(rows->columns(), channels * 6);
      std::vector<float> actual{42};
      rows->append_to(actual);
      EXPECT_EQ(actual, expected) << algorithm;
    }
  }
}

TEST_P(DeviceTest, AccumulatesCentredProductsEvenUnderALargeMean) {
  const Window window = Window::square(3);
  const Graph graph = chain({4, 22, 22}, {Convolution{5, window}});
  const std::vector<Position> positions = all_positions(2, 20, 20);
  const auto program =
      device_->compile(graph, {graph.inputs, graph.outputs, GetParam().adjusted({2})});
  for (const float mean : {0.0F, 1000.0F}) {
    const auto gram = device_->make_gram(36, 5);
    const auto x_only = device_->make_gram(36, 0);
    std::vector<float> x;
    std::vector<float> y;
    for (int batch = 1; batch <= 5; ++batch) {
      std::vector<float> input = random_values(2 * graph.shape(0).size(), batch);
      for (float& value : input) value += mean + 0.5F * static_cast<float>(batch);
      program->write(0, input);
      program->run();
      const auto patches = program->sample(0, window, positions);
      const auto outputs = program->sample(1, {}, positions);
      std::vector<float> wanted;
      outputs->append_to(wanted);
      gram->add(*patches, wanted);
      x_only->add(*patches, {});
      patches->append_to(x);
      outputs->append_to(y);
      if (batch != 1 && batch != 5) continue;  // More rows may follow a first look at the totals.
      const GramTotals totals = gram->totals();
      ASSERT_EQ(totals.count, 800 * batch);
      EXPECT_LT(error_of(totals.x_mean, column_means(x, totals.count)), 1e-5);
      EXPECT_LT(error_of(totals.y_mean, column_means(y, totals.count)), 1e-5);
      EXPECT_LT(error_of(totals.xx, centred_product(x, x, totals.count)), 1e-5);
      EXPECT_LT(error_of(totals.xy, centred_product(x, y, totals.count)), 1e-5);
      EXPECT_LT(error_of(x_only->totals().xx, totals.xx), 1e-5);
    }
  }
}

TEST_P(DeviceTest, GivesZeroTotalsForNoRows) {
  const GramTotals totals = device_->make_gram(2, 1)->totals();
  EXPECT_EQ(totals.count, 0);
  EXPECT_EQ(totals.xx, std::vector<double>(4));
  EXPECT_EQ(totals.y_mean, std::vector<double>(1));
}

}  // namespace
}  // namespace prune::testing
