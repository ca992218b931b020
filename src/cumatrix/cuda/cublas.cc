#include "cumatrix/cuda/cublas.h"

#include <cublas_v2.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/load-function.h"
#include "cumatrix/cuda/cuda-library.h"
#include "cumatrix/ops/product-plan.h"

namespace doppio {
namespace {

// These two are overloaded in C++, so their types have to be spelt out.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);
using GemmStridedBatchedEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t,
                                            int, int, int, const void*, const void*, cudaDataType,
                                            int, long long, const void*, cudaDataType, int,
                                            long long, const void*, void*, cudaDataType, int,
                                            long long, int, cublasComputeType_t, cublasGemmAlgo_t);

template <typename Function>
Function* Load(const char* name) {
  static const std::string file = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  static void* const library = OpenCudaLibrary(file);
  Require(library != nullptr,
          "{} can't be loaded. Install the cuBLAS of CUDA {}, or add its folder to LD_LIBRARY_PATH",
          file, CUBLAS_VER_MAJOR);
  return LoadFunction<Function>(library, file, name);
}

void Check(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Fail("cuBLAS failed while {}: {}", doing,
       Load<decltype(cublasGetStatusString)>("cublasGetStatusString")(status));
}

cublasOperation_t Transposition(const Factor& factor) {
  return factor.is_transposed() ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// The products for the first `size` columns, rows or depths and for the rest.
using Parts = std::array<AddMatMat, 2>;

Parts SplitColumns(const AddMatMat& op, int size) {
  const int rest = op.c.cols() - size;
  return {{{op.alpha, op.a, op.b.ColRange(0, size), op.beta, op.c.ColRange(0, size)},
           {op.alpha, op.a, op.b.ColRange(size, rest), op.beta, op.c.ColRange(size, rest)}}};
}

Parts SplitRows(const AddMatMat& op, int size) {
  const int rest = op.c.rows() - size;
  return {{{op.alpha, op.a.RowRange(0, size), op.b, op.beta, op.c.RowRange(0, size)},
           {op.alpha, op.a.RowRange(size, rest), op.b, op.beta, op.c.RowRange(size, rest)}}};
}

Parts SplitDepth(const AddMatMat& op, int size) {
  const int rest = op.a.cols() - size;
  return {{{op.alpha, op.a.ColRange(0, size), op.b.RowRange(0, size), op.beta, op.c},
           {op.alpha, op.a.ColRange(size, rest), op.b.RowRange(size, rest), 1, op.c}}};
}

/// cuBLAS takes its fast kernels only if the rows of all three matrices are whole multiples of 16
/// bytes, however they are padded, and is otherwise up to six times slower. So a large product
/// leaves the last few columns of such a matrix to a second call.
std::optional<Parts> SplitOffOddEdge(const AddMatMat& op) {
  constexpr int64_t kLeastFlops = 1'000'000'000;
  if (!op.a.is_bf16() || op.Cost().flops < kLeastFlops) return std::nullopt;
  // Beside a narrow matrix, the second call would be a whole further pass over the large one.
  constexpr int kNarrow = 128;
  const auto is_odd = [](int size) { return size > kNarrow && IsOddWidth(size); };
  const auto even_part = [](int size) { return size / kEvenWidth * kEvenWidth; };
  if (is_odd(op.c.cols())) return SplitColumns(op, even_part(op.c.cols()));
  if (op.a.is_transposed() && is_odd(op.c.rows())) return SplitRows(op, even_part(op.c.rows()));
  if ((!op.a.is_transposed() || op.b.is_transposed()) && is_odd(op.a.cols()))
    return SplitDepth(op, even_part(op.a.cols()));
  return std::nullopt;
}

}  // namespace

Cublas::Cublas(cudaStream_t stream, bool allow_tf32, size_t workspace_bytes)
    : workspace_bytes_(workspace_bytes), allow_tf32_(allow_tf32) {
  cublasHandle_t handle = nullptr;
  Check(Load<decltype(cublasCreate_v2)>("cublasCreate_v2")(&handle), "starting");
  handle_.reset(handle);
  void* workspace = nullptr;
  CheckCuda(cudaMalloc(&workspace, workspace_bytes), "allocating cuBLAS's workspace");
  workspace_.reset(workspace);
  Check(Load<decltype(cublasSetStream_v2)>("cublasSetStream_v2")(handle, stream), "starting");
  Check(Load<decltype(cublasSetWorkspace_v2)>("cublasSetWorkspace_v2")(handle, workspace,
                                                                       workspace_bytes),
        "starting");
}

void Cublas::Destroy(cublasContext* handle) {
  Load<decltype(cublasDestroy_v2)>("cublasDestroy_v2")(handle);
}

void Cublas::Multiply(const AddMatMat& op) const {
  if (const auto parts = SplitOffOddEdge(op)) {
    for (const AddMatMat& part : *parts) Multiply(part);
    return;
  }
  static GemmEx* const gemm = Load<GemmEx>("cublasGemmEx");
  const cudaDataType type = op.a.is_bf16() ? CUDA_R_16BF : CUDA_R_32F;
  const bool use_tf32 = allow_tf32_ && !op.a.is_bf16();
  // cuBLAS stores by columns and so sees each matrix transposed: it is asked for c' = b' a'.
  Check(gemm(handle_.get(), Transposition(op.b), Transposition(op.a), op.c.cols(), op.c.rows(),
             op.a.cols(), &op.alpha, op.b.data(), type, std::max(op.b.stride(), 1), op.a.data(),
             type, std::max(op.a.stride(), 1), &op.beta, op.c.data(), CUDA_R_32F, op.c.stride(),
             use_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "multiplying");
}

void Cublas::Multiply(const StackedProducts& op) const {
  static auto* const gemm = Load<GemmStridedBatchedEx>("cublasGemmStridedBatchedEx");
  const AddMatMat one = op.Product(0);
  const auto apart = [&](ConstMatrixView stack) {
    return int64_t{stack.rows() / op.count} * stack.stride();
  };
  Check(gemm(handle_.get(), Transposition(one.b), Transposition(one.a), one.c.cols(), one.c.rows(),
             one.a.cols(), &one.alpha, op.b.data(), CUDA_R_32F, op.b.stride(), apart(op.b),
             op.a.data(), CUDA_R_32F, op.a.stride(), apart(op.a), &one.beta, op.c.data(),
             CUDA_R_32F, op.c.stride(), apart(op.c), op.count,
             allow_tf32_ ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "multiplying");
}

}  // namespace doppio
