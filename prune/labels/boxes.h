#pragma once

#include "prune/labels/search.h"
#include "runtime/annotations.h"

namespace prune {

/// What a detector says of each object.
struct ObjectFormat {
  int classes;
  int keypoints = 0;
  bool is_oriented = false;
};

/// Null if there are none. A fault in labels that the user named is an InputError, with the file
/// and the line. Labels that were only found are left out instead, with a warning.
std::shared_ptr<const Annotations> box_labels(const LabelSearch& search,
                                              const ObjectFormat& format);

// One for each image, and none for an image that the labels do not cover.
using ObjectsByImage = std::vector<std::optional<std::vector<Object>>>;

/// Lines of a class and then a box's centre and size, with any keypoints, or a polygon's points.
std::vector<Object> read_yolo_labels(const Path& file, const ObjectFormat& format);

ObjectsByImage read_coco_labels(const Path& file, const std::vector<Path>& images, int classes);

}  // namespace prune
