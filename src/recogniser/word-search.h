// From a segment's scores to its words.
#pragma once

#include "decoder/calibration.h"
#include "decoder/decode-table.h"
#include "recogniser/folder.h"
#include "recogniser/recogniser.h"

namespace doppio {

/// A recogniser's graph with its settings. It never changes, so threads share one.
class WordSearch {
 public:
  WordSearch(const RecogniserFolder& folder, const RecogniserOptions& options);

  const SearchGraph& graph() const { return loaded_.graph; }
  const SearchOptions& options() const { return decoding_.search; }

  /// Ends a search of graph(), and gives its words to a segment that has its times. Each of the
  /// search's frames takes `frame_seconds`.
  void Finish(BeamSearch& search, double frame_seconds, Segment& segment) const;

 private:
  std::vector<TimedWord> ReadLattice(BeamSearch& search, Segment& segment) const;

  bool needs_lattice_;
  int alternatives_;
  DecodeOptions decoding_;
  LoadedGraph loaded_;
  Calibration calibration_;
};

}  // namespace doppio
