#include "prune/labels/pairing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>

#include "runtime/error.h"

namespace prune {
namespace {

/// A file's own name, and then its folders outwards.
using NameParts = std::vector<std::string>;

std::vector<NameParts> name_parts_of(const std::vector<Path>& files) {
  std::vector<NameParts> all;
  for (const Path& file : files) {
    const Path plain = file.lexically_normal();
    NameParts& parts = all.emplace_back(plain.begin(), plain.end());
    std::ranges::reverse(parts);
    if (parts.empty()) parts.emplace_back();
  }
  return all;
}

void drop_extensions(std::vector<NameParts>& names) {
  for (NameParts& name : names) name[0] = Path(name[0]).stem();
}

/// Digits stay, since they may be part of an image's number.
void drop_shared_ends(std::vector<NameParts>& names) {
  for (int end = 0; end < 2 && !names.empty(); ++end) {
    std::string_view shared = names[0][0];
    for (const NameParts& name : names)
      shared = shared.substr(0, std::ranges::mismatch(shared, name[0]).in1 - shared.begin());
    size_t length = shared.find_last_not_of("0123456789") + 1;
    // A name that is all that the others share would be left as nothing.
    if (std::ranges::any_of(names, [&](const NameParts& name) { return name[0].size() == length; }))
      length = 0;
    for (NameParts& name : names) std::ranges::reverse(name[0].erase(0, length));
  }
}

class NamePairing {
 public:
  NamePairing(const std::vector<Path>& files, const std::vector<Path>& others)
      : files_(files), others_(others), pairs_(files.size(), -1), is_taken_(others.size()) {}

  std::vector<int> run() && {
    pair_deepest_first();
    pair_after(drop_extensions);
    if (depth_ == 0) pair_after(drop_shared_ends);
    return std::move(pairs_);
  }

 private:
  struct Group {
    std::vector<int> files;
    std::vector<int> others;
  };

  void pair_after(void (*simplify)(std::vector<NameParts>&)) {
    simplify(names_);
    simplify(other_names_);
    pair_deepest_first();
  }

  void pair_deepest_first() {
    size_t deepest = 0;
    for (const NameParts& name : other_names_) deepest = std::max(deepest, name.size());
    for (size_t depth = deepest; depth > 0; --depth) pair_at(depth);
  }

  /// By so many parts of each name.
  void pair_at(size_t depth) {
    const auto key = [&](const NameParts& name) {
      return fmt::format("{}", fmt::join(std::span(name).first(depth), "/"));
    };
    std::map<std::string, Group> groups;
    for (int i = 0; i < std::ssize(files_); ++i) {
      if (pairs_[i] < 0 && names_[i].size() >= depth) groups[key(names_[i])].files.push_back(i);
    }
    for (int i = 0; i < std::ssize(others_) && !groups.empty(); ++i) {
      // Once folders have matched, a name in another folder is another image's.
      const size_t parts = other_names_[i].size();
      if (is_taken_[i] || parts < depth || (parts > depth && depth_ > depth)) continue;
      if (const auto group = groups.find(key(other_names_[i])); group != groups.end())
        group->second.others.push_back(i);
    }
    for (const auto& [name, group] : groups) {
      if (group.others.empty()) continue;
      take(group);
      depth_ = std::max(depth_, depth);
    }
  }

  void take(const Group& group) {
    const Path& file = files_[group.files[0]];
    const Path& other = others_[group.others[0]];
    if (group.others.size() > 1)
      refuse("both '{}' and '{}' may go with '{}'", other.string(),
             others_[group.others[1]].string(), file.string());
    is_taken_[group.others[0]] = true;
    for (const int index : group.files) {
      if (files_[index] != file)
        refuse("'{}' may go with both '{}' and '{}'", other.string(), file.string(),
               files_[index].string());
      pairs_[index] = group.others[0];
    }
  }

  const std::vector<Path>& files_;
  const std::vector<Path>& others_;
  std::vector<NameParts> names_ = name_parts_of(files_);
  std::vector<NameParts> other_names_ = name_parts_of(others_);
  std::vector<int> pairs_;
  std::vector<bool> is_taken_;
  size_t depth_ = 0;  ///< The most parts by which any pair matched.
};

}  // namespace

std::vector<int> paired_by_name(const std::vector<Path>& files, const std::vector<Path>& others) {
  return NamePairing(files, others).run();
}

}  // namespace prune
