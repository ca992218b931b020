// How one launch of a kernel sits on a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

struct KernelFacts {
  std::array<int, 3> grid{};
  int threads = 0;       // of a block
  int registers = 0;     // of a thread
  int shared_bytes = 0;  // of a block, static and dynamic
  int room = 0;          // the blocks that the card can hold at once; 0 if that is unknown
  /// What runs out at that many: "registers", "shared memory", "threads" or "block slots".
  std::string_view scarcest;
  double full_occupancy = 0;  // the share of the card's warps that so many blocks have

  int64_t blocks() const { return int64_t{grid[0]} * grid[1] * grid[2]; }
  /// The share of the card's warps that this launch can keep resident.
  double occupancy() const;
  /// What keeps the occupancy from being higher: `scarcest`, or "grid" if blocks are too few.
  std::string_view limit() const { return blocks() < room ? "grid" : scarcest; }
  /// As in "16x4"; trailing ones are left out.
  std::string GridText() const;
};

struct KernelOfOp {
  std::string op;
  KernelFacts facts;
};

/// Adds a launch to `kernels`. Of those that differ only in their grids, the largest stays.
void KeepLargest(std::string_view op, const KernelFacts& facts, std::vector<KernelOfOp>& kernels);

std::string FormatKernels(std::span<const KernelOfOp> kernels);

}  // namespace doppio
