#pragma once

#include <functional>
#include <string>
#include <vector>

namespace prune {

/// Runs a program with these arguments and no shell, and gives the end of all that it prints.
/// Throws InputError, with that, if it cannot be started, fails, or takes longer than `seconds`.
/// If `stop_if_asked` throws, the program is ended.
std::string output_of(const std::vector<std::string>& command, double seconds,
                      const std::function<void()>& stop_if_asked);

/// A command and the last of its output, for a message.
std::string transcript_of(const std::vector<std::string>& command, const std::string& what_happened,
                          const std::string& output);

}  // namespace prune
