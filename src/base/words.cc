#include "base/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

constexpr int kZeroWidthSpace = 0x200B;  // Thai and Khmer put it between words
constexpr int kNonJoiner = 0x200C;       // these two are part of Persian and Indic spelling
constexpr int kJoiner = 0x200D;
constexpr int kNextLine = 0x85;

struct Character {
  int code;  // -1 for a byte that is not UTF-8
  std::string_view bytes;

  bool IsIn(utf8proc_category_t first, utf8proc_category_t last) const {
    return code >= 0 && utf8proc_category(code) >= first && utf8proc_category(code) <= last;
  }
  bool IsIn(utf8proc_category_t category) const { return IsIn(category, category); }

  bool is_space() const { return code == kZeroWidthSpace || IsIn(UTF8PROC_CATEGORY_ZS); }
  bool ends_line() const {
    return code == kNextLine || IsIn(UTF8PROC_CATEGORY_ZL, UTF8PROC_CATEGORY_ZP);
  }
  bool is_invisible() const {
    return IsIn(UTF8PROC_CATEGORY_CF) && code != kNonJoiner && code != kJoiner;
  }
};

const utf8proc_uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// `text` must not be empty.
Character FirstCharacter(std::string_view text) {
  utf8proc_int32_t code = -1;
  const utf8proc_ssize_t size = utf8proc_iterate(BytesOf(text), std::ssize(text), &code);
  return size > 0 ? Character{code, text.substr(0, size)} : Character{-1, text.substr(0, 1)};
}

std::vector<Character> Characters(std::string_view text) {
  std::vector<Character> characters;
  while (!text.empty())
    text.remove_prefix(characters.emplace_back(FirstCharacter(text)).bytes.size());
  return characters;
}

bool IsAscii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string Composed(std::string_view text, int more_options = 0) {
  const int options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | more_options;
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(BytesOf(text), std::ssize(text), &bytes,
                                             static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, decltype(&std::free)> owner(bytes, std::free);
  if (size < 0) Fail("{}: {}", Quoted(text), utf8proc_errmsg(size));
  return {reinterpret_cast<const char*>(bytes), static_cast<size_t>(size)};
}

}  // namespace

bool IsUtf8(std::string_view text) {
  return IsAscii(text) || std::ranges::count(Characters(text), -1, &Character::code) == 0;
}

std::string Normalised(std::string_view line) {
  Require(line.find('\0') == std::string_view::npos, "expected text but found a zero byte");
  if (IsAscii(line)) return std::string(line);
  std::string plain;
  bool has_ended = false;
  for (const Character& character : Characters(line)) {
    if (character.code < 0) Fail("{} is not text in UTF-8; {}", Quoted(line), kUtf8Advice);
    has_ended = has_ended || character.ends_line();
    if (character.is_space() || character.ends_line()) {
      plain += ' ';
    } else if (!character.is_invisible()) {
      if (has_ended)
        Fail("{} has Unicode's line separator inside; end lines with newlines", Quoted(line));
      plain += character.bytes;
    }
  }
  return Composed(plain);
}

std::vector<std::string> SplitWords(std::string_view line) {
  const std::string normalised = Normalised(line);
  const std::vector<std::string_view> words = Split(normalised);
  return {words.begin(), words.end()};
}

std::vector<std::string> SplitCharacters(std::string_view word) {
  std::vector<std::string> characters;
  for (const Character& character : Characters(word)) characters.emplace_back(character.bytes);
  return characters;
}

std::string FoldCase(std::string_view word) {
  return IsAscii(word) ? ToLower(word) : Composed(word, UTF8PROC_CASEFOLD);
}

std::string WithoutOuterPunctuation(std::string_view word) {
  std::string_view inner;
  for (const Character& character : Characters(word)) {
    if (character.IsIn(UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO)) continue;
    inner = {inner.empty() ? character.bytes.begin() : inner.begin(), character.bytes.end()};
  }
  return std::string(inner);
}

bool HasOnlyLetters(std::string_view word) {
  return std::ranges::all_of(Characters(word), [](const Character& character) {
    return character.IsIn(UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT);
  });
}

size_t VisibleCharacterBytes(std::string_view text) {
  const Character first = FirstCharacter(text);
  const bool is_visible = first.code == ' ' || first.code == kNonJoiner || first.code == kJoiner ||
                          first.IsIn(UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
  return is_visible ? first.bytes.size() : 0;
}

}  // namespace doppio
