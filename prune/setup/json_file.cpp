#include "prune/setup/json_file.h"

#include "runtime/error.h"

namespace prune {

void read_json_file(const Path& file, const char* what, int newest_version,
                    const std::function<void(const Json&)>& read) {
  constexpr int kMaxDepth = 32;
  const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxDepth) refuse("{}: it is nested over {} deep", file.string(), kMaxDepth);
    return true;
  };
  try {
    const Json json = Json::parse(read_text(file), limit_depth);
    if (json.at("format_version").get<int>() > newest_version)
      refuse("{}: this file is from a newer version of prune", file.string());
    read(json);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    refuse("{}: it is not {}: {}", file.string(), what, cause.substr(cause.find(' ') + 1, 200));
  }
}

std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace prune
