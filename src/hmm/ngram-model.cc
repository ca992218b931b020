#include "hmm/ngram-model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/lines.h"
#include "io/output.h"

namespace doppio {
namespace {

constexpr float kMostRounding = 0.01;  // by which a toolkit's log10 of 1 is above 0

std::string Heading(size_t order) { return fmt::format("\\{}-grams:", order); }

float ParseLog(std::string_view field, float limit) {
  const auto value = ParseNumber<float>(field);
  if (value < limit) return std::max(value, NgramModel::kImpossible);
  Fail("{} is no logarithm of a probability", Quoted(field));
}

/// Takes an ARPA file line by line. Its head's counts are not compared with what follows, since
/// recipes filter such files with grep; the line \end\ shows that one is whole.
class ArpaParser {
 public:
  void Take(const LineOfWords& line) {
    const std::vector<std::string_view> fields = Split(line.text);
    if (!has_begun_) {
      Require(fields[0] != "iARPA" && fields[0] != "qARPA",
              "the numbers of IRSTLM's {} files are no probabilities; convert this one with: "
              "compile-lm --text=yes FILE lm.arpa",
              fields[0]);
      has_begun_ = fields[0] == "\\data\\";  // any text may come first
    } else if (has_ended_) {
      Fail("there is more after \\end\\");
    } else if (fields[0].starts_with('\\')) {
      TakeHeading(fields[0]);
    } else if (order_ == 0) {
      TakeCount(fields);
    } else if (!HasSpaceInWord(line, fields)) {
      has_other_forms_ = has_other_forms_ || line.text != Trim(line.as_read);
      TakeNgram(fields);
    }
  }

  NgramModel Finish() {
    Require(has_begun_, "there is no line \\data\\, so this is no ARPA file");
    Require(has_ended_, "the model is cut short, before the line \\end\\");
    return std::move(model_);
  }

 private:
  /// `ngram 2=100`, with or without spaces around the sign.
  void TakeCount(Fields fields) {
    std::string line;
    for (const std::string_view field : fields) line += field;
    const std::string start = fmt::format("ngram{}=", counts_.size() + 1);
    Require(line.starts_with(start), "expected 'ngram {}=COUNT'", counts_.size() + 1);
    counts_.push_back(ParseNumber<int64_t>(line.substr(start.size())));
  }

  void TakeHeading(std::string_view heading) {
    const auto later = std::span(counts_).subspan(order_);
    has_ended_ = heading == "\\end\\" && std::ranges::count(later, 0) == std::ssize(later);
    const std::string expected = has_ended_ || later.empty() ? "\\end\\" : Heading(order_ + 1);
    Require(heading == expected, "expected {} but found {}", expected, Quoted(heading));
    ++order_;
  }

  /// Toolkits split text at ASCII's spaces alone, so "10 000" with a no-break space may be one of
  /// their words. No lexicon has it, and its "000" is no back-off.
  bool HasSpaceInWord(const LineOfWords& line, Fields fields) const {
    if (line.text == line.as_read) return false;
    const size_t plain = Split(line.as_read).size();
    if (plain >= fields.size() || plain < order_ + 1) return false;
    const std::string_view last = fields.back();
    const bool is_back_off = last.find_first_not_of("0123456789.eE+-") == std::string_view::npos &&
                             (last == "0" || last.find_first_of("-.") != std::string_view::npos);
    return plain > order_ + 1 || fields.size() > order_ + 2 || !is_back_off;
  }

  void TakeNgram(Fields fields) {
    Require(fields.size() == order_ + 1 || fields.size() == order_ + 2,
            "expected a probability, {} word(s) and perhaps a back-off, but found {} fields",
            order_, fields.size());
    NgramModel::Scores scores{.probability = ParseLog(fields[0], kMostRounding), .is_listed = true};
    if (fields.size() == order_ + 2) scores.back_off = ParseLog(fields.back(), INFINITY);
    if (order_ == counts_.size()) scores.back_off = 0;  // no history is that long
    ngram_.clear();
    for (const std::string_view word : fields.subspan(1, order_))
      ngram_.push_back(model_.words().Add(word));
    const bool is_new = model_.Find(ngram_) == nullptr;
    Require(is_new || has_other_forms_, "this n-gram occurs twice");
    NgramModel::Scores& listed = model_.Add(ngram_);
    if (is_new || scores.probability > listed.probability) listed = scores;
  }

  NgramModel model_;
  std::vector<int> ngram_;
  std::vector<int64_t> counts_;   // that the head promises, of order 1, 2, ...
  size_t order_ = 0;              // of the current section; 0 in the head
  bool has_other_forms_ = false;  // of Unicode, so that two n-grams may have become one
  bool has_begun_ = false;
  bool has_ended_ = false;
};

}  // namespace

NgramModel NgramModel::ReadArpa(std::string_view rxfilename) {
  ArpaParser parser;
  const std::string name =
      ForEachLineOfWords(rxfilename, [&](const LineOfWords& line) { parser.Take(line); });
  return InContext(name, [&] { return parser.Finish(); });
}

NgramModel::NgramModel() : scores_(1) { ngrams_.Add({kAbsent, kAbsent}); }

const NgramModel::Scores* NgramModel::Find(std::span<const int> words) const {
  int ngram = kEmpty;
  for (const int word : words) {
    ngram = Find(ngram, word);
    if (ngram == kAbsent) return nullptr;
  }
  return scores_[ngram].is_listed ? &scores_[ngram] : nullptr;
}

NgramModel::Scores& NgramModel::Add(std::span<const int> words) {
  int ngram = kEmpty;
  for (const int word : words) ngram = ngrams_.Add({ngram, word}).first;
  scores_.resize(size());
  scores_[ngram].is_listed = true;
  return scores_[ngram];
}

void NgramModel::AddWord(std::string_view word) {
  const float even_share = -std::log10(static_cast<float>(words_.size() + 1));
  Scores& scores = Add({words_.Add(word)});
  if (scores.probability <= kImpossible) scores.probability = even_share;
}

void NgramModel::WriteArpa(std::string_view wxfilename) const {
  std::map<std::vector<int>, Scores> sorted;
  for (int last = 0; last < size(); ++last) {
    std::vector<int> ngram;
    for (int i = last; i != kEmpty; i = HistoryOf(i)) ngram.insert(ngram.begin(), WordOf(i));
    if (scores_[last].is_listed) sorted.emplace(std::move(ngram), scores_[last]);
  }
  std::vector<std::string> sections;
  for (const auto& [ngram, scores] : sorted) {
    sections.resize(std::max(sections.size(), ngram.size()));
    std::string& text = sections[ngram.size() - 1];
    text += fmt::format("{:.7g}", scores.probability);
    for (size_t i = 0; i < ngram.size(); ++i) text += (i == 0 ? "\t" : " ") + words_[ngram[i]];
    text += scores.back_off == 0 ? "\n" : fmt::format("\t{:.7g}\n", scores.back_off);
  }
  Output output(wxfilename);
  output.Write("\\data\\\n");
  for (size_t i = 0; i < sections.size(); ++i)
    output.Write(fmt::format("ngram {}={}\n", i + 1, std::ranges::count(sections[i], '\n')));
  for (size_t i = 0; i < sections.size(); ++i)
    output.Write(fmt::format("\n{}\n{}", Heading(i + 1), sections[i]));
  output.Write("\n\\end\\\n");
  output.Close();
}

}  // namespace doppio
