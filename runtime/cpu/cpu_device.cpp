#include "runtime/cpu/cpu_device.h"

#include <cblas.h>
#include <omp.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "runtime/cpu/algorithm_choice.h"
#include "runtime/cpu/direct_convolution.h"
#include "runtime/cpu/loops.h"
#include "runtime/cpu/processor.h"
#include "runtime/error.h"
#include "runtime/kernels/kernel_device.h"
#include "runtime/memory.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

// OpenBLAS exports these, and declares them in no public header.
extern "C" void* blas_memory_alloc(int);
extern "C" void blas_memory_free(void*);

namespace prune::cpu {
namespace {

using kernels::Buffer;
using kernels::MatrixView;

CBLAS_TRANSPOSE transposition(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

/// The widest vectors of the kernels that OpenBLAS chose.
std::string openblas_instructions() {
  const std::string core = openblas_get_corename();
  const auto among = [&](const std::vector<std::string>& cores) { return contains(cores, core); };
  if (among({"SkylakeX", "Cooperlake", "SapphireRapids"})) return "avx512";
  if (among({"Haswell", "Zen"})) return "avx2";
  if (among({"Sandybridge", "Bulldozer", "Piledriver", "Steamroller", "Excavator"})) return "avx";
  return among({"Prescott", "Core2", "Penryn", "Dunnington", "Nehalem", "Atom", "Barcelona"})
             ? "sse"
             : core;
}

class CpuDevice final : public kernels::KernelDevice {
 public:
  DeviceDescription description() const override {
    return {.name = processor_name(),
            .threads = omp_get_max_threads(),
            .vector_lanes = native_lanes(),
            .vector_instructions = vector_instructions(),
            .onednn = onednn_version(),
            .onednn_instructions = onednn_instructions(),
            .openblas = openblas_get_config(),
            .openblas_instructions = openblas_instructions()};
  }

  Buffer allocate(int64_t floats) override {
    Buffer buffer = allocate_unset(floats);
    constexpr int64_t kRun = 1 << 19;
#pragma omp parallel for if (floats > 2 * kRun)
    for (int64_t first = 0; first < floats; first += kRun)
      std::fill_n(buffer.get() + first, std::min(kRun, floats - first), 0.0F);
    return buffer;
  }

  Buffer allocate_unset(int64_t floats) override {
    constexpr int64_t kHugePage = 2 << 20;
    const int64_t alignment = 4 * floats >= kHugePage ? kHugePage : 64;
    const int64_t bytes = (4 * floats / alignment + 1) * alignment;
    Buffer buffer(static_cast<float*>(std::aligned_alloc(alignment, bytes)), std::free);
    if (!buffer) throw OutOfMemory(bytes);
    if (alignment == kHugePage) madvise(buffer.get(), bytes, MADV_HUGEPAGE);  // Only a hint.

    return buffer;
  }

  float* workspace(int64_t bytes) override {
    if (bytes > workspace_bytes_) {
      workspace_ = nullptr;
      workspace_bytes_ = 0;
      workspace_ = allocate((bytes + 3) / 4);
      workspace_bytes_ = bytes;
    }
    return workspace_.get();
  }

  void upload(float* to, std::span<const float> from) override {
    std::copy(from.begin(), from.end(), to);
  }
  void download(std::span<float> to, const float* from) override {
    if (!to.empty()) std::memcpy(to.data(), from, to.size_bytes());
  }

  Buffer constant(const Tensor& tensor) override {
    return {std::make_shared<Tensor>(tensor), const_cast<float*>(tensor.data())};
  }
  void write(const View& to, std::span<const float> from) override {
    copy(to, {const_cast<float*>(from.data()), to.batch, to.shape});
  }
  void read(std::span<float> to, const View& from) override {
    copy({to.data(), from.batch, from.shape}, from);
  }

  void launch(const body::Body& body, const Views& views) override { run_body(body, views); }

  void multiply(const MatrixView& result, const MatrixView& a, const MatrixView& b,
                bool add) override {
    const float keep = add ? 1 : 0;
    if (b.columns == 1 && a.rows > 1) return multiply({result.data, 1, a.rows}, b.t(), a.t(), add);
    if (a.rows == 1) {
      const MatrixView stored = b.transposed ? b.t() : b;
      // With no other rows, OpenBLAS scales the old result by zero, which would keep a NaN.
      if (!add) std::fill_n(result.data, result.columns, 0.0F);
      cblas_sgemv(CblasRowMajor, transposition(!b.transposed), stored.rows, stored.columns, 1,
                  b.data, b.stride(), a.data, 1, 1, result.data, 1);
      return;
    }
    cblas_sgemm(CblasRowMajor, transposition(a.transposed), transposition(b.transposed), a.rows,
                b.columns, a.columns, 1, a.data, a.stride(), b.data, b.stride(), keep, result.data,
                result.stride());
  }

  /// Inside a parallel region, OpenBLAS keeps to the calling thread.
  void multiply_each(int count, const MatrixView& result, const MatrixView& a,
                     const MatrixView& b) override {
    const int shared = count - count % omp_get_max_threads();
#pragma omp parallel for if (shared > 0)
    for (int i = 0; i < shared; ++i) multiply(result.later(i), a.later(i), b.later(i), false);
    for (int i = shared; i < count; ++i) multiply(result.later(i), a.later(i), b.later(i), false);
  }

  void square(const MatrixView& result, const MatrixView& a) override {
    cblas_ssyrk(CblasRowMajor, CblasUpper, CblasTrans, a.columns, a.rows, 1, a.data, a.stride(), 0,
                result.data, result.stride());
  }

  double timed(const Execution& execution, const std::function<void()>& work) override {
    const DenormalMode mode(execution.flush_denormals);
    const Stopwatch stopwatch;
    work();
    return stopwatch.milliseconds();
  }

  std::vector<kernels::Candidate> candidates(const kernels::ConvolutionProblem& problem,
                                             const Execution& execution,
                                             bool /*everything*/) override {
    return choice_.ordered(problem, execution);
  }

  kernels::Fusions fusions(const Execution& /*execution*/) const override { return {.sum = true}; }

  int usual_layout(const Shape& shape, const Execution& execution) const override {
    return execution.algorithm == kPlainAlgorithm || shape.c <= 3 || shape.area() == 1
               ? kernels::kChannelsFirst
               : native_lanes();
  }

 private:
  AlgorithmChoice choice_{*this};
  Buffer workspace_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

void use_threads(int threads) {
  const bool is_given = threads > 0 || std::getenv("OMP_NUM_THREADS") != nullptr;
  if (threads == 0) threads = is_given ? omp_get_max_threads() : available_processors();
  // ONNX Runtime and OpenVINO take one for each core.
  set_deployed_threads(is_given ? threads : std::min(threads, available_cores()));
  // OpenBLAS has a buffer for each of its threads, and takes another for each thread that calls it.
  // They are mapped now, while there is known to be room, and it keeps them.
  if (!blas_buffers_fit(threads + std::max(threads - openblas_get_num_threads(), 0)))
    throw std::bad_alloc();
  omp_set_num_threads(threads);
  openblas_set_num_threads(threads);
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur == RLIM_INFINITY) return;
  std::vector<void*> buffers(openblas_get_num_threads());
  for (void*& buffer : buffers) buffer = blas_memory_alloc(0);
  for (void* buffer : buffers) blas_memory_free(buffer);
}

std::unique_ptr<Device> make_device() {
  // A second pool of spinning threads makes sgemm several times slower, and every timing wrong.
  if (openblas_get_parallel() != OPENBLAS_OPENMP) {
    throw std::runtime_error(
        "the OpenBLAS that was loaded is not its OpenMP build; install libopenblas0-openmp");
  }
  return std::make_unique<CpuDevice>();
}

}  // namespace prune::cpu
