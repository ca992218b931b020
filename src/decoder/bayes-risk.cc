// The sentence has an empty slot before, between and after its words. A forward pass finds each
// state's expected edit distance from each beginning of it. A backward pass follows the alignments
// that gave those, and adds up the probability of each word in each slot.
#include "decoder/bayes-risk.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "decoder/edit-band.h"

namespace doppio {
namespace {

constexpr int kBand = 256;  // slots
// A word should rather take an empty slot than stand between two.
constexpr float kCostOfNoSlot = 1e-3F;

/// An arc, seen from its end.
struct IncomingArc {
  int from;
  int word;
  float share;  // of the probability of the paths to its end
  int begin;    // in frames
  int end;
};

/// What the paths put into one slot of one word: their probability, and its products with the
/// times.
struct Tally {
  double probability = 0;
  double begin = 0;
  double end = 0;
};
using Slot = std::map<int, Tally>;

std::vector<std::vector<IncomingArc>> IncomingArcs(const Lattice& lattice,
                                                   const LatticeScales& scales) {
  std::vector<double> alpha(lattice.size(), -kNever);  // log probabilities
  std::vector<int> frames(lattice.size());
  alpha[0] = 0;
  for (int state = 0; state < lattice.size(); ++state) {
    for (const LatticeArc& arc : lattice.arcs[state]) {
      const double own = alpha[state] - scales.CostOf(arc);
      alpha[arc.next] =
          std::max(own, alpha[arc.next]) + std::log1p(std::exp(-std::abs(own - alpha[arc.next])));
      frames[arc.next] = frames[state] + static_cast<int>(arc.transition_ids.size());
    }
  }
  std::vector<std::vector<IncomingArc>> incoming(lattice.size());
  for (int state = 0; state < lattice.size(); ++state) {
    for (const LatticeArc& arc : lattice.arcs[state]) {
      const double share = std::exp(alpha[state] - scales.CostOf(arc) - alpha[arc.next]);
      incoming[arc.next].push_back(
          {state, arc.word, static_cast<float>(share), frames[state], frames[arc.next]});
    }
  }
  return incoming;
}

class Alignment {
 public:
  /// Position q is after q slots.
  Alignment(const std::vector<std::vector<IncomingArc>>& incoming, const std::vector<int>& words)
      : incoming_(incoming),
        sentence_(2 * words.size() + 1, kEpsilon),
        slots_(sentence_.size()),
        distances_(incoming.size()) {
    for (size_t i = 0; i < words.size(); ++i) sentence_[2 * i + 1] = words[i];
    Forward();
    Backward();
  }

  const std::vector<Slot>& slots() const { return slots_; }

 private:
  enum class Move { kFillsSlot, kTakesNoSlot, kLeavesSlotEmpty };

  int length() const { return static_cast<int>(sentence_.size()); }
  float Mismatch(int word, int position) const { return word == sentence_[position - 1] ? 0 : 1; }

  /// Fills through_ and moves_ for the positions of `band`.
  void Align(const IncomingArc& arc, const EditBand& band) {
    const EditBand& before = distances_[arc.from];
    through_ = band;
    moves_.assign(band.end() - band.first(), Move::kTakesNoSlot);
    for (int q = band.first(); q < band.end(); ++q) {
      float& distance = through_[q] = before.At(q) + (arc.word == kEpsilon ? 0 : 1 + kCostOfNoSlot);
      Move& move = moves_[q - band.first()];
      if (q == 0) continue;
      if (const float filled = before.At(q - 1) + Mismatch(arc.word, q); filled <= distance) {
        distance = filled;
        move = Move::kFillsSlot;
      }
      if (q > band.first() && through_[q - 1] + Mismatch(kEpsilon, q) < distance) {
        distance = through_[q - 1] + Mismatch(kEpsilon, q);
        move = Move::kLeavesSlotEmpty;
      }
    }
  }

  void Forward() {
    EditBand& start = distances_[0] = EditBand(length(), 0, kBand, 0);
    for (int q = 1; q < start.end(); ++q) start[q] = start[q - 1] + Mismatch(kEpsilon, q);
    for (size_t state = 1; state < incoming_.size(); ++state) {
      const IncomingArc likeliest = std::ranges::max(incoming_[state], {}, &IncomingArc::share);
      const int centre =
          state + 1 == incoming_.size() ? length() : distances_[likeliest.from].Best() + 2;
      EditBand& own = distances_[state] = EditBand(length(), centre, kBand, 0);
      for (const IncomingArc& arc : incoming_[state]) {
        Align(arc, own);
        for (int q = own.first(); q < own.end(); ++q) own[q] += arc.share * through_[q];
      }
    }
  }

