#include "profile/text-table.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace doppio {
namespace {

/// Where each column ends, with as much space between two as there is room for.
std::vector<int> ColumnEnds(std::vector<int> widths) {
  const int gaps = static_cast<int>(widths.size()) - 1;
  const int cells = std::accumulate(widths.begin(), widths.end(), 0);
  const int gap = cells + 2 * gaps <= kTextWidth ? 2 : 1;
  constexpr int kLeastFirstWidth = 12;
  const int excess = std::max(cells + gap * gaps - kTextWidth, 0);
  widths[0] = std::max(widths[0] - excess, std::min(widths[0], kLeastFirstWidth));
  for (int i = 1; i <= gaps; ++i) widths[i] += widths[i - 1] + gap;
  return widths;
}

std::string Line(std::string line, const std::vector<std::string>& cells,
                 const std::vector<int>& ends) {
  for (size_t i = 1; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    const int spaces = ends[i] - static_cast<int>(line.size() + cells[i].size());
    line.append(std::max(spaces, 1), ' ').append(cells[i]);
  }
  return line;
}

}  // namespace

std::string TextTable::Format() const {
  std::vector<int> widths(rows_.front().size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max<int>(widths[i], row[i].size());
  }
  const std::vector<int> ends = ColumnEnds(widths);
  std::string text;
  for (const auto& row : rows_) {
    std::string line = Line(row[0], row, ends);
    if (std::ssize(line) > std::max(ends.back(), kTextWidth)) {
      line = Line(row[0].substr(0, ends[0] - 3) + "...", row, ends);
    }
    text += line + "\n";
  }
  return text;
}

std::string Wrapped(std::string_view text) {
  std::string lines;
  size_t column = 0;
  for (const std::string_view word : Split(text)) {
    if (column > 0) {
      const bool fits = column + 1 + word.size() <= kTextWidth;
      lines += fits ? ' ' : '\n';
      column = fits ? column + 1 : 0;
    }
    lines += word;
    column += word.size();
  }
  return lines + "\n";
}

}  // namespace doppio
