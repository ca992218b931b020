#include "cumatrix/runtime/reducer.h"

#include <algorithm>

#include "cumatrix/cu-matrix.h"

namespace doppio {
namespace {

struct AllReduce {
  GpuLink* link;
  VectorView values;

  std::string_view name() const { return kAllReduceRow; }
  void Check() const {}
  OpCost Cost() const { return {.bytes = static_cast<int64_t>(values.size_bytes())}; }
  void RunCpu() const { Fail("the CPU's ranks have no NCCL"); }
  void RunCuda(CudaStream& stream) const { link->Sum(values, stream); }
};

bool AllHaveNccl(Ranks& ranks) {
  double missing = GpuLink::HasNccl() ? 0 : 1;
  ranks.Sum(std::span(&missing, 1));
  return missing == 0;
}

}  // namespace

Reducer::Reducer(Device& device, Ranks& ranks) : device_(device), ranks_(ranks), staged_(device) {
  if (!device.is_gpu()) return;
  std::vector<std::string> cards = ranks.AllGather(HostName() + " " + device.pci_bus_id());
  std::ranges::sort(cards);
  if (std::ranges::adjacent_find(cards) != cards.end()) {
    way_ = "MPI, because ranks share a GPU";
  } else if (!AllHaveNccl(ranks)) {
    way_ = "MPI, because NCCL is missing";
  } else {
    way_ = "NCCL";
    nccl_ = GpuLink::OpenNccl(ranks);
    // The first sum sets the links up, which is better not done while a step is recorded.
    CuVector count(device, Vector{1});
    Sum(count);
    const float found = ToHost(device, count).front();
    Require(found == ranks.size(), "NCCL counted {} of {} ranks", found, ranks.size());
  }
}

void Reducer::Start(VectorView values) {
  if (values.empty()) return;
  if (nccl_) return device_.Run(AllReduce{nccl_.get(), values});
  if (device_.is_gpu()) return waiting_.push_back(values);
  device_.WaitForHost(kAllReduceRow, [&] { ranks_.StartSum(values); });
}

void Reducer::Finish() {
  if (nccl_) return;
  if (device_.is_gpu()) return SumThroughHost();
  WaitForRanks();
  device_.WaitForHost(kAllReduceRow, [&] { ranks_.FinishSums(); });
}

void Reducer::Sum(VectorView values) {
  if (!device_.is_gpu()) return device_.WaitForHost(kAllReduceRow, [&] { ranks_.Sum(values); });
  Start(values);
  Finish();
}

// Only so that the table can tell a slow rank from a slow link.
void Reducer::WaitForRanks() {
  device_.WaitForHost(kRankWaitRow, [&] { ranks_.Barrier(); });
}

void Reducer::SumThroughHost() {
  size_t size = 0;
  for (const VectorView values : waiting_) size += values.size();
  if (size > staged_.size()) {
    device_.Synchronize();  // the last sums may still be on their way from there
    staged_.Resize(size);
  }
  const auto for_each_part = [&](const auto& copy) {
    size_t first = 0;
    for (const VectorView values : waiting_) {
      copy(values, staged_.view().subspan(first, values.size()));
      first += values.size();
    }
  };
  for_each_part([&](VectorView values, VectorView host) { device_.Run(CopyD2H{values, host}); });
  device_.Synchronize();
  WaitForRanks();
  device_.WaitForHost(kAllReduceRow, [&] { ranks_.Sum(staged_.view().first(size)); });
  for_each_part([&](VectorView values, VectorView host) { device_.Run(CopyH2D{host, values}); });
  waiting_.clear();
}

}  // namespace doppio
