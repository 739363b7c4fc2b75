#include "prune/setup/console.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <ostream>

#include "runtime/graph/graph.h"

namespace prune {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

std::string duration_text(double seconds) {
  const int whole = static_cast<int>(std::lround(seconds));
  return whole < 60 ? fmt::format("{:.1f} s", seconds)
                    : fmt::format("{} min {:02} s", whole / 60, whole % 60);
}

}  // namespace

std::string printable(const std::string& text) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    result += code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return result;
}

void Console::note(const std::string& text) {
  if (stream_ != nullptr)
    *stream_ << (is_terminal_ ? kClearLine : "") << printable(text) << '\n' << std::flush;
}

void Console::warn(const std::string& text) {
  if (contains(warnings_, text)) return;
  warnings_.push_back(text);
  note("warning: " + text);
}

void Console::warn_all(const Warnings& warnings) {
  for (const std::string& text : warnings) warn(text);
}

void Console::status(const std::string& text) {
  if (!is_terminal_) return note(text);
  if (stream_ != nullptr) *stream_ << kClearLine << printable(text) << std::flush;
}

void Console::add_to_stage(const Stage& work) {
  auto stage = std::find_if(stages_.begin(), stages_.end(),
                            [&](const Stage& one) { return one.name == work.name; });
  if (stage == stages_.end()) stage = stages_.insert(stage, {work.name});
  stage->seconds += work.seconds;
  stage->flops += work.flops;
}

Stage Console::total() const {
  Stage sum;
  for (const Stage& stage : stages_) {
    sum.seconds += stage.seconds;
    sum.flops += stage.flops;
  }
  return sum;
}

Progress::Progress(Console& console, std::string title, double total)
    : console_(console), title_(std::move(title)), total_(total) {}

Progress::~Progress() {
  try {
    const Stage staged = console_.total();
    const Stage own{title_, stopwatch_.seconds() - (staged.seconds - staged_before_.seconds),
                    console_.flops() - flops_before_ - (staged.flops - staged_before_.flops)};
    console_.add_to_stage(own);
    console_.note(fmt::format("{:<10} {} {}", title_,
                              std::uncaught_exceptions() > 0 ? "stopped after" : "done in",
                              duration_text(own.seconds)));
  } catch (const std::exception&) {
    return;  // A lost progress line is no failure.
  }
}

void Progress::advance(double amount) {
  constexpr int kBarWidth = 20;
  done_ += amount;
  const double now = stopwatch_.seconds();
  if (now - shown_at_ < (console_.is_terminal() ? 0.1 : 5) || done_ <= 0) return;
  shown_at_ = now;
  const double share = std::min(done_ / total_, 1.0);
  console_.status(fmt::format("{:<10} [{:<{}}] {:3.0f}%  {} left  {}", title_,
                              std::string(static_cast<size_t>(share * kBarWidth), '#'), kBarWidth,
                              100 * share, duration_text(now * (1 - share) / share), detail_));
}

}  // namespace prune
