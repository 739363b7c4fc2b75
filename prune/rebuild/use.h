#pragma once

#include "prune/calibrate/calibration.h"
#include "prune/rebuild/shortcuts.h"

namespace prune {

/// One place where a layer's weights are used, and the rows that it gives their fit.
class Use {
 public:
  /// `stand_in` gives what the compressed network has in place of a value. `outputs` are the
  /// channels that remain. It refers to `original`.
  Use(const Graph& original, int index, std::vector<int> outputs, PositionSampler sampler,
      const std::function<ValueId(ValueId)>& stand_in);

  const PositionSampler& sampler() const { return sampler_; }
  /// Adds the values that `rows` reads of each network.
  void add_needs(std::vector<ValueId>& from_original, std::vector<ValueId>& from_compressed) const;
  /// The compressed network's patches, and the outputs that are wanted of them.
  std::pair<std::unique_ptr<Rows>, FloatMatrix> rows(Program& original, Program& compressed,
                                                     std::span<const int> images) const;

 private:
  const Node& node_;
  Window window_;
  std::vector<int> outputs_;
  PositionSampler sampler_;
  ValueId input_;
  std::vector<std::pair<Shortcut, ValueId>> shortcuts_;  ///< Each with its stand-in.
  /// A deconvolution's taps overlap in its output, so what each should add is worked out from the
  /// original's input, by this weight.
  FloatMatrix taps_;
};

}  // namespace prune
