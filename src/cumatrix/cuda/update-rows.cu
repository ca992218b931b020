// A kernel for each of the three passes, since each must see all of the one before.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/table-rows.h"

namespace doppio {
namespace {

// The batch's rows are laid out as one row of threads. Which of them wins doesn't matter.
struct ChooseLeaders {
  UpdateRows op;

  __device__ void Element(int /*zero*/, int r) const {
    if (const int id = op.Id(r); id != RowIds::kNone) atomicExch(&op.scratch.leaders[id], r);
  }
};

// No thread uses what its atomic returns, so none waits: a frequent id queues up in the L2 cache.
struct AddToLeaders {
  UpdateRows op;

  __device__ void Element(int r, int c) const {
    const int id = op.Id(r);
    if (id == RowIds::kNone) return;
    // CUDA has this for unsigned integers alone; in two's complement the bits are the same.
    using Bits = unsigned long long;
    int64_t& sum = op.scratch.sums(op.scratch.leaders[id], c);
    atomicAdd(reinterpret_cast<Bits*>(&sum), static_cast<Bits>(op.Term(id, r, c)));
  }
};

struct FinishLeaders {
  UpdateRows op;

  __device__ void Element(int r, int c) const {
    const int id = op.Id(r);
    if (id != RowIds::kNone && op.scratch.leaders[id] == r) op.Finish(id, r, c);
  }
};

}  // namespace

void UpdateRows::RunCuda(CudaStream& stream) const {
  ForEachElement(stream, 1, diff.rows(), ChooseLeaders{*this});
  ForEachElement(stream, diff, AddToLeaders{*this});
  ForEachElement(stream, diff, FinishLeaders{*this});
}

}  // namespace doppio
