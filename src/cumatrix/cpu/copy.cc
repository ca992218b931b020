#include "cumatrix/ops/copy.h"

#include <algorithm>

namespace doppio {

template <CopyDirection kDirection>
void Copy<kDirection>::RunCpu() const {
  for (size_t r = 0; r < to.rows; ++r) {
    std::copy_n(from.data + r * from.stride_bytes, to.row_bytes, to.data + r * to.stride_bytes);
  }
}

template void CopyH2D::RunCpu() const;
template void CopyD2H::RunCpu() const;
template void CopyD2D::RunCpu() const;

void SetZero::RunCpu() const {
  for (size_t r = 0; r < y.rows; ++r) {
    std::fill_n(y.data + r * y.stride_bytes, y.row_bytes, std::byte{0});
  }
}

}  // namespace doppio
