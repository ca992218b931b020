// Adds arrays on a device up over all ranks.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cumatrix/pinned-vector.h"
#include "cumatrix/runtime/gpu-link.h"
#include "ranks/ranks.h"

namespace doppio {

/// By NCCL if each rank has a GPU to itself, and else by MPI, through the host. All ranks must have
/// the same kind of device, and make the same calls.
class Reducer {
 public:
  /// `device` and `ranks` must outlive this object.
  Reducer(Device& device, Ranks& ranks);

  /// For the log, such as "NCCL".
  const std::string& way() const { return way_; }
  /// Whether the calls below may be part of a recording. Otherwise they wait for the device.
  bool can_be_recorded() const { return !device_.is_gpu() || nccl_ != nullptr; }

  /// Starts to replace the values by their sums. They must not be touched until Finish(), which
  /// must follow a Device::Join().
  void Start(VectorView values);
  void Finish();
  /// Both at once, which is faster where there is nothing to do meanwhile.
  void Sum(VectorView values);

 private:
  void WaitForRanks();
  void SumThroughHost();

  Device& device_;
  Ranks& ranks_;
  std::string way_ = "MPI";
  std::unique_ptr<GpuLink> nccl_;
  std::vector<VectorView> waiting_;  // these two are for a GPU without NCCL
  PinnedVector<float> staged_;
};

}  // namespace doppio
