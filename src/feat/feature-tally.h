// The checks and the closing summary that all feature programs share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "io/specifier.h"
#include "matrix/matrix.h"

namespace doppio {

/// Counts the utterances of one table as they pass.
class FeatureTally {
 public:
  /// Throws if a value is not finite or the width differs from that of earlier utterances.
  void Add(const std::string& key, ConstMatrixView features);

  int64_t utterances() const { return utterances_; }

  /// Throws if no utterance has been added.
  void RequireAny(std::string_view table) const;

  /// As in "3 utterances, 812 frames; 1 without frames (first: a7)".
  std::string Summary() const;

 private:
  int64_t utterances_ = 0;
  int64_t frames_ = 0;
  int64_t empty_ = 0;
  std::string first_empty_key_;
  int dim_ = 0;
  std::string first_key_;  // of the utterance that set dim_
};

/// Calls `visit` with the checked features of each utterance, which may have no frames. An error
/// gets the table and the key put in front. A table without utterances is an error too.
FeatureTally ForEachUtterance(std::string_view rspecifier,
                              const std::function<void(const std::string&, Matrix&)>& visit);

}  // namespace doppio
