// Public header.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "cumatrix/ops/op.h"

namespace doppio {

/// Each mask's width is drawn evenly, from 0 up to its limit. One in time takes at most a fifth of
/// its utterance.
struct Masks {
  int freq_masks = 0;    // in an utterance
  int freq_width = 8;    // in columns
  float time_masks = 0;  // in 100 frames, on average
  int time_width = 10;   // in frames

  bool operator==(const Masks&) const = default;
};

/// Some rows of a matrix of many utterances.
struct UtteranceRows {
  int first_row;
  int rows;
  uint64_t key;  // its masks follow from this alone
};

/// Hides bands of columns and stretches of rows of each utterance (Park et al., 2019). They get
/// their columns' means over the utterance, so the features need not be normalised.
struct SpecAugment {
  std::span<const UtteranceRows> utterances;
  Masks masks;
  MatrixView y;

  std::string_view name() const { return "SpecAugment"; }
  void Check() const {
    Require(masks.freq_masks >= 0 && masks.freq_width >= 0 && masks.time_masks >= 0 &&
                masks.time_width >= 0,
            "the masks' counts and widths can't be negative");
  }
  OpCost Cost() const { return {.flops = y.size(), .bytes = y.bytes()}; }
  /// A row for each utterance.
  ConstMatrixView shape() const {
    return {nullptr, static_cast<int>(utterances.size()), y.cols(), 0};
  }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int u) const {
    const UtteranceRows utterance = utterances[u];
    const int rows = utterance.rows;
    team.ForEach(y.cols(), [&](int c) {
      float sum = 0;
      for (int t = 0; t < rows; ++t) sum += y(utterance.first_row + t, c);
      const auto hide = [&](Stretch frames) {
        for (int t = frames.first; t < frames.end; ++t) y(utterance.first_row + t, c) = sum / rows;
      };
      Draws draws{utterance.key};
      for (int i = 0; i < masks.freq_masks; ++i) {
        const Stretch band = draws.Within(y.cols(), masks.freq_width);
        if (c >= band.first && c < band.end) hide({0, rows});
      }
      // Rounding at random keeps the rate for short utterances too, of which no mask takes much.
      const int count = (static_cast<int>(masks.time_masks * rows) + draws.Below(100)) / 100;
      for (int i = 0; i < count; ++i)
        hide(draws.Within(rows, std::min(masks.time_width, rows / 5)));
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;

  struct Stretch {
    int first;
    int end;
  };

  /// A linear congruential generator with Knuth's constants. Its upper bits are good enough.
  struct Draws {
    uint64_t state;

    DOPPIO_HOST_DEVICE int Below(int end) {
      state = state * 6364136223846793005 + 1442695040888963407;
      return static_cast<int>((state >> 32) * end >> 32);
    }
    DOPPIO_HOST_DEVICE Stretch Within(int size, int widest) {
      const int width = Below(std::min(widest, size) + 1);
      const int first = Below(size - width + 1);
      return {first, first + width};
    }
  };
};

}  // namespace doppio
