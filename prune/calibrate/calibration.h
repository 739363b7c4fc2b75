#pragma once

#include <map>

#include "prune/calibrate/views.h"
#include "prune/context/context.h"
#include "prune/surgery/weights.h"
#include "reconstruct/samples.h"

namespace prune {

/// By index among the variants: what a detector finds there, in fractions of its input.
using ObjectsByVariant = std::map<int, std::vector<Object>>;

/// The images that a compression is fitted to. Nothing is fitted to the held-out ones; they judge
/// between fits. A team shares the images out, and what its members gather is brought together
/// here.
struct Calibration {
  /// Holds out a tenth of `drawn`, up to 256.
  Calibration(Context& run_context, const ImageSource& image_source, std::vector<int> drawn,
              int positions_per_image, Augmentation augmentation = Augmentation::none);

  int images() const { return static_cast<int>(fitted.size() + held_out.size()); }

  /// The same, with at most so many fitted and held-out images.
  Calibration with_fewer(int64_t most_fitted, int64_t most_held_out = INT64_MAX) const;
  /// The same, with few images, variants and rows: about a fifth of the work for this network.
  Calibration in_haste(const Graph& graph) const;
  /// The same, with only as many variants as this network can run for so many MACs.
  Calibration with_variants_within(double macs, const Graph& graph) const;
  /// As indices of `variants`: all the images, then their first variants, and so on to `count`.
  std::vector<int> with_variants(const std::vector<int>& images, int count) const;
  /// The part of such a list that is among the first `count` variants.
  std::span<const int> first_variants(std::span<const int> indices, int count) const;

  // This member's share. Every member must take each of these steps, and in the same order.
  std::vector<int> own_images() const;
  std::vector<int> own_held_out() const;
  /// How many of the first `rows` fitted rows, of `count` variants, are this member's.
  int64_t own_rows(int64_t rows, int rows_per_image, int count) const;
  std::unique_ptr<Gram> make_gram(int x_columns, int y_columns, int rows_per_image) const;

  // The whole, from every member's share.
  /// Throws InputError, naming the layer, if they are not finite.
  Moments moments_of(Gram& own, const Node& node) const;
  std::vector<float> joined(std::vector<float> own) const {
    return context.team->joined(std::move(own));
  }
  void add_up(std::span<double> own) const { context.team->sum(own); }

  Context& context;
  const ImageSource& source;
  std::vector<int> fitted;
  std::vector<int> held_out;
  int positions;  ///< For each image. 0 suits the number to each layer.
  AugmentedImages variants;
  int most_variants;         ///< 1 without augmentation.
  double share_of_rows = 1;  ///< Of those that a layer would usually get.
  /// The most images, with their variants, for a layer before the head. Every such layer may have
  /// to run them again.
  int64_t most_images_before_head = INT64_MAX;
  /// If there are any, most rows are taken from within them.
  std::shared_ptr<const ObjectsByVariant> objects{};
};

/// Picks a layer's output positions. They depend only on the seed, the layer and the image.
class PositionSampler {
 public:
  PositionSampler(Random random, const Shape& output, int per_image, int variants = 1,
                  std::shared_ptr<const ObjectsByVariant> objects = nullptr);

  int per_image() const { return per_image_; }
  /// How many variants of each image the layer needs, the image itself included.
  int variants() const { return variants_; }
  /// One that picks the same share of another map.
  PositionSampler as_dense_on(const Shape& output) const;
  /// Positions in a batch of these images.
  std::vector<Position> in(std::span<const int> images) const;

 private:
  Random random_;
  Shape output_;
  int per_image_;
  int variants_;
  std::shared_ptr<const ObjectsByVariant> objects_;
};

/// For the rows that a layer is fitted to. One that is `split` has fewer weights, and needs fewer.
PositionSampler fitting_sampler(const Calibration& calibration, const Graph& graph,
                                const Node& node, bool split);
/// For the rows that rank its inputs and give its curves. Those need fewer than a fit does.
PositionSampler survey_sampler(const Calibration& calibration, const Graph& graph,
                               const Node& node);
PositionSampler held_out_sampler(const Calibration& calibration, const Graph& graph,
                                 const Node& node);

/// How many images this network can run for so many MACs.
int64_t images_within(double macs, const Graph& graph);

/// The most rows of this many columns that are kept in memory for one layer.
int64_t reservoir_rows(int64_t columns);
constexpr int64_t kReservoirFloats = 48 << 20;

FloatMatrix to_matrix(const Rows& rows);

}  // namespace prune
