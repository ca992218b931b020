// The random numbers of dropout and sampling.
#pragma once

#include <array>
#include <cstdint>

#include "cumatrix/cpu/loops.h"

namespace doppio {

inline constexpr int kPhiloxNumbers = 4 * CpuTeam::kLanes;

/// The numbers from `first` on of one sequence of Philox4x32-10 (Salmon et al., 2011), with the
/// counter laid out as cuRAND lays it out. Each vector lane makes a block of four.
inline std::array<uint32_t, kPhiloxNumbers> Philox(uint64_t key, uint64_t sequence,
                                                   uint32_t first) {
  constexpr int kBlocks = CpuTeam::kLanes;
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
  std::array<uint32_t, kPhiloxNumbers> numbers;
  for (int i = 0; i < kBlocks; ++i) {
    for (int word = 0; word < 4; ++word) numbers[4 * i + word] = low(x[word][i]);
  }
  return numbers;
}

}  // namespace doppio
