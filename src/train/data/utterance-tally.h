// What became of each utterance, so that none is lost without a word.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/state-exchange.h"

namespace doppio {

class UtteranceTally {
 public:
  enum class Outcome {
    kWhole,
    kTrimmed,
    kWithoutTargets,
    kWithoutWeights,
    kOtherLength,
    kEmpty,
    kTooLong,
  };

  /// As in "skipped without targets".
  static std::string_view Describe(Outcome outcome);

  /// Warns about the first few that are skipped for each reason, and all with --verbose=1.
  void Count(Outcome outcome, const std::string& key, const std::string& detail = "");

  /// Adds those of another rank.
  void Add(const UtteranceTally& other);
  void Exchange(const StateExchange& state);

  /// Throws if nothing was used, or more than the share `max_skipped` was skipped. Unless
  /// `counts_every_skip`, that leaves out utterances that are empty or too long.
  void Check(float max_skipped, bool counts_every_skip) const;

  /// The closing line, which starts as Kaldi's does.
  std::string Summary() const;

 private:
  struct Group {
    int64_t count = 0;
    std::vector<std::string> first_keys;
  };

  int64_t CountOf(std::initializer_list<Outcome> outcomes) const;
  /// "3 without targets (a, b, c); ..." for all but the whole ones.
  std::string Details() const;

  std::array<Group, 7> groups_;
  int64_t total_ = 0;
};

}  // namespace doppio
