#pragma once

#include "proto/caffe/reader.h"
#include "prune/recipe/recipe.h"
#include "prune/setup/context.h"
#include "prune/setup/model_files.h"
#include "runtime/images.h"

namespace prune {

enum class Weights {
  unread,  ///< Shapes only.
  required,
  or_random,  ///< Seeded ones if there is no file, which is enough for timing.
};

struct Model {
  ModelSource source;  ///< With the weights file and the input shape that were used.
  Graph graph;
  std::optional<caffe::DataLayer> data_layer;

  Format format() const { return format_of(source.model); }
  bool has_random_weights() const { return source.weights == kRandomWeights; }
};

/// The source with the flags applied.
ModelSource with_flags(ModelSource source, const Options& options);

/// Finds the input's shape if need be, and from it every other.
void settle_shapes(Model& model);

Model load_model(ModelSource source, Weights weights, Context& context);

/// The model that `model` is compared with, at the same input shape.
Model load_baseline(const Path& file, const Path& weights, const Model& model, Context& context);

/// Whose data layer says how to feed both. A pruned deploy file has none, so it is the original's.
Model feeder_of(const Model& model, const Model& baseline);

/// The images at `data` as the model's inputs; with no path, those of its data layer.
std::unique_ptr<ImageSource> open_images(const Model& model, const Path& data, Context& context);

/// The first `count` of `indices` that load. The others are named in a warning, and are an error if
/// they are many.
std::vector<int> usable_images(const ImageSource& images, std::span<const int> indices, int count,
                               Console& console);

/// At most `count` usable images, drawn by the seed.
std::vector<int> draw_images(const ImageSource& images, int count, Context& context);

}  // namespace prune
