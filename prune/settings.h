#pragma once
// How a run uses the machine, whom it tells, and what it is judged by.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "prune/images.h"
#include "prune/model.h"

namespace prune {

/// One piece of news from a run.
struct Progress {
  enum class Kind {
    note,
    warning,
    advanced,  ///< A stage began, or went on.
    finished,
    stopped,  ///< A stage ended early, by an error or by cancelling.
  };

  Kind kind = Kind::note;
  std::string text{};   ///< The note or the warning, or what the stage is working on.
  std::string stage{};  ///< Such as "Survey" or "Rebuild". One may begin inside another.
  double share = 0;     ///< Of the stage that is done, from 0 to 1.
  double seconds = 0;   ///< That the stage has taken.
};

/// Returns false to cancel the run. It may be called from other threads, one call at a time.
using Listener = std::function<bool(const Progress&)>;

/// Thrown by a run whose listener returned false.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("the run was cancelled") {}
};

struct Settings {
  int threads = 0;                  ///< 0 for every available processor.
  std::vector<int> processors{};    ///< To bind the threads to.
  std::optional<int64_t> memory{};  ///< In bytes. With none, half of the machine's.
  std::optional<int> gpu{};         ///< The number of a CUDA device to use in place of the CPU.
  /// To measure quality on. With none, it is measured on images that were held out.
  std::optional<Images> test_images{};
  /// A folder in which the run keeps what it has finished. With none, it keeps nothing.
  std::filesystem::path checkpoints{};
  bool resume = false;  ///< Whether to take up what an interrupted run left in that folder.
  /// A folder in which latency tables, and a GPU's choices of engines, are kept for later runs.
  /// With none, each run measures anew.
  std::filesystem::path cache{};
  Listener progress{};
  /// Asked many times a second, on the calling thread. Once it gives true, the run throws
  /// Cancelled.
  std::function<bool()> is_cancelled{};
  /// Your own measure of a model, in which higher is better. The outcome has it for both models,
  /// and a target of `max_drop` counts in its units.
  std::function<double(const Model&)> metric{};
  /// To judge `max_drop` on. The model should never have been trained on them.
  std::optional<Images> validation_images{};
};

}  // namespace prune
