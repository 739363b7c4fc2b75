#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "proto/files.h"

namespace prune {

using Json = nlohmann::ordered_json;

/// Gives `read` the contents of one of our files. A file that is not JSON, is newer than
/// `newest_version`, or lacks what `read` asks of it is refused as not being `what`.
void read_json_file(const Path& file, const char* what, int newest_version,
                    const std::function<void(const Json&)>& read);

/// Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json);

/// With a replacement character for each byte that is not UTF-8, as a layer's name may have.
std::string as_utf8(const std::string& text);

}  // namespace prune
