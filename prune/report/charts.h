#pragma once
// The pictures of a timing report. Each is empty where there is nothing to draw.

#include "prune/explain/diagnosis.h"

namespace prune {

std::string waterfall_svg(const Diagnosis& diagnosis);
std::string heat_map_html(const NetworkTiming& timing, Direction direction);
std::string staircases_svg(const NetworkTiming& timing);
std::string roofline_svg(const NetworkTiming& original, const NetworkTiming& compressed);
std::string trace_svg(const NetworkTiming& original, const NetworkTiming& compressed);

}  // namespace prune
