#include "runtime/cuda/named_algorithms.h"

#include <algorithm>

#include "runtime/cuda/tensors.h"

namespace prune::cuda {
namespace {

using kernels::ConvolutionProblem;

/// One convolution in the legacy API's terms.
struct Described {
  static constexpr const char* kDoing = "describing a convolution";

  Described(const ConvolutionProblem& p, cudnnMathType_t math)
      : x(legacy_tensor(p.batch, p.input, p.input_layout)),
        y(legacy_tensor(p.batch, p.output, p.output_layout)),
        w(create(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor, kDoing)),
        op(create(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor, kDoing)) {
    const auto& [rows, columns] = p.window;
    check(cudnnSetFilter4dDescriptor(w.get(), type_of(p.input_layout), format_of(p.input_layout),
                                     p.output.c, p.input.c / p.groups, rows.size, columns.size),
          kDoing);
    check(cudnnSetConvolution2dDescriptor(op.get(), rows.pad, columns.pad, rows.stride,
                                          columns.stride, rows.dilation, columns.dilation,
                                          CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
          kDoing);
    check(cudnnSetConvolutionGroupCount(op.get(), p.groups), kDoing);
    check(cudnnSetConvolutionMathType(op.get(), math), kDoing);
  }

  Owned<cudnnTensorDescriptor_t> x, y;
  Owned<cudnnFilterDescriptor_t> w;
  Owned<cudnnConvolutionDescriptor_t> op;
};

/// What NVIDIA documents of an algorithm. Whether it suits a problem is for the library to say.
template <class Id>
struct Named {
  Id id;
  std::string_view name;
  bool tensor_cores = false;
  bool repeatable = true;
};

// Each direction's calls take its two operands, the convolution and then its result.

struct ForwardApi {
  using Ranked = cudnnConvolutionFwdAlgoPerf_t;
  using Entry = Named<cudnnConvolutionFwdAlgo_t>;
  static constexpr Entry kAll[] = {
      {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, "implicit_gemm"},
      {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, "implicit_precomp_gemm", true},
      {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, "gemm"},
      {CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, "direct"},
      {CUDNN_CONVOLUTION_FWD_ALGO_FFT, "fft"},
      {CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING, "fft_tiling"},
      {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, "winograd"},
      {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, "winograd_nonfused", true}};
  static constexpr auto rank = cudnnGetConvolutionForwardAlgorithm_v7;
  static constexpr auto workspace = cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto run = cudnnConvolutionForward;
  static auto in_order(auto* x, auto* w, auto* y) { return std::tuple(x, w, y); }
};

struct BackwardDataApi {
  using Ranked = cudnnConvolutionBwdDataAlgoPerf_t;
  using Entry = Named<cudnnConvolutionBwdDataAlgo_t>;
  static constexpr Entry kAll[] = {
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, "algo_0", false, false},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, "algo_1", true},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, "fft"},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, "fft_tiling"},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, "winograd"},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED, "winograd_nonfused", true}};
  static constexpr auto rank = cudnnGetConvolutionBackwardDataAlgorithm_v7;
  static constexpr auto workspace = cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto run = cudnnConvolutionBackwardData;
  static auto in_order(auto* x, auto* w, auto* y) { return std::tuple(w, y, x); }
};

struct BackwardFilterApi {
  using Ranked = cudnnConvolutionBwdFilterAlgoPerf_t;
  using Entry = Named<cudnnConvolutionBwdFilterAlgo_t>;
  static constexpr Entry kAll[] = {
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, "algo_0", false, false},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, "algo_1", true},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, "fft"},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, "algo_3", false, false},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD, "winograd"},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED, "winograd_nonfused", true},
      {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING, "fft_tiling"}};
  static constexpr auto rank = cudnnGetConvolutionBackwardFilterAlgorithm_v7;
  static constexpr auto workspace = cudnnGetConvolutionBackwardFilterWorkspaceSize;
  static constexpr auto run = cudnnConvolutionBackwardFilter;
  static auto in_order(auto* x, auto* w, auto* y) { return std::tuple(x, y, w); }
};

