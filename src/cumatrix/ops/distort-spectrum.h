#pragma once

#include <cmath>
#include <numbers>

#include "cumatrix/ops/spec-augment.h"

namespace doppio {

/// The most of each. An utterance's own amounts are drawn evenly, in both directions.
struct Distortions {
  float warp = 0;        // in columns, at the top of the spectrum
  float channel_db = 0;  // of the gain; the ripples above that are lower

  bool any() const { return warp > 0 || channel_db > 0; }
};

/// Gives each utterance of log mel energies another speaker's vocal tract (Jaitly and Hinton,
/// 2013), and another microphone: a smooth curve over the columns is added to all its frames.
struct DistortSpectrum {
  static constexpr int kRipples = 8;
  static constexpr int kParts = 8;  // of a column, which share its work

  std::span<const UtteranceRows> utterances;
  Distortions distortions;
  MatrixView y;

  std::string_view name() const { return "DistortSpectrum"; }
  void Check() const {}
  OpCost Cost() const { return {.flops = 4 * y.size(), .bytes = 2 * y.bytes()}; }
  /// A row for each utterance.
  ConstMatrixView shape() const {
    return {nullptr, static_cast<int>(utterances.size()), 2 * kParts * y.cols(), 0};
  }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int u) const {
    const UtteranceRows utterance = utterances[u];
    const float warp = distortions.warp * Amount(utterance, kRipples);
    if (warp != 0)
      team.ForEach(utterance.rows, [&](int t) { Warp(utterance.first_row + t, warp); });
    if (distortions.channel_db == 0) return;
    team.ForEach(kParts * y.cols(), [&](int i) {
      const int c = i % y.cols();
      const float gain = Channel(utterance, c);
      for (int t = i / y.cols(); t < utterance.rows; t += kParts)
        y(utterance.first_row + t, c) += gain;
    });
  }

  /// The k-th of an utterance's numbers from -1 to 1, which are apart from those of its masks.
  DOPPIO_HOST_DEVICE static float Amount(const UtteranceRows& utterance, int k) {
    constexpr int kSteps = 1 << 16;
    SpecAugment::Draws draws{~utterance.key};
    for (int i = 0; i < k; ++i) draws.Below(1);
    return static_cast<float>(draws.Below(2 * kSteps + 1) - kSteps) / kSteps;
  }

  /// The ripples fall off as they do between the readers of LibriSpeech.
  DOPPIO_HOST_DEVICE float Channel(const UtteranceRows& utterance, int c) const {
    const float angle = std::numbers::pi_v<float> * (c + 0.5F) / y.cols();
    float sum = 0;
    for (int k = 0; k < kRipples; ++k)
      sum += Amount(utterance, k) * cosf(k * angle) / (1 + 0.5F * k);
    return sum * distortions.channel_db * std::numbers::ln10_v<float> / 10;
  }

  /// A change of all frequencies by one ratio moves the low mel bins less than the others. Columns
  /// are taken in the order in which none is read after it is written.
  DOPPIO_HOST_DEVICE void Warp(int r, float warp) const {
    const int last = y.cols() - 1;
    for (int i = 0; i <= last; ++i) {
      const int c = warp > 0 ? i : last - i;
      const float below_top = 1 - (c + 0.5F) / y.cols();
      const float shift = fabsf(warp) * (1 - below_top * below_top);
      const int whole = static_cast<int>(shift);
      const auto away = [&](int n) { return y(r, std::clamp(warp > 0 ? c + n : c - n, 0, last)); };
      y(r, c) = away(whole) + (shift - whole) * (away(whole + 1) - away(whole));
    }
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
