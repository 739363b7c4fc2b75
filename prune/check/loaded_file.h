#pragma once

#include "proto/onnx/lender.h"
#include "proto/onnx/ports.h"
#include "prune/evaluate/evaluate.h"
#include "prune/inputs/model.h"

namespace prune {

/// The extents that a model is tried at, where it leaves them open.
struct Trial {
  int batch;
  Shape shape;  ///< Of the first input. Others of its size follow it.

  bool operator==(const Trial&) const = default;
};

/// A model's file, loaded in a runtime. Every call throws whatever that runtime does.
class LoadedFile {
 public:
  /// As it would be saved, and read back. With no `load`, it runs in our own runtime.
  static LoadedFile written(const Model& model, const onnx::Lender& load, Device& device);
  /// The file that it came from, if that is still what it is.
  static LoadedFile original(const Model& model, const onnx::Lender& load, Device& device);

  const Graph& graph() const { return model_->graph; }
  /// Empty for a Caffe model.
  const onnx::Ports& ports() const { return ports_; }

  /// It refers to this.
  Network network() const;

  /// The one that it was read at.
  Trial usual_trial() const;
  /// What it declares that it can take, of those worth trying.
  std::vector<Trial> trials() const;
  /// Of the first input.
  Dims dims_at(const Trial& trial) const { return input_dims(trial).at(ports_.fed[0].port); }
  /// Runs it, and gives the dimensions of each output. Those that may depend on the numbers are 0.
  std::vector<Dims> outputs_at(const Trial& trial) const;

 private:
  LoadedFile(Model model, const std::optional<InputFile>& file, onnx::Lender load, Device& device);

  std::vector<Dims> input_dims(const Trial& trial) const;
  std::vector<Dims> own_outputs_at(const Trial& trial) const;

  Model model_;
  onnx::Ports ports_{};
  onnx::Lender load_;
  onnx::Session session_;
  Device* device_;
};

}  // namespace prune
