#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace prune {

/// A fault in what the user supplied. The message names the file, line or layer, and the cause.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace prune
