#pragma once
// Private to proto/.

#include "proto/caffe/messages.h"
#include "proto/caffe/reader.h"

namespace prune::caffe {

/// Throws InputError if the file has no layers, and warns of forks' fields.
Net read_net(const InputFile& file, Warnings& warnings);

/// Its errors name no file.
Graph build_graph(Net& net, Phase phase);

/// For a test net: of layers that would behave in it as they do in training.
void warn_of_training_layers(const Graph& graph, Warnings& warnings);

schema::Phase to_schema(Phase phase);

}  // namespace prune::caffe
