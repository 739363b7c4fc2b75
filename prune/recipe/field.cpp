#include "prune/recipe/field.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <set>
#include <utility>

#include "proto/text.h"
#include "prune/recipe/suggest.h"
#include "runtime/error.h"
#include "runtime/graph/graph.h"

namespace prune {
namespace {

/// Splits at dots, except inside a layer's name, where they are common.
std::vector<std::string> key_parts(const std::string& key) {
  const size_t dot = key.find('.');
  if (dot == std::string::npos) return {key};
  const std::string rest = key.substr(dot + 1);
  if (key.substr(0, dot) != "layers") {
    std::vector<std::string> parts = key_parts(rest);
    parts.insert(parts.begin(), key.substr(0, dot));
    return parts;
  }
  for (const std::string size : {"keep", "spatial", "channel"}) {
    if (rest.ends_with("." + size))
      return {"layers", rest.substr(0, rest.size() - size.size() - 1), size};
  }
  return {"layers", rest};
}

/// A copy of the map with one value replaced, or removed if `value` is null. Assigning in place
/// would write through YAML aliases.
YAML::Node with_value(const YAML::Node& map, std::span<const std::string> parts,
                      const YAML::Node& value) {
  if (parts.empty()) return value;
  if (value.IsNull() && !map.IsMap()) return map;
  YAML::Node result(YAML::NodeType::Map);
  bool found = false;
  for (const auto& entry : map.IsMap() ? map : YAML::Node(YAML::NodeType::Map)) {
    if (entry.first.Scalar() != parts[0]) {
      result.force_insert(entry.first, entry.second);
    } else if (!std::exchange(found, true) && !(value.IsNull() && parts.size() == 1)) {
      result.force_insert(parts[0], with_value(entry.second, parts.subspan(1), value));
    }
  }
  if (!found && !value.IsNull())
    result.force_insert(parts[0], with_value(YAML::Node(), parts.subspan(1), value));
  return result;
}

/// YAML forbids tabs in indentation, but editors put them there and their meaning is plain.
std::string without_leading_tabs(const std::string& text) {
  std::string result;
  bool leading = true;
  for (const char letter : text) {
    leading = letter == '\n' || (leading && (letter == ' ' || letter == '\t'));
    result += leading && letter == '\t' ? std::string(4, ' ') : std::string(1, letter);
  }
  return result;
}

YAML::Node parse(const std::string& text, const std::string& origin, bool numbered) {
  try {
    return YAML::Load(without_leading_tabs(text));
  } catch (const YAML::Exception& error) {
    refuse("{}{}: not valid YAML: {}", origin,
           numbered ? fmt::format(":{}", error.mark.line + 1) : "", error.msg);
  }
}

/// YAML holds a name that is not UTF-8 as !!binary.
std::string text_of(const YAML::Node& scalar) {
  if (scalar.Tag() != "tag:yaml.org,2002:binary") return scalar.Scalar();
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(scalar.Scalar());
  return {bytes.begin(), bytes.end()};
}

template <class Number>
bool parse_number(std::string_view text, Number& value) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  return status == std::errc() && end == text.data() + text.size();
}

}  // namespace

Field Field::load(const Path& file, const std::vector<std::string>& settings) {
  YAML::Node root = parse(read_text(file, 1), file.string(), true);
  if (!root.IsMap()) refuse("{}: it should hold 'key: value' lines", file.string());
  std::vector<std::string> set_keys;
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) refuse("--set {}: expected KEY=VALUE", setting);
    set_keys.push_back(setting.substr(0, equals));
    root.reset(with_value(root, key_parts(set_keys.back()),
                          parse(setting.substr(equals + 1), "--set " + set_keys.back(), false)));
  }
  return {root, file, "", set_keys};
}

Field Field::of_flag(const std::string& key, const std::string& text) {
  return {parse(text, key, false), {}, key, {key}};
}

Field Field::child(const std::string& key, const YAML::Node& value) const {
  return {value, file_, key_.empty() ? key : key_ + "." + key, set_keys_};
}

