#pragma once

#include "prune/latency/runtime.h"

namespace prune {

/// A runtime on our own kernels.
class NativeRuntime : public Runtime {
 public:
  NativeRuntime(std::string name, Device& device, Execution execution)
      : device_(device), name_(std::move(name)), execution_(std::move(execution)) {}

  Platform platform() const override {
    return {device_.description(), name_, "", execution_.batch, execution_};
  }
  int channel_multiple() const override {
    return execution_.fuse ? device_.description().channel_multiple() : 8;
  }
  bool fuses_relu() const override { return execution_.fuse; }
  Prepared prepare(const Graph& graph, int batch) override;

 protected:
  Device& device_;

 private:
  std::string name_;
  Execution execution_;
};

}  // namespace prune
