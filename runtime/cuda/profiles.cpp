#include "runtime/cuda/profiles.h"

#include <map>

#include "runtime/cuda/engines.h"
#include "runtime/error.h"
#include "runtime/kernels/fusion.h"

namespace prune::cuda {

#if PRUNE_HAS_GPU_PROFILES

namespace {

class Predictor final : public Device {
 public:
  Predictor(const std::string& json, std::string name) : name_(std::move(name)) {
    try {
      properties_
          .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(json),
               json.c_str())
          .finalize("reading them");
    } catch (const std::runtime_error& failure) {
      refuse("cuDNN rejects the properties of GPU profile '{}': {}", name_, failure.what());
    }
  }

  DeviceDescription description() const override {
    return {.kind = DeviceDescription::Kind::gpu_profile, .name = name_, .cudnn = cudnn_version()};
  }

  bool predicts_only() const override { return true; }

  std::vector<Algorithm> algorithms(const Graph& graph, const Node& node,
                                    const Execution& execution, Direction direction) override {
    const auto& op = *node.as<Convolution>();
    kernels::ConvolutionProblem problem{.direction = direction,
                                        .batch = execution.batch,
                                        .input = graph.shape(node.input()),
                                        .output = graph.shape(node.output()),
                                        .window = op.window,
                                        .groups = op.groups,
                                        .bias = false,
                                        .relu = false,
                                        .input_layout = layout_of(execution),
                                        .output_layout = layout_of(execution)};
    // In floats, the question is the one that Caffe would ask, of the convolution alone.
    if (execution.halves) {
      problem.bias = op.bias;
      problem = with_fusion(problem, graph, node, execution, {.sum = true, .activations = true});
    }
    std::vector<Algorithm>& known = answers_[{problem.key(), execution.math}];
    if (known.empty()) {
      for (const Method& method : (execution.halves ? fused_engines : bare_engines)(
               {.properties = &properties_}, problem, execution.math))
        known.push_back(method.algorithm);
    }
    return known;
  }

  std::unique_ptr<Program> compile(const Graph&, const ProgramSpec&) override { cannot_run(); }
  std::unique_ptr<Gram> make_gram(int, int, const GramSharing&) override { cannot_run(); }

 private:
  [[noreturn]] void cannot_run() const {
    refuse("GPU profile '{}' only ranks algorithms, and can run nothing", name_);
  }

  std::string name_;
  Descriptor properties_{CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR};
  std::map<std::pair<std::vector<int>, Math>, std::vector<Algorithm>> answers_;
};

}  // namespace

std::unique_ptr<Device> make_predictor(const std::string& properties_json,
                                       const std::string& name) {
  return std::make_unique<Predictor>(properties_json, name);
}

std::string export_properties(int index) {
  constexpr auto kJson = CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION;
  const Gpu gpu(index);
  Descriptor properties(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  properties.set(CUDNN_ATTR_DEVICEPROP_HANDLE, CUDNN_TYPE_HANDLE, gpu.cudnn())
      .finalize("asking cuDNN about the GPU");
  std::string json(properties.read(kJson, CUDNN_TYPE_CHAR), '\0');
  properties.read(kJson, CUDNN_TYPE_CHAR, std::ssize(json), json.data());
  return json.substr(0, json.find('\0'));
}

#else

std::string export_properties(int) {
  refuse("GPU profiles need cuDNN 9.8 or later, and this was built with {}", cudnn_version());
}

std::unique_ptr<Device> make_predictor(const std::string&, const std::string&) {
  export_properties(0);
  return nullptr;
}

#endif

}  // namespace prune::cuda
