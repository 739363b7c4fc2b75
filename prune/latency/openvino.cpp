// Times in OpenVINO's CPU plugin. Only its headers are needed to build; the library is found at run
// time.

#include "prune/latency/openvino.h"

#include "prune/latency/onnx_reader.h"
#include "runtime/error.h"

#ifdef PRUNE_OPENVINO

#include <dlfcn.h>
#include <openvino/c/openvino.h>

#include <algorithm>
#include <cstring>

#include "prune/latency/elements.h"
#include "prune/latency/libraries.h"
#include "runtime/random.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

#define PRUNE_OV(name) reinterpret_cast<decltype(&(name))>(openvino_function(#name))

namespace prune {
namespace {

void* openvino_function(const char* name) {
  static void* const kLibrary =
      open_library({"OpenVINO", "libopenvino_c", "openvino", "libs", "OPENVINO_DYLIB_PATH"});
  void* function = dlsym(kLibrary, name);
  if (function == nullptr) refuse("this OpenVINO is too old: it has no {}", name);
  return function;
}

void check_openvino(ov_status_e status) {
  if (status == OK) return;
  const char* cause = PRUNE_OV(ov_get_last_err_msg)();
  throw std::runtime_error(fmt::format("OpenVINO: {}", cause != nullptr ? cause : "it failed"));
}

template <class Thing, class Create>
std::shared_ptr<Thing> made_by(Create create, void (*release)(Thing*)) {
  Thing* thing = nullptr;
  check_openvino(create(&thing));
  return {thing, release};
}

void fix_dimensions(const ov_model_t* model, const std::vector<Dims>& inputs) {
  std::vector<size_t> ports;
  std::vector<std::vector<ov_dimension_t>> dimensions;
  std::vector<ov_partial_shape_t> shapes;
  dimensions.reserve(inputs.size());
  for (const Dims& dims : inputs) {
    ports.push_back(ports.size());
    std::vector<ov_dimension_t>& own = dimensions.emplace_back();
    for (const int64_t extent : dims) own.push_back({extent, extent});
    shapes.push_back({{std::ssize(dims), std::ssize(dims)}, own.data()});
  }
  check_openvino(
      PRUNE_OV(ov_model_reshape_by_port_indexes)(model, ports.data(), shapes.data(), ports.size()));
}

void* data_of(const ov_tensor_t* tensor) {
  void* data = nullptr;
  check_openvino(PRUNE_OV(ov_tensor_data)(tensor, &data));
  return data;
}

void fill_input(const ov_infer_request_t* request, size_t index) {
  const auto tensor = made_by(
      [&](ov_tensor_t** made) {
        return PRUNE_OV(ov_infer_request_get_input_tensor_by_index)(request, index, made);
      },
      PRUNE_OV(ov_tensor_free));
  void* data = data_of(tensor.get());
  size_t bytes = 0;
  ov_element_type_e type{};

  check_openvino(PRUNE_OV(ov_tensor_get_byte_size)(tensor.get(), &bytes));
  check_openvino(PRUNE_OV(ov_tensor_get_element_type)(tensor.get(), &type));
  // As bytes or as halves, this is an ordinary number.
  constexpr int kFiller = 0x38;
  std::memset(data, kFiller, bytes);
  if (type == F32) Random(index).fill({static_cast<float*>(data), bytes / sizeof(float)});
}

struct Compiled {
  std::shared_ptr<ov_core_t> core;
  std::shared_ptr<ov_compiled_model_t> model{};
  std::shared_ptr<ov_infer_request_t> request{};
};

/// With no `inputs`, its symbolic axes stay open.
Compiled compile(const std::shared_ptr<ov_core_t>& core, const std::string& bytes,
                 const std::vector<Dims>& inputs, bool in_full_precision) {
  const auto model = made_by(
      [&](ov_model_t** made) {
        return PRUNE_OV(ov_core_read_model_from_memory_buffer)(core.get(), bytes.data(),
                                                               bytes.size(), nullptr, made);
      },
      PRUNE_OV(ov_model_free));
  if (!inputs.empty()) fix_dimensions(model.get(), inputs);
  const std::string threads = std::to_string(deployed_threads());
  Compiled compiled{core};
  starting_threads([&] {
    compiled.model = made_by(
        [&](ov_compiled_model_t** made) {
          return PRUNE_OV(ov_core_compile_model)(
              core.get(), model.get(), "CPU", in_full_precision ? 6 : 4, made,
              "INFERENCE_NUM_THREADS", threads.c_str(), "ENABLE_CPU_PINNING", "NO",
              "INFERENCE_PRECISION_HINT", "f32");
        },
        PRUNE_OV(ov_compiled_model_free));
  });
  compiled.request = made_by(
      [&](ov_infer_request_t** made) {
        return PRUNE_OV(ov_compiled_model_create_infer_request)(compiled.model.get(), made);
      },
      PRUNE_OV(ov_infer_request_free));
  return compiled;
}

Element element_of(ov_element_type_e type) {
  switch (type) {
    case F16: return Element::float16;
    case F32: return Element::float32;
    case F64: return Element::float64;
    case OV_BOOLEAN:
    case U8: return Element::byte;
    case I32: return Element::int32;
    case I64: return Element::int64;
    default:
      refuse("a tensor is of OpenVINO's type {}, which we cannot convert", static_cast<int>(type));
  }
}

void set_input(const Compiled& compiled, size_t index, const Tensor& values) {
  const auto port = made_by(
      [&](ov_output_const_port_t** made) {
        return PRUNE_OV(ov_compiled_model_input_by_index)(compiled.model.get(), index, made);
      },
      PRUNE_OV(ov_output_const_port_free));
  ov_element_type_e type{};
  check_openvino(PRUNE_OV(ov_port_get_element_type)(port.get(), &type));
  Dims dims = values.dims();
  const auto tensor = made_by(
      [&](ov_tensor_t** made) {
        return PRUNE_OV(ov_tensor_create)(type, {std::ssize(dims), dims.data()}, made);
      },
      PRUNE_OV(ov_tensor_free));
  store_as(element_of(type), values.values(), data_of(tensor.get()));
  check_openvino(PRUNE_OV(ov_infer_request_set_input_tensor_by_index)(compiled.request.get(), index,
                                                                      tensor.get()));
}

Tensor output_at(const Compiled& compiled, size_t index) {
  const auto tensor = made_by(
      [&](ov_tensor_t** made) {
        return PRUNE_OV(ov_infer_request_get_output_tensor_by_index)(compiled.request.get(), index,
                                                                     made);
      },
      PRUNE_OV(ov_tensor_free));
  ov_element_type_e type{};
  check_openvino(PRUNE_OV(ov_tensor_get_element_type)(tensor.get(), &type));
  ov_shape_t shape{};
  check_openvino(PRUNE_OV(ov_tensor_get_shape)(tensor.get(), &shape));
  const Dims dims(shape.dims, shape.dims + shape.rank);
  PRUNE_OV(ov_shape_free)(&shape);
  return tensor_from(element_of(type), dims, data_of(tensor.get()));
}

std::vector<Tensor> outputs_for(const Compiled& compiled, const std::vector<Tensor>& inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) set_input(compiled, index, inputs[index]);
  check_openvino(PRUNE_OV(ov_infer_request_infer)(compiled.request.get()));
  size_t count = 0;
  check_openvino(PRUNE_OV(ov_compiled_model_outputs_size)(compiled.model.get(), &count));
  std::vector<Tensor> outputs;
  while (outputs.size() < count) outputs.push_back(output_at(compiled, outputs.size()));
  return outputs;
}

class OpenVino final : public OnnxReadingRuntime {
 public:
  OpenVino(Device& device, int batch) : OnnxReadingRuntime("openvino", device, batch) {
    ov_version_t version{};
    check_openvino(PRUNE_OV(ov_get_openvino_version)(&version));
    platform_.runtime_version = version.buildNumber;
    PRUNE_OV(ov_version_free)(&version);
    core_ = made_by(PRUNE_OV(ov_core_create), PRUNE_OV(ov_core_free));
    char* precision = nullptr;
    check_openvino(
        PRUNE_OV(ov_core_get_property)(core_.get(), "CPU", "INFERENCE_PRECISION_HINT", &precision));
    platform_.runtime_precision = precision;
    PRUNE_OV(ov_free)(precision);
  }

