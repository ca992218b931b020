// Works out what each op of a step took, and which ops the step waited for, from when their kernels
// ran on several streams.
#pragma once

#include <vector>

#include "profile/occupancy-model.h"
#include "profile/stamped-op.h"

namespace doppio {

struct OpTimes {
  /// A kernel may be queued, or even start, before it can work. That is not its own time.
  Interval own;
  double critical_seconds = 0;  // the part of `own` that is on the critical path
};

struct StepTimes {
  std::vector<OpTimes> ops;    // in the order of Run()
  double busy_seconds = 0;     // in which any op ran
  double overlap_seconds = 0;  // by which the ops' times add up to more than that
};

/// Give it a step's ops, and the waits between its streams, in program order. Stream 0 has priority
/// on the card.
class StreamModel {
 public:
  StreamModel(int streams, int multiprocessors)
      : multiprocessors_(multiprocessors), last_(streams, kNone), ops_of_stream_(streams) {}

  void Run(int stream, const StampedOp& op);
  void Order(int signaller, int waiter);

  /// The critical path leads back from the op that ended last. From each op it goes to the one that
  /// held it up: the last to end of those that it follows, or one that was in its way on the card.
  StepTimes Times() const;

 private:
  static constexpr int kNone = -1;

  void MarkCriticalPath(std::vector<OpTimes>& times) const;
  int HeldUpBy(int op, const std::vector<OpTimes>& times, double step_begin) const;

  int multiprocessors_;
  std::vector<QueuedOp> ops_;
  std::vector<int> follows_;  // for each op: of those that it has to follow, the last to end
  std::vector<int> last_;     // the same for each stream's next op
  std::vector<std::vector<int>> ops_of_stream_;
};

}  // namespace doppio
