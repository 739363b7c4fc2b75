#pragma once

#include "runtime/device.h"
#include "runtime/images.h"

namespace prune {

/// The values that the nodes from `index` on need from those before it.
std::vector<ValueId> cut_before(const Graph& graph, int index);

/// A batch that keeps the largest activation small, or that fills a GPU. It does not depend on the
/// memory allowed, so that this never changes a result.
int calibration_batch(const Graph& graph, const Device& device);

/// The same for a pass that keeps every value and its gradient.
int gradient_batch(const Graph& graph, const Device& device);

/// Upper estimates of the memory for this batch, without the program's own: to answer; and to
/// learn.
int64_t bytes_to_run(const Graph& graph, int batch);
int64_t bytes_to_train(const Graph& graph, int batch);

/// At most `batch`, and such that the last batch of these images is nearly full.
int even_batch(int batch, int64_t images);

/// Runs a network over fixed images, pass after pass, each a little further on. A batch resumes
/// from the last cut that there was room to keep for it on the device, or else from its images.
class Activations {
 public:
  Activations(Device& device, const ImageSource& source, std::vector<int> images, int batch,
              int64_t cache_bytes);

  int batches() const { return reader_.batches(); }
  std::span<const int> images(int batch) const { return reader_.indices(batch); }

  /// `graph` must outlive the pass, and agree with earlier passes' before their cuts. With no
  /// `cut`, the cache stays as it is.
  void begin_pass(const Graph& graph, const std::vector<ValueId>& wanted, std::vector<ValueId> cut);
  /// A program that holds the wanted values of this batch.
  Program& run(int batch);
  /// Frees the pass's program.
  void end_pass() { program_.reset(); }
  void forget();

 private:
  struct Stored {
    std::vector<ValueId> cut;
    std::vector<std::unique_ptr<Rows>> values;
    int64_t bytes = 0;
  };

  Program& program_from(const std::vector<ValueId>& inputs);
  void store(Program& program, int batch);

  Device& device_;
  BatchReader reader_;
  int batch_;
  int64_t free_bytes_;
  std::vector<Stored> stored_;
  const Graph* graph_ = nullptr;
  std::vector<ValueId> outputs_;
  std::vector<ValueId> cut_;
  std::vector<ValueId> program_inputs_;
  std::unique_ptr<Program> program_;
};

}  // namespace prune