  void Count(int position, int word, const IncomingArc& arc, double probability) {
    Tally& tally = slots_[position - 1][word];
    tally = {tally.probability + probability, tally.begin + probability * arc.begin,
             tally.end + probability * arc.end};
  }

  /// `here` has the probability of each position at the arc's end, and `there` at its start.
  void Follow(const IncomingArc& arc, const EditBand& here, std::map<int, double>& there) {
    double carried = 0;
    for (int q = here.end() - 1; q >= here.first(); --q) {
      const double probability = std::exchange(carried, 0) + double{arc.share} * here.At(q);
      if (probability == 0) continue;
      const Move move = moves_[q - here.first()];
      if (move != Move::kTakesNoSlot)
        Count(q, move == Move::kFillsSlot ? arc.word : kEpsilon, arc, probability);
      if (move == Move::kLeavesSlotEmpty) {
        carried = probability;
      } else {
        there[move == Move::kFillsSlot ? q - 1 : q] += probability;
      }
    }
  }

  void Backward() {
    std::vector<std::map<int, double>> beta(incoming_.size());  // by state and position
    beta.back()[length()] = 1;
    for (size_t state = incoming_.size() - 1; state > 0; --state) {
      EditBand here = distances_[state];
      for (int q = here.first(); q < here.end(); ++q) here[q] = 0;
      for (const auto& [q, probability] : std::exchange(beta[state], {}))
        here[std::clamp(q, here.first(), here.end() - 1)] += static_cast<float>(probability);
      for (const IncomingArc& arc : incoming_[state]) {
        Align(arc, here);
        Follow(arc, here, beta[arc.from]);
      }
    }
    for (const auto& [last, probability] : beta[0]) {
      for (int q = 1; q <= last; ++q) Count(q, kEpsilon, {}, probability);
    }
  }

  const std::vector<std::vector<IncomingArc>>& incoming_;
  std::vector<int> sentence_;
  std::vector<Slot> slots_;
  std::vector<EditBand> distances_;  // of each state
  EditBand through_;                 // the distances through one arc
  std::vector<Move> moves_;
};

/// Mean times can overlap. The two words then share their span, in proportion to their lengths.
void Separate(TimedWord& first, TimedWord& second) {
  if (second.begin >= first.end) return;
  const double lengths = first.end - first.begin + second.end - second.begin;
  const double share = lengths > 0 ? (first.end - first.begin) / lengths : 1;
  second.end = std::max(second.end, first.end);
  second.begin = first.end = std::lerp(first.begin, second.end, share);
}

/// The word that each slot is to have. With `minimises_risk` that is its likeliest.
std::vector<TimedWord> ChooseWords(const std::vector<Slot>& slots, const std::vector<int>& words,
                                   bool minimises_risk) {
  std::vector<TimedWord> chosen;
  for (size_t q = 0; q < slots.size(); ++q) {
    int word = q % 2 == 1 ? words[q / 2] : kEpsilon;
    Tally tally = slots[q].contains(word) ? slots[q].at(word) : Tally();
    for (const auto& [other, its_tally] : slots[q]) {
      if (minimises_risk && its_tally.probability > tally.probability)
        std::tie(word, tally) = std::tie(other, its_tally);
    }
    if (word == kEpsilon) continue;
    const double share = tally.probability > 0 ? 1 / tally.probability : 0;
    TimedWord own{word, share * tally.begin, share * tally.end, std::min(tally.probability, 1.0)};
    if (!chosen.empty()) Separate(chosen.back(), own);
    chosen.push_back(own);
  }
  return chosen;
}

}  // namespace

std::vector<TimedWord> WordsWithConfidences(const Lattice& lattice, const LatticeScales& scales,
                                            bool minimises_risk) {
  constexpr int kMostRounds = 10;
  if (lattice.empty()) return {};
  const std::vector<std::vector<IncomingArc>> incoming = IncomingArcs(lattice, scales);
  std::vector<int> words = WordsOf(BestPaths(lattice, scales, 1).front());
  for (int round = 1;; ++round) {
    std::vector<TimedWord> chosen =
        ChooseWords(Alignment(incoming, words).slots(), words, minimises_risk);
    if (round == kMostRounds || std::ranges::equal(chosen, words, {}, &TimedWord::word))
      return chosen;
    words.resize(chosen.size());
    std::ranges::transform(chosen, words.begin(), &TimedWord::word);
  }
}

}  // namespace doppio
