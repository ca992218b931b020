// The random numbers of dropout and sampling.
#pragma once

#include <curand_kernel.h>

#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/ops/row-blocks.h"

namespace doppio {

/// The four numbers from `first`, which divides by 4, of one sequence of Philox4x32-10.
__device__ inline FourOf<uint32_t> Philox(uint64_t key, uint64_t sequence, int first) {
  curandStatePhilox4_32_10_t state;
  curand_init(key, sequence, first, &state);
  const uint4 four = curand4(&state);
  return {four.x, four.y, four.z, four.w};
}

/// Dropout's factors for four columns of row r.
__device__ inline FourFloats DrawFactors(const DropoutMask& dropout, int r, Columns at) {
  FourFloats factors = {1, 1, 1, 1};
  if (!dropout.drops()) return factors;
  const FourOf<uint32_t> random = Philox(dropout.key, dropout.Sequence(r), at.first());
#pragma unroll
  for (int i = 0; i < 4; ++i) factors[i] = dropout.Factor(random[i]);
  return factors;
}

}  // namespace doppio
