#include "hmm/lexicon-file.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/words.h"
#include "io/lines.h"
#include "io/output.h"

namespace doppio {
namespace {

// Until the last step, an entry's `phones` are all the fields after its word.
using Entries = std::vector<LexiconEntry>;

bool IsInteger(std::string_view field) {
  return !field.empty() && field.find_first_not_of("0123456789") == std::string_view::npos;
}

/// With a point, a comma or an exponent.
bool IsDecimal(std::string_view field) {
  const std::string_view digits = field.substr(field.starts_with('-') ? 1 : 0);
  const size_t mark = digits.find_first_not_of("0123456789");
  return mark != std::string_view::npos && digits.size() > 1 &&
         digits.find_first_not_of("0123456789.,eE+-") == std::string_view::npos &&
         (mark > 0 || digits[0] == '.') && IsInteger(digits.substr(digits.size() - 1));
}

bool IsNumber(std::string_view field) { return IsInteger(field) || IsDecimal(field); }

bool IsOutputSymbol(std::string_view field) {
  return field.starts_with('[') && field.ends_with(']');
}

template <typename Holds>
bool HoldsForMost(const Entries& entries, const Holds& holds) {
  return 2 * std::ranges::count_if(entries, holds) > std::ssize(entries);
}

/// A `#` between the phones and more text starts a comment; elsewhere it is a phone.
std::string_view WithoutComment(std::string_view line) {
  const std::vector<std::string_view> fields = Split(line);
  for (size_t i = 2; i < fields.size() && fields[0].find('#') == std::string_view::npos; ++i) {
    const bool has_text = fields[i].size() > 3 && HasOnlyLetters(fields[i].substr(1));
    if (fields[i].starts_with('#') &&
        (has_text || (fields[i].size() == 1 && i + 1 < fields.size())))
      return Trim(line.substr(0, fields[i].data() - line.data()));
  }
  return line;
}

/// What the tabs of the lines show.
struct Columns {
  int64_t with_tabs = 0;
  std::vector<int64_t> phrases;  // the lines whose first column has several words
  Entries with_more;             // that have another column after their phones

  void Add(const LexiconEntry& entry, std::string_view line) {
    std::vector<std::vector<std::string_view>> columns;
    for (const std::string_view column : Split(line, "\t")) {
      std::vector<std::string_view> fields = Split(column);
      while (!columns.empty() && columns.size() < 2 && !fields.empty() &&
             (IsNumber(fields[0]) || IsOutputSymbol(fields[0])))
        fields.erase(fields.begin());
      if (!fields.empty()) columns.push_back(std::move(fields));
    }
    if (columns.size() < 2) return;
    ++with_tabs;
    if (columns[0].size() > 1 && !IsDecimal(columns[0][1]) && !IsOutputSymbol(columns[0][1]))
      phrases.push_back(entry.line);
    const auto has_several = [](const auto& fields) { return fields.size() > 1; };
    if (columns.size() > 2 && std::any_of(columns.begin() + 1, columns.end(), has_several))
      with_more.push_back(entry);
  }
};

class LexiconReader {
 public:
  LexiconReader(std::string_view rxfilename, const SymbolTable& known) : known_(known) {
    file_.name = ForEachLineOfWords(rxfilename, [&](const LineOfWords& line) {
      if (line.text.starts_with(";;;")) return;
      const std::string_view text = WithoutComment(line.text);
      const std::vector<std::string_view> fields = Split(text);
      entries_.push_back({line.number, std::string(fields[0]), {fields.begin() + 1, fields.end()}});
      if (!MayBeComment(entries_.back())) columns_.Add(entries_.back(), text);
    });
  }

  LexiconFile Read() && {
    RequireSpacesBetweenFields();
    DropComments();
    DropPhrases();
    TakeOutputSymbols();
    TakeProbabilities();
    DropEndMarks();
    for (LexiconEntry& entry : entries_) {
      entry.word = std::string(WithoutVariant(entry.word));
      InContext(file_.Place(entry), [&] { CheckPhones(entry); });
    }
    if (known_.size() == 0) {
      RequireNoCounts();
      RequireNoHeading();
      RequireNoTitle();
    }
    return std::move(file_);
  }

