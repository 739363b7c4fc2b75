#pragma once

#include "proto/data/dataset.h"
#include "prune/context/log.h"
#include "runtime/graph/graph.h"

namespace prune {

/// The boxes or masks of a dataset's images, for a network that gives such. With no `labels`, YOLO
/// text is looked for where YOLO keeps it. Null if there are none. Throws InputError, naming the
/// file and the line, for a malformed one.
std::shared_ptr<const Annotations> annotations_of(const Dataset& dataset, const Path& labels,
                                                  const Graph& graph, Log& log);

// One for each image, and none for an image that the labels do not cover.
using ObjectsByImage = std::vector<std::optional<std::vector<Object>>>;

/// Lines of a class and then a box's centre and size, or a polygon's points, in fractions.
std::vector<Object> read_yolo_labels(const Path& file, int classes);
ObjectsByImage read_coco_labels(const Path& file, const std::vector<Path>& images, int classes);

}  // namespace prune
