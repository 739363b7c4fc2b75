#include "proto/data/image_files.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "proto/text.h"

namespace prune {
namespace {

class ImageFiles final : public Dataset {
 public:
  ImageFiles(std::vector<ImageFile> entries, std::vector<std::string> class_folders)
      : entries_(std::move(entries)), class_folders_(std::move(class_folders)) {}

  int size() const override { return static_cast<int>(entries_.size()); }
  int label(int index) const override { return entries_[index].label; }
  Image image(int index, const Admit& admit) const override {
    return decode_image(MappedFile(Path(entries_[index].path)).bytes(), admit);
  }
  bool holds_pictures() const override { return true; }
  std::string name(int index) const override { return entries_[index].path; }
  std::vector<std::string> class_folders() const override { return class_folders_; }

  std::vector<Path> files() const override {
    std::vector<Path> paths;
    paths.reserve(entries_.size());
    for (const ImageFile& entry : entries_) paths.emplace_back(entry.path);
    return paths;
  }

 private:
  std::vector<ImageFile> entries_;
  std::vector<std::string> class_folders_;
};

std::vector<Path> visible_children(const Path& folder) {
  std::vector<Path> children;
  for (const auto& child : std::filesystem::directory_iterator(folder)) {
    const std::string name = child.path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") children.push_back(child.path());
  }
  std::sort(children.begin(), children.end());
  return children;
}

void add_images(const Path& folder, int label, std::vector<ImageFile>& entries) {
  for (const Path& file : label == kNoLabel ? visible_children(folder) : files_below(folder)) {
    if (!is_directory(file) && is_image_file(file)) entries.push_back({file.string(), label});
  }
}

}  // namespace

std::vector<Path> files_below(const Path& folder) {
  std::vector<Path> files;
  for (const Path& child : visible_children(folder))
    std::ranges::move(is_directory(child) ? files_below(child) : std::vector{child},
                      std::back_inserter(files));
  return files;
}

bool has_image_extension(const Path& path) {
  const std::string extension = lower_case(path.extension().string());
  // Those that cannot be decoded count too, so that they are named and not passed over in silence.
  constexpr std::array kExtensions{".jpg", ".jpeg", ".jpe",  ".jfif", ".png", ".bmp",
                                   ".gif", ".tif",  ".tiff", ".webp", ".heic"};
  return std::find(kExtensions.begin(), kExtensions.end(), extension) != kExtensions.end();
}

bool is_image_file(const Path& path) {
  if (has_image_extension(path)) return true;
  std::array<char, 16> head{};
  if (is_regular_file(path)) std::ifstream(path, std::ios::binary).read(head.data(), head.size());
  return looks_like_image({head.data(), head.size()});
}

std::unique_ptr<Dataset> open_image_files(std::vector<ImageFile> files) {
  return std::make_unique<ImageFiles>(std::move(files), std::vector<std::string>());
}

std::unique_ptr<Dataset> open_image_folder(const Path& folder) {
  std::vector<ImageFile> entries;
  add_images(folder, kNoLabel, entries);
  std::vector<std::string> classes;
  for (const Path& child : visible_children(folder)) {
    if (!is_directory(child)) continue;
    add_images(child, static_cast<int>(classes.size()), entries);
    classes.push_back(child.filename());
  }
  return std::make_unique<ImageFiles>(std::move(entries), std::move(classes));
}

}  // namespace prune
