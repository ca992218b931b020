// Which of a network's outputs, or pdfs, scores each state of each phone.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "hmm/symbol-table.h"

namespace doppio {

/// The first phone. It is also the neighbour of the phones at an utterance's ends.
inline constexpr int kSilence = 0;
/// Among CTC's phones, the blank takes its place.
inline constexpr int kBlankPhone = kSilence;

struct PhoneState {
  int phone;
  int state;  // from 0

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

/// A phone is a chain of states, each of which lasts a frame or more; staying and leaving cost the
/// same. Each state has a tree of questions, whose leaves are the pdfs.
class HmmSet {
 public:
  static constexpr int kMostStates = 20;

  /// Without trees: state s of phone p has the pdf p x states + s.
  HmmSet(SymbolTable phones, int states);
  /// For a network that was trained by CTC. Phone p has one state with the pdf p, and silence is
  /// the blank, which may stand between any two phones and must between two that are equal.
  static HmmSet ForCtc(SymbolTable phones);

  static HmmSet Read(std::string_view rxfilename);
  /// Throws unless they are for CTC.
  static HmmSet ReadCtc(std::string_view rxfilename);
  void Write(std::string_view wxfilename) const;

  const SymbolTable& phones() const { return phones_; }
  int states() const { return states_; }
  int pdfs() const { return static_cast<int>(owners_.size()); }
  bool is_ctc() const { return states_ == 1; }
  bool has_context() const { return pdfs() > phones_.size() * states_; }

  int PdfOf(PhoneState state, Neighbours neighbours) const;
  /// Both throw if there is no such pdf.
  void CheckPdf(int pdf) const;
  PhoneState OwnerOf(int pdf) const;

  /// Gives a new pdf to those of `pdf`'s contexts for which the question holds, and returns it.
  int Split(int pdf, Question question);

 private:
  /// A tree is kept as the splits that grew it: the first that holds leads to its new pdf, whose
  /// own splits follow.
  struct Branch {
    Question question;
    int pdf;
  };

  HmmSet() = default;
  void AddPhones(SymbolTable phones, int states);

  SymbolTable phones_;
  int states_ = 0;
  std::vector<PhoneState> owners_;             // of each pdf
  std::vector<std::vector<Branch>> branches_;  // of each pdf, the oldest first
};

struct StateInContext {
  PhoneState state;
  Neighbours neighbours;
};

/// What each frame of an alignment of pdfs is. Throws unless they are whole phones.
std::vector<StateInContext> StatesInContext(const HmmSet& hmms, std::span<const int> alignment);

}  // namespace doppio
