#include "hmm/word-errors.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <string_view>

#include "base/error.h"
#include "matrix/matrix.h"

namespace doppio {
namespace {

// An utterance takes a byte for each pair of its two sides' words.
constexpr int64_t kMostPairs = 2'000'000'000;

/// In characters, for UTF-8.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::vector<Edit> FindEdits(std::span<const std::string> reference,
                            std::span<const std::string> hypothesis) {
  Require(std::ssize(reference) * std::ssize(hypothesis) <= kMostPairs,
          "{} and {} words are too many to compare at once; cut the recording into segments",
          reference.size(), hypothesis.size());
  const int rows = static_cast<int>(reference.size());
  const int cols = static_cast<int>(hypothesis.size());
  BasicMatrix<Edit> last_edit(rows + 1, cols + 1);
  std::ranges::fill(last_edit.Row(0), Edit::kInsertion);
  std::vector<int> distance(cols + 1);  // of the reference's first r words from each beginning
  std::iota(distance.begin(), distance.end(), 0);
  for (int r = 1; r <= rows; ++r) {
    int diagonal = std::exchange(distance[0], r);
    last_edit(r, 0) = Edit::kDeletion;
    for (int c = 1; c <= cols; ++c) {
      const bool is_same = reference[r - 1] == hypothesis[c - 1];
      // Among equals the first wins. This order gives the counts of Kaldi's compute-wer.
      const std::array<std::pair<int, Edit>, 3> ways = {{
          {distance[c - 1] + 1, Edit::kInsertion},
          {distance[c] + 1, Edit::kDeletion},
          {diagonal + (is_same ? 0 : 1), is_same ? Edit::kCorrect : Edit::kSubstitution},
      }};
      const auto [cost, edit] = *std::ranges::min_element(ways, {}, &std::pair<int, Edit>::first);
      diagonal = std::exchange(distance[c], cost);
      last_edit(r, c) = edit;
    }
  }

  std::vector<Edit> edits;
  for (int r = rows, c = cols; r > 0 || c > 0;) {
    const Edit edit = edits.emplace_back(last_edit(r, c));
    if (edit != Edit::kInsertion) --r;
    if (edit != Edit::kDeletion) --c;
  }
  std::ranges::reverse(edits);
  return edits;
}

void WordErrors::Add(std::span<const Edit> edits) {
  words += std::ssize(edits) - std::ranges::count(edits, Edit::kInsertion);
  insertions += std::ranges::count(edits, Edit::kInsertion);
  deletions += std::ranges::count(edits, Edit::kDeletion);
  substitutions += std::ranges::count(edits, Edit::kSubstitution);
}

std::pair<double, double> ConfidenceInterval(std::span<const WordErrors> utterances) {
  constexpr int kDraws = 4000;
  constexpr int kTail = kDraws / 40;
  std::mt19937_64 engine;
  std::vector<double> rates(kDraws);
  for (double& rate : rates) {
    int64_t errors = 0;
    int64_t words = 0;
    for (size_t i = 0; i < utterances.size(); ++i) {
      const WordErrors& drawn = utterances[engine() % utterances.size()];
      errors += drawn.errors();
      words += drawn.words;
    }
    rate = static_cast<double>(errors) / std::max<int64_t>(words, 1);
  }
  std::ranges::sort(rates);
  return {rates[kTail], rates[kDraws - 1 - kTail]};
}

std::string FormatEdits(const std::string& key, std::span<const std::string> reference,
                        std::span<const std::string> hypothesis, std::span<const Edit> edits) {
  constexpr std::array<std::string_view, 4> kLetters = {"", "S", "I", "D"};
  constexpr std::string_view kGap = "*";
  std::array<std::string, 3> lines = {key + " ref", key + " hyp", key + " err"};
  auto said = reference.begin();
  auto heard = hypothesis.begin();
  for (const Edit edit : edits) {
    const std::array<std::string_view, 3> cells = {edit == Edit::kInsertion ? kGap : *said++,
                                                   edit == Edit::kDeletion ? kGap : *heard++,
                                                   kLetters[static_cast<int>(edit)]};
    const size_t width = std::max({Width(cells[0]), Width(cells[1]), Width(cells[2])});
    for (size_t i = 0; i < lines.size(); ++i)
      lines[i].append(" ").append(cells[i]).append(width - Width(cells[i]), ' ');
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return text;
}

}  // namespace doppio
