#pragma once

#include "prune/measure/timing.h"

namespace prune {

/// The lines that `caffe time` ends with, which people's scripts read.
std::string caffe_time_lines(const NetworkTiming& timing);

}  // namespace prune
