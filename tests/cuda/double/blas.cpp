// cuBLAS, which is column-major.

#include <cublas_v2.h>

#include <algorithm>

#include "tests/cuda/double/stream.h"

namespace prune::testing::pretend {
namespace {

/// A checked matrix of `rows` by `columns`, once `operation` has been applied.
struct Operand {
  Operand(const float* values, int rows, int columns, int leading,
          cublasOperation_t operation = CUBLAS_OP_N)
      : data(values),
        row_step(operation == CUBLAS_OP_N ? 1 : leading),
        column_step(operation == CUBLAS_OP_N ? leading : 1) {
    // cuBLAS allows a larger one, but every matrix of ours is dense.
    require(leading == std::max(1, operation == CUBLAS_OP_N ? rows : columns),
            "a wrong leading dimension");
    require_device(values, int64_t{4} * rows * columns, "a matrix");
  }

  const float* data;
  int64_t row_step;
  int64_t column_step;
};

void enqueue_product(cublasHandle_t handle, int m, int n, int k, float alpha, const Operand& a,
                     const Operand& b, float beta, float* c, int ldc,
                     cublasFillMode_t fill = CUBLAS_FILL_MODE_FULL) {
  const Operand result(c, m, n, ldc);
  require(c != a.data && c != b.data, "a product overwrites its operand");
  enqueue(library_handle(handle).stream, [=] {
    for (int j = 0; j < n; ++j) {
      const int end = fill == CUBLAS_FILL_MODE_UPPER ? j + 1 : m;
      for (int i = fill == CUBLAS_FILL_MODE_LOWER ? j : 0; i < end; ++i) {
        double sum = 0;
        for (int l = 0; l < k; ++l) {
          sum += double{a.data[i * a.row_step + l * a.column_step]} *
                 b.data[l * b.row_step + j * b.column_step];
        }
        float& value = c[i + j * result.column_step];
        value = static_cast<float>(alpha * sum + (beta == 0 ? 0 : beta * value));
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
  require(mode == CUBLAS_DEFAULT_MATH || mode == CUBLAS_PEDANTIC_MATH,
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
