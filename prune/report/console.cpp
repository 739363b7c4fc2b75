#include "prune/report/console.h"

#include <fmt/core.h>

#include <cmath>
#include <ostream>

#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

std::string duration_text(double seconds) {
  const int whole = static_cast<int>(std::lround(seconds));
  return whole < 60 ? fmt::format("{:.1f} s", seconds)
                    : fmt::format("{} min {:02} s", whole / 60, whole % 60);
}

std::string progress_text(const Progress& progress) {
  constexpr int kBarWidth = 20;
  const auto& [kind, text, stage, share, seconds] = progress;
  if (kind == Progress::Kind::note) return text;
  if (kind == Progress::Kind::warning) return "warning: " + text;
  if (kind != Progress::Kind::advanced)
    return fmt::format("{:<10} {} {}", stage,
                       kind == Progress::Kind::stopped ? "stopped after" : "done in",
                       duration_text(seconds));
  // Its first steps say little of a stage's pace.
  const std::string left =
      share < 0.1 ? "" : duration_text(seconds * (1 - share) / share) + " left  ";
  return fmt::format("{:<10} [{:<{}}] {:3.0f}%  {}{}", stage,
                     std::string(static_cast<size_t>(share * kBarWidth), '#'), kBarWidth,
                     100 * share, left, text);
}

}  // namespace

Listener console_on(std::ostream& stream, bool is_terminal) {
  return [&stream, is_terminal, since_bar = Stopwatch()](const Progress& progress) mutable {
    constexpr const char* kClearLine = "\r\x1b[K";
    const bool is_bar = progress.kind == Progress::Kind::advanced;
    if (is_bar && progress.share == 0) since_bar = {};
    if (is_bar && since_bar.seconds() < (is_terminal ? 0.1 : 5)) return true;
    if (is_bar) since_bar = {};
    stream << (is_terminal ? kClearLine : "") << printable(progress_text(progress))
           << (is_bar && is_terminal ? "" : "\n") << std::flush;
    return true;
  };
}

std::string printable(const std::string& text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    result += code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return result;
}

}  // namespace prune
