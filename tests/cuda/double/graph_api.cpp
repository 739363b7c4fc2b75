// cuDNN's graph API. The real library ranks and plans, with device properties in place of the
// handle. The linker's --wrap lets the double see what was described, and so run the plans.

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>

#include "runtime/cuda/descriptor.h"
#include "tests/cuda/double/convolution.h"

namespace prune::testing::pretend {

extern "C" {
decltype(cudnnBackendCreateDescriptor) __real_cudnnBackendCreateDescriptor;
decltype(cudnnBackendDestroyDescriptor) __real_cudnnBackendDestroyDescriptor;
decltype(cudnnBackendSetAttribute) __real_cudnnBackendSetAttribute;
decltype(cudnnBackendGetAttribute) __real_cudnnBackendGetAttribute;
}

namespace {

using cuda::Descriptor;
using Name = Descriptor::Name;

/// The attributes that one descriptor was given.
struct Record {
  cudnnBackendDescriptorType_t kind;
  std::map<Name, std::vector<char>> bytes{};

  template <class Value>
  Value value(Name name, int index = 0) const {
    const std::vector<char>& all = bytes.at(name);
    require(all.size() >= (index + 1) * sizeof(Value), "an attribute with too few values");
    Value result;
    std::memcpy(static_cast<void*>(&result), all.data() + index * sizeof(Value), sizeof(Value));
    return result;
  }
  template <size_t Count>
  std::array<int64_t, Count> integers(Name name) const {
    return value<std::array<int64_t, Count>>(name);
  }
  const Record& part(Name name, int index = 0) const;
};

std::map<void*, Record> records;

const Record& Record::part(Name name, int index) const {
  const auto found = records.find(value<void*>(name, index));
  require(found != records.end(), "a descriptor was destroyed before one that refers to it");
  return found->second;
}

size_t size_of(Descriptor::Type type) {
  switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR: return 1;
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: return 8;
    default: return 4;
  }
}

void remember(void* descriptor, Name name, const void* values, size_t size) {
  const auto* first = static_cast<const char*>(values);
  records.at(descriptor).bytes[name].assign(first, first + size);
}

cudnnStatus_t describe_machine(void* properties) {
  const std::string& json = machine().properties;
  return __real_cudnnBackendSetAttribute(properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                         CUDNN_TYPE_CHAR, std::ssize(json), json.c_str());
}

cudnnStatus_t attach_machine(void* descriptor, Name name) {
  static void* const properties = [] {
    void* made = nullptr;
    __real_cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &made);
    describe_machine(made);
    require(cudnnBackendFinalize(made) == CUDNN_STATUS_SUCCESS, "the machine has no properties");
    return made;
  }();
  return __real_cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                         static_cast<const void*>(&properties));
}

Strided bound_tensor(const Record& tensor, const Record& pack) {
  int slot = 0;
  while (pack.value<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, slot) !=
         tensor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID)) {
    ++slot;
  }
  return {tensor.integers<4>(CUDNN_ATTR_TENSOR_DIMENSIONS),
          tensor.integers<4>(CUDNN_ATTR_TENSOR_STRIDES),
          pack.value<float*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, slot),
          tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_HALF};
}

Pointwise pointwise_of(const Record& operation, const Record& pack) {
  const Record& function = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  require(function.value<cudnnDataType_t>(CUDNN_ATTR_POINTWISE_MATH_PREC) == CUDNN_DATA_FLOAT,
          "sums in less than float");
  Pointwise pointwise{function.value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE)};
  if (pointwise.mode == CUDNN_POINTWISE_ADD)
    pointwise.term = bound_tensor(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), pack);
  if (function.bytes.contains(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP))
    pointwise.cap = function.value<double>(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP);
  return pointwise;
}

