#pragma once

#include "proto/caffe/reader.h"
#include "runtime/train/trainer.h"

namespace prune::caffe {

/// A SoftmaxWithLoss layer.
struct Loss {
  enum class Divisor { batch, counted_labels, none };
  ValueId scores;
  float weight = 1;
  std::optional<int> ignored_label{};
  Divisor divisor = Divisor::counted_labels;
};

struct PhaseNet {
  Path file;
  Graph graph;  ///< Without weights, and perhaps without shapes.
  std::vector<Loss> losses;
};

struct Solver {
  TrainingSettings settings;  ///< But for the batch, which is the data layer's.
  PhaseNet training;
  std::optional<PhaseNet> testing;
  int test_batches = 0;
  int test_interval = 0;
  bool test_first = true;
  int display = 0;
  int averaged_losses = 1;
  int snapshot_interval = 0;
  bool snapshot_at_end = true;
  Path snapshot_prefix;
  std::vector<Path> weights;
  std::optional<uint64_t> seed;
  std::optional<int> gpu;
};

/// Refuses, by name, every setting of the solver or its networks that would not be honoured.
Solver read_solver(const Path& path, Warnings& warnings);

/// Gives every parameter without values those that its layer's filler asks for.
void fill_parameters(Graph& graph, uint64_t seed);

}  // namespace prune::caffe
