#pragma once

#include <string_view>

#include "proto/files.h"

namespace prune {

/// Protobuf reads no message of 2 GiB.
constexpr size_t kMaxMessageMebibytes = 2047;

/// Refuses a binary protobuf file with too many parts before it is parsed: a layer takes three
/// bytes in a file and hundreds in memory. The parts of the fields numbered `bodies` count too.
void require_few_parts(const Path& path, std::string_view bytes, const std::vector<int>& bodies);

}  // namespace prune
