// Works out what each op of a step took, from when its kernels ran on several streams.
#pragma once

#include <limits>
#include <vector>

namespace doppio {

/// In seconds, on a device's clock.
struct Interval {
  double begin = 0;
  double end = 0;

  double seconds() const { return end - begin; }
};

/// Give it a step's ops, and the waits between its streams, in program order.
class StreamModel {
 public:
  explicit StreamModel(int streams) : ready_(streams, std::numeric_limits<double>::lowest()) {}

  /// Returns the part of `ran` that is the op's own. A kernel may start before the ops that it
  /// follows have ended, but until then it only waits.
  Interval Run(int stream, Interval ran);
  void Order(int signaller, int waiter);

  /// The time in which any op ran.
  double busy_seconds() const;
  /// By how much the ops' times add up to more than that.
  double overlap_seconds() const { return total_seconds_ - busy_seconds(); }

 private:
  std::vector<double> ready_;  // for each stream: when all that its next op follows had ended
  std::vector<Interval> ops_;
  double total_seconds_ = 0;
};

}  // namespace doppio
