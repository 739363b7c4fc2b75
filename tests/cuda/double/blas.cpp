// cuBLAS, which is column-major.

#include <cublas_v2.h>

#include <algorithm>

#include "tests/cuda/double/stream.h"

namespace prune::testing::pretend {
namespace {

/// A checked matrix of `rows` by `columns`, once `operation` has been applied.
struct Operand {
  Operand(const void* start, int rows, int columns, int leading,
          cublasOperation_t operation = CUBLAS_OP_N, bool halves = false)
      : values(numbers(start, int64_t{rows} * columns, halves)),
        row_step(operation == CUBLAS_OP_N ? 1 : leading),
        column_step(operation == CUBLAS_OP_N ? leading : 1) {
    // cuBLAS allows a larger one, but every matrix of ours is dense.
    require(leading == std::max(1, operation == CUBLAS_OP_N ? rows : columns),
            "a wrong leading dimension");
  }

  kernels::View values;
  int64_t row_step;
  int64_t column_step;
};

void enqueue_product(cublasHandle_t handle, int m, int n, int k, float alpha, const Operand& a,
                     const Operand& b, float beta, void* c, int ldc,
                     cublasFillMode_t fill = CUBLAS_FILL_MODE_FULL) {
  const Operand result(c, m, n, ldc, CUBLAS_OP_N, a.values.halves);
  will_read(a.values, "a matrix");
  will_read(b.values, "a matrix");
  will_write(result.values, "a matrix");
  require(c != a.values.data && c != b.values.data, "a product overwrites its operand");
  enqueue(library_handle(handle).stream, [=] {
    for (int j = 0; j < n; ++j) {
      const int end = fill == CUBLAS_FILL_MODE_UPPER ? j + 1 : m;
      for (int i = fill == CUBLAS_FILL_MODE_LOWER ? j : 0; i < end; ++i) {
        double sum = 0;
        for (int l = 0; l < k; ++l) {
          sum += double{a.values.load(i * a.row_step + l * a.column_step)} *
                 b.values.load(l * b.row_step + j * b.column_step);
        }
        const int64_t place = i + j * result.column_step;
        result.values.store(
            place,
            static_cast<float>(alpha * sum + (beta == 0 ? 0 : beta * result.values.load(place))));
      }
    }
  });
}

}  // namespace

extern "C" {

const char* cublasGetStatusName(cublasStatus_t) { return "a pretend failure"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = reinterpret_cast<cublasHandle_t>(new LibraryHandle);
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete &library_handle(handle);
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  library_handle(handle).stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t mode) {
  require(mode == (CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
          "products in less than float");
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasGetVersion(cublasHandle_t, int* version) {
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                           int m, int n, int k, const float* alpha, const float* a, int lda,
                           const float* b, int ldb, const float* beta, float* c, int ldc) {
  enqueue_product(handle, m, n, k, *alpha, {a, m, k, lda, on_a}, {b, k, n, ldb, on_b}, *beta, c,
                  ldc);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long a_stride, const float* b, int ldb,
                                         long long b_stride, const float* beta, float* c, int ldc,
                                         long long c_stride, int count) {
  for (int i = 0; i < count; ++i)
    cublasSgemm(handle, on_a, on_b, m, n, k, alpha, a + i * a_stride, lda, b + i * b_stride, ldb,
                beta, c + i * c_stride, ldc);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                            int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t sums, cublasGemmAlgo_t) {
  require(a_type == CUDA_R_16F && b_type == a_type && c_type == a_type,
          "a matrix of a wrong data type");
  require(sums == CUBLAS_COMPUTE_32F, "sums in less than float");
  enqueue_product(handle, m, n, k, *static_cast<const float*>(alpha), {a, m, k, lda, on_a, true},
                  {b, k, n, ldb, on_b, true}, *static_cast<const float*>(beta), c, ldc);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t, void* workspace, size_t bytes) {
  require_device(workspace, static_cast<int64_t>(bytes), "cuBLAS's workspace");
  require(reinterpret_cast<uintptr_t>(workspace) % 256 == 0, "a misaligned workspace");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSsyrk(cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t on_a,
                           int n, int k, const float* alpha, const float* a, int lda,
                           const float* beta, float* c, int ldc) {
  const cublasOperation_t opposite = on_a == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
  enqueue_product(handle, n, n, k, *alpha, {a, n, k, lda, on_a}, {a, k, n, lda, opposite}, *beta, c,
                  ldc, fill);
  return CUBLAS_STATUS_SUCCESS;
}

}  // extern "C"

}  // namespace prune::testing::pretend
