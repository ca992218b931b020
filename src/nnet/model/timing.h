// Which frames of each signal a network must compute. Training, inference and export all follow it.
//
// It works down from the outputs, as Kaldi's nnet3 does. So a layer whose readers all have offsets
// of three frames runs on every third frame, and each layer computes just the context of those
// above.
#pragma once

#include <optional>
#include <vector>

#include "nnet/component.h"
#include "nnet/model/wiring.h"

namespace doppio {

inline constexpr int kMostContext = 10000;  // frames on each side

/// Every `stride`-th frame, from `first` after that of the first output to `last` after that of the
/// last output. So it serves for any number of outputs.
struct FrameSpan {
  int first = 0;
  int last = 0;
  int stride = 1;

  FrameSpan Shifted(int frames) const { return {first + frames, last + frames, stride}; }
  /// The smallest span that holds both.
  FrameSpan With(const FrameSpan& other) const;
  /// The step of `whole` at which this starts.
  int FirstStepIn(const FrameSpan& whole) const { return (first - whole.first) / whole.stride; }
  bool operator==(const FrameSpan&) const = default;
};

/// Whether the network has time offsets or subsampling of its own.
bool HasTimeStructure(ComponentList components, const Wiring& wiring);

/// Throws unless the rates agree wherever signals meet, and each output is the same whether or not
/// the others are computed with it.
void CheckTiming(ComponentList components, const Wiring& wiring);

class Timing {
 public:
  /// One input of a node at one of its offsets.
  struct Tap {
    int signal;
    FrameSpan span;
  };

  /// There is an output for one in `subsampling` frames; 0 stands for the network's own rate. A
  /// network without time structure sees only those frames. One with it sees all that they need.
  /// `wanted` are the signals to compute; by default, the outputs.
  Timing(ComponentList components, const Wiring& wiring, int subsampling = 0,
         std::vector<int> wanted = {});

  int subsampling() const { return output_.stride; }
  FrameSpan output() const { return output_; }
  /// Of all inputs.
  FrameSpan input() const { return input_; }
  /// Nothing if no wanted signal needs it.
  std::optional<FrameSpan> SpanOf(int signal) const { return spans_[signal]; }
  /// For each edge, each of the component's offsets. It is empty if the node is not needed.
  const std::vector<Tap>& TapsOf(int node) const { return taps_[node]; }

  /// For n outputs a span has n x stretch + extra steps.
  int StretchOf(const FrameSpan& span) const { return subsampling() / span.stride; }
  int ExtraOf(const FrameSpan& span) const {
    return (span.last - span.first) / span.stride + 1 - StretchOf(span);
  }

  /// Whether each recurrent layer's frames end where those of the next chunk begin. That is not so
  /// below a layer with time offsets.
  bool can_carry_state() const { return can_carry_state_; }

 private:
  void Need(int signal, const FrameSpan& span);

  FrameSpan output_;
  FrameSpan input_;
  std::vector<std::optional<FrameSpan>> spans_;
  std::vector<std::vector<Tap>> taps_;
  bool can_carry_state_ = true;
};

}  // namespace doppio
