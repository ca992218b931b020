// What must stay the same for a checkpoint to belong to a run, apart from the data.
#pragma once

#include <string>
#include <vector>

#include "base/command-line.h"
#include "cumatrix/device.h"
#include "io/state-exchange.h"
#include "nnet/nnet.h"

namespace doppio {

/// The option that says how long a run goes on.
struct IterationLimit {
  std::string_view option;
  int value;
  int usual;
  bool may_rise;  // because no earlier iteration depends on it
};

/// The functions that take a StateExchange take that of the whole checkpoint.
class RunIdentity {
 public:
  RunIdentity() = default;
  /// The models must be as they were read.
  RunIdentity(const CommandLine& command_line, const IterationLimit& limit, const Nnet& nnet,
              const Nnet& transform, const Device& device, bool fuses, int ranks);

  static std::optional<std::string> SavedOption(const StateExchange& saved, std::string_view name);
  /// Whether this run goes on for longer than the saved one was to.
  bool Outlasts(const StateExchange& saved) const;
  /// Whether it has the same device, precision and fusion.
  bool RoundsAlike(const StateExchange& saved) const;

  /// The checksums, and the options that are not as usual.
  std::string Describe() const;

  /// Restoring changes nothing. It throws with all that differs, and warns of what only changes the
  /// rounding.
  void Exchange(const StateExchange& whole) const;

 private:
  std::vector<OptionValue> options_;
  IterationLimit limit_{};
  uint64_t model_ = 0;  // checksums
  uint64_t transform_ = 0;
  int ranks_ = 0;
  std::string arithmetic_;
};

}  // namespace doppio
