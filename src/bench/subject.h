// What nnet-bench times: a model's step or one op, on random data that is already on the device.
#pragma once

#include <functional>
#include <string>

#include "cumatrix/device.h"

namespace doppio {

/// The size of one step. A 0 is a size that the subject does not have.
struct StepSize {
  int hidden;
  int batch;  // frames, or streams of a recurrent model
  int steps;

  int frames() const { return batch * (steps > 0 ? steps : 1); }
  bool operator==(const StepSize&) const = default;
};

class Subject {
 public:
  /// `source` is `op:NAME`, a model's rxfilename, or a description in which H stands for the hidden
  /// size. Without `trains`, a model runs forwards alone.
  Subject(std::string source, bool trains, bool fuses);

  bool is_op() const { return source_.starts_with("op:"); }
  bool has_hidden_size() const;
  bool needs_sequences() const { return needs_sequences_; }

  /// Returns a function that runs the ops of one step, and owns their memory.
  std::function<void()> Prepare(Device& device, const StepSize& size) const;

 private:
  std::string source_;
  bool trains_;
  bool fuses_;
  bool needs_sequences_ = false;
};

}  // namespace doppio
