#include "prune/setup/flag_values.h"

#include <charconv>
#include <cmath>
#include <sstream>

#include "proto/text.h"
#include "runtime/error.h"

namespace prune {

int64_t parse_bytes(const std::string& text, const std::string& flag) {
  double number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  std::string unit = lower_case(std::string(trimmed({end, text.data() + text.size()})));
  if (unit.ends_with('b')) unit.pop_back();
  const bool binary = unit.size() == 2 && unit[1] == 'i';
  const size_t power = unit.empty() ? 0 : std::string("kmgt").find(unit[0]) + 1;
  const double bytes = number * std::pow(binary ? 1024 : 1000, power);
  if (!(bytes >= 0 && bytes < 1e18) || (!unit.empty() && power == 0) ||
      unit.size() > (binary ? 2 : 1)) {
    refuse("{}: '{}' is not a size such as 4GB or 8MiB", flag, text);
  }
  return static_cast<int64_t>(bytes);
}

std::vector<int> parse_numbers(const std::string& text, const std::string& flag, int least,
                               int most) {
  std::vector<int> numbers;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    const std::string range(trimmed(item));
    const char* end = range.data() + range.size();
    int first = -1;
    const char* read = std::from_chars(range.data(), end, first).ptr;
    int last = first;
    if (read != end && *read == '-') read = std::from_chars(read + 1, end, last = -1).ptr;
    if (read != end || first < least || last < first || last > most)
      refuse("{}: '{}' is not a list such as 1,2,4-7 of numbers from {} to {}", flag, text, least,
             most);
    for (int number = first; number <= last; ++number) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace prune
