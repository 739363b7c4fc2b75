#include <map>
#include <nlohmann/json.hpp>

#include "proto/text.h"
#include "prune/inputs/annotations.h"
#include "runtime/error.h"

namespace prune {
namespace {

using Document = nlohmann::json;

/// By id. A model has a class for each category in the order of their ids, or else one for each id
/// from 1 or from 0, as those with COCO's 90 or 91 do.
std::map<int64_t, int> classes_of(const Document& categories, int classes) {
  std::map<int64_t, int> by_id;
  for (const Document& category : categories) by_id[category.at("id")];
  if (by_id.empty()) refuse("it has no categories");
  const int64_t offset = by_id.rbegin()->first + 1 - classes;
  const bool in_order = std::ssize(by_id) == classes;
  if (!in_order && (offset < 0 || offset > 1))
    refuse(
        "it has {} categories, with ids up to {}, and the model has {} classes, so they cannot be "
        "matched",
        by_id.size(), by_id.rbegin()->first, classes);
  int rank = 0;
  for (auto& [id, label] : by_id) label = in_order ? rank++ : static_cast<int>(id - offset);
  return by_id;
}

struct Picture {
  std::vector<size_t> places;  ///< Among our images.
  float width;
  float height;
};

ObjectsByImage objects_in(const Document& document, const std::vector<Path>& images, int classes,
                          std::string& where) {
  const std::map<int64_t, int> labels = classes_of(document.at("categories"), classes);
  std::map<Path, std::vector<size_t>> places;
  for (size_t i = 0; i < images.size(); ++i) places[images[i].filename()].push_back(i);
  ObjectsByImage objects(images.size());
  std::map<Document, Picture> pictures;
  int index = 0;
  for (const Document& image : document.at("images")) {
    where = fmt::format("images[{}]: ", index++);
    const Picture& picture = pictures[image.at("id")] = {
        places[Path(image.at("file_name").get<std::string>()).filename()], image.at("width"),
        image.at("height")};
    if (!(picture.width > 0 && picture.height > 0)) refuse("{}it has no size", where);
    for (const size_t place : picture.places) {
      if (objects[place])
        refuse("{}another image is named '{}' too", where, images[place].filename().string());
      objects[place].emplace();
    }
  }
  index = 0;
  for (const Document& annotation : document.at("annotations")) {
    where = fmt::format("annotations[{}]: ", index++);
    const auto picture = pictures.find(annotation.at("image_id"));
    const auto label = labels.find(annotation.at("category_id"));
    if (picture == pictures.end()) refuse("{}no image has its image_id", where);
    if (label == labels.end()) refuse("{}no category has its category_id", where);
    const std::vector<float> box = annotation.at("bbox");
    if (box.size() != 4 || box[2] < 0 || box[3] < 0)
      refuse("{}its bbox is not a corner, a width and a height", where);
    const auto& [own, width, height] = picture->second;
    const Document crowd = annotation.value("iscrowd", Document(0));
    for (const size_t place : own)
      objects[place]->push_back(
          {{box[0] / width, box[1] / height, (box[0] + box[2]) / width, (box[1] + box[3]) / height},
           label->second,
           1,
           crowd == 1 || crowd == true});
  }
  if (std::ranges::none_of(objects, [](const auto& own) { return own.has_value(); }))
    refuse("it names none of these images, such as '{}'", images[0].filename().string());
  return objects;
}

}  // namespace

ObjectsByImage read_coco_labels(const Path& file, const std::vector<Path>& images, int classes) {
  const std::string text = read_text(file, 1024);
  return naming(file.string(), [&] {
    // Outlines are most of a file, and nothing that we read lies deeper than a box's numbers.
    const auto is_wanted = [](int depth, Document::parse_event_t event, const Document& value) {
      return depth <= 4 && !(event == Document::parse_event_t::key && value == "segmentation");
    };
    std::string where;
    try {
      return objects_in(Document::parse(text, is_wanted), images, classes, where);
    } catch (const Document::exception& error) {
      const std::string_view cause = error.what();
      refuse("it is not in COCO's format: {}{}", where, cause.substr(cause.find(' ') + 1, 200));
    }
  });
}

}  // namespace prune
