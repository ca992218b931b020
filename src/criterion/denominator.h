// LF-MMI's denominator graph, in the form that its ops read.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/numerator.h"
#include "fst/graph.h"

namespace doppio {

class Denominator {
 public:
  /// Throws unless the graph reads pdf + 1 on every arc, for a network of `pdfs` outputs.
  Denominator(const Graph& graph, int pdfs);

  /// A state of the graph has a copy here for each pdf that enters it.
  std::span<const DenominatorState> states() const { return states_; }
  /// Whether an arc with the first pdf enters a state that loops with the second.
  bool HasPhone(int pdf, int loop_pdf) const { return phones_.contains({pdf, loop_pdf}); }
  /// The mean cost of an arc.
  double entropy() const { return entropy_; }

  /// view() and costs() are in the device's memory, and are empty until this is called.
  void CopyTo(Device& device);
  DenominatorView view() const;
  std::span<const PdfCosts> costs() const { return device_costs_; }

 private:
  void SplitStates(const Graph& graph);
  void SortStates();
  void FindInitial();
  void FindCosts();

  std::vector<DenominatorState> states_;
  std::vector<std::vector<SparseEntry>> arcs_out_;  // without the self-loops
  std::set<std::pair<int, int>> phones_;
  int start_ = 0;
  std::vector<PdfCosts> costs_;
  double entropy_ = 0;

  CuArray<DenominatorState> device_states_;
  BasicSlicedMatrix<CuArray> device_arcs_in_;
  BasicSlicedMatrix<CuArray> device_arcs_out_;
  CuArray<PdfCosts> device_costs_;
};

}  // namespace doppio
