#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "prune/evaluate/output_kind.h"

namespace prune {

/// Says whether to count an image, by its place in a test.
using Counted = std::function<bool(size_t)>;

inline bool every_image(size_t /*image*/) { return true; }

/// Half of a 95% interval for a figure that is no mean over the images, from how it changes when
/// each twentieth of them is left out.
inline double margin_of(size_t images, const std::function<double(const Counted&)>& figure) {
  const size_t parts = std::min<size_t>(images, 20);
  std::vector<double> figures;
  double mean = 0;
  for (size_t part = 0; part < parts; ++part)
    mean += figures.emplace_back(figure([&](size_t image) { return image % parts != part; })) /
            static_cast<double>(parts);
  double squares = 0;
  for (const double one : figures) squares += (one - mean) * (one - mean);
  return parts < 2 ? 0 : kZ95 * std::sqrt(squares * (1 - 1 / static_cast<double>(parts)));
}

}  // namespace prune
