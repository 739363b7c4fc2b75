#pragma once

#include <string>
#include <vector>

#include "runtime/cuda/status.h"

// cuDNN can describe a GPU that is not there from 9.8 on.
#define PRUNE_HAS_GPU_PROFILES (CUDNN_VERSION >= 90800)

namespace prune::cuda {

/// An object of cuDNN's graph API. Copies share it, and it keeps alive those that it refers to.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind);
  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  Descriptor& set(Name name, Type type, int64_t count, const void* values);
  template <class Value>
  Descriptor& set(Name name, Type type, const Value& value) {
    return set(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& set(Name name, const std::vector<int64_t>& values);
  Descriptor& set(Name name, const Descriptor& other);
  Descriptor& set(Name name, const std::vector<Descriptor>& others);
  /// `doing` begins the message if cuDNN refuses.
  Descriptor& finalize(const char* doing);

  /// Fills up to `capacity` values and returns their number. With none, counts those there are.
  int64_t read(Name name, Type type, int64_t capacity = 0, void* values = nullptr) const;
  int64_t integer(Name name) const;
  /// Up to `capacity` descriptors of one kind.
  std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t kind,
                                int64_t capacity) const;

 private:
  /// Before the handle, so that they outlast it.
  std::vector<Descriptor> needs_;
  Owned<cudnnBackendDescriptor_t> handle_;
};

}  // namespace prune::cuda
