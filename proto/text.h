#pragma once

#include "proto/files.h"

namespace prune {

/// Refuses what a failed download leaves in a file's place: a Git LFS pointer or a web page.
void refuse_placeholder(const Path& path, std::string_view bytes);

/// A text file as UTF-8 with \n line ends, whatever its byte-order mark, UTF-16 form or line ends.
/// What is parsed into a tree takes many times its size, and so has a lower limit.
std::string read_text(const InputFile& input, size_t most_mebibytes = 256);

bool is_utf8(std::string_view text);
std::string lower_case(std::string text);
std::string_view trimmed(std::string_view text);

}  // namespace prune
