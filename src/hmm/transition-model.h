// What the head of a Kaldi .mdl file says of its transition-ids.
#pragma once

#include <string_view>
#include <vector>

namespace doppio {

class ObjectReader;

class TransitionModel {
 public:
  /// Text or binary. An acoustic model that follows is not read.
  static TransitionModel Read(std::string_view rxfilename);
  /// The same, for a caller that goes on to read that.
  static TransitionModel Read(ObjectReader& reader);

  /// Ids count from 1. Throws if there is no such id.
  int PdfOf(int transition_id) const;

  /// Whether a state's loop has a pdf of its own, as in the topology of LF-MMI ("chain") models.
  bool is_chain() const { return is_chain_; }

 private:
  bool is_chain_ = false;
  std::vector<int> pdfs_;  // of id 1, 2, ...
};

}  // namespace doppio
