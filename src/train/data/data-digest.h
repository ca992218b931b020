// Recognises data by what they hold, whatever file or pipe they come from.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/state-exchange.h"
#include "matrix/posterior.h"

namespace doppio {

/// Checksums of the usable utterances so far, in their order.
struct DataDigest {
  int64_t utterances = 0;
  uint64_t keys = 0;
  uint64_t features = 0;
  uint64_t targets = 0;
  uint64_t weights = 0;

  void AddKey(std::string_view key);
  void AddValues(const Matrix& its_features, const Posterior& its_targets,
                 ConstVectorView its_weights);

  /// Throws, and says what differs from a checkpoint's data.
  void RequireSameAs(const DataDigest& saved) const;
  void Exchange(const StateExchange& state);
};

}  // namespace doppio
