#include "prune/report/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "prune/report/console.h"

namespace prune {
namespace {

size_t letters(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(),
                       [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
}

}  // namespace

Table::Table(const std::vector<std::string>& headings) : rows_(1) {
  for (const std::string& heading : headings) {
    right_.push_back(heading.starts_with('>'));
    rows_[0].push_back(heading.substr(right_.back() ? 1 : 0));
  }
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(right_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::vector<size_t> widths(right_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], letters(row[i]));
  }
  std::string result;
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - letters(row[i]), ' ');
      line += right_[i] ? padding + row[i] : row[i] + padding;
      line += "  ";
    }
    result += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return result;
}

std::string Table::html() const {
  std::string result = "<table>\n";
  for (const auto& row : rows_) {
    result += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      result += fmt::format("<{0}{1}>{2}</{0}>", &row == &rows_.front() ? "th" : "td",
                            right_[i] ? " class=\"n\"" : "", escape_html(row[i]));
    }
    result += "</tr>\n";
  }
  return result + "</table>\n";
}

std::string share_text(double part, double whole) {
  return part > 0 && whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "";
}

std::string escape_html(const std::string& text) {
  std::string result;
  for (const char letter : text) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    result += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

}  // namespace prune
