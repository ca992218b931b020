#include "hmm/ngram-states.h"

#include <numbers>

#include "hmm/lexicon.h"

namespace doppio {
namespace {

constexpr int kEmpty = NgramModel::kEmpty;
constexpr int kAbsent = NgramModel::kAbsent;

float CostOf(float log10) {
  return log10 <= NgramModel::kImpossible ? kNever : -log10 * std::numbers::ln10_v<float>;
}

}  // namespace

NgramStates::NgramStates(const NgramModel& model)
    : model_(model), is_state_(model.size()), suffixes_(model.size(), kEmpty) {
  is_state_[kEmpty] = true;
  // Shorter n-grams come first, since each needs the suffixes of its history.
  std::vector<std::vector<int>> by_order(1);
  std::vector<int> orders(model.size());
  for (int ngram = 1; ngram < model.size(); ++ngram) {
    is_state_[model.HistoryOf(ngram)] = true;
    orders[ngram] = orders[model.HistoryOf(ngram)] + 1;
    if (orders[ngram] == std::ssize(by_order)) by_order.emplace_back();
    by_order[orders[ngram]].push_back(ngram);
  }
  for (const std::vector<int>& ngrams : by_order) {
    for (const int ngram : ngrams) {
      int found = kAbsent;
      for (int history = model.HistoryOf(ngram); history != kEmpty && found == kAbsent;) {
        history = suffixes_[history];
        found = model.Find(history, model.WordOf(ngram));
      }
      if (found != kAbsent) suffixes_[ngram] = found;
    }
  }
}

NgramStates::Step NgramStates::Shorten(int ngram, float cost) const {
  for (; !is_state_[ngram]; ngram = suffixes_[ngram])
    cost += CostOf(model_.ScoresOf(ngram).back_off);
  return {ngram, cost};
}

NgramStates::Step NgramStates::Start() const {
  const int start = model_.Find(kEmpty, model_.words().Find(kSentenceStart).value_or(kAbsent));
  return Shorten(start == kAbsent ? kEmpty : start, 0);
}

NgramStates::Step NgramStates::Take(int ngram) const {
  const float cost = CostOf(model_.ScoresOf(ngram).probability);
  // Nothing follows a sentence's end.
  const bool ends = model_.words()[model_.WordOf(ngram)] == kSentenceEnd;
  return ends ? Step{kEmpty, cost} : Shorten(ngram, cost);
}

NgramStates::Step NgramStates::TakeWord(int state, int word) const {
  const int ngram = model_.Find(state, word);
  return ngram == kAbsent ? Step{kEmpty, kNever} : Take(ngram);
}

NgramStates::Step NgramStates::BackOff(int state) const {
  if (state == kEmpty) return {kEmpty, kNever};
  return Shorten(suffixes_[state], CostOf(model_.ScoresOf(state).back_off));
}

}  // namespace doppio
