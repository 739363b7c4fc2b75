#include "prune/inputs/annotations.h"

#include "prune/evaluate/answers.h"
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

class MaskLabels final : public Annotations {
 public:
  MaskLabels(std::vector<Path> files, int classes) : files_(std::move(files)), classes_(classes) {}

  std::optional<Mask> mask(int index) const override {
    if (!is_there(files_[index])) return std::nullopt;
    const MappedFile file(files_[index]);
    return naming(files_[index].string(), [&] { return mask_in(decode_label_png(file.bytes())); });
  }

 private:
  Mask mask_in(const Image& image) const {
    const int64_t area = image.shape.area();
    Mask mask{image.shape.h, image.shape.w};
    for (int64_t i = 0; i < area; ++i) {
      if (image.shape.c == 3 && (image.pixels[i] != image.pixels[area + i] ||
                                 image.pixels[i] != image.pixels[2 * area + i]))
        refuse(
            "it is in colour, and a mask must hold class numbers, as grey or as a palette's "
            "indices");
      mask.labels.push_back(static_cast<int>(image.pixels[i]));
    }
    // A mask of one thing is usually black and white.
    const bool is_binary = classes_ == 2 && !contains(mask.labels, 1);
    for (int& label : mask.labels) {
      if (is_binary && label == Mask::kIgnored) label = 1;
      if (label >= classes_ && label != Mask::kIgnored)
        refuse("it has the class {}, but the model has only {}", label, classes_);
    }
    return mask;
  }

  std::vector<Path> files_;
  int classes_;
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

/// A stray class in a few files is a mistake in those. In most files, it shows another task.
bool are_for_other_classes(const std::vector<Path>& files, int classes) {
  constexpr int kAnyClass = 1 << 20;
  const auto has_others = [&](const Path& file) {
    try {
      return is_there(file) &&
             std::ranges::any_of(read_yolo_labels(file, kAnyClass),
                                 [&](const Object& object) { return object.label >= classes; });
    } catch (const InputError&) {
      return false;  // Reading it for the model's classes reports that.
    }
  };
  return 2 * std::ranges::count_if(files, has_others) >
         std::max<int64_t>(std::ranges::count_if(files, is_there), 2);
}

}  // namespace

std::shared_ptr<const Annotations> annotations_of(const Dataset& dataset, const Path& labels,
                                                  const Graph& graph, Log& log) {
  const Answers answers = answers_of(graph);
  const Answer* answer = answers.pictured();
  if (!labels.empty() && answer == nullptr)
    refuse(
        "{}: labels are boxes or masks, and the model is not known to give either: set 'outputs' "
        "to detections or masks",
        labels.string());
  if (!labels.empty() && !is_there(labels)) refuse("{}: no such file or folder", labels.string());
  if (answer == nullptr || (labels.empty() && !graph.is_detector())) return nullptr;
  const std::vector<Path> images = dataset.files();
  if (std::ssize(images) != dataset.size()) {
    if (labels.empty()) return nullptr;
    refuse("{}: labels go by the names of image files, so the images must be a folder or a list",
           labels.string());
  }
  const bool is_one_file = !labels.empty() && !is_directory(labels);
  std::vector<Path> files;
  files.reserve(images.size());
  for (const Path& image : images)
    files.push_back(
        labels.empty()
            ? usual_place_of_labels(image)
            : (labels / image.filename()).replace_extension(graph.is_detector() ? ".txt" : ".png"));
  if (!graph.is_detector() || !is_one_file) {
    const auto found = std::ranges::count_if(files, is_there);
    if (found == 0 && labels.empty()) return nullptr;
    if (found == 0)
      refuse("{}: it has no labels for these images, such as '{}'", labels.string(),
             files[0].filename().string());
    log.note(fmt::format("{} of {} images have labels in {}.", found, images.size(),
                         std::ranges::find_if(files, is_there)->parent_path().string()));
  }
  if (!graph.is_detector()) {
    auto masks = std::make_shared<MaskLabels>(std::move(files), std::max(answer->shape.c, 2));
    for (int index = 0; index < dataset.size(); ++index) masks->mask(index);
    return masks;
  }
  const int classes = std::ranges::find_if(answers.all, [](const Answer& one) {
                        return one.kind->classes() > 0;
                      })->kind->classes();
  if (is_one_file) return std::make_shared<BoxLabels>(read_coco_labels(labels, images, classes));
  if (labels.empty() && are_for_other_classes(files, classes)) {
    log.warn(fmt::format(
        "the labels in {} are not used: most of them have classes beyond the model's {}",
        std::ranges::find_if(files, is_there)->parent_path().string(), classes));
    return nullptr;
  }
  ObjectsByImage objects;
  // YOLO's datasets have no file for an image without objects.
  for (const Path& file : files)
    objects.emplace_back(is_there(file) ? read_yolo_labels(file, classes) : std::vector<Object>());
  return std::make_shared<BoxLabels>(std::move(objects));
}

}  // namespace prune
