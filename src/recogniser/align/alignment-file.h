// Alignments as Praat's TextGrid, CTM and JSON. docs/reference/recogniser.md describes them.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "recogniser/align/alignment.h"

namespace doppio {

enum class AlignmentFormat { kTextGrid, kCtm, kJson };
inline constexpr std::array<std::string_view, 3> kAlignmentExtensions = {"TextGrid", "ctm", "json"};

std::string FormatTextGrid(const Alignment& alignment);
/// A line for each word, or for each phone, with the word's score.
std::string FormatCtm(const Alignment& alignment, std::string_view key, bool of_phones);
std::string FormatJson(const Alignment& alignment, std::string_view file);

}  // namespace doppio
