#include "recogniser/align/alignment-graph.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "base/error.h"
#include "feat/dot.h"
#include "hmm/hmm-graph.h"
#include "hmm/phone-graph.h"

namespace doppio {
namespace {

constexpr float kPauseCost = std::numbers::ln2_v<float>;
constexpr float kFillerScore = -0.3F;  // below that of right words, and above that of wrong ones
constexpr float kLeftOutCost = 5;      // so that a badly spoken phone does not become the filler

HmmSet ReadWithFiller(std::string_view rxfilename) {
  HmmSet hmms = HmmSet::Read(rxfilename);
  hmms.AddFiller();
  return hmms;
}

}  // namespace

AlignmentUnits::AlignmentUnits(std::string_view hmms_rxfilename,
                               std::string_view lexicon_rxfilename)
    : hmms_(ReadWithFiller(hmms_rxfilename)),
      lexicon_(lexicon_rxfilename, &hmms_.phones()),
      arcs_(hmms_, /*wants_transition_ids=*/false),
      frames_of_phone_(static_cast<int>(hmms_.TopologyOf(filler() - 1).size())) {}

std::string AlignmentUnits::NameOf(int phone) const {
  if (phone == filler()) return "spn";  // spoken noise, as Kaldi and MFA call it
  const std::string& name = lexicon_.phones()[phone];
  const auto is_its_mark = [&](std::string_view mark) { return name.ends_with(mark); };
  const bool is_marked = !hmms_.is_plain() && std::ranges::any_of(kWordPositionMarks, is_its_mark);
  return is_marked ? name.substr(0, name.size() - kWordPositionMarks[0].size()) : name;
}

int AlignmentUnits::CountPhones(const TypedWord& word) const {
  if (!word.entry) return 1;
  const auto size = [](const Lexicon::Pronunciation& spoken) { return std::ssize(spoken.phones); };
  return static_cast<int>(size(std::ranges::min(lexicon_.Pronunciations(*word.entry), {}, size)));
}

Matrix AlignmentUnits::OnCommonScale(const Matrix& scores) const {
  constexpr float kRuledOut = 100;  // below the best
  constexpr float kLeastGap = 1e-3F;
  const int own_pdfs = hmms_.pdfs() - CountPdfClasses(hmms_.TopologyOf(filler()));
  Require(scores.cols() == own_pdfs, "the network has {} outputs, but the HMMs have {} pdfs",
          scores.cols(), own_pdfs);
  Matrix scaled(scores.rows(), hmms_.pdfs());
  for (int t = 0; t < scores.rows(); ++t) {
    const VectorView row = scaled.Row(t);
    const float best = std::ranges::max(scores.Row(t));
    for (int pdf = 0; pdf < own_pdfs; ++pdf) row[pdf] = std::max(scores(t, pdf) - best, -kRuledOut);
    const float scale = 1 / std::max(-Sum(row) / own_pdfs, kLeastGap);
    for (float& score : row) score *= scale;
    std::ranges::fill(row.subspan(own_pdfs), kFillerScore);
  }
  return scaled;
}

AlignmentGraph AlignmentUnits::GraphFor(std::span<const TypedWord> words) const {
  const int count = static_cast<int>(words.size());
  // State w is before word w.
  Graph phones{.states = std::vector<Graph::State>(count + 1)};
  std::vector<AlignmentGraph::Label> labels(kPause + 1);
  const auto add_path = [&](int from, int to, std::span<const int> spoken, int word, float cost) {
    for (const int& phone : spoken) {
      const int after = phones.AddState();
      phones.AddArc(from, {phone + 1, kEpsilon, std::exchange(cost, 0), after});
      from = &phone == &spoken.back() ? to : phones.AddState();
      phones.AddArc(after, {kEpsilon, static_cast<int>(labels.size()), 0, from});
      labels.push_back({word, phone});
    }
  };
  for (int w = 0; w <= count; ++w) {
    add_path(w, w, std::array{kSilence}, AlignmentGraph::kNoWord, hmms_.is_ctc() ? 0 : kPauseCost);
    add_path(w, w, std::array{filler()}, AlignmentGraph::kNoWord, kLeftOutCost);
    if (w == count) break;
    if (const std::optional<int> entry = words[w].entry) {
      for (const auto& [spoken, cost] : lexicon_.Pronunciations(*entry))
        add_path(w, w + 1, spoken, w, cost);
    } else {
      add_path(w, w + 1, std::array{filler()}, w, 0);
    }
  }
  phones.states[count].final_cost = 0;
  return {HmmGraphOf(phones, count + 1, arcs_), std::move(labels)};
}

Graph AlignmentUnits::BigramGraphFor(std::span<const TypedWord> words) const {
  constexpr float kBackOff = 0.05F;  // the probability of a word that never follows the last
  // State 0 follows an unknown word, and it is where the others back off to.
  std::map<int, int> state_of;
  std::vector<std::map<int, int>> counts(1);  // of the words after each state
  for (int last = 0; const TypedWord& word : words) {
    if (word.entry) {
      ++counts[0][*word.entry];
      if (last != 0) ++counts[last][*word.entry];
      if (state_of.emplace(*word.entry, counts.size()).second) counts.emplace_back();
    }
    last = word.entry ? state_of[*word.entry] : 0;
  }
  Graph bigram{.states = std::vector<Graph::State>(counts.size(), {.final_cost = 0})};
  for (int state = 0; state < bigram.size(); ++state) {
    float total = 0;
    for (const auto& [word, count] : counts[state]) total += static_cast<float>(count);
    for (const auto& [word, count] : counts[state])
      bigram.AddArc(state, {word, word, std::log(total / count), state_of[word]});
    if (state > 0) bigram.AddArc(state, {kEpsilon, kEpsilon, -std::log(kBackOff), 0});
  }
  return HmmGraphOf(PhoneGraphOf(bigram, lexicon_, hmms_.is_ctc() ? 0 : kPauseCost), bigram.size(),
                    arcs_);
}

}  // namespace doppio
