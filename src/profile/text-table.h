// Columns of text for a terminal or a log.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace doppio {

inline constexpr int kTextWidth = 100;

/// The first column is set to the left and the others to the right.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> heading) { Add(std::move(heading)); }

  /// A row may have fewer cells than the heading.
  void Add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }

  /// Keeps to kTextWidth: a long first cell takes what room its row's other cells leave, and is
  /// cut only if that is not enough.
  std::string Format() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

/// `text` as lines of at most kTextWidth, broken at spaces.
std::string Wrapped(std::string_view text);

}  // namespace doppio
