// Direct convolution through oneDNN. All differences between its versions 2 and 3 are here.

#include <fmt/core.h>

#include <dnnl.hpp>
#include <string_view>

#include "runtime/cpu/kernel.h"

namespace prune::cpu {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Forward = dnnl::convolution_forward;

memory::desc floats(const memory::dims& dims, Tag tag) {
  return {dims, memory::data_type::f32, tag};
}

memory::desc activations(int batch, const Shape& shape, int lanes) {
  const Tag blocked = lanes == 16 ? Tag::nChw16c : Tag::nChw8c;
  return floats({batch, shape.c, shape.h, shape.w}, lanes == 1 ? Tag::nchw : blocked);
}

/// One convolution in oneDNN's terms, with the layouts of its activations fixed.
struct Problem {
  Problem(const KernelSpec& spec, int in_lanes, int out_lanes)
      : input_lanes(in_lanes),
        output_lanes(out_lanes),
        source(activations(spec.batch, spec.input, in_lanes)),
        target(activations(spec.batch, spec.output, out_lanes)) {
    const auto& op = *spec.node.as<Convolution>();
    const auto& [y, x] = op.window;
    memory::dims dims{op.outputs / op.groups, spec.input.c / op.groups, y.size, x.size};
    if (op.groups > 1) dims.insert(dims.begin(), op.groups);
    plain_weight = floats(dims, op.groups > 1 ? Tag::goihw : Tag::oihw);
    any_weight = floats(dims, Tag::any);
    if (op.bias) bias = floats({op.outputs}, Tag::x);
    strides = {y.stride, x.stride};
    gaps = {y.dilation - 1, x.dilation - 1};
    pads = {y.pad, x.pad};
  }

  int input_lanes;
  int output_lanes;
  memory::desc source, target, plain_weight, any_weight, bias;
  memory::dims strides, gaps, pads;
};

/// A primitive descriptor, empty if oneDNN has no implementation.
Forward::primitive_desc describe_forward(const Problem& p, bool relu, const dnnl::engine& engine) {
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  dnnl::post_ops after;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  if (relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  attributes.set_post_ops(after);
  return {engine,    kInference, kDirect, p.source, p.any_weight, p.bias, p.target,
          p.strides, p.gaps,     p.pads,  p.pads,   attributes,   true};
#else
  if (relu) after.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
  attributes.set_post_ops(after);
  const Forward::desc desc(kInference, kDirect, p.source, p.any_weight, p.bias, p.target, p.strides,
                           p.gaps, p.pads, p.pads);
  return {desc, attributes, engine, true};
#endif
}

bool is_optimised(const dnnl::primitive_desc& description) {
  return description && !std::string_view(description.impl_info_str()).starts_with("ref");
}

class DirectConvolution final : public Kernel {
 public:
  DirectConvolution(const Node& node, const Problem& problem,
                    const Forward::primitive_desc& description)
      : Kernel(problem.input_lanes, problem.output_lanes),
        engine_(description.get_engine()),
        stream_(engine_),
        primitive_(description),
        workspace_bytes_(description.scratchpad_desc().get_size()) {
    memory plain = wrap(problem.plain_weight, node.weight().data());
    memory packed(description.weights_desc(), engine_);
    dnnl::reorder(plain, packed).execute(stream_, plain, packed);
    arguments_ = {{DNNL_ARG_SRC, wrap(problem.source, nullptr)},
                  {DNNL_ARG_DST, wrap(problem.target, nullptr)},
                  {DNNL_ARG_SCRATCHPAD, wrap(description.scratchpad_desc(), nullptr)},
                  {DNNL_ARG_WEIGHTS, packed}};
    if (node.bias() != nullptr) arguments_[DNNL_ARG_BIAS] = wrap(problem.bias, node.bias());
  }

  int64_t workspace_size() const override { return static_cast<int64_t>(workspace_bytes_ + 3) / 4; }

  void forward(const Operands& operands) override {
    bind(DNNL_ARG_SRC, operands.inputs[0].data);
    bind(DNNL_ARG_DST, operands.output.data);
    bind(DNNL_ARG_SCRATCHPAD, operands.workspace);
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

 private:
  memory wrap(const memory::desc& desc, const float* data) const {
    return {desc, engine_, const_cast<float*>(data)};
  }

  /// Setting a handle makes oneDNN clear the padding lanes, so it is done only on a change.
  void bind(int argument, float* data) {
    const memory& bound = arguments_.at(argument);
    if (bound.get_data_handle() != data) bound.set_data_handle(data);
  }

  dnnl::engine engine_;
  dnnl::stream stream_;
  Forward primitive_;
  size_t workspace_bytes_;
  std::unordered_map<int, memory> arguments_;
};

}  // namespace

int native_lanes() {
  const auto isa = static_cast<unsigned>(dnnl::get_effective_cpu_isa());
  const auto avx512 = static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
  return (isa & avx512) == avx512 ? 16 : 8;
}

std::string onednn_version() {
  return fmt::format("{}.{}.{}", dnnl::version()->major, dnnl::version()->minor,
                     dnnl::version()->patch);
}

KernelPtr make_direct_convolution(const KernelSpec& spec) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const int lanes = native_lanes();
  // An image's few channels are read unblocked; groups that split a block need a smaller one.
  std::vector<std::pair<int, int>> layouts{{lanes, lanes}, {8, 8}};
  if (spec.input.c <= 3) layouts.insert(layouts.begin(), {1, lanes});
  for (const auto& [input_lanes, output_lanes] : layouts) {
    const Problem problem(spec, input_lanes, output_lanes);
    const auto description = describe_forward(problem, spec.relu, engine);
    if (is_optimised(description))
      return std::make_unique<DirectConvolution>(spec.node, problem, description);
  }
  return nullptr;
}

}  // namespace prune::cpu
