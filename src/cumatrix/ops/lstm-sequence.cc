#include "cumatrix/ops/lstm-sequence.h"

namespace doppio {

void LstmSequenceOp::Check() const {
  for (int d = 0; d < direction_count; ++d) {
    const auto& [memory, recurrent] = directions[d];
    memory.Check(sequences.streams());
    RequireSameShape("a direction's c", memory.c, "the first one's", directions[0].memory.c);
    const MixedView& fed_back = projects() ? projections[d].r : memory.m;
    Require(recurrent.rows() == 4 * memory.cells() && recurrent.cols() == fed_back.cols(),
            "the recurrent weights must be {} x {}", 4 * memory.cells(), fed_back.cols());
    Require(fed_back.has_rounded() == recurrent.is_bf16() &&
                (memory.sums.empty() || memory.gates.has_rounded() == recurrent.is_bf16()),
            "either all factors have rounded copies, or none");
    if (plan.groups == 0) continue;
    Require(projects() == kLstmTilings[plan.tiling].projects, "the plan is for another form");
    Require(recurrent.is_bf16() && recurrent.stride() % 8 == 0 &&
                projections[d].weights.stride() % 8 == 0 &&
                int64_t{rows()} * memory.gates.stride() < kLstmMostGates,
            "the GPU needs rounded weights in padded rows, and fewer than 2^32 gates");
  }
}

OpCost LstmSequenceOp::CostWith(int cell_bytes) const {
  const int64_t cells = directions[0].memory.cells();
  const int64_t weight_bytes = directions[0].recurrent.is_bf16() ? sizeof(Bf16) : sizeof(float);
  // A GPU keeps the weights in registers, and a CPU fetches them for every step.
  const int64_t fetches = plan.groups > 0 ? 1 : steps();
  // The first step has no recurrent product.
  const int64_t products =
      weight_count() * rows() - directions[0].recurrent.size() * sequences.streams();
  return {.flops = 2 * products * direction_count,
          .bytes = (fetches * weight_bytes * weight_count() + cell_bytes * cells * rows()) *
                   direction_count};
}

}  // namespace doppio
