#include <map>
#include <nlohmann/json.hpp>

#include "proto/text.h"
#include "prune/labels/boxes.h"
#include "prune/labels/pairing.h"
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

/// Converters from XML write numbers as text.
float number_at(const Document& entry, const char* key) {
  const Document& given = entry.at(key);
  const Document number =
      given.is_string() ? Document::parse(given.get<std::string>(), nullptr, false) : given;
  if (!number.is_number()) refuse("its {} is not a number", key);
  return number;
}

/// Takes each entry as the parser finishes it, since a whole file's tree would take gigabytes.
class CocoReader {
 public:
  explicit CocoReader(const std::string& text) {
    using enum Document::parse_event_t;
    std::string list;
    rest_ =
        Document::parse(text, [&](int depth, Document::parse_event_t event, const Document& value) {
          if (depth == 1 && event == key) list = value;
          if (depth != 2 || event != object_end || (list != "images" && list != "annotations"))
            return depth <= 4 && !(event == key && value == "segmentation");
          const bool is_picture = list == "images";
          in_entry(list, is_picture ? pictures_.size() : marks_.size(),
                   [&] { is_picture ? add_picture(value) : add_mark(value); });
          return false;
        });
  }

  ObjectsByImage objects_in(const std::vector<Path>& images, int classes) const {
    const std::map<int64_t, int> labels = classes_of(rest_.at("categories"), classes);
    if (!rest_.at("images").is_array() || !rest_.at("annotations").is_array())
      refuse("its images and annotations must be lists");
    std::vector<std::vector<Object>> by_picture(pictures_.size());
    for (size_t index = 0; index < marks_.size(); ++index) {
      const auto& [picture_id, category, box, is_crowd] = marks_[index];
      const auto picture = picture_of_.find(picture_id);
      const auto label = labels.find(category);
      if (picture == picture_of_.end()) refuse("annotations[{}]: no image has its image_id", index);
      if (label == labels.end()) refuse("annotations[{}]: no category has its category_id", index);
      const auto [width, height] = sizes_[picture->second];
      by_picture[picture->second].push_back(
          {{box.left / width, box.top / height, box.right / width, box.bottom / height},
           label->second,
           1,
           is_crowd});
    }
    ObjectsByImage objects;
    for (const int picture : paired_by_name(images, pictures_))
      objects.push_back(picture < 0 ? std::nullopt : std::optional(by_picture[picture]));
    if (std::ranges::none_of(objects, [](const auto& own) { return own.has_value(); }))
      refuse("it names none of these images, such as '{}'", images[0].filename().string());
    return objects;
  }

  static std::string_view cause_of(const Document::exception& error) {
    const std::string_view text = error.what();
    return text.substr(text.find(' ') + 1, 200);
  }

 private:
  struct Mark {
    Document picture_id;
    int64_t category;
    Box box;  ///< In pixels.
    bool is_crowd;
  };

  template <class Read>
  static void in_entry(const std::string& list, size_t index, const Read& read) {
    try {
      read();
    } catch (const Document::exception& error) {
      refuse("it is not in COCO's format: {}[{}]: {}", list, index, cause_of(error));
    } catch (const InputError& error) {
      refuse("{}[{}]: {}", list, index, error.what());
    }
  }

  void add_picture(const Document& entry) {
    std::string name = entry.at("file_name");
    std::ranges::replace(name, '\\', '/');
    picture_of_[entry.at("id")] = pictures_.size();
    pictures_.emplace_back(name);
    const auto [width, height] =
        sizes_.emplace_back(number_at(entry, "width"), number_at(entry, "height"));
    if (!(width > 0 && height > 0)) refuse("it has no size");
  }

  void add_mark(const Document& entry) {
    const std::vector<float> box = entry.at("bbox");
    if (box.size() != 4 || box[2] < 0 || box[3] < 0)
      refuse("its bbox is not a corner, a width and a height");
    const Document crowd = entry.value("iscrowd", Document(0));
    marks_.push_back({entry.at("image_id"),
                      entry.at("category_id"),
                      {box[0], box[1], box[0] + box[2], box[1] + box[3]},
                      crowd == 1 || crowd == true});
  }

  std::vector<Path> pictures_;
  std::vector<std::pair<float, float>> sizes_;
  std::map<Document, size_t> picture_of_;  ///< By id.
  std::vector<Mark> marks_;
  Document rest_;
};

}  // namespace

ObjectsByImage read_coco_labels(const Path& file, const std::vector<Path>& images, int classes) {
  const std::string text = read_text(file, 1024);
  return naming(file.string(), [&] {
    try {
      return CocoReader(text).objects_in(images, classes);
    } catch (const Document::exception& error) {
      refuse("it is not in COCO's format: {}", CocoReader::cause_of(error));
    }
  });
}

}  // namespace prune
