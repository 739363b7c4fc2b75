// Depth: a residual block goes, and the layers after it are refitted to make up for it.

#include <algorithm>

#include "prune/methods/outlines.h"
#include "prune/recipe/suggest.h"
#include "runtime/error.h"

namespace prune {

void add_blocks(Outlines& outlines, const Rules& rules) {
  const Recipe& recipe = rules.recipe;
  const std::vector<Block>& blocks = rules.original.blocks;
  const auto is_called = [](const Block& block, const std::string& name) {
    return name == block.name || name == block.sum;
  };
  std::vector<std::string> names;
  for (int index = 0; index < std::ssize(blocks); ++index) {
    const Block& block = blocks[index];
    names.push_back(block.name);
    const bool has_rule = std::ranges::any_of(block.nodes, [&](int node) {
      const LayerRule& rule = rules.of(node);
      return rule.hold || rule.sets_width() || rule.spatial > 0 || rule.channel > 0;
    });
    if (std::ranges::any_of(recipe.remove, std::bind_front(is_called, std::cref(block)))) {
      outlines.given.removed.push_back(index);
    } else if (recipe.methods.depth && recipe.target && !has_rule) {
      outlines.blocks.push_back(index);
    }
  }
  for (const std::string& name : recipe.remove) {
    if (std::ranges::none_of(blocks, [&](const Block& block) { return is_called(block, name); }))
      refuse("{}: remove: '{}' is no residual block that can be removed{}", recipe.name, name,
             blocks.empty() ? "; the model has none" : suggestion(name, names));
  }
}

}  // namespace prune
