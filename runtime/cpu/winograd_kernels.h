// The vector code of Winograd's convolution, Y = Aᵀ[(G g Gᵀ) ∘ (Bᵀ d B)]A. Summed over channels,
// the product ∘ is one matrix product, tiles by inputs by outputs, at each point of the transform.
#pragma once

#include "runtime/kernels/view.h"

namespace prune::cpu {

/// The outputs of one tile along each axis. 1 is for an axis along which the kernel is 1.
struct WinogradTile {
  int height;
  int width;

  static constexpr int points_along(int outputs) { return outputs == 1 ? 1 : outputs + 2; }
  constexpr int points() const { return points_along(height) * points_along(width); }
  bool operator==(const WinogradTile&) const = default;
};

/// One convolution. Tiles are numbered across all its images.
struct WinogradJob {
  kernels::View x;
  kernels::View y;
  int pad_y = 0;
  int pad_x = 0;
  int tiles_y = 0;
  int tiles_x = 0;
  int input_vectors = 0;
  int output_vectors = 0;
  float* weights = nullptr;     ///< Transformed: by panel, point, input and output.
  const float* bias = nullptr;  ///< For every lane of every output vector.
  bool relu = false;
  bool adds = false;  ///< To what y holds.
};

/// A run of tiles, and the memory for their transformed inputs.
struct WinogradBlock {
  int first;
  int count;
  float* inputs;         ///< By point, group of tiles, input vector, tile and lane.
  int64_t point_stride;  ///< Floats.
};

/// A panel is this many vectors of outputs, which one pass over the inputs computes.
constexpr int kPanelVectors = 2;

struct WinogradKernels {
  int lanes;
  int group;  ///< The tiles that are multiplied at once.

  /// `backward` swaps inputs and outputs, and turns each filter round.
  void (*transform_weights)(const WinogradJob& job, const float* weight, bool backward, int panel);
  void (*transform_inputs)(const WinogradJob& job, const WinogradBlock& block, int input_vector);
  /// `products` is scratch memory for one panel of every point and tile of the block.
  void (*compute_outputs)(const WinogradJob& job, const WinogradBlock& block, int panel,
                          float* products);
};

/// For the widest vectors that this processor has.
WinogradKernels winograd_kernels(WinogradTile tile);

}  // namespace prune::cpu
