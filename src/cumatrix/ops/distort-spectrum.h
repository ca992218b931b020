#pragma once

#include <cmath>
#include <numbers>

#include "cumatrix/ops/spec-augment.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

struct Distortions {
  float reverb = 0;  // these two are probabilities for each utterance
  float noise = 0;
  float drift_db = 0;  // these two are the most for a curve's mean; its ripples are lower
  float channel_db = 0;

  bool any() const { return reverb > 0 || noise > 0 || drift_db > 0 || channel_db > 0; }
};

/// Moves each utterance of log mel energies to another room and microphone. The room adds energy:
/// reverberation and steady noise. The microphone adds a smooth curve over the columns to their
/// logarithms, of which one part holds for all frames and another drifts.
struct DistortSpectrum {
  static constexpr int kRipples = 8;
  static constexpr int kDriftingRipples = 6;
  static constexpr int kKnotFrames = 30;  // from one drifting curve to the next
  static constexpr float kDb = std::numbers::ln10_v<float> / 10;

  std::span<const UtteranceRows> utterances;
  Distortions distortions;
  MatrixView y;

  std::string_view name() const { return "DistortSpectrum"; }
  void Check() const {}
  OpCost Cost() const { return {.flops = 16 * y.size(), .bytes = 2 * y.bytes()}; }
  /// A row for each utterance, with work for a large team.
  ConstMatrixView shape() const {
    return {nullptr, static_cast<int>(utterances.size()), 16 * y.cols(), 0};
  }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int u) const {
    const UtteranceRows utterance = utterances[u];
    const MatrixView frames = y.RowRange(utterance.first_row, utterance.rows);
    team.ForEach(y.cols(), [&](int c) { AddRoom(utterance.key, frames, c); });
    const int stretches = (frames.rows() + kKnotFrames - 1) / kKnotFrames;
    team.ForEach(stretches * y.cols(),
                 [&](int i) { AddMicrophone(utterance.key, frames, i / y.cols(), i % y.cols()); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;

 private:
  enum Purpose { kRoom, kFlutter, kChannel, kDrift };

  /// Even draws from -1 to 1. Each purpose and index has its own, apart from those of the masks.
  class Amounts {
   public:
    DOPPIO_HOST_DEVICE Amounts(uint64_t key, Purpose purpose, int index = 0) {
      // Without this mixing, neighbouring indices would draw numbers that differ by constants.
      const uint64_t seed = ~key + (uint64_t{4} * index + purpose) * 0x9E3779B97F4A7C15;
      const uint64_t mixed = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9;
      draws_ = {mixed ^ mixed >> 27};
    }
    DOPPIO_HOST_DEVICE float Next() {
      constexpr int kSteps = 1 << 16;
      return static_cast<float>(draws_.Below(2 * kSteps + 1) - kSteps) / kSteps;
    }
    DOPPIO_HOST_DEVICE bool Chance(float probability) {
      constexpr int kSteps = 1 << 16;
      return draws_.Below(kSteps) < probability * kSteps;
    }

   private:
    SpecAugment::Draws draws_{};
  };

  /// So many half periods over the columns.
  DOPPIO_HOST_DEVICE float Cosine(int k, int c) const {
    return cosf(std::numbers::pi_v<float> * k * (c + 0.5F) / y.cols());
  }

  /// The ripples fall off as they do between the readers of LibriSpeech.
  DOPPIO_HOST_DEVICE float Curve(Amounts amounts, int ripples, int c) const {
    float sum = 0;
    for (int k = 0; k < ripples; ++k) sum += amounts.Next() * Cosine(k, c) / (1 + 0.5F * k);
    return sum;
  }

  DOPPIO_HOST_DEVICE void AddMicrophone(uint64_t key, MatrixView frames, int knot, int c) const {
    const float channel = distortions.channel_db * Curve({key, kChannel}, kRipples, c);
    const float from = distortions.drift_db * Curve({key, kDrift, knot}, kDriftingRipples, c);
    const float to = distortions.drift_db * Curve({key, kDrift, knot + 1}, kDriftingRipples, c);
    for (int i = 0, t = knot * kKnotFrames; i < kKnotFrames && t < frames.rows(); ++i, ++t)
      frames(t, c) += kDb * (channel + from + (to - from) * i / kKnotFrames);
  }

  /// What one column gets.
  struct Room {
    float decay;   // of the reverberation, in a frame
    float reverb;  // against the direct energy
    float noise;   // against the column's geometric mean
  };

  DOPPIO_HOST_DEVICE Room RoomOf(uint64_t key, int c) const {
    Amounts amounts(key, kRoom);
    const bool has_reverb = amounts.Chance(distortions.reverb);
    const bool has_noise = amounts.Chance(distortions.noise);
    const float frames_for_60_db = 40 + 25 * amounts.Next();
    float reverb_db = -9 + 8 * amounts.Next();
    reverb_db += 3 * amounts.Next() * Cosine(1, c);
    float noise_db = -10;
    for (int k = 0; const float most : {8.0F, 5.0F, 3.0F, 2.0F})
      noise_db += most * amounts.Next() * Cosine(k++, c);
    return {Exp(-60 * kDb / frames_for_60_db), has_reverb ? Exp(kDb * reverb_db) : 0,
            has_noise ? Exp(kDb * noise_db) : 0};
  }

  DOPPIO_HOST_DEVICE void AddRoom(uint64_t key, MatrixView frames, int c) const {
    const Room room = RoomOf(key, c);
    if (room.reverb == 0 && room.noise == 0) return;
    float mean = 0;
    for (int t = 0; t < frames.rows(); ++t) mean += frames(t, c);
    mean /= frames.rows();
    // The energy of a random signal flutters, and more so in the narrow low bands.
    Amounts flutters(key, kFlutter, c);
    const float most_flutter = 1.12F / sqrtf(1 + 0.25F * c);
    float tail = 0;
    constexpr int kAtOnce = 8;  // whose loads leave together
    for (int first = 0; first < frames.rows(); first += kAtOnce) {
      float energies[kAtOnce];
      for (int k = 0; k < kAtOnce; ++k)
        energies[k] = Exp(frames(std::min(first + k, frames.rows() - 1), c) - mean);
      for (int k = 0; k < kAtOnce && first + k < frames.rows(); ++k) {
        const float flutter = Exp(most_flutter * (flutters.Next() + flutters.Next()));
        frames(first + k, c) =
            mean + Logarithm(energies[k] + (room.reverb * tail + room.noise) * flutter);
        tail = room.decay * tail + (1 - room.decay) * energies[k];
      }
    }
  }
};

}  // namespace doppio
