#include "cumatrix/ops/copy.h"

#include "cumatrix/cuda/cuda-stream.h"

namespace doppio {

template <CopyDirection kDirection>
void Copy<kDirection>::RunCuda(CudaStream& stream) const {
  if (to.bytes() == 0) return;
  constexpr cudaMemcpyKind kKind =
      kDirection == CopyDirection::kHostToDevice   ? cudaMemcpyHostToDevice
      : kDirection == CopyDirection::kDeviceToHost ? cudaMemcpyDeviceToHost
                                                   : cudaMemcpyDeviceToDevice;
  stream.RunForeign([&] {
    // The copy engine is far slower on short rows than on one long one.
    CheckCuda(from.is_contiguous() && to.is_contiguous()
                  ? cudaMemcpyAsync(to.data, from.data, to.bytes(), kKind, stream.handle())
                  : cudaMemcpy2DAsync(to.data, to.stride_bytes, from.data, from.stride_bytes,
                                      to.row_bytes, to.rows, kKind, stream.handle()),
              "copying");
  });
}

template void CopyH2D::RunCuda(CudaStream&) const;
template void CopyD2H::RunCuda(CudaStream&) const;
template void CopyD2D::RunCuda(CudaStream&) const;

void SetZero::RunCuda(CudaStream& stream) const {
  if (y.bytes() == 0) return;
  stream.RunForeign([&] {
    CheckCuda(y.is_contiguous() ? cudaMemsetAsync(y.data, 0, y.bytes(), stream.handle())
                                : cudaMemset2DAsync(y.data, y.stride_bytes, 0, y.row_bytes, y.rows,
                                                    stream.handle()),
              "clearing memory");
  });
}

}  // namespace doppio
