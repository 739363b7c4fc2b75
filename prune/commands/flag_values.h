#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace prune {

/// "4GB", "8MiB", "512k" or plain bytes. `flag` is named in the error.
int64_t parse_bytes(const std::string& text, const std::string& flag);

/// "cuda" or "cuda:N", as the number of a GPU.
int parse_gpu(const std::string& device);

/// "1,8,32" or "0-3,8", each from `least` to `most`.
std::vector<int> parse_numbers(const std::string& text, const std::string& flag, int least,
                               int most);

}  // namespace prune
