#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "nnet/option.h"

namespace doppio {

/// The words of one line of a prototype, read from left to right.
class PrototypeLine {
 public:
  explicit PrototypeLine(std::string_view line);

  bool AtEnd() const { return next_ == words_.size(); }
  std::string_view Take();
  /// Takes the next word if it is this one.
  bool Accept(std::string_view word);
  /// Takes `token` and the integer after it.
  int TakeInt(std::string_view token);

  /// Reads the rest of the line, which may hold options of either list.
  void ReadOptions(std::span<const Option> options, std::initializer_list<Option> more = {});

  /// Reads `<ReadVector> [ 1 2 ]`, or `<BuildVector> a a:b a:step:b </BuildVector>`, of at most
  /// `most` integers.
  std::vector<int> ReadIntVector(int most);

 private:
  std::vector<std::string_view> words_;
  size_t next_ = 0;
};

}  // namespace doppio
