#include <cmath>

#include "proto/data/arrays.h"
#include "proto/data/preprocess.h"
#include "tests/proto/encode.h"
#include "tests/proto/wire.h"
#include "tests/support/files.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;

std::vector<float> preprocessed(const Preprocess& steps, const Shape& input, const Image& image) {
  std::vector<float> values(input.size());
  Preprocessor(steps, input).apply(image, values);
  return values;
}

TEST(Decode, PngBecomesPlanesWithoutAlpha) {
  EXPECT_THAT(decode_image(encode_png({3, 1, 2}, {1, 2, 3, 4, 5, 6})).pixels,
              ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(decode_image(encode_png({4, 1, 1}, {1, 2, 3, 9})).pixels, ElementsAre(1, 2, 3));
  const Image grey = decode_image(encode_png({2, 2, 1}, {7, 255, 8, 0}));
  EXPECT_EQ(grey.shape, (Shape{1, 2, 1}));
  EXPECT_THAT(grey.pixels, ElementsAre(7, 8));
}

TEST(Decode, JpegBecomesRgbOrGrey) {
  const Image image = decode_image(encode_jpeg({200, 100, 50}));
  ASSERT_EQ(image.shape, (Shape{3, 16, 16}));
  EXPECT_NEAR(image.pixels[0], 200, 2);
  EXPECT_NEAR(image.pixels[256], 100, 2);
  EXPECT_NEAR(image.pixels[512], 50, 2);
  EXPECT_EQ(decode_image(encode_jpeg({77})).pixels, std::vector<float>(256, 77));
}

TEST(Decode, RefusesWhatIsCutShortOrNoImage) {
  const std::string jpeg = encode_jpeg({200, 100, 50});
  EXPECT_REFUSED(decode_image(jpeg.substr(0, 100)), "broken JPEG");
  EXPECT_REFUSED(decode_image(jpeg.substr(0, jpeg.size() - 6)), "broken JPEG");
  EXPECT_REFUSED(decode_image(encode_png({1, 1, 1}, {1}).substr(0, 50)), "broken PNG");
  EXPECT_REFUSED(decode_image("GIF89a"), "not JPEG, PNG, BMP, WebP or TIFF");
  EXPECT_REFUSED(decode_image(""), "empty");
}

TEST(Resize, InterpolatesBetweenPixelCentres) {
  EXPECT_THAT(resize({{1, 1, 2}, {0, 100}}, 1, 4, true).pixels, ElementsAre(0, 25, 75, 100));
  EXPECT_THAT(resize({{1, 2, 1}, {0, 100}}, 4, 1, false).pixels, ElementsAre(0, 25, 75, 100));
}

TEST(Resize, AveragesWhenItShrinksOnlyWithAntialiasing) {
  const Image image{{1, 1, 4}, {240, 0, 0, 0}};
  EXPECT_THAT(resize(image, 1, 1, true).pixels, ElementsAre(50));  // Weights 5, 7, 7, 5.
  EXPECT_THAT(resize(image, 1, 1, false).pixels, ElementsAre(0));
}

TEST(Resize, RoundsBytesButNotFloats) {
  EXPECT_THAT(resize({{1, 1, 2}, {0, 1}}, 1, 1, true).pixels, ElementsAre(1));
  EXPECT_THAT(resize({{1, 1, 2}, {0, -1}, Image::Order::as_needed}, 1, 1, true).pixels,
              ElementsAre(-0.5));
  EXPECT_THAT(resize({{1, 1, 2}, {-4, -2}, Image::Order::bgr}, 1, 1, true).pixels, ElementsAre(-3));
}

TEST(Preprocess, OrdersColoursThenNormalises) {
  const Image rgb{{3, 1, 1}, {10, 20, 30}};
  EXPECT_THAT(preprocessed({}, {3, 1, 1}, rgb), ElementsAre(30, 20, 10));
  EXPECT_THAT(preprocessed({.color = Color::rgb, .mean = {2, 4, 6}, .std = {2}}, {3, 1, 1}, rgb),
              ElementsAre(4, 8, 12));
  EXPECT_THAT(preprocessed({}, {1, 1, 1}, rgb), ElementsAre(18));
  EXPECT_THAT(preprocessed({}, {3, 1, 1}, {{1, 1, 1}, {5}}), ElementsAre(5, 5, 5));
  EXPECT_THAT(preprocessed({}, {3, 1, 1}, {rgb.shape, rgb.pixels, Image::Order::as_needed}),
              ElementsAre(10, 20, 30));
}

TEST(Preprocess, ScalesTheShorterSideAndCropsTheCentre) {
  EXPECT_EQ(preprocessed_shape({.resize = 256}, {3, 375, 500}), (Shape{3, 256, 341}));
  EXPECT_EQ(preprocessed_shape({.stretch_height = 5, .stretch_width = 6}, {3, 375, 500}),
            (Shape{3, 5, 6}));
  EXPECT_THAT(preprocessed({.resize = 2, .crop = 2}, {1, 2, 2}, {{1, 1, 2}, {0, 100}}),
              ElementsAre(25, 75, 25, 75));
}

TEST(Preprocess, SubtractsTheCentreOfAMeanFile) {
  const TemporaryFolder folder;
  const std::vector<float> mean{0, 0, 0, 0, 4, 0, 0, 0, 0};
  write_npy(Tensor({1, 3, 3}, mean), folder.path() / "mean.npy");
  folder.write("mean.binaryproto", wire::legacy_blob(1, 1, 3, 3, mean));
  for (const char* name : {"mean.npy", "mean.binaryproto"}) {
    const Preprocess steps{.mean_file = folder.path() / name};
    EXPECT_THAT(preprocessed(steps, {1, 1, 1}, {{1, 1, 1}, {10}}), ElementsAre(6));
    EXPECT_REFUSED(Preprocessor(steps, {1, 4, 4}), name, "1x4x4");
  }
}

TEST(Preprocess, RefusesSettingsAndImagesThatDoNotFitTheNetwork) {
  const Shape input{3, 2, 2};
  EXPECT_REFUSED(Preprocessor({.crop = 3}, input), "3x3x3", "3x2x2");
  EXPECT_REFUSED(Preprocessor({.color = Color::gray}, input), "1x2x2");
  EXPECT_REFUSED(Preprocessor({.mean = {1, 2}}, input), "mean has 2 values");
  EXPECT_REFUSED(Preprocessor({.std = {0}}, input), "std");
  EXPECT_REFUSED(preprocessed({.crop = 2}, input, {{1, 1, 1}, {0}}), "3x1x1", "3x2x2");
  EXPECT_REFUSED(preprocessed({}, {1, 1, 1}, {{1, 1, 1}, {NAN}}), "NaN");
}

}  // namespace
}  // namespace prune::testing