Field Field::operator[](const std::string& key) const {
  const bool present = *this && node_.IsMap() && node_[key].IsDefined();
  return child(key, present ? node_[key] : YAML::Node());
}

bool Field::was_set() const {
  return std::any_of(set_keys_.begin(), set_keys_.end(), [&](const std::string& key) {
    return key_ == key || key_.starts_with(key + ".") ||
           (node_.Mark().is_null() && key.starts_with(key_ + "."));
  });
}

std::string Field::where() const {
  if (was_set()) return "--set";
  return node_.Mark().is_null() ? file_.string()
                                : fmt::format("{}:{}", file_.string(), node_.Mark().line + 1);
}

void Field::fail(const std::string& cause) const { refuse("{}: {}: {}", where(), key_, cause); }

std::vector<std::pair<std::string, Field>> Field::entries() const {
  if (!*this) return {};
  if (!node_.IsMap()) fail("expected 'key: value' pairs");
  std::vector<std::pair<std::string, Field>> found;
  std::set<std::string> seen;
  for (const auto& entry : node_) {
    const std::string key = text_of(entry.first);
    if (!seen.insert(key).second)
      refuse("{}:{}: '{}' is given twice", file_.string(), entry.first.Mark().line + 1, key);
    found.emplace_back(key, child(key, entry.second));
  }
  return found;
}

void Field::allow(const std::vector<std::string>& known) const {
  for (const auto& [key, unknown] : entries()) {
    if (contains(known, key)) continue;
    const std::string hint = suggestion(key, known);
    refuse("{}: unknown key '{}'{}", unknown.where(), unknown.key_,
           hint.empty() ? fmt::format("; the keys are {}", fmt::join(known, ", ")) : hint);
  }
}

std::vector<Field> Field::items() const {
  if (!*this) return {};
  if (!node_.IsSequence()) return {*this};
  std::vector<Field> found;
  for (const auto& item : node_) found.push_back({item, file_, key_, set_keys_});
  return found;
}

std::string Field::text() const {
  if (!node_.IsScalar()) fail("expected a single value");
  return text_of(node_);
}

Path Field::path() const {
  const std::string name = text();
  const char* home = std::getenv("HOME");
  if (name.starts_with("~/") && home != nullptr) return Path(home) / name.substr(2);
  return was_set() ? Path(name) : file_.parent_path() / name;
}

bool Field::flag() const {
  bool value = false;
  if (!YAML::convert<bool>::decode(node_, value))
    fail(fmt::format("expected true or false, not '{}'", text()));
  return value;
}

double Field::number() const {
  double value = 0;
  if (!parse_number(text(), value) || !std::isfinite(value))
    fail(fmt::format("expected a number, not '{}'", text()));
  return value;
}

double Field::factor() const {
  std::string digits = lower_case(text());
  for (const std::string_view times : {"x", "×"}) {
    if (digits.ends_with(times)) digits.resize(digits.size() - times.size());
  }
  double value = 0;
  if (!parse_number(trimmed(digits), value) || !std::isfinite(value) || value < 1)
    fail(fmt::format("expected a factor of 1 or more, not '{}'", text()));
  return value;
}

int Field::integer(int least) const {
  double value = 0;
  if (!parse_number(text(), value) || value != std::floor(value) || value < least || value > 1e9) {
    fail(fmt::format("expected a whole number from {} to 1000000000, not '{}'", least, text()));
  }
  return static_cast<int>(value);
}

uint64_t Field::unsigned_integer() const {
  uint64_t value = 0;
  if (!parse_number(text(), value))
    fail(fmt::format("expected a whole number of 0 or more, not '{}'", text()));
  return value;
}

int Field::one_of(const std::vector<std::string>& names) const {
  const auto found = std::find(names.begin(), names.end(), lower_case(text()));
  if (found == names.end())
    fail(fmt::format("'{}' is not one of {}{}", text(), fmt::join(names, ", "),
                     suggestion(text(), names)));
  return static_cast<int>(found - names.begin());
}

}  // namespace prune
