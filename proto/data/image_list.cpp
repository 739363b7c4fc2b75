#include "proto/data/image_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <set>

#include "proto/text.h"
#include "runtime/error.h"

namespace prune {
namespace {

using Cells = std::vector<std::string>;

std::string_view unquoted(std::string_view text) {
  text = trimmed(text);
  return text.size() >= 2 && text.front() == '"' && text.back() == '"'
             ? text.substr(1, text.size() - 2)
             : text;
}

/// A whole number, which NumPy and pandas may write as 3.0.
std::optional<int> label_in(std::string_view text) {
  double label = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), label);
  if (error != std::errc() || end != text.data() + text.size() || label != std::floor(label) ||
      std::abs(label) >= 2e9)
    return std::nullopt;
  return std::max(static_cast<int>(label), kNoLabel);
}

/// As Caffe reads a line: the path may hold anything, so only a last number is split off.
Cells path_and_label(std::string_view line) {
  constexpr std::string_view kSeparators = " \t,;";
  line = trimmed(line.substr(0, line.find_last_not_of(kSeparators) + 1));
  const size_t split = line.find_last_of(kSeparators);
  if (split == std::string_view::npos || !label_in(unquoted(line.substr(split + 1))))
    return {std::string(unquoted(line)), ""};
  return {std::string(unquoted(line.substr(0, line.find_last_not_of(kSeparators, split) + 1))),
          std::string(unquoted(line.substr(split + 1)))};
}

