// OpenFst's text files of symbols, such as Kaldi's words.txt: a name and its number on each line.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

/// The numbers must run from 0 without gaps.
std::vector<std::string> ReadSymbols(std::string_view rxfilename);
std::string FormatSymbols(std::span<const std::string> names);

/// Its number, if there are no `names`. Throws if they lack it.
std::string NameOfWord(int word, std::span<const std::string> names);

}  // namespace doppio