cudnnMathType_t math_type(const ConvolutionProblem& problem, Math math, bool tensor_cores) {
  if (is_in_halves(problem)) return tensor_cores ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH;
  if (math == Math::fp32) return CUDNN_FMA_MATH;
  return math == Math::fp16 && tensor_cores ? CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION
                                            : CUDNN_DEFAULT_MATH;
}

/// Those that the heuristic accepts, best first, and then the rest.
template <class Api>
std::vector<typename Api::Entry> ranked(const Gpu& gpu, const ConvolutionProblem& problem,
                                        Math math) {
  // The heuristic may list an algorithm once for each of the four math types.
  std::vector<typename Api::Ranked> ranking(4 * std::size(Api::kAll));
  int count = 0;
  try {
    if (!problem.window.is_symmetric()) return {std::begin(Api::kAll), std::end(Api::kAll)};
    const Described d(problem, math_type(problem, math, true));
    const auto [a, b, result] = Api::in_order(d.x.get(), d.w.get(), d.y.get());
    check(Api::rank(gpu.cudnn(), a, b, d.op.get(), result, static_cast<int>(ranking.size()), &count,
                    ranking.data()),
          "ranking algorithms");
  } catch (const Unsupported&) {
    count = 0;  // Each algorithm is still asked, and gives its own reason.
  }
  ranking.resize(count);
  std::erase_if(ranking, [&](const auto& entry) {
    const bool plain_math =
        entry.mathType == CUDNN_DEFAULT_MATH || entry.mathType == CUDNN_FMA_MATH;
    return entry.status != CUDNN_STATUS_SUCCESS || (math == Math::fp32 && !plain_math);
  });
  std::vector<typename Api::Entry> all(std::begin(Api::kAll), std::end(Api::kAll));
  std::ranges::stable_sort(all, {}, [&](const auto& named) {
    return std::ranges::find(ranking, named.id, &Api::Ranked::algo);
  });
  return all;
}

template <class Api>
Method ask_about(const typename Api::Entry& named, const Gpu& gpu,
                 const ConvolutionProblem& problem, Math math) {
  const bool rounds = math == Math::fp16 || (math == Math::tf32 && gpu.has_tf32());
  Method method{{.name = std::string(named.name),
                 .tensor_cores = named.tensor_cores && rounds,
                 .winograd = named.name.starts_with("winograd"),
                 .fft = named.name.starts_with("fft"),
                 .repeatable = named.repeatable}};
  try {
    if (!problem.window.is_symmetric()) throw Unsupported("it pads both ends alike");
    const Described d(problem, math_type(problem, math, named.tensor_cores));
    const auto operands = Api::in_order(d.x.get(), d.w.get(), d.y.get());
    size_t bytes = 0;
    check(Api::workspace(gpu.cudnn(), get<0>(operands), get<1>(operands), d.op.get(),
                         get<2>(operands), named.id, &bytes),
          "cuDNN refuses");
    method.algorithm.workspace_bytes = static_cast<int64_t>(bytes);
    method.call = [&gpu, d, operands, id = named.id, bytes](const Pointers& memory) {
      const auto [a, b, result] = Api::in_order(memory.x, memory.filters, memory.y);
      check(Api::run(gpu.cudnn(), &kOne, get<0>(operands), a, get<1>(operands), b, d.op.get(), id,
                     memory.workspace, bytes, &kZero, get<2>(operands), result),
            "convolving");
    };
  } catch (const Unsupported& refusal) {
    method.algorithm.refusal = refusal.what();
  }
  return method;
}

template <class Api>
std::vector<Method> ask_about_all(const Gpu& gpu, const ConvolutionProblem& problem, Math math) {
  std::vector<Method> methods;
  for (const auto& named : ranked<Api>(gpu, problem, math))
    methods.push_back(ask_about<Api>(named, gpu, problem, math));
  return methods;
}

}  // namespace

std::vector<Method> named_algorithms(const Gpu& gpu, const ConvolutionProblem& problem, Math math) {
  constexpr std::array kByDirection{ask_about_all<ForwardApi>, ask_about_all<BackwardDataApi>,
                                    ask_about_all<BackwardFilterApi>};
  return kByDirection[static_cast<int>(problem.direction)](
      gpu, problem, is_in_halves(problem) ? Math::fp16 : math);
}

}  // namespace prune::cuda
