// The ops that draw a random number for each element.
#include <array>

#include "cumatrix/cpu/loops.h"
#include "cumatrix/ops/dropout.h"
#include "cumatrix/ops/rbm.h"

namespace doppio {
namespace {

constexpr int kBlocks = CpuTeam::kLanes;
constexpr int kNumbers = 4 * kBlocks;

/// The numbers from `first` on of one sequence of Philox4x32-10 (Salmon et al., 2011), with the
/// counter laid out as cuRAND lays it out. Each vector lane makes a block of four.
std::array<uint32_t, kNumbers> Philox(uint64_t key, uint64_t sequence, uint32_t first) {
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  const auto high = [](uint64_t word) { return static_cast<uint32_t>(word >> 32); };
  // Words of 64 bits, which hold 32, spare the products all packing and unpacking.
  std::array<std::array<uint64_t, kBlocks>, 4> x;
  for (int i = 0; i < kBlocks; ++i) {
    x[0][i] = first / 4 + i;
    x[1][i] = 0;
    x[2][i] = low(sequence);
    x[3][i] = high(sequence);
  }
  for (uint32_t round = 0; round < 10; ++round) {
#pragma omp simd
    for (int i = 0; i < kBlocks; ++i) {
      const uint64_t a = uint64_t{0xD2511F53} * low(x[0][i]);
      const uint64_t b = uint64_t{0xCD9E8D57} * low(x[2][i]);
      x[0][i] = (b >> 32) ^ x[1][i] ^ (low(key) + round * 0x9E3779B9);
      x[1][i] = b;
      x[2][i] = (a >> 32) ^ x[3][i] ^ (high(key) + round * 0xBB67AE85);
      x[3][i] = a;
    }
  }
  std::array<uint32_t, kNumbers> numbers;
  for (int i = 0; i < kBlocks; ++i) {
    for (int word = 0; word < 4; ++word) numbers[4 * i + word] = low(x[word][i]);
  }
  return numbers;
}

template <typename Op>
void DrawForEachElement(const Op& whole) {
  constexpr int kCostInElements = 4;
  ParallelFor(whole, whole.y.rows(), kCostInElements * whole.y.size(), [](const Op& op, int r) {
    for (int first = 0; first < op.y.cols(); first += kNumbers) {
      const std::array<uint32_t, kNumbers> random = Philox(op.key, op.Sequence(r), first);
      CpuTeam().ForEach(std::min(kNumbers, op.y.cols() - first),
                        [&](int i) { op.Apply(r, first + i, random[i]); });
    }
  });
}

}  // namespace

void Dropout::RunCpu() const { DrawForEachElement(*this); }
void SampleUnits::RunCpu() const { DrawForEachElement(*this); }

}  // namespace doppio
