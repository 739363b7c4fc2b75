// Direct convolution through oneDNN.
#include "runtime/cpu/direct_convolution.h"

#include <fmt/core.h>

#include <string_view>

#include "runtime/cpu/onednn.h"
#include "runtime/kernels/kernel_device.h"

namespace prune::cpu {
namespace {

using dnnl::memory;
using kernels::ConvolutionProblem;
using Tag = memory::format_tag;

memory::desc floats(const memory::dims& dims, Tag tag) {
  return {dims, memory::data_type::f32, tag};
}

memory::desc activations(int batch, const Shape& shape, int lanes) {
  const Tag blocked = lanes == 16 ? Tag::nChw16c : Tag::nChw8c;
  return floats({batch, shape.c, shape.h, shape.w}, lanes == 1 ? Tag::nchw : blocked);
}

/// One convolution in oneDNN's terms.
struct Operation {
  explicit Operation(const ConvolutionProblem& p)
      : direction(p.direction),
        relu(p.relu),
        adds(p.adds),
        x(activations(p.batch, p.input, p.input_layout)),
        y(activations(p.batch, p.output, p.output_layout)) {
    const auto& [rows, columns] = p.window;
    memory::dims dims{p.output.c / p.groups, p.input.c / p.groups, rows.size, columns.size};
    if (p.groups > 1) dims.insert(dims.begin(), p.groups);
    plain_weight = floats(dims, p.groups > 1 ? Tag::goihw : Tag::oihw);
    any_weight = floats(dims, Tag::any);
    if (p.bias) bias = floats({p.output.c}, Tag::x);
    strides = {rows.stride, columns.stride};
    gaps = {rows.dilation - 1, columns.dilation - 1};
    pads = {rows.pad, columns.pad};
    end_pads = {rows.end_pad(), columns.end_pad()};
  }

  Direction direction;
  bool relu;
  bool adds;
  memory::desc x, y, plain_weight, any_weight, bias;
  memory::dims strides, gaps, pads, end_pads;
};

dnnl::primitive_desc describe(const Operation& op, const dnnl::engine& engine) {
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  dnnl::post_ops after;
  if (op.adds) after.append_sum();
#if DNNL_VERSION_MAJOR >= 3
  if (op.relu) after.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
#else
  if (op.relu) after.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
#endif
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_post_ops(after);
  const auto kind = op.direction == Direction::forward ? dnnl::prop_kind::forward_inference
                                                       : dnnl::prop_kind::forward_training;
  auto forward = describe_one<dnnl::convolution_forward>(
      engine, attributes,
      std::tie(kind, kDirect, op.x, op.any_weight, op.bias, op.y, op.strides, op.gaps, op.pads,
               op.end_pads));
  if (op.direction == Direction::forward || !forward) return forward;
  const auto arguments =
      std::tie(kDirect, op.x, op.any_weight, op.y, op.strides, op.gaps, op.pads, op.end_pads);
  if (op.direction == Direction::backward_data)
    return describe_one<dnnl::convolution_backward_data>(engine, attributes, arguments, forward);
  return describe_one<dnnl::convolution_backward_weights>(engine, attributes, arguments, forward);
}

bool is_optimised(const dnnl::primitive_desc& description) {
  if (!description) return false;
  const std::string_view name = description.impl_info_str();
  return !name.starts_with("ref") && name.find("gemm:") == std::string_view::npos;
}

class DirectPass final : public kernels::Pass {
 public:
  DirectPass(kernels::KernelDevice& device, const Operation& op,
             const dnnl::primitive_desc& description)
      : device_(device),
        engine_(description.get_engine()),
        stream_(engine_),
        primitive_(description),
        learns_(op.direction == Direction::backward_filter),
        x_(op.x, engine_, nullptr),
        y_(op.y, engine_, nullptr),
        bias_(op.bias, engine_, nullptr),
        plain_(op.plain_weight, engine_, nullptr),
        packed_(learns_ ? description.diff_weights_desc(0) : description.weights_desc(0), engine_),
        scratch_(description.scratchpad_desc(), engine_, nullptr),
        scratch_bytes_(static_cast<int64_t>(description.scratchpad_desc().get_size())),
        reorder_(learns_ ? packed_ : plain_, learns_ ? plain_ : packed_),
        arguments_{
            {op.direction == Direction::backward_data ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, x_},
            {op.direction == Direction::forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, y_},
            {learns_ ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, packed_},
            {DNNL_ARG_SCRATCHPAD, scratch_}} {
    if (!op.bias.is_zero()) arguments_[DNNL_ARG_BIAS] = bias_;
  }

