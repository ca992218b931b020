#include "cumatrix/cuda/cublas.h"

#include <cublas_v2.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "cumatrix/cuda/cuda-library.h"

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
  void* function = dlsym(library, name);
  Require(function != nullptr, "{} has no {}", file, name);
  return reinterpret_cast<Function*>(function);
}

void Check(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Fail("cuBLAS failed while {}: {}", doing,
       Load<decltype(cublasGetStatusString)>("cublasGetStatusString")(status));
}

cublasOperation_t Transposition(const Factor& factor) {
  return factor.is_transposed() ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// cuBLAS has its fast kernels only for rows of whole 16 bytes, however they are padded. So a large
/// product becomes two: one of that kind, and one for the last few columns.
std::optional<std::array<AddMatMat, 2>> SplitOffOddEdge(const AddMatMat& op) {
  constexpr int64_t kLeastFlops = 2'000'000'000;
  if (!getenv("ODD_SPLIT")) return std::nullopt;  // TEMP
  if (!op.a.is_bf16() || op.Cost().flops < kLeastFlops) return std::nullopt;
  const auto is_odd = [](int size) { return size > 8 && size % 8 != 0; };
  std::array<AddMatMat, 2> parts = {op, op};
  if (const int cols = op.c.cols(); is_odd(cols)) {
    for (int i = 0; i < 2; ++i) {
      const int first = i * (cols - cols % 8), count = i == 0 ? cols - cols % 8 : cols % 8;
      parts[i].b = op.b.ColRange(first, count);
      parts[i].c = op.c.ColRange(first, count);
    }
  } else if (const int rows = op.c.rows(); op.a.is_transposed() && is_odd(rows)) {
    for (int i = 0; i < 2; ++i) {
      const int first = i * (rows - rows % 8), count = i == 0 ? rows - rows % 8 : rows % 8;
      parts[i].a = op.a.RowRange(first, count);
      parts[i].c = op.c.RowRange(first, count);
    }
  } else if (const int depth = op.a.cols();
             (!op.a.is_transposed() || op.b.is_transposed()) && is_odd(depth)) {
    for (int i = 0; i < 2; ++i) {
      const int first = i * (depth - depth % 8), count = i == 0 ? depth - depth % 8 : depth % 8;
      parts[i].a = op.a.ColRange(first, count);
      parts[i].b = op.b.RowRange(first, count);
    }
    parts[1].beta = 1;
  } else {
    return std::nullopt;
  }
  return parts;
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
