#pragma once

#include <optional>

#include "proto/files.h"
#include "proto/preprocess.h"
#include "runtime/graph/graph.h"

namespace prune::caffe {

enum class Phase { train, test };

/// A prototxt's layers in one phase, without weights. Only inputs that the file declares have
/// shapes; call infer_shapes once all have one.
Graph read_prototxt(const InputFile& file, Phase phase, Warnings& warnings);

enum class Missing { refused, allowed };

/// Fills every parameter from a caffemodel, matching layers by name and checking shapes.
void read_weights(const InputFile& file, Graph& graph, Missing missing = Missing::refused);

/// What a data layer says. The files that it names may not exist.
struct DataLayer {
  std::string name;
  Path source;
  Path root_folder;
  int batch = 0;
  Preprocess preprocess;
  bool shuffle = false;
  bool mirror = false;
  std::string labels{};  ///< Its second top, if it has one.
};

/// The batch of the Input or DummyData layer, or of the training Data or ImageData layer, or
/// else 1.
int declared_batch(const Graph& graph);

/// The first data layer of a phase, if the graph's prototxt had one.
std::optional<DataLayer> find_data_layer(const Graph& graph, Phase phase);

}  // namespace prune::caffe
