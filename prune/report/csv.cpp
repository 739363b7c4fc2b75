#include "prune/report/csv.h"

#include <fmt/core.h>

#include "prune/context/json_file.h"

namespace prune {
namespace {

/// A leading apostrophe keeps a spreadsheet from taking the text for a formula.
std::string text_cell(const std::string& text) {
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : as_utf8(text)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + "\"";
}

}  // namespace

std::string iterations_csv(
    const std::vector<std::pair<std::string, const NetworkTiming*>>& timings) {
  std::string csv = "model,iteration,ms,seconds,migrated,preempted,throttled\n";
  for (const auto& [name, timing] : timings) {
    const Measurement& forward = timing->forward;
    for (size_t i = 0; i < std::min(forward.samples_ms.size(), forward.events.size()); ++i) {
      const SampleEvents& events = forward.events[i];
      csv += fmt::format("{},{},{:.6f},{:.6f},{:d},{:d},{:d}\n", text_cell(name), i + 1,
                         forward.samples_ms[i], events.seconds, events.migrated, events.preempted,
                         events.throttled);
    }
  }
  return csv;
}

std::string layers_csv(const std::vector<std::pair<std::string, const NetworkTiming*>>& timings) {
  std::string csv = "model,layer,direction,algorithm,status,workspace_bytes,median_ms\n";
  for (const auto& [name, timing] : timings) {
    for (const LayerTiming& layer : timing->layers) {
      for (const AlgorithmTiming& a : layer.algorithms) {
        csv += fmt::format("{},{},{},{},{},{},{}\n", text_cell(name), text_cell(layer.name),
                           name_of(a.direction), text_cell(a.name), text_cell(a.status),
                           a.workspace_bytes, a.timed() ? fmt::format("{:.6f}", a.ms.median) : "");
      }
    }
  }
  return csv;
}

}  // namespace prune
