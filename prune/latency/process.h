#pragma once

#include <string>
#include <vector>

namespace prune {

/// Runs a program with these arguments and no shell, and gives the end of all that it prints.
/// Throws InputError, with that, if it cannot be started, fails, or takes longer than `seconds`.
std::string output_of(const std::vector<std::string>& command, double seconds);

/// A command and the last of its output, for a message.
std::string transcript_of(const std::vector<std::string>& command, const std::string& what_happened,
                          const std::string& output);

}  // namespace prune
