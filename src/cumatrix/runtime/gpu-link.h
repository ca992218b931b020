// A way from this rank's GPU to those of the others.
#pragma once

#include <memory>

#include "cumatrix/ops/op.h"
#include "ranks/ranks.h"

namespace doppio {

class GpuLink {
 public:
  /// Whether NCCL was there when doppio was built, and can be loaded now.
  static bool HasNccl();
  /// On the current card. All ranks must call this.
  static std::unique_ptr<GpuLink> OpenNccl(Ranks& ranks);
  virtual ~GpuLink() = default;

  virtual void Sum(VectorView values, CudaStream& stream) = 0;
};

}  // namespace doppio