Job job_of(const Record& graph, const Record& pack) {
  const Record& operation = graph.part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  Job job{Direction::forward};
  // Each direction numbers its attributes in one run: alpha, beta, convolution, then the tensors.
  int first = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA;
  if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    job.direction = Direction::backward_data;
    first = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA;
  } else if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
    job.direction = Direction::backward_filter;
    first = CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA;
  }
  const auto name = [first](int index) { return static_cast<Name>(first + index); };
  job.alpha = operation.value<float>(name(0));
  job.beta = operation.value<float>(name(1));
  const Record& op = operation.part(name(2));
  require(
      op.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
      "a flipped convolution");
  job.pad = op.integers<2>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  job.stride = op.integers<2>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  job.dilation = op.integers<2>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  job.w = bound_tensor(operation.part(name(3)), pack);
  job.x = bound_tensor(operation.part(name(4)), pack);
  require(op.value<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT,
          "sums in less than float");
  const Record* result = &operation.part(name(5));
  for (int index = 1; index * sizeof(void*) < graph.bytes.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).size();
       ++index) {
    const Record& next = graph.part(CUDNN_ATTR_OPERATIONGRAPH_OPS, index);
    require(&next.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC) == result &&
                result->value<bool>(CUDNN_ATTR_TENSOR_IS_VIRTUAL),
            "operations that are no chain of virtual tensors");
    job.after.push_back(pointwise_of(next, pack));
    result = &next.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  }
  job.y = bound_tensor(*result, pack);
  job.workspace = pack.value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  return job;
}

bool compiles(void* configuration) {
  const Descriptor owner(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  void* engine = owner.get();
  int64_t count = 0;
  __real_cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                  CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                                  static_cast<void*>(&engine));
  std::vector<cudnnBackendBehaviorNote_t> notes(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  notes.resize(owner.read(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                          std::ssize(notes), notes.data()));
  return std::ranges::count(notes, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

/// Asks the real library what a plan needs, and how precise it is.
ConvolutionCall call_of(void* plan) {
  ConvolutionCall call{};
  int64_t count = 0;
  const auto read = [&](void* from, Name name, Descriptor::Type type, int64_t most, void* to) {
    require(
        __real_cudnnBackendGetAttribute(from, name, type, most, &count, to) == CUDNN_STATUS_SUCCESS,
        "a plan that is not finished");
  };
  read(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &call.workspace_bytes);
  const Descriptor owner(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  void* engine = owner.get();
  read(records.at(plan).value<void*>(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG),
       CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<void*>(&engine));
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  read(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, std::ssize(notes),
       notes.data());
  call.tensor_cores =
      std::count(notes.begin(), notes.begin() + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
  call.half = std::count(notes.begin(), notes.begin() + count,
                         CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) > 0;
  return call;
}

}  // namespace

extern "C" {

cudnnStatus_t __wrap_cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, void** made) {
  const cudnnStatus_t status = __real_cudnnBackendCreateDescriptor(kind, made);
  if (status == CUDNN_STATUS_SUCCESS) records[*made] = {kind};
  if (kind == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR) ++machine().variant_packs;
  return status;
}

cudnnStatus_t __wrap_cudnnBackendDestroyDescriptor(void* descriptor) {
  records.erase(descriptor);
  return __real_cudnnBackendDestroyDescriptor(descriptor);
}

cudnnStatus_t __wrap_cudnnBackendSetAttribute(void* descriptor, Name name, Descriptor::Type type,
                                              int64_t count, const void* values) {
  remember(descriptor, name, values, count * size_of(type));
  if (type == CUDNN_TYPE_HANDLE) library_handle(*static_cast<void* const*>(values));
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG &&
      compiles(*static_cast<void* const*>(values)))
    ++machine().compilations;
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_DEVICEPROP_HANDLE) return describe_machine(descriptor);
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE)
    return attach_machine(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH &&
      records.at(descriptor).part(name).bytes.contains(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)) {
    attach_machine(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  }
  return __real_cudnnBackendSetAttribute(descriptor, name, type, count, values);
}

cudnnStatus_t __wrap_cudnnBackendGetAttribute(void* descriptor, Name name, Descriptor::Type type,
                                              int64_t capacity, int64_t* count, void* values) {
  // A configuration's record names, under this attribute, the heuristic that it came from.
  for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < capacity; ++i)
    remember(static_cast<void**>(values)[i], name, static_cast<const void*>(&descriptor),
             sizeof(void*));
  return __real_cudnnBackendGetAttribute(descriptor, name, type, capacity, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, void* plan, void* pack) {
  Job job = job_of(records.at(plan)
                       .part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
                       .part(CUDNN_ATTR_ENGINEHEUR_RESULTS)
                       .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
                   records.at(pack));
  job.call = call_of(plan);
  job.call.fused_operations = static_cast<int>(job.after.size());
  return submit(handle, job);
}

}  // extern "C"

}  // namespace prune::testing::pretend
