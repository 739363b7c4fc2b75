#pragma once

#include "reconstruct/metric.h"
#include "reconstruct/samples.h"

namespace prune {

/// What calibration saw of one layer.
struct Evidence {
  Moments moments;   ///< Of all the rows to fit. Empty for a layer that is fitted in the dual.
  Samples kept;      ///< As many of those rows as there is room for.
  Samples held_out;  ///< From other images. Every choice between fits is made on these.
};

struct FitRequest {
  Affine original;  ///< On the inputs and outputs that remain.
  int kernel_width = 1;
  int spatial_rank = 0;  ///< 0 for no split.
  int channel_rank = 0;
  bool rectified = false;  ///< Whether only a ReLU reads the outputs.
  Metric metric{};
  /// If it is not 0, the weight is rounded to so many steps on each side of zero. Such a layer is
  /// neither split nor rectified.
  int levels = 0;
  /// Whether the ridge pulls toward a multiple of the original weight, and not toward that
  /// itself. Few rows then correct a change in the size of all the inputs. It needs kept rows.
  bool rescales = false;
  bool hedges = true;  ///< Whether a channel split allows for the directions that few rows miss.
};

/// Weights, inputs by outputs, for up to three layers in a row. The last has the bias.
struct LayerWeights {
  FloatMatrix vertical{};
  FloatMatrix main{};
  FloatMatrix pointwise{};
  std::vector<float> bias{};
  std::vector<float> scales{};  ///< Of a weight that was rounded.
};

/// Relative squared errors on the held-out rows.
struct FitErrors {
  double without_refit = 0;  ///< Of the original weights on the inputs that remain, unsplit.
  double linear = 0;         ///< After least squares.
  double final = 0;          ///< After the ReLU-aware refit, where that helped.
};

struct LayerFit {
  LayerWeights weights;
  FitErrors errors;
};

LayerFit fit_layer(Evidence evidence, const FitRequest& request);

}  // namespace prune
