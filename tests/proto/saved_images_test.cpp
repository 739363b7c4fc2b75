// The files in tests/data/images come with Pillow's pixels.

#include <gtest/gtest.h>

#include "proto/data/arrays.h"
#include "proto/data/dataset.h"
#include "tests/support/files.h"

namespace prune::testing {
namespace {

TEST(SavedImages, LookAsTheyDoInPillow) {
  const auto dataset = open_dataset(Path(PRUNE_SOURCE_DIR) / "tests/data/images");
  ASSERT_EQ(dataset->size(), 21);
  for (int index = 0; index < dataset->size(); ++index) {
    const Tensor expected = read_npy(dataset->name(index) + ".npy");
    const Shape shape{3, static_cast<int>(expected.dims()[1]),
                      static_cast<int>(expected.dims()[2])};
    std::vector<float> pixels(shape.size());
    Preprocessor({Color::rgb}, shape).apply(dataset->image(index, {}), pixels);
    EXPECT_LE(relative_error(pixels, expected.values()), 0.005) << dataset->name(index);
  }
}

}  // namespace
}  // namespace prune::testing
