#include "runtime/images.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "runtime/random.h"
#include "runtime/sequences.h"
#include "tests/support/files.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;

/// Image i is the single value i, and image 13 is broken.
class Counting final : public ImageSource {
 public:
  int size() const override { return 20; }
  Shape shape() const override { return {1, 1, 1}; }
  int label(int) const override { return kNoLabel; }
  void load_varied(int index, const Variation&, std::span<float> values) const override {
    if (index == 13) refuse("image 13 is broken");
    values[0] = static_cast<float>(index);
  }
};

TEST(BatchReader, GivesBatchesInAnyOrderAndAShortLastOne) {
  const Counting source;
  BatchReader reader(source, {9, 4, 7, 1, 2}, 2);
  EXPECT_EQ(reader.batches(), 3);
  EXPECT_THAT(reader.read(0), ElementsAre(9, 4));
  EXPECT_THAT(reader.read(2), ElementsAre(2));
  EXPECT_THAT(reader.read(1), ElementsAre(7, 1));
  EXPECT_THAT(reader.read(2), ElementsAre(2));
}

TEST(BatchReader, ReportsABrokenImageWhenItsBatchIsRead) {
  const Counting source;
  BatchReader reader(source, {1, 2, 3, 13}, 2);
  EXPECT_THAT(reader.read(0), ElementsAre(1, 2));
  EXPECT_REFUSED(reader.read(1), "image 13");
  EXPECT_REFUSED(reader.read(1), "image 13");
}

TEST(Random, IsSplitMix64) { EXPECT_EQ(Random(0).next(), 0xe220a8397b1dcdafU); }

TEST(Random, ForksIndependentRepeatableStreams) {
  EXPECT_EQ(Random(1).fork("ab").next(), Random(1).fork("ab").next());
  EXPECT_NE(Random(1).fork("ab").next(), Random(1).fork("ba").next());
  EXPECT_NE(Random(1).fork("ab").next(), Random(2).fork("ab").next());
}

TEST(Random, ChoosesDistinctNumbers) {
  std::vector<int> chosen = Random(1).choose(50, 50);
  EXPECT_NE(chosen, first_indices(50));
  std::sort(chosen.begin(), chosen.end());
  EXPECT_EQ(chosen, first_indices(50));
}

}  // namespace
}  // namespace prune::testing
