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
  int64_t errors() const { return insertions + deletions + substitutions; }
};

/// Where 95% of the error rates lie if the utterances are drawn again, with replacement. The draws
/// are the same on every machine.
std::pair<double, double> ConfidenceInterval(std::span<const WordErrors> utterances);

/// Three lines that start with `key`: the reference, the hypothesis under it, and a letter under
/// each error.
std::string FormatEdits(const std::string& key, std::span<const std::string> reference,
                        std::span<const std::string> hypothesis, std::span<const Edit> edits);

}  // namespace doppio
