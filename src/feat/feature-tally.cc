#include "feat/feature-tally.h"

#include "base/error.h"
#include "io/table-reader.h"

namespace doppio {

void FeatureTally::Add(const std::string& key, ConstMatrixView features) {
  ++utterances_;
  if (features.empty()) {
    if (empty_++ == 0) first_empty_key_ = key;
    return;
  }
  if (frames_ == 0) {
    dim_ = features.cols();
    first_key_ = key;
  }
  Require(features.cols() == dim_, "frames have {} values but those of {} have {}", features.cols(),
          first_key_, dim_);
  if (const auto bad = FindNonFinite(features)) {
    Fail("frame {}, column {} is {}", bad->row, bad->col, features(bad->row, bad->col));
  }
  frames_ += features.rows();
}

void FeatureTally::RequireAny(std::string_view table) const {
  Require(utterances_ > 0, "{} holds no utterances", table);
}

std::string FeatureTally::Summary() const {
  std::string text = fmt::format("{} utterance{}, {} frame{}", utterances_,
                                 utterances_ == 1 ? "" : "s", frames_, frames_ == 1 ? "" : "s");
  if (empty_ > 0) text += fmt::format("; {} without frames (first: {})", empty_, first_empty_key_);
  return text;
}

FeatureTally ForEachUtterance(std::string_view rspecifier,
                              const std::function<void(const std::string&, Matrix&)>& visit) {
  SequentialReader<Matrix> reader(rspecifier);
  FeatureTally tally;
  for (auto& [key, features] : reader) {
    InContext(UtterancePlace(reader.name(), key), [&] {
      tally.Add(key, features);
      visit(key, features);
    });
  }
  tally.RequireAny(reader.name());
  return tally;
}

}  // namespace doppio
