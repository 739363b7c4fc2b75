#include "proto/data/image_files.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <sstream>

#include "proto/text.h"
#include "runtime/error.h"

namespace prune {
namespace {

namespace fs = std::filesystem;

struct Entry {
  std::string path;
  int label;
};

class ImageFiles final : public Dataset {
 public:
  explicit ImageFiles(std::vector<Entry> entries) : entries_(std::move(entries)) {}
  int size() const override { return static_cast<int>(entries_.size()); }
  int label(int index) const override { return entries_[index].label; }
  Image image(int index) const override {
    return decode_image(MappedFile(Path(entries_[index].path)).bytes());
  }
  std::string name(int index) const override { return entries_[index].path; }

 private:
  std::vector<Entry> entries_;
};

bool has_image_extension(const Path& path) {
  const std::string extension = lower_case(path.extension().string());
  // Those that cannot be decoded count too, so that they are named and not passed over in silence.
  constexpr std::array kExtensions{".jpg", ".jpeg", ".jpe",  ".jfif", ".png", ".bmp",
                                   ".gif", ".tif",  ".tiff", ".webp", ".heic"};
  return std::find(kExtensions.begin(), kExtensions.end(), extension) != kExtensions.end();
}

std::vector<Path> visible_children(const Path& folder) {
  std::vector<Path> children;
  for (const auto& child : fs::directory_iterator(folder)) {
    const std::string name = child.path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") children.push_back(child.path());
  }
  std::sort(children.begin(), children.end());
  return children;
}

void add_images(const Path& folder, int label, std::vector<Entry>& entries) {
  for (const Path& child : visible_children(folder)) {
    if (!is_directory(child)) {
      if (has_image_extension(child)) entries.push_back({child.string(), label});
    } else if (label != kNoLabel) {
      add_images(child, label, entries);
    }
  }
}

std::string_view unquoted(std::string_view text) {
  text = trimmed(text);
  return text.size() >= 2 && text.front() == '"' && text.back() == '"'
             ? text.substr(1, text.size() - 2)
             : text;
}

/// Splits off a last field that is a whole number, which NumPy and pandas may write as 3.0.
Entry parse_line(std::string_view line) {
  constexpr std::string_view kSeparators = " \t,;";
  line = line.substr(0, line.find_last_not_of(kSeparators) + 1);
  const size_t split = line.find_last_of(kSeparators);
  if (split != std::string_view::npos) {
    const std::string_view field = unquoted(line.substr(split + 1));
    double label = 0;
    const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), label);
    if (error == std::errc() && end == field.data() + field.size() && label == std::floor(label) &&
        std::abs(label) < 2e9) {
      return {std::string(unquoted(line.substr(0, line.find_last_not_of(kSeparators, split) + 1))),
              std::max(static_cast<int>(label), kNoLabel)};
    }
  }
  return {std::string(unquoted(line)), kNoLabel};
}

}  // namespace

std::unique_ptr<Dataset> open_image_folder(const Path& folder) {
  std::vector<Entry> entries;
  add_images(folder, kNoLabel, entries);
  int label = 0;
  for (const Path& child : visible_children(folder)) {
    if (is_directory(child)) add_images(child, label++, entries);
  }
  return std::make_unique<ImageFiles>(std::move(entries));
}

std::unique_ptr<Dataset> open_image_list(const Path& list, const Path& root) {
  if (has_image_extension(list) && is_there(list))
    return std::make_unique<ImageFiles>(std::vector<Entry>{{list.string(), kNoLabel}});
  constexpr int kMaxLines = 1 << 24;
  std::istringstream lines(read_text(list));
  if (std::ranges::count(lines.view(), '\n') > kMaxLines)
    refuse("{}: over the limit of {} lines", list.string(), kMaxLines);
  std::vector<Entry> entries;
  int number = 0;
  bool may_be_header = true;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (trimmed(line).starts_with('#')) continue;
    Entry entry = parse_line(trimmed(line));
    if (entry.path.empty()) continue;
    std::error_code ignored;
    // Caffe prefixes its root as text, and without one resolves paths against the working folder.
    Path file = root.empty() ? list.parent_path() / entry.path : Path(root.string() + entry.path);
    if (root.empty() && !fs::is_regular_file(file, ignored) &&
        fs::is_regular_file(entry.path, ignored))
      file = entry.path;
    if (fs::is_regular_file(file, ignored)) {
      entries.push_back({file.string(), entry.label});
    } else if (!may_be_header || entry.label != kNoLabel ||
               entry.path.find('.') != std::string::npos) {
      refuse(
          "{}:{}: there is no file '{}'; each line should be a path, or a path and a class number",
          list.string(), number, file.string());
    }
    may_be_header = false;
  }
  return std::make_unique<ImageFiles>(std::move(entries));
}

}  // namespace prune
