#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace prune {

/// A fault in what the user supplied. The message names the file, line or layer, and the cause.
class InputError : public std::invalid_argument {
 public:
  explicit InputError(const std::string& message, std::string_view place = {})
      : std::invalid_argument(place.empty() ? message : fmt::format("{}: {}", place, message)),
        place_(std::hash<std::string_view>()(place)) {}

  /// Whether the message already begins by naming `place`.
  bool is_at(std::string_view place) const {
    return place_ == std::hash<std::string_view>()(place);
  }

 private:
  size_t place_;  ///< A hash, so that copying the exception cannot throw.
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

/// Runs `action`, and puts `place`, a file or a layer, before the message of any InputError.
template <class Action>
auto naming(std::string_view place, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    if (error.is_at(place)) throw;
    throw InputError(error.what(), place);
  }
}

}  // namespace prune
