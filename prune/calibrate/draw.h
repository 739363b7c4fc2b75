#pragma once

#include <map>

#include "prune/context/context.h"
#include "runtime/images.h"

namespace prune {

/// Some of a source's images, all of which load.
struct Drawn {
  std::vector<int> indices;
  uint64_t fingerprint = 0;                ///< Of their values, as the network gets them.
  std::map<int, std::string> checksums{};  ///< The same, by image.
  std::map<int, float> peaks{};            ///< The largest size of any of an image's values.
};

/// The first `count` of `indices` that load. The others are named in a warning, and are an error if
/// they are many.
Drawn usable_images(const ImageSource& images, std::span<const int> indices, int count, Log& log);

/// Leaves out the few images whose values lie far beyond all the others', as a mark for missing
/// data does. One of them would rule every fit and every range.
void drop_wild_images(Drawn& drawn, const ImageSource& images, Log& log);

/// At most `count` usable images, drawn by the seed.
Drawn draw_images(const ImageSource& images, int count, Context& context);

}  // namespace prune
