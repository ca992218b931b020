// How far recognised words are from the reference.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace doppio {

enum class Edit : uint8_t { kCorrect, kSubstitution, kInsertion, kDeletion };

/// The fewest edits that turn `reference` into `hypothesis`, in order.
std::vector<Edit> FindEdits(std::span<const std::string> reference,
                            std::span<const std::string> hypothesis);

struct WordErrors {
  int64_t words = 0;  // of the reference
  int64_t insertions = 0;
  int64_t deletions = 0;
  int64_t substitutions = 0;

  void Add(std::span<const Edit> edits);
  WordErrors& operator+=(const WordErrors& other);
  int64_t errors() const { return insertions + deletions + substitutions; }
  /// Infinite if there are insertions and no words.
  double rate() const { return errors() == 0 ? 0 : static_cast<double>(errors()) / words; }
};

/// The 95% interval of a bootstrap over the utterances, whose samples are the same on every
/// machine. The utterances must have some words.
std::pair<double, double> ConfidenceInterval(std::span<const WordErrors> utterances);

/// Three lines that start with `key`: the reference, the hypothesis under it, and a letter under
/// each error.
std::string FormatEdits(const std::string& key, std::span<const std::string> reference,
                        std::span<const std::string> hypothesis, std::span<const Edit> edits);

}  // namespace doppio
