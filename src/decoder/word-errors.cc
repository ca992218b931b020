#include "decoder/word-errors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <string_view>

#include "base/error.h"
#include "hmm/symbol-table.h"
#include "matrix/matrix.h"

namespace doppio {
namespace {

// The time grows with the pairs of the two sides' words: this many take about a minute.
constexpr int64_t kMostPairs = 40'000'000'000;

/// In characters, for UTF-8.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::vector<int> NumbersOf(std::span<const std::string> words, SymbolTable& table) {
  std::vector<int> numbers;
  for (const std::string& word : words) numbers.push_back(table.Add(word));
  return numbers;
}

/// A row holds the edit distance from some of the reference to each beginning of the hypothesis.
/// This gives the row that takes in one more `word`.
void NextRow(std::span<const int> above, int word, std::span<const int> hypothesis,
             std::span<int> row) {
  row[0] = above[0] + 1;
  for (size_t c = 1; c < row.size(); ++c)
    row[c] = std::min(above[c] + 1, above[c - 1] + (word == hypothesis[c - 1] ? 0 : 1));
  for (size_t c = 1; c < row.size(); ++c) row[c] = std::min(row[c], row[c - 1] + 1);
}

/// From the standard error of a ratio, by the delta method.
std::pair<double, double> NormalInterval(std::span<const WordErrors> utterances) {
  WordErrors total;
  for (const WordErrors& utterance : utterances) total += utterance;
  double squares = 0;
  for (const WordErrors& utterance : utterances)
    squares += std::pow(utterance.errors() - total.rate() * utterance.words, 2);
  const double margin = 1.96 * std::sqrt(squares) / total.words;
  return {std::max(total.rate() - margin, 0.0), total.rate() + margin};
}

}  // namespace

// Only one row in `block` is kept. The way back computes the others again, a block at a time.
std::vector<Edit> FindEdits(std::span<const std::string> reference,
                            std::span<const std::string> hypothesis) {
  Require(std::ssize(reference) * std::ssize(hypothesis) <= kMostPairs,
          "{} and {} words are too many to compare at once; cut the recording into segments",
          reference.size(), hypothesis.size());
  SymbolTable table;
  const std::vector<int> said = NumbersOf(reference, table);
  const std::vector<int> heard = NumbersOf(hypothesis, table);
  const int rows = static_cast<int>(said.size());
  const int cols = static_cast<int>(heard.size());
  const int block = std::max(static_cast<int>(std::sqrt(rows)), std::min(rows + 1, 64));
  BasicMatrix<int> kept(rows / block + 1, cols + 1);
  BasicMatrix<int> distance(block + 1, cols + 1);
  const auto fill_block = [&](int index) {
    std::ranges::copy(kept.Row(index), distance.Row(0).begin());
    for (int i = 0; i < std::min(block, rows - index * block); ++i)
      NextRow(distance.Row(i), said[index * block + i], heard, distance.Row(i + 1));
  };
  std::iota(kept.Row(0).begin(), kept.Row(0).end(), 0);
  for (int index = 1; index < kept.rows(); ++index) {
    fill_block(index - 1);
    std::ranges::copy(distance.Row(block), kept.Row(index).begin());
  }

  std::vector<Edit> edits;
  int c = cols;
  for (int index = kept.rows() - 1; index >= 0; --index) {
    fill_block(index);
    for (int i = std::min(block, rows - index * block); i > 0;) {
      // Among equals the first wins. This order gives the counts of Kaldi's compute-wer.
      const Edit edit = c > 0 && distance(i, c) == distance(i, c - 1) + 1 ? Edit::kInsertion
                        : distance(i, c) == distance(i - 1, c) + 1        ? Edit::kDeletion
                        : said[index * block + i - 1] == heard[c - 1]     ? Edit::kCorrect
                                                                          : Edit::kSubstitution;
      edits.push_back(edit);
      if (edit != Edit::kInsertion) --i;
      if (edit != Edit::kDeletion) --c;
    }
  }
  edits.insert(edits.end(), c, Edit::kInsertion);
  std::ranges::reverse(edits);
  return edits;
}

void WordErrors::Add(std::span<const Edit> edits) {
  words += std::ssize(edits) - std::ranges::count(edits, Edit::kInsertion);
  insertions += std::ranges::count(edits, Edit::kInsertion);
  deletions += std::ranges::count(edits, Edit::kDeletion);
  substitutions += std::ranges::count(edits, Edit::kSubstitution);
}

WordErrors& WordErrors::operator+=(const WordErrors& other) {
  words += other.words;
  insertions += other.insertions;
  deletions += other.deletions;
  substitutions += other.substitutions;
  return *this;
}

std::pair<double, double> ConfidenceInterval(std::span<const WordErrors> utterances) {
  constexpr size_t kMostForBootstrap = 5000;  // with more, the two agree to the digits shown
  if (utterances.size() > kMostForBootstrap) return NormalInterval(utterances);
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
