#pragma once

#include <cmath>
#include <numeric>

#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/rows.h"
#include "nnet/component.h"

namespace doppio {

/// Output j = minus the Kullback-Leibler divergence of the input from state j's distribution, which
/// the model holds as counts.
class KlHmm final : public Component {
 public:
  static constexpr std::string_view kType = "<KlHmm>";

  explicit KlHmm(Dims dims) : Component(kType, dims) {}

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    Component::Initialize(line, values);
    CheckedMatrixSize(output_dim(), input_dim());
    counts_ = DoubleMatrix(output_dim(), input_dim());
  }
  void Read(ModelReader& reader) override {
    counts_ = reader.objects().ReadDoubleMatrix();
    Require(counts_.rows() == output_dim() && counts_.cols() == input_dim(),
            "the counts are {} x {} but should be {} x {}", counts_.rows(), counts_.cols(),
            output_dim(), input_dim());
    Require(
        std::ranges::all_of(counts_.values(), [](double n) { return n >= 0 && std::isfinite(n); }),
        "the counts must be finite and not negative");
  }
  void Write(ObjectWriter& writer) const override { writer.WriteDoubleMatrix(counts_); }

  /// The logarithm of each state's distribution.
  Matrix LogShares() const {
    Matrix logs(output_dim(), input_dim());
    for (int r = 0; r < logs.rows(); ++r) {
      const double total = std::reduce(counts_.Row(r).begin(), counts_.Row(r).end());
      for (int c = 0; c < logs.cols(); ++c) {
        logs(r, c) =
            std::log(std::max<double>(total > 0 ? counts_(r, c) / total : 0, kProbabilityFloor));
      }
    }
    return logs;
  }

  void MoveTo(Device& device, const Setting& /*setting*/) override {
    log_shares_ = CuMatrix(device, LogShares());
  }
  void Reserve(Device& device, const Capacity& capacity) override {
    floored_ = CuMatrix(device, capacity.rows, input_dim());
  }

  void Propagate(const Pass& pass) override {
    const MatrixView floored = floored_.view().RowRange(0, pass.in.rows());
    pass.device.Run(RowEntropy{pass.in, floored, pass.out});
    pass.device.Run(
        AddMatMat{.a = floored, .b = Transposed(log_shares_), .beta = 1, .c = pass.out});
  }
  bool passes_derivative() const override { return false; }
  void Backpropagate(const Pass& /*pass*/) override { FailToBackpropagate(); }

 private:
  DoubleMatrix counts_;
  CuMatrix log_shares_;
  CuMatrix floored_;
};

}  // namespace doppio
