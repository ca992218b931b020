// How the blocks of a group hand each step's results to each other, through the L2 cache.
//
// A barrier across blocks would cost a round trip to L2 before the one that fetches the data. So
// the data is its own signal: it travels in packets of 16 bytes, which arrive whole, and one bit of
// each says which step it belongs to. That bit is the last of a bfloat16's mantissa, so it costs
// one value in eight a unit in the last place.
//
// That a packet arrives whole is how the cards work and not a promise of PTX's: an aligned vector
// access lies within one 32-byte sector. The tests that compare runs bit for bit would show a tear.
//
// Steps take turns in two slots. A block can overwrite step n - 2 with step n, because it has read
// everyone's step n - 1, which each wrote only after reading step n - 2.
#pragma once

#include <cuda_pipeline.h>

#include <cstdint>

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/mixed-view.h"

namespace doppio {

using Packet = uint4;
inline constexpr int kPacketValues = sizeof(Packet) / sizeof(Bf16);

// Tries take a microsecond or so, and none is made while another process has the card. A block that
// is still missing after this many will never come.
inline constexpr int kMostTries = 1 << 25;

__device__ inline unsigned TagOf(int n) { return ~(n >> 1) & 1; }

/// The tag of step n goes into one of the packet's four words. `is_wanted` takes the place of a
/// branch, in each of which the compiler would compute the address and the tag anew.
__device__ inline void SendPacket(Packet* to, Packet packet, int n, unsigned tag_word,
                                  bool is_wanted = true) {
  const auto tagged = [&](unsigned word, unsigned position) {
    const unsigned bit = position == tag_word ? 1 : 0;
    return (word & ~bit) | (TagOf(n) & bit);
  };
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %5, 0; "
      "@p st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4}; }" ::"l"(to),
      "r"(tagged(packet.x, 0)), "r"(tagged(packet.y, 1)), "r"(tagged(packet.z, 2)),
      "r"(tagged(packet.w, 3)), "r"(unsigned{is_wanted})
      : "memory");
}

/// Loads step n of up to `count` packets, which lie kStride apart and have their tags in word 0.
/// The rest of `packets` become 0.
template <int kStride, int kMost>
__device__ void AwaitPackets(const Packet* from, int count, int n, Packet (&packets)[kMost]) {
#pragma unroll
  for (Packet& packet : packets) packet = {};
  unsigned missing = (1U << min(count, kMost)) - 1;
  for (int tries = 0; missing != 0; ++tries) {
    if (tries == kMostTries) __trap();
#pragma unroll
    for (int i = 0; i < kMost; ++i) {
      if ((missing >> i & 1) == 0) continue;
      asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(packets[i].x), "=r"(packets[i].y), "=r"(packets[i].z), "=r"(packets[i].w)
                   : "l"(from + i * kStride)
                   : "memory");
    }
    unsigned tags = 0;
#pragma unroll
    for (int i = 0; i < kMost; ++i) tags |= (packets[i].x & 1) << i;
    missing &= TagOf(n) == 1 ? ~tags : tags;
  }
}

/// The slots of one direction, all zero at first. Each has rows of kPackets packets, and a row
/// serves one or two streams.
template <int kPackets>
class Exchange {
 public:
  /// Only packets whose index `is_sent` will be waited for.
  template <typename IsSent>
  __device__ Exchange(std::byte* memory, int direction, int rows, const IsSent& is_sent)
      : slots_(reinterpret_cast<Packet*>(memory) + 2 * direction * rows * kPackets), rows_(rows) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const unsigned index = round * kWarpSize + Lane();
      if (index < kPackets && is_sent(index)) my_rounds_ |= 1U << round;
    }
  }

  /// Which of a packet's words has the tag. It varies so that a warp finds its tags in 32 banks.
  __device__ static unsigned TagWord(unsigned index) { return index / 8 % 4; }

  __device__ Packet* At(int n, int row, unsigned index) const {
    return slots_ + (((n & 1) * rows_ + row) * kPackets + index);
  }

  __device__ void Send(int n, int row, unsigned index, Packet packet) const {
    SendPacket(At(n, row, index), packet, n, TagWord(index));
  }

  /// The block's warps copy step n of `count` rows to shared memory, where they lie kPitch
  /// packets apart. A warp takes a row at a time, 32 packets in each round. Other work can come
  /// between Request() and Await(), which asks again for what had not been sent yet.
  template <int kWarps, int kPitch>
  __device__ void Request(int n, int first_row, int count, Packet* to) const {
    const int mine = threadIdx.x / kWarpSize;
    const Packet* original = At(n, first_row + mine, Lane());
    Packet* copy = to + mine * kPitch + Lane();
    // A tile has at most two rows for each warp.
    Fetch(mine < count ? my_rounds_ : 0, copy, original);
    Fetch(mine + kWarps < count ? my_rounds_ : 0, copy + kWarps * kPitch,
          original + kWarps * kPackets);
    __pipeline_commit();
  }

  template <int kWarps, int kPitch>
  __device__ void Await(int n, int first_row, int count, Packet* to) const {
    const int mine = threadIdx.x / kWarpSize;
    const Packet* original = At(n, first_row + mine, Lane());
    Packet* copy = to + mine * kPitch + Lane();
    unsigned missing[2] = {mine < count ? my_rounds_ : 0, mine + kWarps < count ? my_rounds_ : 0};
    for (int tries = 0;; ++tries) {
      __pipeline_wait_prior(0);
      missing[0] = StillMissing(missing[0], copy, n);
      missing[1] = StillMissing(missing[1], copy + kWarps * kPitch, n);
      if ((missing[0] | missing[1]) == 0) return;
      if (tries == kMostTries) __trap();
      Fetch(missing[0], copy, original);
      Fetch(missing[1], copy + kWarps * kPitch, original + kWarps * kPackets);
      __pipeline_commit();
    }
  }

 private:
  static constexpr int kRounds = CeilDiv(kPackets, kWarpSize);

  __device__ static unsigned Lane() { return threadIdx.x % kWarpSize; }

  /// Copies of 16 bytes pass the L1 cache by, and need no registers while they are under way.
  __device__ static void Fetch(unsigned rounds, Packet* copy, const Packet* original) {
    if (rounds == 0) return;
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      if ((rounds >> round & 1) == 0) continue;
      __pipeline_memcpy_async(copy + round * kWarpSize, original + round * kWarpSize,
                              sizeof(Packet));
    }
  }

  __device__ static unsigned StillMissing(unsigned rounds, const Packet* copy, int n) {
    if (rounds == 0) return 0;
    const volatile unsigned* words = &copy->x + TagWord(Lane());
    unsigned tags = 0;
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const bool exists = (round + 1) * kWarpSize <= kPackets || (rounds >> round & 1) != 0;
      if (exists) tags |= (words[round * kWarpSize * 4] & 1) << round;
    }
    return rounds & (TagOf(n) == 1 ? ~tags : tags);
  }

  Packet* slots_;
  int rows_;
  unsigned my_rounds_ = 0;  // a bit for each in which this lane has a packet
};

}  // namespace doppio
