#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace prune {

/// Rows of text for a terminal or a web page. A heading that starts with '>' aligns its column
/// right.
class Table {
 public:
  explicit Table(const std::vector<std::string>& headings);

  /// Missing cells are empty.
  void add(std::vector<std::string> cells);
  std::string text() const;
  std::string html() const;

 private:
  std::vector<bool> right_;
  std::vector<std::vector<std::string>> rows_;
};

std::string escape_html(const std::string& text);

std::string with_commas(int64_t number);
std::string bytes_text(int64_t bytes);
/// Three significant digits or more, and never an exponent.
std::string milliseconds_text(double ms);
/// "-" for none.
std::string decimal_text(std::optional<double> value, int decimals);
/// "4.10x", or "-" if `after` is zero.
std::string ratio_text(double before, double after);

}  // namespace prune
