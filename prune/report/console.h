#pragma once

#include <iosfwd>
#include <string>

#include "prune/settings.h"

namespace prune {

/// Writes notes, warnings and a bar with the time left to `stream`, which must outlive it. Off a
/// terminal the bar is a line now and then.
Listener console_on(std::ostream& stream, bool is_terminal);

/// Control characters become visible, so that a layer's name cannot steer the terminal.
std::string printable(const std::string& text);

}  // namespace prune
