// Replaces a lattice's language model by a larger one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "fst/lattice.h"
#include "hmm/ngram-states.h"

namespace doppio {

class Rescorer {
 public:
  /// `words` are the names of the lattices' words. The models must outlive this.
  Rescorer(const NgramModel& old_model, const NgramModel& new_model,
           std::span<const std::string> words);

  /// Takes the old model's costs out of the graph costs, as a graph had them, and puts the new
  /// model's in. A word that either model lacks keeps its cost, unless the old one has it and
  /// the new one's <unk> can stand for it.
  Lattice Run(const Lattice& lattice);

  /// Warns of those words, of all lattices so far. Throws if they are most.
  void ReportMissingWords() const;

 private:
  /// A graph may back off even where it has an n-gram, so a sentence leads to several states of the
  /// old model, each with a cost beyond the best one's.
  using OldStates = std::vector<NgramStates::Step>;
  struct History {
    OldStates old_states;
    int new_state;
  };
  struct Word {
    int in_old;
    int in_new;
  };

  /// Moves the history on, and returns what to add to the graph cost.
  float Advance(History& history, Word word) const;
  Word Find(std::string_view name) const;
  /// Find(), and notes a word that a model lacks.
  Word CountWord(int number);

  NgramStates old_;
  NgramStates new_;
  std::span<const std::string> names_;
  std::vector<Word> words_;
  int unknown_word_;  // of the new model, if it has one
  SymbolTable missing_words_;
  int64_t word_arcs_ = 0;
  int64_t missing_arcs_ = 0;
};

}  // namespace doppio
