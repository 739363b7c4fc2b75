#pragma once

#include "prune/latency/runtime.h"

namespace prune {

/// A runtime that is given ONNX files.
class OnnxReadingRuntime : public Runtime {
 public:
  OnnxReadingRuntime(const std::string& name, Device& device, int batch);

  Platform platform() const override { return platform_; }
  int channel_multiple() const override {
    return platform_.device.vector_instructions == "avx512" ? 16 : 8;
  }
  bool fuses_relu() const override { return true; }
  bool folds_batch_norm() const override { return true; }
  bool runs_int8() const override { return true; }
  Prepared prepare(const Graph& graph, int batch) override;
  Prepared prepare_among_integers(const Graph& graph, int batch) override;

 protected:
  /// Runs a model on noise of these dimensions, with as many threads as we have.
  virtual Timed timer(const std::string& model, const std::vector<Dims>& inputs) = 0;

  Platform platform_;

 private:
  Timed timer_of(const Graph& graph, int batch);

  Device& device_;
};

}  // namespace prune
