#pragma once
// The methods that change a network as a whole, and within which the others then work.

#include "prune/context/log.h"
#include "prune/methods/rules.h"
#include "prune/surgery/outline.h"
#include "runtime/images.h"

namespace prune {

/// The outlines that a recipe leaves open.
struct Outlines {
  Outline given{};              ///< What it says itself.
  std::vector<Shape> inputs{};  ///< Smaller ones that the planner may take, descending.
  std::vector<int> blocks{};    ///< Others that the planner may remove.
  bool may_zoom = false;        ///< Whether the recipe and the network leave the zoom open.
  std::vector<int> int8{};      ///< Other layers that the planner may quantise.
  bool fixes_size = false;      ///< Whether the given resolution costs the model its symbolic size.
  std::vector<int> may_spare{};  ///< The given int8 layers that no rule asks for.

  bool is_open() const { return !inputs.empty() || !blocks.empty() || !int8.empty(); }
  bool may_quantise() const { return !given.int8.empty() || !int8.empty(); }
};

// Each throws InputError for a key that cannot be followed.

/// The log is told why there is no choice.
void add_resolutions(Outlines& outlines, const Rules& rules, const ImageSource& images, Log& log);
void add_blocks(Outlines& outlines, const Rules& rules);
void add_int8(Outlines& outlines, const Rules& rules, Log& log);

}  // namespace prune