 private:
  static bool MayBeComment(const LexiconEntry& entry) {
    return entry.word.starts_with('#') || entry.word == "//" || entry.word == ";" ||
           entry.word == ";;";
  }

  /// How often each field occurs after a word.
  std::unordered_map<std::string, int64_t> CountPhones() const {
    std::unordered_map<std::string, int64_t> counts;
    for (const LexiconEntry& entry : entries_) {
      if (MayBeComment(entry)) continue;
      for (const std::string& phone : entry.phones) ++counts[phone];
    }
    return counts;
  }

  void RequireSpacesBetweenFields() const {
    for (const char mark : {',', ';', '|', ':', '=', '"'}) {
      const auto has_it = [&](const LexiconEntry& entry) {
        if (mark == '"') return !entry.phones.empty() && entry.phones.back().ends_with(mark);
        const bool is_own_phone = entry.phones.size() == 1 && entry.phones[0] == entry.word;
        return !is_own_phone &&
               (entry.word.find(mark, 1) != std::string::npos ||
                (!entry.phones.empty() && entry.phones[0] == std::string(1, mark)));
      };
      if (!HoldsForMost(entries_, has_it)) continue;
      Fail(
          "{}: this and most other lines have a '{}' between their fields; put only spaces or a "
          "tab "
          "between a word and its phones",
          file_.Place(*std::ranges::find_if(entries_, has_it)), mark);
    }
    if (2 * columns_.with_more.size() > entries_.size()) {
      Fail("{}: this and most other lines have another column beside their phones; remove it",
           file_.Place(columns_.with_more.front()));
    }
  }

  /// CMU has words such as #HASH-MARK, which differ from comments by having phones.
  void DropComments() {
    const auto counts = CountPhones();
    std::erase_if(entries_, [&](const LexiconEntry& entry) {
      const auto is_phone = [&](const std::string& field) {
        return counts.contains(field) || known_.Find(field) || IsDecimal(field);
      };
      return MayBeComment(entry) &&
             (entry.phones.empty() || !std::ranges::all_of(entry.phones, is_phone));
    });
  }

  /// WikiPron has entries such as "ice cream", which no word of a transcript can be.
  void DropPhrases() {
    const std::vector<int64_t>& lines = columns_.phrases;
    if (lines.empty() || 2 * columns_.with_tabs <= std::ssize(entries_)) return;
    Require(
        2 * lines.size() <= entries_.size(),
        "{}, line {}: this and most other lines have several fields before their first tab; put "
        "it after the word, or use only spaces",
        file_.name, lines[0]);
    Warn("{} has {} phrase(s) of several words before a tab, which are left out, as on line {}",
         file_.name, lines.size(), lines[0]);
    std::erase_if(entries_,
                  [&](const auto& entry) { return std::ranges::binary_search(lines, entry.line); });
  }

  /// HTK gives `[]` to the words that stand for silence, and escapes a leading quote.
  void TakeOutputSymbols() {
    const auto has_symbol = [](const LexiconEntry& entry) {
      return entry.phones.size() > 1 && IsOutputSymbol(entry.phones[0]);
    };
    std::erase_if(entries_,
                  [&](const auto& entry) { return has_symbol(entry) && entry.phones[0] == "[]"; });
    for (LexiconEntry& entry : entries_) {
      if (!has_symbol(entry)) continue;
      entry.phones.erase(entry.phones.begin());
      if (entry.word.size() > 1 && entry.word.starts_with('\\')) entry.word.erase(0, 1);
    }
  }

