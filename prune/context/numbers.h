#pragma once
// Numbers as people read them.

#include <cstdint>
#include <optional>
#include <string>

namespace prune {

std::string with_commas(int64_t number);
std::string bytes_text(int64_t bytes);
/// Three significant digits or more, and never an exponent.
std::string milliseconds_text(double ms);
/// "-" for none.
std::string decimal_text(std::optional<double> value, int decimals);
/// "4.10x", or "-" if `after` is zero.
std::string ratio_text(double before, double after);

}  // namespace prune
