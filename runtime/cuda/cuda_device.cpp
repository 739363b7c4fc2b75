#include "runtime/cuda/cuda_device.h"

#include <algorithm>

#include "runtime/cuda/catalogue.h"
#include "runtime/cuda/conditions.h"
#include "runtime/cuda/launch.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/reductions.h"

namespace prune::cuda {
namespace {

using kernels::Buffer;
using kernels::Candidate;
using kernels::ConvolutionProblem;
using kernels::MatrixView;
using kernels::View;
using kernels::Views;
namespace body = kernels::body;

/// How many threads share each channel of a sum. It depends only on the shape, so sums repeat.
int partial_sums(const body::Body& body, const Views& views) {
  constexpr int64_t kFewestTerms = 32;
  constexpr int64_t kMostParts = 1024;
  const bool is_sum = std::visit([]<class F>(const F&) { return body::kIsSum<F>; }, body);
  if (!is_sum || views[0].shape.h != 1) return 1;
  const int64_t terms = views[1].batch * views[1].shape.area();
  return static_cast<int>(std::clamp<int64_t>(terms / kFewestTerms, 1, kMostParts));
}

cublasOperation_t operation_on(const MatrixView& matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

class CudaDevice final : public kernels::KernelDevice {
 public:
  explicit CudaDevice(int index) : gpu_(index) {}

  DeviceDescription description() const override { return gpu_.description(); }
  std::optional<GpuConditions> conditions() const override {
    return conditions_at(gpu_.pci_address(), installed_nvml);
  }

  int64_t memory_bytes() const override { return gpu_.memory_bytes(); }

  Buffer allocate(int64_t floats) override {
    Buffer buffer = allocate_bytes(gpu_, 4 * floats);
    check(cudaMemsetAsync(buffer.get(), 0, 4 * floats, gpu_.stream()), "clearing GPU memory");
    return buffer;
  }

  float* workspace(int64_t bytes) override { return workspace_.at_least(bytes); }

  void upload(float* to, std::span<const float> from) override {
    transfer(to, from.data(), from.size_bytes(), cudaMemcpyHostToDevice);
  }
  void download(std::span<float> to, const float* from) override {
    transfer(to.data(), from, to.size_bytes(), cudaMemcpyDeviceToHost);
  }

  void launch(const body::Body& body, const Views& views) override {
    if (views[0].size() == 0 || reduce_in_cudnn(gpu_, body, views)) return;
    const int parts = partial_sums(body, views);
    if (parts == 1) return queue(body, views);
    Views staged = views;
    staged[0] = {nullptr, 1, {views[0].shape.c, parts, 1}};
    staged[0].data = partial_sums_.at_least(4 * staged[0].size());
    queue(body, staged);
    queue(body::Sum<body::Scaled>{}, {views[0], staged[0]});
  }

  // cuBLAS is column-major, so it sees each matrix transposed, and computes resultᵀ = bᵀ·aᵀ.
  void multiply(const MatrixView& result, const MatrixView& a, const MatrixView& b,
                bool add) override {
    if (result.halves) {
      return check(
          cublasGemmEx(gpu_.cublas(), operation_on(b), operation_on(a), b.columns, a.rows,
                       a.columns, &kOne, b.data, CUDA_R_16F, b.stride(), a.data, CUDA_R_16F,
                       a.stride(), add ? &kOne : &kZero, result.data, CUDA_R_16F, result.stride(),
                       CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "multiplying matrices");
    }
    check(cublasSgemm(gpu_.cublas(), operation_on(b), operation_on(a), b.columns, a.rows, a.columns,
                      &kOne, b.data, b.stride(), a.data, a.stride(), add ? &kOne : &kZero,
                      result.data, result.stride()),
          "multiplying matrices");
  }

  void multiply_each(int count, const MatrixView& result, const MatrixView& a,
                     const MatrixView& b) override {
    const auto size = [](const MatrixView& matrix) {
      return int64_t{matrix.rows} * matrix.columns;
    };
    check(cublasSgemmStridedBatched(gpu_.cublas(), operation_on(b), operation_on(a), b.columns,
                                    a.rows, a.columns, &kOne, b.data, b.stride(), size(b), a.data,
                                    a.stride(), size(a), &kZero, result.data, result.stride(),
                                    size(result), count),
          "multiplying matrices");
  }

  // For the same reason, its lower triangle is our upper one.
  void square(const MatrixView& result, const MatrixView& a) override {
    check(cublasSsyrk(gpu_.cublas(), CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, a.columns, a.rows, &kOne,
                      a.data, a.stride(), &kZero, result.data, result.stride()),
          "squaring a matrix");
  }

  double timed(const Execution& /*execution*/, const std::function<void()>& work) override {
    return gpu_.timed(work);
  }

  std::function<void()> recorded(const std::function<void()>& work) override {
    try {
      give_cublas_a_workspace();
      // The graph has these addresses in it, so it keeps their memory when the workspaces grow.
      return [this, graph = gpu_.captured(work),
              held = std::array{workspace_.held(), partial_sums_.held()}] {
        check(cudaGraphLaunch(graph.get(), gpu_.stream()), "launching a CUDA graph");
      };
    } catch (const std::runtime_error& failure) {
      warn(std::string("there is no CUDA graph, so each kernel is launched alone: ") +
           failure.what());
      return {};
    }
  }

  void empty_cache() override {
    const int64_t bytes = 2 * gpu_.cache_bytes();
    check(cudaMemsetAsync(cache_filler_.at_least(bytes), 0, bytes, gpu_.stream()),
          "emptying the cache");
  }

  std::vector<Candidate> candidates(const ConvolutionProblem& problem, const Execution& execution,
                                    bool everything) override {
    return catalogue_.candidates(problem, execution, everything);
  }

  kernels::Fusions fusions(const Execution& execution) const override {
    return {is_deployed(execution), is_deployed(execution)};
  }

  int usual_layout(const Shape& /*shape*/, const Execution& execution) const override {
    return layout_of(execution);
  }

  void bar(const std::string& algorithm) { catalogue_.bar(algorithm); }

 private:
  /// Otherwise it allocates one inside each graph.
  void give_cublas_a_workspace() {
    constexpr int64_t kBytes = 32 << 20;  // What its manual advises from Hopper on.
    if (cublas_workspace_.held()) return;
    check(cublasSetWorkspace(gpu_.cublas(), cublas_workspace_.at_least(kBytes), kBytes),
          "giving cuBLAS a workspace");
  }

  void queue(const body::Body& body, const Views& views) {
    if (std::ranges::any_of(views, [](const View& view) { return view.shape.size() > INT32_MAX; }))
      throw Unsupported("one image has 2³¹ elements or more");
    check(launch_elements(body, views, gpu_.stream()), "launching a kernel");
  }

  void transfer(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    if (bytes > 0)
      check(cudaMemcpyAsync(to, from, bytes, kind, gpu_.stream()), "copying to or from the GPU");
    gpu_.wait();
  }

  Gpu gpu_;
  Workspace workspace_{gpu_};
  Workspace partial_sums_{gpu_};
  Workspace cublas_workspace_{gpu_};
  Workspace cache_filler_{gpu_};
  Catalogue catalogue_{*this, gpu_};
};

}  // namespace

std::unique_ptr<Device> make_device(int index) { return std::make_unique<CudaDevice>(index); }

void bar_algorithm(Device& device, const std::string& name) {
  dynamic_cast<CudaDevice&>(device).bar(name);
}

}  // namespace prune::cuda
