#include "prune/context/json_file.h"

#include "proto/text.h"
#include "runtime/error.h"

namespace prune {

void read_json_file(const Path& file, const char* what, int newest_version,
                    const std::function<void(const Json&)>& read) {
  constexpr int kMaxDepth = 32;
  constexpr int kMaxValues = 1 << 22;
  constexpr double kMaxFraction = 2e9;  // Any number may be asked for as an int.
  int values = 0;
  const auto within_limits = [&](int depth, Json::parse_event_t, const Json& value) {
    if (depth > kMaxDepth) refuse("{}: it is nested over {} deep", file.string(), kMaxDepth);
    if (++values > kMaxValues) refuse("{}: over the limit of {} values", file.string(), kMaxValues);
    if (value.is_number_float() && std::abs(value.get<double>()) > kMaxFraction)
      refuse("{}: the number {} is out of range", file.string(), value.dump());
    return true;
  };
  try {
    const Json json = Json::parse(read_text(file, 128), within_limits);
    if (json.at("format_version").get<int>() > newest_version)
      refuse("{}: this file is from a newer version of prune", file.string());
    read(json);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    refuse("{}: it is not {}: {}", file.string(), what, cause.substr(cause.find(' ') + 1, 200));
  }
}

std::string as_utf8(const std::string& text) { return Json::parse(json_text(text)); }

std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace prune
