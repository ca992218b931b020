#include "hmm/ngram-model.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/lines.h"
#include "io/output.h"

namespace doppio {
namespace {

std::string Heading(size_t order) { return fmt::format("\\{}-grams:", order); }

float ParseLog(std::string_view field) {
  const auto value = ParseNumber<float>(field);
  Require(value < INFINITY, "{} is no logarithm of a probability", Quoted(field));
  return std::max(value, NgramModel::kImpossible);
}

/// Takes an ARPA file line by line.
class ArpaParser {
 public:
  void Take(Fields fields) {
    if (!has_begun_) {
      has_begun_ = fields[0] == "\\data\\";  // any text may come first
    } else if (has_ended_) {
      Fail("there is more after \\end\\");
    } else if (fields[0].starts_with('\\')) {
      TakeHeading(fields[0]);
    } else if (order_ == 0) {
      TakeCount(fields);
    } else {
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
    if (order_ > 0) {
      Require(found_ == counts_[order_ - 1], "there are {} {}-grams, but the head promises {}",
              found_, order_, counts_[order_ - 1]);
    }
    has_ended_ = order_ == counts_.size();
    const std::string expected = has_ended_ ? "\\end\\" : Heading(order_ + 1);
    Require(heading == expected, "expected {} but found {}", expected, Quoted(heading));
    ++order_;
    found_ = 0;
  }

  void TakeNgram(Fields fields) {
    Require(fields.size() == order_ + 1 || fields.size() == order_ + 2,
            "expected a probability, {} word(s) and perhaps a back-off, but found {} fields",
            order_, fields.size());
    NgramModel::Scores scores{.probability = ParseLog(fields[0])};
    if (fields.size() == order_ + 2) scores.back_off = ParseLog(fields.back());
    if (order_ == counts_.size()) scores.back_off = 0;  // no history is that long
    std::vector<int> words;
    for (const std::string_view word : fields.subspan(1, order_))
      words.push_back(model_.words.Add(word));
    Require(model_.ngrams.emplace(std::move(words), scores).second, "this n-gram occurs twice");
    ++found_;
  }

  NgramModel model_;
  std::vector<int64_t> counts_;  // that the head promises, of order 1, 2, ...
  size_t order_ = 0;             // of the current section; 0 in the head
  int64_t found_ = 0;            // in that section
  bool has_begun_ = false;
  bool has_ended_ = false;
};

}  // namespace

NgramModel NgramModel::ReadArpa(std::string_view rxfilename) {
  ArpaParser parser;
  const std::string name = ForEachLine(rxfilename, [&](Fields fields) { parser.Take(fields); });
  return InContext(name, [&] { return parser.Finish(); });
}

void NgramModel::WriteArpa(std::string_view wxfilename) const {
  std::vector<std::string> sections;
  for (const auto& [ngram, scores] : ngrams) {
    sections.resize(std::max(sections.size(), ngram.size()));
    std::string& text = sections[ngram.size() - 1];
    text += fmt::format("{:.7g}", scores.probability);
    for (size_t i = 0; i < ngram.size(); ++i) text += (i == 0 ? "\t" : " ") + words[ngram[i]];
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
