#include "runtime/cuda/descriptor.h"

#include <algorithm>

namespace prune::cuda {

Descriptor::Descriptor(cudnnBackendDescriptorType_t kind) {
  cudnnBackendDescriptor_t handle = nullptr;
  check(cudnnBackendCreateDescriptor(kind, &handle), "creating a descriptor");
  handle_ = {handle, cudnnBackendDestroyDescriptor};
}

Descriptor& Descriptor::set(Name name, Type type, int64_t count, const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values), "setting an attribute");
  return *this;
}

Descriptor& Descriptor::set(Name name, const std::vector<int64_t>& values) {
  return set(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
}

Descriptor& Descriptor::set(Name name, const Descriptor& other) {
  needs_.push_back(other);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& others) {
  std::vector<cudnnBackendDescriptor_t> handles;
  handles.reserve(others.size());
  for (const Descriptor& other : others) handles.push_back(needs_.emplace_back(other).get());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(handles),
             static_cast<const void*>(handles.data()));
}

Descriptor& Descriptor::finalize(const char* doing) {
  check(cudnnBackendFinalize(get()), doing);
  return *this;
}

int64_t Descriptor::read(Name name, Type type, int64_t capacity, void* values) const {
  int64_t count = 0;
  check(cudnnBackendGetAttribute(get(), name, type, capacity, &count, values),
        "reading an attribute");
  return values == nullptr ? count : std::min(count, capacity);
}

int64_t Descriptor::integer(Name name) const {
  int64_t value = 0;
  read(name, CUDNN_TYPE_INT64, 1, &value);
  return value;
}

std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t kind,
                                          int64_t capacity) const {
  if (capacity == 0) return {};
  // cuDNN fills descriptors that the caller has made.
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < capacity; ++i) {
    handles.push_back(found.emplace_back(kind).get());
    found.back().needs_.push_back(*this);
  }
  const int64_t count =
      read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity, static_cast<void*>(handles.data()));
  found.erase(found.begin() + count, found.end());
  return found;
}

}  // namespace prune::cuda
