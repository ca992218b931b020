#include "hmm/hmm-set.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "hmm/first-equals.h"
#include "hmm/lexicon.h"

namespace doppio {
namespace {

void CheckTopology(const Topology& topology) {
  const int size = static_cast<int>(topology.size());
  Require(size >= 1 && size <= HmmSet::kMostStates, "it needs 1 to {} states, not {}",
          HmmSet::kMostStates, size);
  for (int s = 0; s < size; ++s) {
    const auto& [forward, loop, transitions] = topology[s];
    Require(std::min(forward, loop) >= 0 && std::max(forward, loop) < 2 * size,
            "state {} has no pdf class", s);
    std::vector<bool> is_reached(size + 1);
    for (const auto [to, probability] : transitions) {
      Require(to >= 0 && to <= size && !is_reached[to] && probability > 0 && probability <= 1,
              "state {} has the transition {}:{}", s, to, probability);
      is_reached[to] = true;
    }
    Require(std::find(is_reached.begin() + s + 1, is_reached.end(), true) != is_reached.end(),
            "state {} leads to no later one", s);
  }
}

std::vector<Topology> PlainTopologies(int phones, int states) {
  // With one state, an alignment would not show where a phone follows itself.
  Require(states >= 2 && states <= HmmSet::kMostStates, "a phone needs 2 to {} states, not {}",
          HmmSet::kMostStates, states);
  return {static_cast<size_t>(phones), ChainOf(states)};
}

}  // namespace

bool Question::Holds(Neighbours neighbours) const {
  return std::ranges::binary_search(phones, is_left ? neighbours.left : neighbours.right);
}

HmmSet::HmmSet(SymbolTable phones, std::vector<Topology> topologies)
    : phones_(std::move(phones)), topologies_(std::move(topologies)) {
  Require(phones_.size() > 0, "there are no phones");
  for (int phone = 0; phone < phones_.size(); ++phone) {
    InContext("the phone " + Quoted(phones_[phone]), [&] { CheckTopology(topologies_[phone]); });
    first_roots_.push_back(leaves());
    for (int c = 0; c < CountPdfClasses(topologies_[phone]); ++c) owners_.push_back({phone, c});
  }
  branches_.resize(owners_.size());
}

HmmSet::HmmSet(const SymbolTable& phones, int states)
    : HmmSet(phones, PlainTopologies(phones.size(), states)) {
  states_ = states;
}

HmmSet HmmSet::ForCtc(const SymbolTable& phones) {
  HmmSet hmms(phones, std::vector(phones.size(), ChainOf(1)));
  hmms.states_ = 1;
  return hmms;
}

int HmmSet::states() const {
  Require(is_plain(), "this needs HMMs with chains of states, and not Kaldi's or those for LF-MMI");
  return states_;
}

int HmmSet::PdfOf(PhoneState state, Neighbours neighbours) const {
  const auto holds = [&](const Branch& branch) { return branch.question.Holds(neighbours); };
  for (int leaf = RootOf(state);;) {
    const auto branch = std::ranges::find_if(branches_[leaf], holds);
    if (branch == branches_[leaf].end()) return is_plain() ? leaf : pdf_of_leaf_[leaf];
    leaf = branch->leaf;
  }
}

std::vector<int> HmmSet::ContextClasses(int phone, bool is_left) const {
  // For each neighbour, the leaves that take it.
  std::vector<std::vector<int>> answers(std::max(phones_.size(), edge() + 1));
  std::vector<int> leaves(CountPdfClasses(topologies_[phone]));
  std::iota(leaves.begin(), leaves.end(), RootOf({phone, 0}));
  for (size_t i = 0; i < leaves.size(); ++i) {
    for (const auto& [question, leaf] : branches_[leaves[i]]) {
      leaves.push_back(leaf);
      if (question.is_left != is_left) continue;
      for (const int neighbour : question.phones) answers[neighbour].push_back(leaf);
    }
  }
  return FirstEquals(answers);
}

void HmmSet::CheckPdf(int pdf) const {
  Require(pdf >= 0 && pdf < pdfs(), "{} is none of the HMMs' pdfs, which go from 0 to {}", pdf,
          pdfs() - 1);
}

PhoneState HmmSet::OwnerOf(int pdf) const {
  CheckPdf(pdf);
  return owners_[pdf];
}

int HmmSet::Split(int leaf, Question question) {
  Require(!is_ctc(), "CTC's phones don't depend on their neighbours");
  Require(pdf_of_leaf_.empty(), "the leaves have their pdfs already");
  Require(leaf >= 0 && leaf < leaves(), "{} is none of the trees' leaves, which go from 0 to {}",
          leaf, leaves() - 1);
  const int fresh = leaves();
  owners_.push_back(owners_[leaf]);
  branches_[leaf].push_back({std::move(question), fresh});
  branches_.emplace_back();
  return fresh;
}

void HmmSet::SetPdfs(std::vector<int> pdf_of_leaf) {
  constexpr int kMostPdfs = 1 << 24;
  Require(std::ssize(pdf_of_leaf) == leaves(), "there are {} pdfs for {} leaves",
          pdf_of_leaf.size(), leaves());
  const auto [least, most] = std::ranges::minmax(pdf_of_leaf);
  Require(least >= 0 && most < kMostPdfs, "pdfs must be from 0 to {}", kMostPdfs - 1);
  pdfs_ = most + 1;
  pdf_of_leaf_ = std::move(pdf_of_leaf);
}

void HmmSet::AddFiller() {
  const int filler = phones_.Add("the filler");  // no other name has a space
  for (std::vector<Branch>& branches : branches_) {
    for (Branch& branch : branches) {
      std::vector<int>& phones = branch.question.phones;
      std::ranges::replace(phones, filler, filler + 1);  // the edge had its number
      if (std::ranges::binary_search(phones, kSilence)) phones.push_back(filler);
      std::ranges::sort(phones);
    }
  }
  topologies_.push_back(Topology(topologies_[kSilence]));
  first_roots_.push_back(leaves());
  for (int c = 0; c < CountPdfClasses(topologies_[filler]); ++c) {
    owners_.push_back({filler, c});
    branches_.emplace_back();
    if (!is_plain()) pdf_of_leaf_.push_back(pdfs_++);
  }
}

// Each phone becomes four, which get copies of its trees. Pauses keep an unmarked silence.
HmmSet HmmSet::WithWordPositions(bool skips_states) const {
  if (!is_plain() || is_ctc()) {
    Require(std::ranges::any_of(
                phones_.names(),
                [](const std::string& name) { return name.ends_with(kWordPositionMarks[0]); }),
            "the phones are not marked by their place in the word, which word times need");
    return *this;
  }
  SymbolTable marked;
  std::vector<int> originals = {kSilence};
  marked.Add(phones_[kSilence]);
  for (int phone = 0; phone < phones_.size(); ++phone) {
    for (const std::string_view mark : kWordPositionMarks) {
      Require(marked.Add(phones_[phone] + std::string(mark)) == std::ssize(originals),
              "two phones would have one name");
      originals.push_back(phone);
    }
  }
  HmmSet result(marked, std::vector(marked.size(),
                                    skips_states ? SkippingChainOf(states_) : ChainOf(states_)));
  originals.push_back(kSilence);  // the edge
  std::vector<int> pdfs;          // of each new leaf, which is the old leaf that it copies
  pdfs.reserve(result.leaves());
  for (const auto [phone, state] : result.owners_)
    pdfs.push_back(RootOf({originals[phone], state}));
  for (int leaf = 0; leaf < result.leaves(); ++leaf) {
    for (const Branch& branch : branches_[pdfs[leaf]]) {
      Question question{branch.question.is_left};
      for (int neighbour = 0; neighbour < std::ssize(originals); ++neighbour) {
        if (std::ranges::binary_search(branch.question.phones, originals[neighbour]))
          question.phones.push_back(neighbour);
      }
      result.Split(leaf, std::move(question));
      pdfs.push_back(branch.leaf);
    }
  }
  result.SetPdfs(std::move(pdfs));
  return result;
}

std::vector<StateInContext> StatesInContext(const HmmSet& hmms, std::span<const int> alignment) {
  Require(!hmms.is_ctc(), "HMMs for CTC have no states to tie");
  const int last_state = hmms.states() - 1;
  std::vector<StateInContext> frames;
  PhoneState last{kSilence, last_state};
  int left = kSilence;
  size_t begin = 0;  // of the current phone
  for (const int pdf : alignment) {
    const PhoneState now = hmms.OwnerOf(pdf);
    if (last.state == last_state && now.state == 0) {
      for (; begin < frames.size(); ++begin) frames[begin].neighbours.right = now.phone;
      left = last.phone;
    } else {
      const int step = now.state - last.state;
      Require(!frames.empty() && now.phone == last.phone && (step == 0 || step == 1),
              "frame {} jumps to state {} of {}; is this an alignment for other HMMs?",
              frames.size(), now.state, Quoted(hmms.phones()[now.phone]));
    }
    frames.push_back({now, {left, kSilence}});
    last = now;
  }
  Require(last.state == last_state, "the alignment ends within {}",
          Quoted(hmms.phones()[last.phone]));
  return frames;
}

}  // namespace doppio