/// As CSV has them. A run of spaces is one separator.
Cells cells_of(std::string_view line, char separator) {
  Cells cells(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"' && quoted && line.substr(i + 1).starts_with('"')) {
      cells.back() += line[++i];
    } else if (line[i] == '"') {
      quoted = !quoted;
    } else if (line[i] != separator || quoted) {
      cells.back() += line[i];
    } else if (separator != ' ' || !cells.back().empty()) {
      cells.emplace_back();
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

bool mentions(const std::string& heading, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [text = lower_case(heading)](const char* word) {
    return text.find(word) != std::string::npos;
  });
}

class ListReader {
 public:
  ListReader(const Path& list, const Path& root)
      : list_(list), root_(root), text_(read_text(list)) {
    constexpr int kMaxLines = 1 << 24;
    if (std::ranges::count(text_, '\n') > kMaxLines)
      refuse("{}: over the limit of {} lines", list.string(), kMaxLines);
    int number = 0;
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      const std::string_view bare = unquoted(line);
      if (++number == 1 && bare.size() >= 5 &&
          lower_case(std::string(bare.substr(0, 4))) == "sep=") {
        separators_ = bare[4];  // Excel's.
      } else if (line.find_first_not_of(" \t,;") != std::string_view::npos &&
                 !trimmed(line).starts_with('#')) {
        lines_.push_back({number, line});
      }
    }
  }

  std::vector<ImageFile> read() const {
    constexpr size_t kMostTitles = 20;
    for (size_t first = 0; first < std::min(lines_.size(), kMostTitles); ++first) {
      const bool is_plain = located(path_and_label(lines_[first].text)[0]).has_value();
      std::vector<ImageFile> files = is_plain ? plain_lines(first) : std::vector<ImageFile>();
      if (is_plain && first + files.size() == lines_.size()) return files;
      for (const char separator : separators_) {
        const Cells cells = cells_of(lines_[first].text, separator);
        if (cells.size() > 1 && std::ranges::any_of(cells, [&](const std::string& cell) {
              return located(cell).has_value();
            }))
          return table(first, separator);
      }
      if (is_plain || names_image(lines_[first].text)) refuse_missing(lines_[first + files.size()]);
    }
    if (!lines_.empty()) refuse_missing(lines_[std::min<size_t>(1, lines_.size() - 1)]);
    return {};
  }

 private:
  struct Line {
    int number;
    std::string_view text;
  };

  std::optional<Path> located(const std::string& name) const {
    if (name.empty()) return std::nullopt;
    std::error_code ignored;
    // Caffe prefixes its root as text, and without one resolves paths against the working folder.
    for (const Path& file : {expected_place(name), root_.empty() ? Path(name) : Path()}) {
      if (is_regular_file(file, ignored)) return file;
    }
    std::string forward = name;  // As written on Windows.
    std::ranges::replace(forward, '\\', '/');
    return forward != name ? located(forward) : std::nullopt;
  }

  Path expected_place(const std::string& name) const {
    return root_.empty() ? list_.parent_path() / name : Path(root_.string() + name);
  }

  /// Then the line is no title, and its file is missing.
  bool names_image(std::string_view line) const {
    return std::ranges::any_of(separators_, [&](char separator) {
      return std::ranges::any_of(cells_of(line, separator), has_image_extension);
    });
  }

  [[noreturn]] void refuse_missing(const Line& line, std::string name = "") const {
    if (name.empty()) name = path_and_label(line.text)[0];
    refuse(
        "{}:{}: there is no file '{}'; each line should have a path, and may have a class number",
        list_.string(), line.number, expected_place(name).string());
  }

  /// As far as they go.
  std::vector<ImageFile> plain_lines(size_t first) const {
    std::vector<ImageFile> files;
    for (const Line& line : std::span(lines_).subspan(first)) {
      const Cells cells = path_and_label(line.text);
      const std::optional<Path> file = located(cells[0]);
      if (!file) break;
      files.push_back({file->string(), label_in(cells[1]).value_or(kNoLabel)});
    }
    return files;
  }

  /// The one of `columns`, or else the one whose heading has one of these words.
  size_t the_column(std::vector<size_t> columns, const Cells& headings,
                    std::initializer_list<const char*> words, const char* what,
                    const Line& line) const {
    std::vector<std::string> names;
    names.reserve(columns.size());
    for (const size_t column : columns)
      names.push_back(headings.empty() ? std::to_string(column + 1) : "'" + headings[column] + "'");
    if (!headings.empty() && columns.size() > 1)
      std::erase_if(columns, [&](size_t column) { return !mentions(headings[column], words); });
    if (columns.size() != 1)
      refuse("{}:{}: it is ambiguous which of the columns {} has the {}; head that one alone '{}'",
             list_.string(), line.number, fmt::join(names, ", "), what, *words.begin());
    return columns[0];
  }

  std::optional<size_t> label_column(size_t first, char separator, const Cells& headings,
                                     size_t paths) const {
    const auto words = {"label", "class", "target", "category", "truth"};
    const Line& line = lines_[first];
    std::vector<size_t> columns(cells_of(line.text, separator).size());
    std::iota(columns.begin(), columns.end(), 0);
    std::set<size_t> filled;
    for (const Line& other : std::span(lines_).subspan(first)) {
      const Cells cells = cells_of(other.text, separator);
      std::erase_if(columns, [&](size_t column) {
        if (column >= cells.size() || cells[column].empty()) return false;
        filled.insert(column);
        return column == paths || !label_in(cells[column]);
      });
    }
    const bool promised =
        headings.empty() || std::ranges::any_of(headings, [&](const std::string& heading) {
          return mentions(heading, words);
        });
    std::erase_if(columns, [&](size_t column) {
      if (!filled.contains(column)) return true;
      if (headings.empty() || mentions(headings[column], words)) return false;
      return promised || headings[column].empty() ||
             mentions(headings[column], {"id", "index", "unnamed", "row", "height", "size"});
    });
    if (!columns.empty()) return the_column(columns, headings, words, "labels", line);
    if (promised)
      refuse("{}:{}: its labels should be class numbers, and no column has only those",
             list_.string(), line.number);
    return std::nullopt;
  }

  std::vector<ImageFile> table(size_t first, char separator) const {
    const Cells sample = cells_of(lines_[first].text, separator);
    Cells headings = first > 0 ? cells_of(lines_[first - 1].text, separator) : Cells();
    // A title has fewer cells than a row has, or only its first is filled.
    if (headings.size() < sample.size() || std::ranges::count(headings, "") + 1 >=
                                               std::ssize(headings) + (headings[0].empty() ? 1 : 0))
      headings.clear();
    std::vector<size_t> with_files;
    for (size_t column = 0; column < sample.size(); ++column) {
      if (located(sample[column])) with_files.push_back(column);
    }
    const size_t paths = the_column(with_files, headings, {"image"}, "images", lines_[first]);
    const std::optional<size_t> labels = label_column(first, separator, headings, paths);
    std::vector<ImageFile> files;
    for (const Line& line : std::span(lines_).subspan(first)) {
      Cells cells = cells_of(line.text, separator);
      cells.resize(sample.size());
      const std::optional<Path> file = located(cells[paths]);
      if (!file) refuse_missing(line, cells[paths]);
      files.push_back(
          {file->string(), labels ? label_in(cells[*labels]).value_or(kNoLabel) : kNoLabel});
    }
    return files;
  }

  const Path& list_;
  const Path& root_;
  std::string text_;
  std::string separators_ = "\t,;| ";
  std::vector<Line> lines_;  ///< Without comments and blank ones.
};

}  // namespace

std::vector<ImageFile> read_image_list(const Path& list, const Path& root) {
  return ListReader(list, root).read();
}

}  // namespace prune
