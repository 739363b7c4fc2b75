#include "prune/inputs/description.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "proto/data/image_list.h"
#include "proto/text.h"
#include "prune/recipe/field.h"
#include "runtime/error.h"
#include "runtime/sequences.h"

namespace prune {
namespace {

const char* key_of_split(Split split) { return split == Split::train ? "train" : "val"; }

/// Such files travel with their images, and their `path` is often another machine's, so the file's
/// own folder is tried too. Roboflow's entries begin with a "../" that leads nowhere.
Path place_of(const Field& entry, const Field& root, const Path& description) {
  const Path own = absolute(description).parent_path();
  std::vector<Path> folders{own};
  if (root)
    folders = {root.path(), absolute(Path(root.text())), absolute("datasets" / Path(root.text())),
               own};
  std::string text = entry.text();
  std::ranges::replace(text, '\\', '/');
  std::vector<std::string> tried;
  for (const Path& folder : folders) {
    for (const std::string& name : {text, text.starts_with("../") ? text.substr(3) : text}) {
      Path place = (folder / name).lexically_normal();
      if (is_there(place)) return place;
      if (!contains(tried, place.string())) tried.push_back(place);
    }
  }
  entry.fail(fmt::format("there is no such file or folder. Tried: {}", fmt::join(tried, ", ")));
}

std::vector<std::string> names_in(const Field& field) {
  std::vector<std::string> names;
  if (!field.is_map()) {
    for (const Field& name : field.items()) names.push_back(name.text());
    return names;
  }
  const auto entries = field.entries();
  names.resize(entries.size());
  for (const auto& [key, name] : entries) {
    size_t number = SIZE_MAX;
    std::from_chars(key.data(), key.data() + key.size(), number);
    if (number >= names.size())
      field.fail(fmt::format("its classes must be numbered from 0 to {}", names.size() - 1));
    names[number] = name.text();
  }
  return names;
}

}  // namespace

bool is_description(const Path& file) {
  const std::string extension = lower_case(file.extension());
  return extension == ".yaml" || extension == ".yml";
}

bool has_split(const Path& description, Split split) {
  return static_cast<bool>(Field::load(description, {})[key_of_split(split)]);
}

Images::Contents described_images(const Path& description, Split split) {
  const Field root = Field::load(description, {});
  std::vector<ImageFile> files;
  for (const Field& entry : root[key_of_split(split)].items()) {
    const Path place = place_of(entry, root["path"], description);
    if (!is_directory(place)) {
      std::ranges::move(read_image_list(place, {}), std::back_inserter(files));
      continue;
    }
    for (const Path& file : files_below(place)) {
      if (has_image_extension(file)) files.push_back({file, kNoLabel});
    }
  }
  if (files.empty())
    refuse("{}: it has no images under '{}'", description.string(), key_of_split(split));
  return {.path = description,
          .dataset = open_image_files(std::move(files)),
          .class_names = names_in(root["names"])};
}

}  // namespace prune