  /// A first field such as 0.5 is always a probability. An integer may be a phone, as in X-SAMPA or
  /// a word that is spelled out. It is a probability if every line starts with a number, or if it
  /// is 1, and other lines either have probabilities or never use 1 as a phone.
  void TakeProbabilities() {
    bool all_start_with_numbers = true;
    bool has_decimals = false;
    bool has_named_phones = false;
    bool has_phone_one = false;
    for (const auto& [line, word, fields, probability] : entries_) {
      const auto named = std::ranges::find_if_not(fields, IsNumber);
      all_start_with_numbers = all_start_with_numbers && fields.size() > 1 && IsNumber(fields[0]);
      has_decimals = has_decimals || std::any_of(fields.begin(), named, IsDecimal);
      has_named_phones = has_named_phones || named != fields.end();
      has_phone_one =
          has_phone_one || named == fields.end() || std::count(named, fields.end(), "1") > 0;
    }
    for (LexiconEntry& entry : entries_) {
      if (entry.phones.size() < 2) continue;
      const std::string& first = entry.phones[0];
      const bool is_one =
          first == "1" && !entry.word.starts_with('1') && (has_decimals || !has_phone_one);
      if (IsDecimal(first) || is_one || (all_start_with_numbers && has_named_phones))
        InContext(file_.Place(entry), [&] { TakeNumbers(entry); });
    }
  }

  static void TakeNumbers(LexiconEntry& entry) {
    constexpr int kMfaNumbers = 4;
    std::vector<std::string>& fields = entry.phones;
    entry.probability = ParseNumber<float>(fields[0]);
    Require(entry.probability > 0 && entry.probability <= 1,
            "{} stands before the phones, but a probability is above 0 and at most 1",
            Quoted(fields[0]));
    const auto numbers = std::ranges::find_if_not(fields, IsNumber) - fields.begin();
    const bool is_mfa = numbers >= kMfaNumbers && std::ssize(fields) > kMfaNumbers &&
                        (std::any_of(fields.begin() + 1, fields.begin() + kMfaNumbers, IsDecimal) ||
                         (numbers == kMfaNumbers && fields[2] == "1" && fields[3] == "1"));
    fields.erase(fields.begin(), fields.begin() + (is_mfa ? kMfaNumbers : 1));
  }

  /// HTK ends each word with its optional pause, and Kaldi's lexicon_disambig.txt some with #1,
  /// #2... The graph has its own way of doing both.
  void DropEndMarks() {
    const bool has_pauses = HoldsForMost(entries_, [](const LexiconEntry& entry) {
      return entry.phones.size() > 1 && entry.phones.back() == "sp";
    });
    for (LexiconEntry& entry : entries_) {
      if (entry.phones.size() < 2 || known_.Find(entry.phones.back())) continue;
      const std::string_view last = entry.phones.back();
      if ((has_pauses && last == "sp") || (last.starts_with('#') && IsInteger(last.substr(1))))
        entry.phones.pop_back();
    }
  }

  static void CheckPhones(const LexiconEntry& entry) {
    Require(!entry.phones.empty(), "the word {} has no phones", Quoted(entry.word));
    if (const auto number = std::ranges::find_if(entry.phones, IsDecimal);
        number != entry.phones.end()) {
      Fail("{} is no phone; a word may be followed by one probability, or by MFA's four numbers",
           Quoted(*number));
    }
    const std::string& first = entry.phones.front();
    const std::string& last = entry.phones.back();
    const bool has_slashes = first.starts_with('/') && last.ends_with('/') && first.size() > 1;
    const bool has_brackets =
        first.starts_with('[') && last.ends_with(']') && first.size() > 1 && &first != &last;
    Require(!has_slashes && !has_brackets,
            "the phones of {} stand between {}; write them without, and with spaces between them",
            Quoted(entry.word), has_slashes ? "slashes" : "brackets");
  }

  /// A last field may be a tone, but no language has many of those.
  void RequireNoCounts() const {
    constexpr size_t kMostTones = 20;
    const auto ends_in_number = [](const LexiconEntry& entry) {
      return IsInteger(entry.phones.back()) && !std::ranges::all_of(entry.phones, IsInteger);
    };
    if (!HoldsForMost(entries_, ends_in_number)) return;
    std::set<std::string_view> numbers;
    for (const LexiconEntry& entry : entries_) {
      if (ends_in_number(entry)) numbers.insert(entry.phones.back());
    }
    if (numbers.size() <= kMostTones) return;
    Fail("{}: this and most other lines have another column beside their phones; remove it",
         file_.Place(*std::ranges::find_if(entries_, ends_in_number)));
  }

