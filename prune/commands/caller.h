#pragma once

#include "prune/commands/result_folder.h"
#include "prune/settings.h"

namespace prune {

/// What a program hands to a command in memory, in place of files and a console. Whatever it leaves
/// empty comes from the options. With no `out` among those, nothing is written.
struct Caller {
  Listener progress;
  std::function<bool()> is_cancelled;
  std::function<double(const Model&)> metric;
  // The bytes of ONNX files.
  std::string_view model;
  std::string_view baseline;
  std::vector<InputData> data;
  std::vector<InputData> test_data;
  std::vector<InputData> validation_data;
  std::optional<Preprocess> preprocess;

  Delivery delivery;  ///< What the command gives back.
};

inline bool gives_model(const Options& options) {
  return !options.model.empty() || (options.caller != nullptr && !options.caller->model.empty());
}

template <class WithBaseline>
bool gives_baseline(const WithBaseline& options) {
  return !options.baseline.empty() ||
         (options.caller != nullptr && !options.caller->baseline.empty());
}

}  // namespace prune
