#include "prune/rebuild/use.h"

#include "reconstruct/linear_algebra.h"
#include "runtime/graph/definition.h"
#include "runtime/graph/shapes.h"

namespace prune {

Use::Use(const Graph& original, int index, std::vector<int> outputs, PositionSampler sampler,
         const std::function<ValueId(ValueId)>& stand_in)
    : node_(original.nodes[index]),
      window_(linear_window(original, node_)),
      outputs_(std::move(outputs)),
      sampler_(std::move(sampler)),
      input_(stand_in(node_.input())) {
  if (const auto* op = node_.as<Deconvolution>()) {
    taps_ = affine_of(node_).weight.columns_at(with_taps(outputs_, op->window.taps()));
    return;
  }
  for (const Shortcut& shortcut : shortcuts_of(original, index))
    shortcuts_.emplace_back(shortcut, stand_in(shortcut.value));
}

void Use::add_needs(std::vector<ValueId>& from_original,
                    std::vector<ValueId>& from_compressed) const {
  from_original.push_back(taps_.empty() ? node_.output() : node_.input());
  from_compressed.push_back(input_);
  for (const auto& [shortcut, stand_in] : shortcuts_) {
    from_original.push_back(shortcut.value);
    from_compressed.push_back(stand_in);
  }
}

std::pair<std::unique_ptr<Rows>, FloatMatrix> Use::rows(Program& original, Program& compressed,
                                                        std::span<const int> images) const {
  const std::vector<Position> positions = sampler_.in(images);
  const auto pixels = [&](Program& program, ValueId value) {
    return to_matrix(*program.sample(value, {}, positions));
  };
  FloatMatrix y = taps_.empty() ? pixels(original, node_.output()).columns_at(outputs_)
                                : product(pixels(original, node_.input()), taps_);
  for (const auto& [shortcut, stand_in] : shortcuts_) {
    y.add(pixels(original, shortcut.value).columns_at(outputs_), shortcut.factor);
    y.add(pixels(compressed, stand_in), -shortcut.factor);
  }
  return {compressed.sample(input_, window_, positions), std::move(y)};
}

}  // namespace prune
