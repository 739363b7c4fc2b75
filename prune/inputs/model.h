#pragma once

#include <set>

#include "proto/caffe/reader.h"
#include "prune/labels/renumbering.h"
#include "prune/model.h"

namespace prune {

struct Model::Contents {
  ModelSource source;  ///< With the weights file and the input shape that were used.
  Format format = Format::caffe;
  Graph graph{};
  std::optional<caffe::DataLayer> data_layer{};
  Warnings warnings{};          ///< From reading it.
  std::set<Path> data_files{};  ///< An ONNX model's external data.
  /// Of the ONNX file with its data, or of the caffemodel, if it was read from one.
  std::optional<int64_t> file_bytes{};
  Shape declared_input{};         ///< Unknown if the file leaves it open.
  std::string recognised{};       ///< Says what its outputs were taken for, if nobody said.
  std::optional<ClassCut> cut{};  ///< Of its classes, since it was read.

  bool has_random_weights() const { return source.weights == kRandomWeights; }
  std::string title() const { return Path(name()).filename(); }
  /// For errors.
  std::string name() const { return source.model.empty() ? "the model" : source.model.string(); }
};

enum class Weights {
  unread,  ///< Shapes only.
  required,
  or_random,  ///< Seeded ones if there is no file, which is enough for timing.
};

/// Of the file that it came from, or else of the one that it would be saved as.
int64_t file_bytes_of(const Model& model);

/// By the extension.
Format format_of(const Path& model);

/// `seed` is for random weights. The bytes of an `onnx` file stand in for a source with no model.
Model load_model(ModelSource source, Weights weights, uint64_t seed, std::string_view onnx = {});

/// Unless it `feeds_all_inputs`, only the first takes data.
Model read_onnx(std::string_view bytes, const Shape& input, bool feeds_all_inputs);

/// Finds the input's shape if need be, and from it every other.
void settle_shapes(Model::Contents& model);

/// What became of `model`. It has no file yet.
Model with_graph(const Model& model, Graph graph);

}  // namespace prune
