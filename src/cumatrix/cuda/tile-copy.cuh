// Hopper's Tensor Memory Accelerator (TMA), which brings boxes of a bfloat16 matrix to shared
// memory without the threads' help. What lies beyond the matrix arrives as zeros, so edges need no
// code of their own.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "cumatrix/cuda/cuda-check.h"
#include "cumatrix/cuda/product-tile.cuh"

namespace doppio {

/// The TMA's description of a matrix as it is stored, for boxes of kBox x kBox. It swizzles
/// each box's rows of 128 bytes, as the tensor cores expect (warpgroup.cuh).
inline CUtensorMap DescribeForCopies(const Factor& factor) {
  // The driver's library is not linked, so that the programs start where there is none.
  static const auto encode = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    CheckCuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                               cudaEnableDefault),
              "loading its driver");
#else
    CheckCuda(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault),
              "loading its driver");
#endif
    Require(function != nullptr, "the GPU's driver lacks cuTensorMapEncodeTiled");
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  const BasicMatrixView<const Bf16> matrix = factor.stored<Bf16>();
  const cuuint64_t sizes[] = {cuuint64_t(matrix.cols()), cuuint64_t(matrix.rows())};
  const cuuint64_t row_bytes = matrix.stride() * sizeof(Bf16);
  const cuuint32_t box[] = {kBox, kBox};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map{};
  const CUresult status =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, const_cast<Bf16*>(matrix.data()), sizes,
             &row_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  Require(status == CUDA_SUCCESS, "the GPU's driver refused a {} x {} matrix with error {}",
          matrix.rows(), matrix.cols(), static_cast<int>(status));
  return map;
}

/// Tells the compiler that a warp agrees on a value. Code that depends only on such values runs on
/// the warp's own registers, from which the TMA and the tensor cores take their operands.
template <typename T>
__device__ T Uniform(T value) {
  return __shfl_sync(kWholeWarp, value, 0);
}
/// For an address in shared memory, which the compiler would else work out again at every use.
template <typename T>
__device__ T* UniformShared(T* pointer) {
  return static_cast<T*>(__cvta_shared_to_generic(Uniform(SharedAddress(pointer))));
}

/// True in one thread of the warp, all of whose threads must ask.
__device__ inline bool IsElected() {
  uint32_t is_elected = 0;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(is_elected));
  return is_elected != 0;
}

/// A barrier in shared memory, which opens each time that its threads and bytes have all arrived.
class Barrier {
 public:
  __device__ void Initialize(int threads) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(SharedAddress(this)), "r"(threads)
                 : "memory");
  }
  /// Comes after Initialize(), and before the first copy.
  __device__ static void ShowToCopyEngine() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  __device__ void Arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(SharedAddress(this)) : "memory");
  }
  __device__ void ArriveExpecting(int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(SharedAddress(this)),
        "r"(bytes)
        : "memory");
  }

  /// For the opening with this number, counted from 0.
  __device__ void Wait(int opening) {
    // A try sleeps for up to some microseconds. A copy that is missing after these won't come.
    constexpr int kMostTries = 1 << 24;
#pragma unroll 1
    for (int tries = 0; tries < kMostTries; ++tries) {
      uint32_t is_open = 0;
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, "
          "0, p; }"
          : "=r"(is_open)
          : "r"(SharedAddress(this)), "r"(opening & 1)
          : "memory");
      if (is_open != 0) return;
    }
    __trap();
  }

 private:
  [[maybe_unused]] uint64_t state_;  // reached by its address
};

/// `to` must lie on 1,024 bytes.
__device__ inline void CopyBox(const CUtensorMap& from, int row, int col, void* to,
                               Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];" ::"r"(SharedAddress(to)),
      "l"(&from), "r"(col), "r"(row), "r"(SharedAddress(&barrier))
      : "memory");
}

__device__ inline void PrefetchDescription(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/// From memory to L2. The start and the size must be multiples of 16 bytes.
__device__ inline void PrefetchBytes(const std::byte* first, int count) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(count));
}

}  // namespace doppio
