// The phone language model behind LF-MMI's denominator graph (Povey et al., 2016). It is a trigram,
// with the 4-grams of the histories that gain most. It is not smoothed, which keeps the graph
// small.
#pragma once

#include <array>
#include <map>
#include <span>

#include "fst/graph.h"
#include "hmm/hmm-set.h"

namespace doppio {

class PhoneModel {
 public:
  /// The HMMs are for LF-MMI, and must outlive this.
  explicit PhoneModel(const HmmSet& hmms) : hmms_(hmms) {}

  /// Counts one utterance.
  void Add(std::span<const int> phones);
  /// An acceptor of pdf + 1 without epsilons, as Kaldi's den.fst.
  Graph DenominatorGraph(int long_histories) const;

 private:
  using History = std::array<int, 3>;    // the oldest phone first; the edge stands before the start
  using Counts = std::map<int, double>;  // of each next phone; the edge is the end

  static constexpr int kForgotten = -1;
  static History Shortened(const History& history) { return {kForgotten, history[1], history[2]}; }
  std::map<History, Counts> KeptHistories(int long_histories) const;

  const HmmSet& hmms_;
  std::map<History, Counts> counts_;
};

}  // namespace doppio
