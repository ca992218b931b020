// The ops that draw a random number for each element.
#include <array>

#include "cumatrix/cpu/philox.h"
#include "cumatrix/ops/dropout.h"
#include "cumatrix/ops/rbm.h"

namespace doppio {
namespace {

template <typename Op>
void DrawForEachElement(const Op& whole) {
  constexpr int kCostInElements = 4;
  ParallelFor(whole, whole.y.rows(), kCostInElements * whole.y.size(), [](const Op& op, int r) {
    for (int first = 0; first < op.y.cols(); first += kPhiloxNumbers) {
      const std::array<uint32_t, kPhiloxNumbers> random = Philox(op.key, op.Sequence(r), first);
      CpuTeam().ForEach(std::min(kPhiloxNumbers, op.y.cols() - first),
                        [&](int i) { op.Apply(r, first + i, random[i]); });
    }
  });
}

}  // namespace

void Dropout::RunCpu() const { DrawForEachElement(*this); }
void SampleUnits::RunCpu() const { DrawForEachElement(*this); }

}  // namespace doppio