  /// It compiles each model, which takes far longer than to time it.
  int most_timed_widths() const override { return 6; }

  /// It takes a layer for int8 only after a quantiser, so bytes are rounded once more. Other nodes
  /// get no quantisers of their own there, and cost what they do in floats.
  Prepared prepare_among_integers(const Graph& graph, int batch) override {
    if (std::ranges::none_of(graph.nodes, &Node::is_linear)) {
      const auto node = std::ranges::find_if_not(graph.nodes, &Node::is<Quantise>);
      return prepare(graph.extract({static_cast<int>(node - graph.nodes.begin())}), batch);
    }
    Graph twice = graph;
    const auto first = std::ranges::find_if(twice.nodes, &Node::is<Quantise>);
    Node earlier = *first;
    earlier.name += "_before";
    first->inputs = earlier.outputs = {twice.add_value(earlier.name, graph.shape(first->input()))};
    twice.nodes.insert(first, std::move(earlier));
    return OnnxReadingRuntime::prepare_among_integers(twice, batch);
  }

 private:
  Timed timer(const std::string& bytes, const std::vector<Dims>& inputs) override {
    const Compiled compiled = compile(core_, bytes, inputs, false);
    for (size_t index = 0; index < inputs.size(); ++index)
      fill_input(compiled.request.get(), index);
    return [compiled, infer = PRUNE_OV(ov_infer_request_infer)](int repeats) {
      const Stopwatch stopwatch;
      for (int repeat = 0; repeat < repeats; ++repeat)
        check_openvino(infer(compiled.request.get()));
      return stopwatch.milliseconds();
    };
  }

  std::shared_ptr<ov_core_t> core_;
};

}  // namespace

onnx::Lender openvino_loader() {
  return [core = made_by(PRUNE_OV(ov_core_create), PRUNE_OV(ov_core_free))](
             const std::string& model) -> onnx::Session {
    return std::bind_front(outputs_for, compile(core, model, {}, true));
  };
}

std::unique_ptr<Runtime> open_openvino_runtime(Device& device, const Execution& execution) {
  if (device.is_gpu()) refuse("the runtime openvino is timed on the CPU only");
  return std::make_unique<OpenVino>(device, execution.batch);
}

}  // namespace prune

#else

namespace prune {

std::unique_ptr<Runtime> open_openvino_runtime(Device&, const Execution&) {
  openvino_loader();
  return nullptr;
}

onnx::Lender openvino_loader() {
  refuse(
      "the runtime openvino was not built, for want of openvino/c/openvino.h; scripts/build "
      "fetches it");
}

}  // namespace prune

#endif
