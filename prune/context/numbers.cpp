#include "prune/context/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace prune {

std::string with_commas(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string bytes_text(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  const int power = std::min(static_cast<int>(std::log10(bytes) / 3), 4);
  return fmt::format("{:.1f} {}B", static_cast<double>(bytes) / std::pow(1000, power),
                     " kMGT"[power]);
}

std::string milliseconds_text(double ms) {
  return fmt::format("{:.{}f}", ms, std::abs(ms) < 1 ? 3 : std::abs(ms) < 10 ? 2 : 1);
}

std::string decimal_text(std::optional<double> value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

std::string ratio_text(double before, double after) {
  return after > 0 ? fmt::format("{:.2f}x", before / after) : "-";
}

}  // namespace prune
