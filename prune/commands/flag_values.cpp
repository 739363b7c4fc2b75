#include "prune/commands/flag_values.h"

#include <CLI/Error.hpp>
#include <CLI/Validators.hpp>
#include <charconv>
#include <sstream>

// Newer versions keep AsSizeValue there.
#if __has_include(<CLI/ExtraValidators.hpp>)
#include <CLI/ExtraValidators.hpp>
#endif

#include "proto/text.h"
#include "runtime/error.h"
#include "runtime/team.h"

namespace prune {

int64_t parse_bytes(const std::string& text, const std::string& flag) {
  double bytes = -1;
  const char* end = text.data() + text.size();
  // CLI11 takes only whole numbers, and 1.5GB is a size too. So it is asked for one of the unit.
  std::string one = "1" + std::string(std::from_chars(text.data(), end, bytes).ptr, end);
  try {
    const CLI::AsSizeValue in_bytes(true);
    in_bytes(one);
    bytes *= std::stod(one);
  } catch (const CLI::ValidationError&) {
    bytes = -1;
  }
  if (!(bytes >= 0 && bytes < 1e18))
    refuse("{}: '{}' is not a size such as 4GB or 8MiB", flag, text);
  return static_cast<int64_t>(bytes);
}

int parse_gpu(const std::string& device) {
  if (device == "cuda") return Launch::from_environment().local_rank;
  int index = -1;
  const char* end = device.data() + device.size();
  if (!device.starts_with("cuda:") || std::from_chars(device.data() + 5, end, index).ptr != end ||
      index < 0)
    refuse("--device must be cpu, cuda or cuda:N, not '{}'", device);
  return index;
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
