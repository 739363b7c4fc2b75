#pragma once

#include <string>
#include <vector>

#include "prune/context/numbers.h"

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

/// Such as "12.5%". Empty for none.
std::string share_text(double part, double whole);

std::string escape_html(const std::string& text);

}  // namespace prune
