// Which of a network's outputs, or pdfs, scores each state of each phone.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "hmm/symbol-table.h"
#include "hmm/topology.h"

namespace doppio {

/// The first phone. It is also the neighbour of the phones at an utterance's ends.
inline constexpr int kSilence = 0;
/// Among CTC's phones, the blank takes its place.
inline constexpr int kBlankPhone = kSilence;

struct PhoneState {
  int phone;
  int state;  // from 0; in a topology with other pdf classes than states, the class

  bool operator==(const PhoneState&) const = default;
};

struct Neighbours {
  int left;
  int right;

  auto operator<=>(const Neighbours&) const = default;
};

/// Is the neighbour on that side one of these phones?
struct Question {
  bool is_left = false;
  std::vector<int> phones;  // sorted

  bool Holds(Neighbours neighbours) const;
};

/// Each phone has a topology, and each of its pdf classes a decision tree. In plain HMMs, a phone
/// is a chain of states, and each leaf has a pdf of its own.
class HmmSet {
 public:
  static constexpr int kMostStates = 20;

  /// Plain, and without trees: state s of phone p has the pdf p x states + s.
  HmmSet(const SymbolTable& phones, int states);
  /// For a network that was trained by CTC. Phone p has one state with the pdf p, and silence is
  /// the blank, which may stand between any two phones and must between two that are equal.
  static HmmSet ForCtc(const SymbolTable& phones);
  /// With a topology for each phone. Split() its trees, and then give the leaves their pdfs.
  HmmSet(SymbolTable phones, std::vector<Topology> topologies);

  static HmmSet Read(std::string_view rxfilename);
  /// Throws unless they are for CTC.
  static HmmSet ReadCtc(std::string_view rxfilename);
  void Write(std::string_view wxfilename) const;

  const SymbolTable& phones() const { return phones_; }
  const Topology& TopologyOf(int phone) const { return topologies_[phone]; }
  bool is_plain() const { return states_ > 0; }
  /// Of each phone. Throws unless they are plain.
  int states() const;
  int pdfs() const { return is_plain() ? leaves() : pdfs_; }
  bool is_ctc() const { return states_ == 1; }
  /// The neighbour at an utterance's ends: silence in plain HMMs, and else one past the last phone.
  int edge() const { return is_plain() ? kSilence : phones_.size(); }

  int PdfOf(PhoneState state, Neighbours neighbours) const;
  /// For each neighbour on that side, with the edge, the first that this phone's trees can't tell
  /// from it.
  std::vector<int> ContextClasses(int phone, bool is_left) const;
  /// Throws if there is no such pdf.
  void CheckPdf(int pdf) const;
  /// For plain HMMs.
  PhoneState OwnerOf(int pdf) const;

  int leaves() const { return static_cast<int>(owners_.size()); }
  /// The leaf with which a tree starts.
  int RootOf(PhoneState state) const { return first_roots_[state.phone] + state.state; }
  /// Gives a new leaf to those of `leaf`'s contexts for which the question holds, and returns it.
  int Split(int leaf, Question question);
  void SetPdfs(std::vector<int> pdf_of_leaf);
  /// Adds a last phone, whose pdfs follow all others. It has silence's topology, and as a neighbour
  /// it counts as silence. Such HMMs are for graphs, and can't be written.
  void AddFiller();
  /// The same pdfs, for phones that are marked by their place in the word. Throws for CTC's, and
  /// for Kaldi's without such marks. `skips_states` is for plain HMMs.
  HmmSet WithWordPositions(bool skips_states) const;

 private:
  /// A tree is kept as the splits that grew it: the first that holds leads to its new leaf, whose
  /// own splits follow.
  struct Branch {
    Question question;
    int leaf;
  };

  SymbolTable phones_;
  int states_ = 0;  // unless they are plain
  std::vector<Topology> topologies_;
  std::vector<int> first_roots_;               // of each phone
  std::vector<PhoneState> owners_;             // of each leaf
  std::vector<std::vector<Branch>> branches_;  // of each leaf, the oldest first
  std::vector<int> pdf_of_leaf_;               // empty if they are plain
  int pdfs_ = 0;
};

struct StateInContext {
  PhoneState state;
  Neighbours neighbours;
};

/// What each frame of an alignment of pdfs is. Throws unless they are whole phones.
std::vector<StateInContext> StatesInContext(const HmmSet& hmms, std::span<const int> alignment);

}  // namespace doppio
