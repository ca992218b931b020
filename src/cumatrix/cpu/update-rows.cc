// One thread makes the three passes, which are short beside the products of any model.
#include "cumatrix/ops/table-rows.h"

namespace doppio {

void UpdateRows::RunCpu() const {
  const auto for_each_id = [&](const auto& body) {
    for (int r = 0; r < diff.rows(); ++r) {
      if (const int id = Id(r); id != RowIds::kNone) body(id, r);
    }
  };
  for_each_id([&](int id, int r) { scratch.leaders[id] = r; });
  for_each_id([&](int id, int r) {
    for (int c = 0; c < diff.cols(); ++c) scratch.sums(scratch.leaders[id], c) += Term(id, r, c);
  });
  for_each_id([&](int id, int r) {
    if (scratch.leaders[id] != r) return;
    for (int c = 0; c < diff.cols(); ++c) Finish(id, r, c);
  });
}

}  // namespace doppio
