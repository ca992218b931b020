// Reads features on a thread of its own, and hands them over in groups.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/producer.h"
#include "io/table-reader.h"
#include "nnet/input/feature-transform.h"
#include "profile/timeline.h"

namespace doppio {

/// A group is full once it reaches either number.
struct GroupLimits {
  int64_t utterances;
  int64_t frames;
};

/// The thread stays at most one group ahead, so memory does not depend on the size of the table.
class FeatureQueue {
 public:
  using Group = std::vector<TableEntry<Matrix>>;

  /// Every utterance with frames must pass `check`, which must outlive this, as must the
  /// timeline if there is one.
  FeatureQueue(std::string_view rspecifier, const FeatureCheck& check, GroupLimits limits,
               Timeline* timeline);

  /// What to call the table, and an utterance of it, in a message.
  const std::string& name() const { return reader_.name(); }
  std::string Place(std::string_view key) const;

  /// The next utterances in order, or none at the end. From a file that is a full group, so that
  /// the groups depend on the lengths alone. From a pipe it is whatever has come, since the rest
  /// may take long. An error ends the table, after the utterances before it.
  Group Take();
  /// Makes Take() give no more, even while it waits. Any thread may call this.
  void Stop();
  /// Throws the error that ended the table, if one did.
  void Close();

 private:
  void Read();
  std::optional<TableEntry<Matrix>> ReadOne();
  bool IsFullLocked() const;

  SequentialReader<Matrix> reader_;
  const FeatureCheck& check_;
  GroupLimits limits_;
  Timeline* timeline_;
  bool is_pipe_;

  Group group_;
  int64_t frames_ = 0;  // in group_
  Producer producer_;
};

}  // namespace doppio
