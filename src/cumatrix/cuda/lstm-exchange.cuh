// How the blocks of a group hand each step's results to each other, through the L2 cache.
//
// A barrier across blocks would cost a round trip to L2 before the one that fetches the data. So
// the data is its own signal: it travels in packets of 16 bytes, which arrive whole, and the lowest
// bit of a packet says which step it belongs to. That bit is the last of one bfloat16's mantissa,
// so it costs one value in eight a unit in the last place.
//
// Steps take turns in two slots. A block can overwrite step n - 2 with step n, because it has read
// everyone's step n - 1, which each wrote only after reading step n - 2.
#pragma once

#include <cuda_pipeline.h>

#include <cstdint>

#include "cumatrix/mixed-view.h"

namespace doppio {

using Packet = uint4;
inline constexpr int kPacketValues = sizeof(Packet) / sizeof(Bf16);

/// The slots of one direction, all zero at first. Each stream has kPackets packets in each.
template <int kPackets>
class Exchange {
 public:
  __device__ Exchange(std::byte* memory, int direction, int streams)
      : slots_(reinterpret_cast<Packet*>(memory) + 2 * direction * streams * kPackets),
        streams_(streams) {}

  __device__ void Send(int n, int stream, int index, Packet packet) const {
    packet.x = (packet.x & ~1U) | Tag(n);
    asm volatile(
        "st.relaxed.gpu.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(At(n, stream) + index),
        "r"(packet.x), "r"(packet.y), "r"(packet.z), "r"(packet.w)
        : "memory");
  }

  /// All threads of the block together copy step n of `count` streams to shared memory, where they
  /// lie `pitch` packets apart. Only packets whose index `is_sent` are waited for.
  template <typename IsSent>
  __device__ void Receive(int n, int first_stream, int count, Packet* to, int pitch,
                          const IsSent& is_sent) const {
    // Tries take a microsecond or so, and none is made while another process has the card. A block
    // that is still missing after this many will never come.
    constexpr int kMostTries = 1 << 25;
    const Packet* from = At(n, first_stream);
    const auto for_each_of_mine = [&](const auto& body) {
      for (int i = threadIdx.x; i < count * kPackets; i += blockDim.x) {
        const unsigned stream = static_cast<unsigned>(i) / kPackets;
        const unsigned index = static_cast<unsigned>(i) % kPackets;
        if (is_sent(index)) body(to + stream * pitch + index, from + i);
      }
    };
    // Copies of 16 bytes pass the L1 cache by, and need no registers while they are under way.
    const auto fetch = [](Packet* copy, const Packet* original) {
      __pipeline_memcpy_async(copy, original, sizeof(Packet));
    };

    for_each_of_mine(fetch);
    for (int tries = 0;; ++tries) {
      __pipeline_commit();
      __pipeline_wait_prior(0);
      bool is_complete = true;
      for_each_of_mine([&](Packet* copy, const Packet* original) {
        if ((reinterpret_cast<volatile unsigned&>(copy->x) & 1) == Tag(n)) return;
        fetch(copy, original);
        is_complete = false;
      });
      if (is_complete) return;
      if (tries == kMostTries) __trap();
    }
  }

 private:
  __device__ static unsigned Tag(int n) { return ~(n >> 1) & 1; }
  __device__ Packet* At(int n, int stream) const {
    return slots_ + ((n & 1) * streams_ + stream) * kPackets;
  }

  Packet* slots_;
  int streams_;
};

}  // namespace doppio
