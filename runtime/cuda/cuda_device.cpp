#include "runtime/cuda/cuda_device.h"

#include <algorithm>
#include <map>

#include "runtime/cuda/engines.h"
#include "runtime/cuda/launch.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/named_algorithms.h"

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
    if (views[0].size() == 0) return;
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
    check(cublasSgemm(gpu_.cublas(), operation_on(b), operation_on(a), b.columns, a.rows, a.columns,
                      &kOne, b.data, b.stride(), a.data, a.stride(), add ? &kOne : &kZero,
                      result.data, result.stride()),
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

  std::vector<Candidate> candidates(const ConvolutionProblem& problem, const Execution& execution,
                                    bool everything) override {
    // cuDNN's named algorithms pad both ends alike.
    if (!problem.window.is_symmetric())
      return {kernels::unfolding_candidate(*this, problem, "im2col")};
    std::vector<int> question = problem.key();
    question.push_back(static_cast<int>(execution.math));
    Answers& known = answers_[question];
    if (!known.named) known.named = named_algorithms(gpu_, problem, execution.math);
    std::vector<Method> methods = *known.named;
    if (everything || execution.algorithm.starts_with(kEnginePrefix)) {
      if (!known.engines) known.engines = engine_algorithms(gpu_, problem, execution.math);
      methods.insert(methods.end(), known.engines->begin(), known.engines->end());
    }
    std::vector<Candidate> all;
    all.reserve(methods.size() + 1);
    for (const Method& method : methods) all.push_back(candidate_of(*this, problem, method));
    all.push_back(kernels::unfolding_candidate(*this, problem, "im2col"));
    return all;
  }

  int usual_layout(const Shape& /*shape*/, const Execution& execution) const override {
    return layout_of(execution);
  }

 private:
  struct Answers {
    std::optional<std::vector<Method>> named;
    std::optional<std::vector<Method>> engines;
  };

  void queue(const body::Body& body, const Views& views) {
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
  std::map<std::vector<int>, Answers> answers_;
};

}  // namespace

std::unique_ptr<Device> make_device(int index) { return std::make_unique<CudaDevice>(index); }

}  // namespace prune::cuda
