// The ops that draw a random number for each element.
#include <array>

#include "cumatrix/cpu/loops.h"
#include "cumatrix/ops/dropout.h"
#include "cumatrix/ops/rbm.h"

namespace doppio {
namespace {

/// Block `block` of four numbers from one sequence of Philox4x32-10 (Salmon et al., 2011), with
/// the counter laid out as cuRAND lays it out.
std::array<uint32_t, 4> Philox(uint64_t key, uint64_t sequence, uint32_t block) {
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
  std::array<uint32_t, 4> x = {block, 0, low(sequence), high(sequence)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * x[2];
    x = {high(second) ^ x[1] ^ (low(key) + round * 0x9E3779B9), low(second),
         high(first) ^ x[3] ^ (high(key) + round * 0xBB67AE85), low(first)};
  }
  return x;
}

template <typename Op>
void DrawForEachElement(const Op& whole) {
  constexpr int kCostInElements = 8;
  ParallelFor(whole, whole.y.rows(), kCostInElements * whole.y.size(), [](const Op& op, int r) {
    for (int first = 0; first < op.y.cols(); first += 4) {
      const std::array<uint32_t, 4> random = Philox(op.key, op.Sequence(r), first / 4);
      for (int i = 0; i < 4 && first + i < op.y.cols(); ++i) op.Apply(r, first + i, random[i]);
    }
  });
}

}  // namespace

void Dropout::RunCpu() const { DrawForEachElement(*this); }
void SampleUnits::RunCpu() const { DrawForEachElement(*this); }

}  // namespace doppio
