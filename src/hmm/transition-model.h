// Kaldi's TransitionModel, which heads a .mdl file and gives transition-ids their meaning.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "hmm/topology.h"

namespace doppio {

class ObjectReader;
class ObjectWriter;

/// Each tuple takes an id for each transition of its state. Phones and ids count from 1.
class TransitionModel {
 public:
  /// A state of a phone, in the contexts that give it these pdfs.
  struct Tuple {
    int phone;
    int state;
    int forward_pdf;
    int loop_pdf;

    auto operator<=>(const Tuple&) const = default;
  };

  /// The ids get their topology's probabilities. Kaldi needs the tuples to be sorted.
  TransitionModel(std::map<int, Topology> topologies, std::vector<Tuple> tuples);

  /// Text or binary. An acoustic model that follows is not read.
  static TransitionModel Read(std::string_view rxfilename);
  /// The same, for a caller that goes on to read that.
  static TransitionModel Read(ObjectReader& reader);
  /// As text.
  void Write(std::string_view wxfilename) const;
  /// For a caller that goes on to write an acoustic model.
  void WriteBinary(ObjectWriter& writer) const;

  const std::map<int, Topology>& topologies() const { return topologies_; }
  std::span<const Tuple> tuples() const { return tuples_; }
  int FirstIdOf(int tuple) const { return first_ids_[tuple]; }
  int TupleOf(int transition_id) const;
  int ids() const { return static_cast<int>(pdfs_.size()); }
  /// Throws if there is no such id.
  int PdfOf(int transition_id) const;
  float LogProbabilityOf(int transition_id) const { return log_probabilities_[transition_id]; }

  /// Whether a state's loop has a pdf of its own, as in the topology of LF-MMI ("chain") models.
  bool is_chain() const;

 private:
  bool HasLoopClasses() const;

  std::map<int, Topology> topologies_;  // of each phone
  std::vector<Tuple> tuples_;
  std::vector<int> first_ids_;
  std::vector<int> pdfs_;                 // of id 1, 2, ...
  std::vector<float> log_probabilities_;  // of id 0, 1, ...
};

}  // namespace doppio
