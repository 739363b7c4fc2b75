#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

#include "proto/files.h"

namespace prune {

/// A YAML value that knows where it came from, so that every refusal names the line and the key.
class Field {
 public:
  /// Reads a file, and applies KEY=VALUE settings to it.
  static Field load(const Path& file, const std::vector<std::string>& settings);

  /// What a flag gives in place of a key.
  static Field of_flag(const std::string& key, const std::string& text);

  /// False for a key that is absent or null.
  explicit operator bool() const { return node_.IsDefined() && !node_.IsNull(); }
  bool is_scalar() const { return node_.IsScalar(); }
  bool is_map() const { return node_.IsMap(); }
  Field operator[](const std::string& key) const;
  std::string where() const;
  /// Whether it comes from a setting, and not from the file.
  bool was_set() const;
  [[noreturn]] void fail(const std::string& cause) const;

  /// Requires a map with no other keys than these.
  void allow(const std::vector<std::string>& known) const;
  /// A map's keys and values, in order. No key may repeat.
  std::vector<std::pair<std::string, Field>> entries() const;
  /// A list's items; a single value counts as a list of one.
  std::vector<Field> items() const;

  std::string text() const;
  /// Relative to the file, or to the working folder if it came from a setting.
  Path path() const;
  bool flag() const;
  double number() const;
  /// A number of 1 or more that may be written as 4x.
  double factor() const;
  int integer(int least) const;
  uint64_t unsigned_integer() const;
  /// The index of the value among `names`.
  int one_of(const std::vector<std::string>& names) const;

 private:
  Field(const YAML::Node& node, Path file, std::string key, std::vector<std::string> set_keys)
      : node_(node), file_(std::move(file)), key_(std::move(key)), set_keys_(std::move(set_keys)) {}

  Field child(const std::string& key, const YAML::Node& value) const;

  YAML::Node node_;
  Path file_;
  std::string key_;
  std::vector<std::string> set_keys_;
};

}  // namespace prune
