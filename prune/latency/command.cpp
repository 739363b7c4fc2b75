#include "prune/latency/command.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <regex>
#include <sstream>
#include <system_error>

#include "prune/latency/process.h"
#include "prune/latency/signals.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// A number before "ms", or alone on its line.
constexpr const char* kUsualPattern =
    R"((?:^|[^\w.,+-])(\d+\.?\d*(?:[eE][-+]?\d+)?) ?ms\b|^\s*(\d+\.?\d*(?:[eE][-+]?\d+)?)\s*$)";

std::regex compiled_pattern(const std::string& pattern) {
  try {
    return std::regex(pattern.empty() ? kUsualPattern : pattern);
  } catch (const std::regex_error& error) {
    refuse("target.pattern: '{}' is no regular expression: {}", pattern, error.what());
  }
}

/// Each match's first group that took part, or else all of it.
std::vector<std::string> matches_in(const std::string& output, const std::regex& pattern) {
  // The matcher recurses for each character.
  constexpr size_t kLongestLine = 2000;
  std::vector<std::string> found;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    line.resize(std::min(line.size(), kLongestLine));
    for (std::sregex_iterator match(line.begin(), line.end(), pattern), end; match != end;
         ++match) {
      const auto group = std::find_if(match->begin() + 1, match->end(),
                                      [](const auto& one) { return one.matched; });
      found.push_back(group != match->end() ? group->str() : match->str());
    }
  }
  return found;
}

/// For the copies of the models that a command is given. Not even Ctrl-C leaves it behind.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "prune-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), name);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    remove_all(path_, ignored);
  }

  Path operator/(const char* name) const { return path_ / name; }

 private:
  DeferredSignals signals_;
  Path path_;
};

class CommandClock final : public Clock {
 public:
  CommandClock(const Target& target, int batch, ModelSaver save, const Log& log)
      : target_(target),
        pattern_(compiled_pattern(target.pattern)),
        batch_(batch),
        save_(std::move(save)),
        log_(log) {
    if (std::ranges::none_of(target.command, [](const std::string& word) {
          return word.find("{model}") != std::string::npos;
        }))
      refuse(
          "target.command needs \"{{model}}\" among its arguments, where the model's file is to "
          "go");
  }

  Platform platform() const override {
    return {{.name = target_.command[0]}, "command", "", batch_};
  }

  void try_on(const Graph& graph) const {
    const ScratchFolder folder;
    milliseconds_of(save_(graph, folder / "original"));
  }

  /// Such a command may take minutes, and repeats the model itself, so it is run only a few times.
  Timing time_both(const Graph& original, const Graph& other) override {
    constexpr size_t kRounds = 3;
    const ScratchFolder folder;
    const Path before = save_(original, folder / "original");
    const Path after = save_(other, folder / "candidate");
    std::array<double, kRounds> original_ms{};
    std::array<double, kRounds> speed_ups{};
    for (size_t round = 0; round < kRounds; ++round) {
      original_ms[round] = milliseconds_of(before);
      speed_ups[round] = original_ms[round] / milliseconds_of(after);
    }
    std::ranges::sort(original_ms);
    std::ranges::sort(speed_ups);
    const auto [low, middle, high] = speed_ups;
    return {original_ms[1], original_ms[1] / middle, low, high, high < 1.25 * low};
  }

 private:
  double milliseconds_of(const Path& model) const {
    std::vector<std::string> command = target_.command;
    for (std::string& word : command) {
      for (const auto& [key, text] :
           {std::pair<std::string, std::string>{"{batch}", std::to_string(batch_)},
            {"{weights}", Path(model).replace_extension(".caffemodel")},
            {"{model}", model}}) {
        for (size_t at = 0; (at = word.find(key, at)) != std::string::npos; at += text.size())
          word.replace(at, key.size(), text);
      }
    }
    const std::string output = output_of(command, target_.timeout, [&] {
      if (DeferredSignals::has_one()) throw Cancelled();
      log_.stop_if_cancelled();
    });
    const std::vector<std::string> found = matches_in(output, pattern_);
    if (found.size() > 1 && target_.pattern.empty())
      refuse("{}", transcript_of(command,
                                 "printed several times, so target.pattern must say which to take",
                                 output));
    const std::string text = found.empty() ? "" : found.back();
    double ms = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), ms).ptr !=
            text.data() + text.size() ||
        !(ms > 0 && std::isfinite(ms)))
      refuse("{}",
             transcript_of(command,
                           target_.pattern.empty() ? "printed no time, such as '1.5 ms'"
                                                   : "printed no time that target.pattern finds",
                           output));
    return ms;
  }

  Target target_;
  std::regex pattern_;
  int batch_;
  ModelSaver save_;
  const Log& log_;
};

}  // namespace

std::unique_ptr<Clock> open_command_clock(const Target& target, int batch, const Graph& original,
                                          ModelSaver save, const Log& log) {
  auto clock = std::make_unique<CommandClock>(target, batch, std::move(save), log);
  clock->try_on(original);
  return clock;
}

}  // namespace prune
