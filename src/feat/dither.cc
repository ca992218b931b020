#include "feat/dither.h"

#include <cmath>

namespace doppio {
namespace {

/// FNV-1a. Unlike std::hash, it is the same with every compiler.
uint64_t Hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

/// SplitMix64.
uint64_t NextBits(uint64_t& state) {
  state += kStep;
  uint64_t bits = state;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

Dither::Dither(std::string_view key, float deviation) : state_(Hash(key)), deviation_(deviation) {}

void Dither::Skip(int64_t samples) { state_ += kStep * samples; }

// std::normal_distribution would cost more than the FFT. The sum of four uniform numbers is
// bell-shaped already, and each bin of a spectrum sums hundreds of those.
void Dither::AddTo(VectorView samples) {
  if (deviation_ == 0) return;
  constexpr int kMask = 0xffff;
  constexpr int kMean = 4 * kMask / 2;
  const float scale = deviation_ / (65536 * std::sqrt(4.0F / 12));
  for (float& sample : samples) {
    const uint64_t bits = NextBits(state_);
    const auto sum = static_cast<int>((bits & kMask) + (bits >> 16 & kMask) + (bits >> 32 & kMask) +
                                      (bits >> 48));
    sample += scale * static_cast<float>(sum - kMean);
  }
}

}  // namespace doppio
