#pragma once

#include "cumatrix/ops/batch-norm.h"
#include "nnet/component.h"

namespace doppio {

/// Gives each column zero mean and unit variance: over the batch in training, and otherwise by the
/// statistics that training has left. Synchronous ranks share their batch's moments.
class BatchNormComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<BatchNorm>";

  explicit BatchNormComponent(Dims dims);
  /// One whose statistics are those of `count` frames.
  static std::unique_ptr<Component> Of(const Vector& mean, const Vector& variance, float count,
                                       float epsilon, bool is_frozen);

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  std::string Describe() const override;
  /// 0 freezes its statistics, which training then uses too.
  void SetLearnRateCoefs(float of_weights, float of_biases) override {
    is_frozen_ = of_weights + of_biases == 0;
  }

  /// From StartMeasuring() to StopMeasuring(), passes outside training measure the statistics anew,
  /// from this rank's frames alone.
  void StartMeasuring();
  void StopMeasuring() { is_measuring_ = false; }
  bool is_frozen() const { return is_frozen_; }

  float epsilon() const { return epsilon_; }
  bool reads_rounded() const override { return true; }
  bool writes_rounded() const override { return true; }
  void Reserve(Device& device, const Capacity& capacity) override;

  // The parts of the two passes, for steps that run them with their neighbours' ops. Each op comes
  // ready for this component alone.

  bool UsesBatch(const Pass& pass) const {
    return (pass.is_training || is_measuring_) && learns_ && !is_frozen_;
  }
  SumMoments MomentsOp(const Pass& pass);
  /// After that op, if it UsesBatch().
  void SettleMoments(const Pass& pass);
  BatchNorm NormaliseOp(const Pass& pass) {
    return {.x = pass.in, .moments = moments(), .y = pass.out};
  }

  SumNormDiffs DiffSumsOp(const Pass& pass);
  void SettleDiffs(const Pass& pass);
  DiffBatchNorm DiffOp(const Pass& pass);

  void Propagate(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;

 private:
  void Check() const;
  BatchMoments moments() { return BatchMoments(moments_); }
  /// The block sums of the whole batch, from all ranks.
  ConstMatrixView AllSums(const Pass& pass);

  float epsilon_ = 1e-3F;
  bool is_frozen_ = false;
  Parameter mean_;
  Parameter variance_;
  Parameter count_;

  bool learns_ = false;
  bool is_measuring_ = false;
  CuMatrix moments_;
  CuMatrix sums_;       // of each block of rows: forward, and then backward
  CuMatrix diff_sums_;  // the same for in_diff
  CuVector totals_;     // what ranks exchange
};

}  // namespace doppio
