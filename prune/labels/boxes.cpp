#include "prune/labels/boxes.h"

#include <algorithm>

#include "runtime/error.h"

namespace prune {
namespace {

class BoxLabels final : public Annotations {
 public:
  explicit BoxLabels(ObjectsByImage objects) : objects_(std::move(objects)) {}
  std::optional<std::vector<Object>> objects(int index) const override { return objects_[index]; }

 private:
  ObjectsByImage objects_;
};

/// With the last folder named "images" taken for "labels", or else beside the image.
Path usual_place_of_labels(const Path& image) {
  const std::string text = absolute(image).lexically_normal();
  const std::string_view folder = "/images/";
  const size_t at = text.rfind(folder);
  Path apart = at == std::string::npos
                   ? Path()
                   : Path(std::string(text).replace(at, folder.size(), "/labels/"));
  return (is_there(apart.parent_path()) ? apart : Path(image)).replace_extension(".txt");
}

/// YOLO's datasets have no file for an image without objects.
std::shared_ptr<const Annotations> yolo_labels(const std::vector<Path>& files,
                                               const ObjectFormat& format) {
  ObjectsByImage objects;
  for (const Path& file : files)
    objects.emplace_back(file.empty() ? std::vector<Object>() : read_yolo_labels(file, format));
  return std::make_shared<BoxLabels>(std::move(objects));
}

std::shared_ptr<const Annotations> found_labels(const LabelSearch& search,
                                                const ObjectFormat& format) {
  std::vector<Path> files;
  for (const Path& image : search.images) {
    if (!is_there(files.emplace_back(usual_place_of_labels(image)))) files.back().clear();
  }
  if (std::ranges::all_of(files, &Path::empty)) return nullptr;
  try {
    auto labels = yolo_labels(files, format);
    note_label_files(files, search.log);
    return labels;
  } catch (const InputError& error) {
    search.log.warn(fmt::format("the labels beside the images are not used: {}", error.what()));
    return nullptr;
  }
}

}  // namespace

std::shared_ptr<const Annotations> box_labels(const LabelSearch& search,
                                              const ObjectFormat& format) {
  if (search.labels.empty()) return found_labels(search, format);
  if (is_directory(search.labels)) return yolo_labels(label_files(search, ".txt"), format);
  return std::make_shared<BoxLabels>(
      read_coco_labels(search.labels, search.images, format.classes));
}

}  // namespace prune
