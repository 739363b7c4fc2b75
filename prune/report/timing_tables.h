#pragma once
// One network's timing, for people.

#include "prune/measure/timing.h"
#include "prune/report/table.h"

namespace prune {

/// Layer by algorithm, going forward. A device with many algorithms gets only the chosen one.
Table timing_table(const NetworkTiming& timing);

/// The whole network's time and memory, why any cell is empty, and the device and settings.
std::string timing_notes(const NetworkTiming& timing);

/// The whole network at each batch of the sweep: one timing, or a baseline and a model.
Table batches_table(const std::vector<const NetworkTiming*>& timings);

/// All that `prune time` prints.
std::string timing_text(const NetworkTiming& timing);

/// The algorithms of the convolutions in one direction, in the order first met.
std::vector<std::string> algorithm_names(const NetworkTiming& timing, Direction direction);

/// A time, or else why there is none. A star marks one over the workspace limit.
std::string algorithm_cell(const AlgorithmTiming* algorithm);

std::string settings_text(const NetworkTiming& timing);

}  // namespace prune