  /// The names of a table's columns, on any line, since tables get joined.
  void RequireNoHeading() const {
    const auto is_among = [](const std::string& field, std::string_view names) {
      return std::ranges::count(Split(names), FoldCase(field)) > 0;
    };
    for (const LexiconEntry& entry : entries_) {
      if (entry.phones.size() > 3 || entry.phones.back().size() < 3) continue;
      if (is_among(entry.phones.back(),
                   "ipa arpabet sampa pron pronunciation pronunciations phones phonemes "
                   "transcription") &&
          is_among(entry.word,
                   "word words grapheme graphemes orthography spelling lemma token entry"))
        Fail("{}: this looks like a title; put ';;;' in front of it", file_.Place(entry));
    }
  }

  /// A title's words would pass for a word and its phones. They differ from those by occurring
  /// nowhere else, and by being long or several.
  void RequireNoTitle() const {
    if (entries_.size() < 2) return;
    const LexiconEntry& first = entries_.front();
    const std::string word = FoldCase(first.word);
    if (std::string_view("<[!+{").find(word.front()) != std::string_view::npos) return;  // a noise
    const auto counts = CountPhones();
    const auto is_new = [&](const std::string& phone) {
      return !MayBeComment(first) && counts.at(phone) == std::ranges::count(first.phones, phone) &&
             FoldCase(phone).find(word) == std::string::npos;
    };
    const auto length = [](const std::string& phone) { return SplitCharacters(phone).size(); };
    const auto is_long_word = [&](const std::string& phone) {
      return length(phone) >= 4 && HasOnlyLetters(WithoutOuterPunctuation(phone)) &&
             HoldsForMost(entries_, [&](const LexiconEntry& entry) {
               return &entry == &first ||
                      length(std::ranges::max(entry.phones, {}, length)) + 2 <= length(phone);
             });
    };
    const bool shares_phones = entries_.size() > 2 * counts.size();
    const bool has_several_new = shares_phones && std::ranges::count_if(first.phones, is_new) > 1;
    const auto odd = std::ranges::find_if(first.phones, [&](const std::string& phone) {
      return is_new(phone) && (has_several_new || is_long_word(phone));
    });
    if (odd == first.phones.end()) return;
    Fail(
        "{}: this looks like a title, since {} is a phone nowhere else. Put ';;;' in front of it, "
        "or if it is a word, move it down",
        file_.Place(first), Quoted(*odd));
  }

  const SymbolTable& known_;
  LexiconFile file_;
  Entries& entries_ = file_.entries;
  Columns columns_;
};

}  // namespace

std::string_view WithoutVariant(std::string_view word) {
  const size_t open = word.rfind('(');
  const bool has_variant = word.ends_with(')') && open != std::string_view::npos && open > 0 &&
                           IsInteger(word.substr(open + 1, word.size() - open - 2));
  return has_variant ? word.substr(0, open) : word;
}

std::string LexiconFile::Place(const LexiconEntry& entry) const {
  return fmt::format("{}, line {}", name, entry.line);
}

LexiconFile ReadLexiconFile(std::string_view rxfilename, const SymbolTable& known) {
  return LexiconReader(rxfilename, known).Read();
}

void WriteLexiconFile(std::string_view wxfilename, const std::vector<LexiconEntry>& entries) {
  const bool has_probabilities = std::ranges::any_of(entries, [](const LexiconEntry& entry) {
    return entry.probability != 1 || IsNumber(entry.phones[0]) || IsOutputSymbol(entry.phones[0]);
  });
  Output output(wxfilename);
  for (const LexiconEntry& entry : entries) {
    output.Write(entry.word);
    if (has_probabilities) output.Write(fmt::format(" {:#}", entry.probability));
    for (const std::string& phone : entry.phones) output.Write(" " + phone);
    output.Write("\n");
  }
  output.Close();
}

}  // namespace doppio
