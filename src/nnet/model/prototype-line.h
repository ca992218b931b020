#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "nnet/model/option.h"

namespace doppio {

/// The value of an option such as `<Offsets> -1,0,1`.
template <typename Number>
std::vector<Number> ParseList(std::string_view text) {
  std::vector<Number> numbers;
  for (const std::string_view item : Split(text, ",")) numbers.push_back(ParseNumber<Number>(item));
  return numbers;
}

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

  /// Takes the words before `end`, and that too.
  std::vector<std::string_view> TakeUntil(std::string_view end);

  /// Reads the rest of the line, which may hold options of either list. Before each, `read_other`
  /// may take an option of another form, and then returns true.
  void ReadOptions(std::span<const Option> options, std::initializer_list<Option> more = {},
                   const std::function<bool()>& read_other = {});

  /// Reads `<ReadVector> [ 1 2 ]`, or `<BuildVector> a a:b a:step:b </BuildVector>`, of at most
  /// `most` integers.
  std::vector<int> ReadIntVector(int most);

 private:
  std::vector<std::string_view> words_;
  size_t next_ = 0;
};

}  // namespace doppio
