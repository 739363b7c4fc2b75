#include "prune/labels/classes.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "runtime/error.h"
#include "runtime/sequences.h"

namespace prune {
namespace {

/// The number that ends each name, if the same text comes before it in all. Otherwise empty.
std::vector<int> closing_numbers(const std::vector<std::string>& names, std::string& stem) {
  std::vector<int> numbers;
  for (const std::string& name : names) {
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    if (numbers.empty()) stem = name.substr(0, digits);
    std::from_chars(name.data() + digits, name.data() + name.size(), numbers.emplace_back(-1));
    if (numbers.back() < 0 || name.substr(0, digits) != stem) return {};
  }
  return numbers;
}

/// Empty unless each folder has the name of one class.
std::vector<int> classes_named(const std::vector<std::string>& folders,
                               const std::vector<std::string>& names) {
  std::map<std::string, int> by_name;
  for (int label = 0; label < std::ssize(names); ++label) {
    if (!by_name.try_emplace(names[label], label).second) by_name[names[label]] = -1;
  }
  std::vector<int> labels;
  for (const std::string& folder : folders) {
    if (!by_name.contains(folder) || labels.emplace_back(by_name[folder]) < 0) return {};
  }
  return labels;
}

}  // namespace

std::vector<int> classes_of_folders(const std::vector<std::string>& folders, int classes,
                                    const std::vector<std::string>& names) {
  if (std::vector<int> named = classes_named(folders, names);
      !named.empty() && std::ssize(names) == classes)
    return named;
  std::string stem;
  std::vector<int> numbers = closing_numbers(folders, stem);
  if (!numbers.empty() && stem.empty()) {
    const auto [low, high] = std::ranges::minmax(numbers);
    if (high < classes) return numbers;
    const std::set<int> distinct(numbers.begin(), numbers.end());
    if (std::ssize(distinct) != classes)
      refuse("its folders are numbered from {} to {}, and the model's classes from 0 to {}", low,
             high, classes - 1);
    // One for each class, but counted from 1, or with gaps.
    for (int& number : numbers)
      number = static_cast<int>(std::distance(distinct.begin(), distinct.find(number)));
    return numbers;
  }
  if (std::ssize(folders) != classes)
    refuse("it has {} class folders and the model has {} classes", folders.size(), classes);
  if (const auto late = std::ranges::is_sorted_until(numbers); late != numbers.end())
    refuse("'{}' comes after '{}' by name, and before it by number",
           folders[late - numbers.begin()], folders[late - numbers.begin() - 1]);
  return first_indices(classes);
}

}  // namespace prune
