// LF-MMI's denominator graph, in the form that its ops read.
#pragma once

#include <vector>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/numerator.h"
#include "fst/graph.h"

namespace doppio {

class Denominator {
 public:
  /// Throws unless the graph reads pdf + 1 on every arc, for a network of `pdfs` outputs.
  Denominator(const Graph& graph, int pdfs);

  int states() const { return static_cast<int>(initial_.size()); }
  int bundles() const { return static_cast<int>(bundles_.size()); }
  /// The mean cost of an arc.
  double entropy() const { return entropy_; }

  /// view() and costs() are in the device's memory, and are empty until this is called.
  void CopyTo(Device& device);
  DenominatorView view() const;
  std::span<const PdfCosts> costs() const { return device_costs_; }

 private:
  using Rows = std::vector<std::vector<WeightedIndex>>;
  struct DeviceRows {
    CuArray<int> starts;
    CuArray<WeightedIndex> entries;

    DeviceRows() = default;
    DeviceRows(Device& device, const Rows& rows);
    SparseRows view() const { return {starts, entries}; }
  };

  void FindInitial(const Graph& graph);
  void FindCosts(const Graph& graph);

  std::vector<float> initial_;
  std::vector<ArcBundle> bundles_;
  Rows arcs_in_;
  std::vector<PdfCosts> costs_;
  double entropy_ = 0;

  CuVector device_initial_;
  CuArray<ArcBundle> device_bundles_;
  CuArray<PdfCosts> device_costs_;
  DeviceRows device_arcs_in_;
  DeviceRows arcs_out_;
  DeviceRows bundles_of_states_;
  DeviceRows bundles_of_pdfs_;
};

}  // namespace doppio
