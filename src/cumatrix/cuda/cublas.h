// cuBLAS, loaded when a GPU is opened. It is over half a gigabyte, which programs that run on the
// CPU should neither map nor need.
#pragma once

#include <cuda_runtime.h>

#include <span>

#include "cumatrix/cuda/cuda-check.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/newton-schulz.h"

struct cublasContext;

namespace doppio {

/// A handle and a workspace for one stream. Streams that shared a workspace would make cuBLAS
/// choose its kernels by what is free at the time, and results would not repeat.
class Cublas {
 public:
  Cublas(cudaStream_t stream, bool allow_tf32, size_t workspace_bytes);

  /// Writes the floats of op.c alone.
  void Multiply(const AddMatMat& op) const;
  void Multiply(const StackedProducts& op) const;

  /// cuBLAS keeps nothing there between its calls, so the stream's other ops may use it too.
  std::span<float> workspace() const {
    return {static_cast<float*>(workspace_.get()), workspace_bytes_ / sizeof(float)};
  }

 private:
  static void Destroy(cublasContext* handle);

  CudaHandle<void*, cudaFree> workspace_;
  CudaHandle<cublasContext*, Destroy> handle_;
  size_t workspace_bytes_;
  bool allow_tf32_;
};

}  // namespace doppio
