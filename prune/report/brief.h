#pragma once
// The few lines that a terminal shows of a run, and that open its page.

#include "prune/compress/run.h"
#include "prune/report/page.h"

namespace prune {

/// Whether to use the model, in a few words.
std::pair<std::string, Page::Tone> headline_of(const Run& run);

/// A line for each.
std::string methods_text(const Run& run);

/// The three causes that cost the most time, each with its worst case and what to do. Empty if none
/// does.
std::string largest_losses_text(const std::vector<Finding>& findings);

/// The last few, which are those of the result.
std::string warnings_text(const Warnings& warnings);

}  // namespace prune