  bool finishes() const override { return true; }

  void load(float* weight) override {
    bind(plain_, weight);
    reorder_.execute(stream_, plain_, packed_);
    stream_.wait();
  }

  void run(const kernels::ConvolutionOperands& operands) override {
    bind(x_, operands.x.data);
    bind(y_, operands.y.data);
    bind(bias_, operands.bias);
    if (scratch_bytes_ > 0) bind(scratch_, device_.workspace(scratch_bytes_));
    primitive_.execute(stream_, arguments_);
    if (learns_) {
      bind(plain_, operands.weight);
      reorder_.execute(stream_, packed_, plain_);
    }
    stream_.wait();
  }

 private:
  /// Setting a handle makes oneDNN clear the padding lanes, so it is done only on a change.
  static void bind(const memory& bound, float* data) {
    if (bound.get_data_handle() != data) bound.set_data_handle(data);
  }

  kernels::KernelDevice& device_;
  dnnl::engine engine_;
  dnnl::stream stream_;
  dnnl::primitive primitive_;
  bool learns_;
  memory x_, y_, bias_, plain_, packed_, scratch_;
  int64_t scratch_bytes_;
  dnnl::reorder reorder_;
  std::unordered_map<int, memory> arguments_;
};

}  // namespace

std::string onednn_instructions() {
  using Isa = dnnl::cpu_isa;
  const auto effective = static_cast<unsigned>(dnnl::get_effective_cpu_isa());
  for (const auto& [isa, name] : {std::pair{Isa::avx512_core, "avx512"},
                                  {Isa::avx2, "avx2"},
                                  {Isa::avx, "avx"},
                                  {Isa::sse41, "sse"}}) {
    if ((effective & static_cast<unsigned>(isa)) == static_cast<unsigned>(isa)) return name;
  }
  return "unknown";
}

int native_lanes() {
  static const int kLanes = onednn_instructions() == "avx512" ? 16 : 8;
  return kLanes;
}

std::string onednn_version() {
  return fmt::format("{}.{}.{}", dnnl::version()->major, dnnl::version()->minor,
                     dnnl::version()->patch);
}

kernels::Candidate direct_candidate(kernels::KernelDevice& device, ConvolutionProblem problem) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const int lanes = native_lanes();
  // An image's few channels are read unblocked; groups that split a block need a smaller one.
  std::vector<std::pair<int, int>> layouts{{lanes, lanes}, {8, 8}};
  if (problem.input.c <= 3) layouts.insert(layouts.begin(), {1, lanes});
  if (problem.direction != Direction::forward)
    layouts = {{problem.input_layout, problem.output_layout}};
  for (const auto& layout : layouts) {
    std::tie(problem.input_layout, problem.output_layout) = layout;
    const Operation op(problem);
    const dnnl::primitive_desc description = describe(op, engine);
    if (!is_optimised(description)) continue;
    return {{"direct", "", static_cast<int64_t>(description.scratchpad_desc().get_size())},
            layout.first,
            layout.second,
            [&device, op, description, engine] {
              return std::make_unique<DirectPass>(device, op, description);
            }};
  }
  return {{"direct", "oneDNN has no vectorised kernel for this shape"}};
}

}  // namespace prune::cpu
