#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "prune/labels/boxes.h"
#include "prune/labels/classes.h"
#include "prune/labels/metadata.h"
#include "prune/labels/pairing.h"
#include "runtime/random.h"
#include "tests/support/files.h"
#include "tests/support/property.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;

TEST(Pairing, GoesByNamesWithFoldersExtensionsAndSharedEnds) {
  EXPECT_THAT(paired_by_name({"i/b.jpg", "i/a.jpg", "i/c.jpg"}, {"a.txt", "b.txt"}),
              ElementsAre(1, 0, -1));
  EXPECT_THAT(
      paired_by_name({"i/x/0.png", "i/y/0.png", "i/z/0.png"}, {"y/0.png", "w/0.png", "x/0.png"}),
      ElementsAre(2, 0, -1));
  EXPECT_THAT(paired_by_name({"val/0.png"}, {"C:/data/images/0.png"}), ElementsAre(0));
  EXPECT_THAT(paired_by_name({"im_1.jpg", "im_10.jpg"}, {"10_mask.png", "1_mask.png"}),
              ElementsAre(1, 0));
  EXPECT_THAT(paired_by_name({"11.png", "12.png"}, {"21.png", "22.png"}), ElementsAre(-1, -1));
  EXPECT_THAT(paired_by_name({"cat.png"}, {"dog.png"}), ElementsAre(-1));
  EXPECT_REFUSED(paired_by_name({"x/0.png", "y/0.png"}, {"0.txt"}), "x/0.png", "y/0.png");
  EXPECT_REFUSED(paired_by_name({"0.png"}, {"x/0.txt", "y/0.txt"}), "x/0.txt", "y/0.txt");
}

RC_GTEST_PROP(Pairing, UndoesAnyOrder, (uint64_t seed)) {
  Random random(seed);
  const int count = 1 + static_cast<int>(random.below(40));
  const std::vector<int> order = random.choose(count, count);
  std::vector<Path> images;
  std::vector<Path> masks(count);
  for (int i = 0; i < count; ++i) {
    images.emplace_back(fmt::format("data/clip{}/{}.jpg", i % 3, i / 3));
    masks[order[i]] = fmt::format("clip{}/{}{}.png", i % 3, i / 3, seed % 2 == 0 ? "_mask" : "");
  }
  RC_ASSERT(paired_by_name(images, masks) == order);
}

TEST(ClassFolders, AreNumbersOrNamesAndNeverShift) {
  EXPECT_THAT(classes_of_folders({"0", "10", "2"}, 12, {}), ElementsAre(0, 10, 2));
  EXPECT_THAT(classes_of_folders({"1", "10", "2"}, 3, {}), ElementsAre(0, 2, 1));
  EXPECT_THAT(classes_of_folders({"n01", "n02", "n10"}, 3, {}), ElementsAre(0, 1, 2));
  Graph graph;
  graph.metadata["names"] = "{0: 'dog', 1: \"it's\", 2: 'cat'}";
  EXPECT_THAT(classes_of_folders({"cat", "dog"}, 3, class_names_of(graph)), ElementsAre(2, 0));
  EXPECT_REFUSED(classes_of_folders({"cat", "dog"}, 3, {}), "2 class folders", "3 classes");
  EXPECT_REFUSED(classes_of_folders({"c1", "c10", "c2"}, 3, {}), "'c2' comes after 'c10'");
  EXPECT_REFUSED(classes_of_folders({"0", "7"}, 3, {}), "from 0 to 7");
}

TEST(BoxLabels, CocoIsReadAsConvertersWriteIt) {
  const TemporaryFolder folder;
  const Path file = folder.write("coco.json", R"({
      "annotations": [{"image_id": "b", "category_id": 7, "bbox": [5, 0, 5, 10], "segmentation": [[1, 2]]}],
      "images": [{"id": "a", "file_name": "x\\0.png", "width": 9, "height": 9},
                 {"id": "b", "file_name": "y\\0.png", "width": "20", "height": "40"}],
      "categories": [{"id": 3}, {"id": 7}]})");
  const std::vector<Object> objects =
      read_coco_labels(file, {"set/y/0.png"}, 2)[0].value_or(std::vector<Object>());
  ASSERT_EQ(objects.size(), 1);
  EXPECT_EQ(objects[0].label, 1);
  EXPECT_EQ(objects[0].box.right, 0.5);
  EXPECT_EQ(objects[0].box.bottom, 0.25);
}

TEST(BoxLabels, KeypointsAreNoPolygonAndAFaultStopsOnlyNamedLabels) {
  const TemporaryFolder folder;
  const Path file = folder.write("labels/a.txt", "0 0.5 0.5 0.2 0.2 0.1 0.1 0.9 0.9\n");
  EXPECT_FLOAT_EQ(read_yolo_labels(file, {1, 2})[0].box.left, 0.4F);
  EXPECT_FLOAT_EQ(read_yolo_labels(file, {1})[0].box.left, 0.1F);

  folder.write("labels/a.txt", "a caption");
  Log log;
  const std::vector<Path> images{folder.path() / "images/a.png"};
  EXPECT_EQ(box_labels({images, {}, 0, log}, {1}), nullptr);
  EXPECT_THAT(log.warnings(), ElementsAre(::testing::HasSubstr("a.txt:1")));
  EXPECT_REFUSED(box_labels({images, file.parent_path(), 0, log}, {1}), "a.txt:1");
}

}  // namespace

}  // namespace prune::testing
