// Runs an LF-MMI criterion on a few streams.
#pragma once

#include <vector>

#include "criterion/lfmmi.h"

namespace doppio {

/// The outputs `y` are those of an utterance from `first` on.
struct LfMmiStream {
  Matrix y;
  PackedTargets targets;
  int first = 0;
};

struct LfMmiResult {
  double loss = 0;
  Matrix diff;
  Matrix numerator_posteriors;
};

inline std::vector<LfMmiResult> RunLfMmi(Device& device, Criterion& criterion,
                                         const std::vector<LfMmiStream>& streams,
                                         float weight = 1) {
  const int count = static_cast<int>(streams.size());
  const int cols = streams[0].y.cols();
  int steps = 0;
  for (const LfMmiStream& stream : streams) steps = std::max(steps, stream.y.rows() + 1);
  const int rows = count * steps;
  Matrix y(rows, cols, Vector(size_t(rows) * cols, NAN));  // padding must not be read
  std::vector<FrameTarget> frames(rows);
  std::vector<PosteriorEntry> entries;
  std::vector<StreamPiece> pieces;
  int most_entries = 0;
  for (int s = 0; s < count; ++s) {
    const auto& [own, targets, first] = streams[s];
    pieces.push_back({.length = own.rows()});
    for (int t = 0; t < own.rows(); ++t) {
      std::ranges::copy(own.Row(t), y.Row(t * count + s).begin());
      const EntryRange range = targets.ranges.at(first + t);
      frames[t * count + s] = {static_cast<int>(entries.size()) + range.first, range.count, weight};
      most_entries = std::max(most_entries, range.count);
    }
    std::ranges::copy(targets.entries.entries(), std::back_inserter(entries));
  }

  const CuMatrix input(device, y);
  CuMatrix diff(device, y);
  const CuArray<FrameTarget> device_frames(device, frames);
  const CuArray<PosteriorEntry> device_entries(device, entries);
  const CuArray<StreamPiece> device_pieces(device, pieces);
  CuArray<LossSums> sums(device, rows);
  criterion.Reserve(device, {rows, count, most_entries});
  criterion.Evaluate({.device = device,
                      .input = input,
                      .targets = {device_frames, device_entries},
                      .sequences = {device_pieces},
                      .diff = diff.view(),
                      .sums = sums,
                      .is_training = true,
                      .scale = 1});

  const BatchTargets derived = criterion.FrameTargets(rows);
  entries.resize(derived.entries.size());
  device.Run(CopyD2H{.from = derived.frames, .to = std::span(frames)});
  device.Run(CopyD2H{.from = derived.entries, .to = std::span(entries)});
  const std::vector<LossSums> totals = ToHost(device, sums);
  const Matrix all = ToHost(device, diff);
  std::vector<LfMmiResult> results(count);
  for (int s = 0; s < count; ++s) {
    LfMmiResult& result = results[s] = {0, Matrix(steps, cols), Matrix(steps, cols)};
    for (int t = 0, r = s; t < steps; ++t, r += count) {
      result.loss += totals[r].loss;
      std::ranges::copy(all.Row(r), result.diff.Row(t).begin());
      for (const auto [pdf, posterior] : BatchTargets{frames, entries}.Entries(r))
        result.numerator_posteriors(t, pdf) = posterior;
    }
  }
  return results;
}

}  // namespace doppio
