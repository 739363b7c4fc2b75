// The CUDA runtime: devices, memory, streams and events.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "tests/cuda/double/stream.h"

struct CUstream_st {};
struct CUgraph_st {
  std::vector<std::function<void()>> work;
  std::set<std::pair<const void*, int64_t>> memory;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUevent_st {
  int64_t recorded = 0;
  int64_t finished = 0;
};

namespace prune::testing::pretend {
namespace {

struct Allocation {
  std::shared_ptr<void> memory;
  int64_t bytes;
  bool pooled;
  bool freed = false;
  std::vector<char> types{};  ///< For every two bytes: 'f', 'h', or 0 for either.
};

std::map<const char*, Allocation> allocations;
/// Kept for a while, so that a stale pointer cannot pass for a new one.
std::deque<const char*> recently_freed;
std::set<cudaStream_t> streams;
std::deque<std::function<void()>> queued;
cudaError_t last_error = cudaSuccess;
std::optional<CUgraph_st> capture;

/// The allocation, live or freed, that `pointer` is in or just past.
std::pair<const char* const, Allocation>* holder_of(const void* pointer) {
  const auto* byte = static_cast<const char*>(pointer);
  auto after = allocations.upper_bound(byte);
  if (after == allocations.begin()) return nullptr;
  --after;
  return byte <= after->first + after->second.bytes ? &*after : nullptr;
}

std::span<char> types_of(const void* start, int64_t bytes, const std::string& what) {
  require_device(start, bytes, what);
  if (bytes == 0) return {};
  auto& [first, allocation] = *holder_of(start);
  allocation.types.resize(allocation.bytes / 2);
  return std::span(allocation.types)
      .subspan((static_cast<const char*>(start) - first) / 2, bytes / 2);
}

cudaError_t finish_queued() {
  require(!capture, "a wait inside a captured graph");
  for (; !queued.empty(); queued.pop_front()) queued.front()();
  return machine().spoilt ? cudaErrorIllegalAddress : cudaSuccess;
}

cudaError_t allocate(void** pointer, size_t size, bool pooled) {
  require(!capture, "an allocation inside a captured graph");
  const auto bytes = static_cast<int64_t>(size);
  if (bytes > machine().largest_allocation) return last_error = cudaErrorMemoryAllocation;
  *pointer = std::aligned_alloc(256, (size / 256 + 1) * 256);
  std::memset(*pointer, 0xFF, size);  // As floats, NaN.
  allocations[static_cast<char*>(*pointer)] = {{*pointer, std::free}, bytes, pooled};
  ++machine().allocations;
  return cudaSuccess;
}

/// Gives the memory, for queued work to hold on to.
std::shared_ptr<void> release(void* pointer, bool pooled) {
  const auto found = allocations.find(static_cast<char*>(pointer));
  require(found != allocations.end() && !found->second.freed, "freeing what is not allocated");
  require(found->second.pooled == pooled, "freeing with the wrong allocator");
  found->second.freed = true;
  recently_freed.push_back(found->first);
  if (recently_freed.size() > 64) {
    allocations.erase(recently_freed.front());
    recently_freed.pop_front();
  }
  return found->second.memory;
}

}  // namespace

Machine& machine() {
  static Machine the_machine;
  return the_machine;
}

int live_allocations() { return static_cast<int>(allocations.size() - recently_freed.size()); }

void require_device(const void* start, int64_t bytes, const std::string& what) {
  if (bytes == 0) return;
  const auto* holder = holder_of(start);
  if (holder == nullptr) throw Misuse(what + " is not device memory");
  if (holder->second.freed) throw Misuse(what + " was freed");
  if (static_cast<const char*>(start) - holder->first + bytes > holder->second.bytes)
    throw Misuse(what + " runs past its allocation");
  if (capture) capture->memory.emplace(start, bytes);
}

void will_read(const kernels::View& values, const std::string& what) {
  const std::span<char> types = types_of(values.data, values.bytes(), what);
  if (std::ranges::find(types, values.halves ? 'f' : 'h') != types.end())
    throw Misuse(what + " is read with a wrong data type");
}

void will_write(const kernels::View& values, const std::string& what) {
  std::ranges::fill(types_of(values.data, values.bytes(), what), values.halves ? 'h' : 'f');
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
  require(streams.contains(stream), "work outside the device's stream");
  capture ? capture->work.push_back(std::move(work)) : queued.push_back(std::move(work));
}

extern "C" {

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "a pretend failure";
}
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine().driver_version;
  return cudaSuccess;
}
cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  if (machine().gpus == 0) return cudaErrorNoDevice;
  *count = machine().gpus;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int index) {
  require(index >= 0 && index < machine().gpus, "selecting a GPU that is not there");
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  std::strcpy(properties->name, "pretend GPU");
  properties->major = 9;
  properties->totalGlobalMem = size_t{16} << 30;
  properties->l2CacheSize = 4096;
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  require(attribute == cudaDevAttrMemoryPoolsSupported, "an attribute that the double lacks");
  *value = machine().memory_pool ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int) {
  *pool = nullptr;
  return machine().memory_pool ? cudaSuccess : cudaErrorNotSupported;
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) {
  return machine().memory_pool ? cudaSuccess : cudaErrorNotSupported;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) { return allocate(pointer, bytes, false); }
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  require(streams.contains(stream), "allocating outside the device's stream");
  return machine().memory_pool ? allocate(pointer, bytes, true) : cudaErrorNotSupported;
}
cudaError_t cudaFree(void* pointer) {
  require(queued.empty(), "freeing memory that queued work may use");
  release(pointer, false);
  return cudaSuccess;
}
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  enqueue(stream, [memory = release(pointer, true)] {});
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  std::ranges::fill(types_of(to, static_cast<int64_t>(bytes), "what is cleared"), 0);
  enqueue(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool up = kind == cudaMemcpyHostToDevice;
  require(up || kind == cudaMemcpyDeviceToHost, "a kind of copy that the double lacks");
  require_device(up ? to : from, static_cast<int64_t>(bytes), "the device's side of a copy");
  require(holder_of(up ? from : to) == nullptr, "the host's side of a copy is device memory");
  const auto floats = static_cast<int64_t>(bytes / 4);
  up ? will_write(numbers(to, floats, false), "a copy")
     : will_read(numbers(from, floats, false), "a copy");
  if (!up) machine().bytes_to_host += static_cast<int64_t>(bytes);
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  streams.insert(*stream = new CUstream_st);
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  require(streams.contains(stream), "waiting for a stream that is not the device's");
  return finish_queued();
}
cudaError_t cudaDeviceSynchronize() { return finish_queued(); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  require(streams.contains(stream) && !capture, "a capture of another stream, or inside one");
  capture.emplace();
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  require(capture.has_value(), "ending no capture");
  *graph = new CUgraph_st(*std::exchange(capture, std::nullopt));
  return cudaSuccess;
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const auto& [start, bytes] : executable->memory)
    require_device(start, bytes, "a captured graph's memory");
  for (const auto& work : executable->work) enqueue(stream, work);
  ++machine().graph_launches;
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  ++event->recorded;
  enqueue(stream, [event] { ++event->finished; });
  return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  require(!capture, "a wait inside a captured graph");
  for (; event->finished < event->recorded; queued.pop_front()) queued.front()();
  return machine().spoilt ? cudaErrorIllegalAddress : cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  for (const CUevent_st* event : {start, stop})
    require(event->recorded > 0 && event->finished == event->recorded, "an unfinished event");
  std::deque<float>& times = machine().times;
  *milliseconds = times.empty() ? 1 : times.front();
  if (!times.empty()) times.pop_front();
  return cudaSuccess;
}

}  // extern "C"

}  // namespace prune::testing::pretend
