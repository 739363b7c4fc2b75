#include "prune/recipe/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "proto/files.h"
#include "proto/text.h"

namespace prune {

size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(
          row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

std::string suggestion(const std::string& given, const std::vector<std::string>& known) {
  size_t nearest = given.size() / 2 + 2;
  std::string text;
  for (const std::string& name : known) {
    const size_t distance = edit_distance(lower_case(given), lower_case(name));
    if (distance >= nearest) continue;
    nearest = distance;
    text = "; did you mean '" + name + "'?";
  }
  return text;
}

}  // namespace prune
