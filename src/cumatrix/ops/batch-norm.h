// Batch normalisation (Ioffe and Szegedy, 2015) without a learnt scale or shift, as in Kaldi.
//
//   forward    SumMoments    -> FinishMoments   -> BatchNorm
//   backward   SumNormDiffs  -> FinishNormDiffs -> DiffBatchNorm
//
// The first of each can be a product's epilogue. Padding counts in no sum, and gets no derivative.
#pragma once

#include <cmath>

#include "cumatrix/ops/row-blocks.h"

namespace doppio {

/// What a batch norm knows of each column of one batch. n is the normalised value and d its
/// derivative.
class BatchMoments {
 public:
  enum Row { kMean, kScale, kDiffMean, kDiffSlope, kVariance, kCount, kRows };

  BatchMoments() = default;
  explicit BatchMoments(MatrixView table) : table_(table) {}

  DOPPIO_HOST_DEVICE int cols() const { return table_.cols(); }
  DOPPIO_HOST_DEVICE float& operator()(Row row, int c) const { return table_(row, c); }

  DOPPIO_HOST_DEVICE void Set(int c, float mean, float variance, float epsilon) const {
    table_(kMean, c) = mean;
    table_(kVariance, c) = variance;
    table_(kScale, c) = 1 / sqrtf(variance + epsilon);
  }

  struct Column {
    float mean;
    float scale;       // 1 / sqrt(variance + epsilon)
    float diff_mean;   // of d
    float diff_slope;  // the mean of d n

    DOPPIO_HOST_DEVICE float Normalise(float x) const { return (x - mean) * scale; }
  };
  DOPPIO_HOST_DEVICE Column At(int c) const {
    return {table_(kMean, c), table_(kScale, c), table_(kDiffMean, c), table_(kDiffSlope, c)};
  }

  void Check(ConstMatrixView x) const {
    RequireSameShape("the moments", table_, "what they need",
                     ConstMatrixView(nullptr, kRows, x.cols(), 0));
  }

 private:
  MatrixView table_;
};

/// y = x + bias, or with `rectifies` the ReLU of that; and the sums of y and of its square. The
/// bias and y are optional.
struct SumMoments {
  static constexpr int kInputs = 1;
  static constexpr int kSums = 2;

  PlacedRows x;
  ConstVectorView bias;
  bool rectifies = false;
  MixedView y;
  RowMask mask;
  MatrixView block_sums;

  std::string_view name() const {
    if (rectifies) return "AddVecToRows+Relu+SumMoments";
    return bias.empty() ? "SumMoments" : "AddVecToRows+SumMoments";
  }
  std::string_view name_after_product() const {
    return rectifies ? "AddMatMat+AddVecToRows+Relu+SumMoments" : "AddMatMat+SumMoments";
  }
  BlockOperands operands() const {
    return {x.matrix.rows(), x.matrix.cols(), {x}, y, block_sums, mask};
  }
  void Check() const {
    operands().Check(kSums);
    if (!bias.empty()) RequireOnePerColumn("bias", bias.size(), "x", x.matrix);
  }
  OpCost Cost() const { return operands().Cost(5); }
  DOPPIO_HOST_DEVICE float ColumnAt(int c) const { return bias.empty() ? 0 : bias[c]; }
  DOPPIO_HOST_DEVICE MappedCell Map(float shift, const BlockCell& cell) const {
    const float sum = cell.x[0] + shift;
    const float least = rectifies ? 0 : -INFINITY;
    const float value = sum < least ? least : sum;
    const float counted = cell.real * value;
    return {value, {counted, counted * counted}};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// A column's two sums over all blocks, and the real rows.
struct ColumnTotals {
  double first;
  double second;
  double count;

  /// Those of block r.
  DOPPIO_HOST_DEVICE static ColumnTotals Of(ConstMatrixView block_sums, int r, int c) {
    const int cols = block_sums.cols() / 2;
    return {block_sums(r, c), block_sums(r, cols + c), block_sums(r, 2 * cols)};
  }
  DOPPIO_HOST_DEVICE ColumnTotals& operator+=(const ColumnTotals& other) {
    first += other.first;
    second += other.second;
    count += other.count;
    return *this;
  }
  DOPPIO_HOST_DEVICE double share() const { return count > 0 ? 1 / count : 0; }
};

/// From the sums of SumMoments to each column's mean, variance and scale.
struct FinishMoments {
  ConstMatrixView block_sums;
  float epsilon;
  BatchMoments moments;

  std::string_view name() const { return "FinishMoments"; }
  ConstMatrixView shape() const { return {nullptr, block_sums.rows(), block_sums.cols() / 2, 0}; }
  void Check() const { moments.Check(shape()); }
  OpCost Cost() const { return {.flops = block_sums.size(), .bytes = block_sums.bytes()}; }
  DOPPIO_HOST_DEVICE ColumnTotals Term(int r, int c) const {
    return ColumnTotals::Of(block_sums, r, c);
  }
  DOPPIO_HOST_DEVICE void Finish(int c, const ColumnTotals& totals) const {
    const double share = totals.share();
    const double mean = totals.first * share;
    const double variance = totals.second * share - mean * mean;
    moments.Set(c, mean, variance < 0 ? 0 : variance, epsilon);
    moments(BatchMoments::kCount, c) = totals.count;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Takes the moments from a model's statistics. Those don't depend on the batch, so neither does
/// the derivative.
struct UseStatistics {
  ConstVectorView mean;
  ConstVectorView variance;
  float epsilon;
  BatchMoments moments;

  std::string_view name() const { return "UseStatistics"; }
  void Check() const {
    moments.Check(AsRow(mean));
    moments.Check(AsRow(variance));
  }
  OpCost Cost() const { return {.flops = 3 * std::ssize(mean), .bytes = 7 * AsRow(mean).bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int /*r*/, int c) const {
    moments.Set(c, mean[c], variance[c], epsilon);
    moments(BatchMoments::kDiffMean, c) = 0;
    moments(BatchMoments::kDiffSlope, c) = 0;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Pools a batch's moments with a model's statistics, whose frames count `decay` times as much as
/// they did. So a short batch changes them little.
struct TrackStatistics {
  BatchMoments moments;
  float decay;
  VectorView mean;
  VectorView variance;
  float* count;

  std::string_view name() const { return "TrackStatistics"; }
  void Check() const {
    moments.Check(AsRow(mean));
    moments.Check(AsRow(variance));
  }
  OpCost Cost() const { return {.flops = 8 * std::ssize(mean), .bytes = 6 * AsRow(mean).bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int /*r*/) const {
    const float frames = moments(BatchMoments::kCount, 0);
    const float total = decay * *count + frames;
    const float weight = total > 0 ? frames / total : 0;
    team.ForEach(moments.cols(), [&](int c) {
      const float gap = moments(BatchMoments::kMean, c) - mean[c];
      mean[c] += weight * gap;
      variance[c] = (1 - weight) * (variance[c] + weight * gap * gap) +
                    weight * moments(BatchMoments::kVariance, c);
    });
    team.Once([&] { *count = total; });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = dropout(x, normalised) + bypass_scale * bypass. The dropout and the bypass are optional.
struct BatchNorm {
  static constexpr int kInputs = 2;
  static constexpr int kSums = 0;

  MixedView x;
  BatchMoments moments;
  DropoutMask dropout;
  float bypass_scale = 0;
  PlacedRows bypass;
  MixedView y;

  std::string_view name() const {
    if (bypass.matrix.empty()) return dropout.drops() ? "BatchNorm+Dropout" : "BatchNorm";
    return dropout.drops() ? "BatchNorm+Dropout+AddMat" : "BatchNorm+AddMat";
  }
  BlockOperands operands() const {
    return {
        .rows = x.rows(), .cols = x.cols(), .inputs = {{{x}, bypass}}, .y = y, .dropout = dropout};
  }
  void Check() const {
    operands().Check(kSums);
    moments.Check(x);
  }
  OpCost Cost() const { return operands().Cost(5); }
  DOPPIO_HOST_DEVICE BatchMoments::Column ColumnAt(int c) const { return moments.At(c); }
  DOPPIO_HOST_DEVICE MappedCell Map(const BatchMoments::Column& column,
                                    const BlockCell& cell) const {
    return {cell.keep * column.Normalise(cell.x[0]) + bypass_scale * cell.x[1]};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// y = x + beta * other is the derivative at a BatchNorm's output, and `input` that op's x. Takes
/// the sums of d and of d n. The dropout, `other` and y are optional.
struct SumNormDiffs {
  static constexpr int kInputs = 3;
  static constexpr int kSums = 2;

  PlacedRows x;
  float beta = 1;
  PlacedRows other;
  MixedView y;
  MixedView input;
  BatchMoments moments;
  DropoutMask dropout;
  RowMask mask;
  MatrixView block_sums;

  std::string_view name() const {
    return other.matrix.empty() ? "SumNormDiffs" : "AddMat+SumNormDiffs";
  }
  std::string_view name_after_product() const {
    return other.matrix.empty() ? "AddMatMat+SumNormDiffs" : "AddMatMat+AddMat+SumNormDiffs";
  }
  BlockOperands operands() const {
    return {input.rows(), input.cols(), {x, other, {input}}, y, block_sums, mask, dropout};
  }
  void Check() const {
    operands().Check(kSums);
    moments.Check(input);
  }
  OpCost Cost() const { return operands().Cost(8); }
  DOPPIO_HOST_DEVICE BatchMoments::Column ColumnAt(int c) const { return moments.At(c); }
  // Padding's derivative is 0 already.
  DOPPIO_HOST_DEVICE MappedCell Map(const BatchMoments::Column& column,
                                    const BlockCell& cell) const {
    const float y_diff = cell.x[0] + beta * cell.x[1];
    const float d = cell.keep * y_diff;
    return {y_diff, {d, d * column.Normalise(cell.x[2])}};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// From the sums of SumNormDiffs to their means.
struct FinishNormDiffs {
  ConstMatrixView block_sums;
  BatchMoments moments;

  std::string_view name() const { return "FinishNormDiffs"; }
  ConstMatrixView shape() const { return {nullptr, block_sums.rows(), block_sums.cols() / 2, 0}; }
  void Check() const { moments.Check(shape()); }
  OpCost Cost() const { return {.flops = block_sums.size(), .bytes = block_sums.bytes()}; }
  DOPPIO_HOST_DEVICE ColumnTotals Term(int r, int c) const {
    return ColumnTotals::Of(block_sums, r, c);
  }
  DOPPIO_HOST_DEVICE void Finish(int c, const ColumnTotals& totals) const {
    const double share = totals.share();
    moments(BatchMoments::kDiffMean, c) = totals.first * share;
    moments(BatchMoments::kDiffSlope, c) = totals.second * share;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// x_diff = scale * (d - mean(d) - n mean(d n)). With `follows_relu`, x is a ReLU's output, and
/// x_diff the derivative at that ReLU's input. The sums of x_diff are the gradient of a bias there.
struct DiffBatchNorm {
  static constexpr int kInputs = 2;
  static constexpr int kSums = 1;

  MixedView y_diff;
  MixedView x;
  BatchMoments moments;
  DropoutMask dropout;
  bool follows_relu = false;
  RowMask mask;
  MixedView x_diff;
  MatrixView block_sums;

  std::string_view name() const {
    if (!dropout.drops()) return follows_relu ? "DiffBatchNorm+DiffRelu" : "DiffBatchNorm";
    return follows_relu ? "Dropout+DiffBatchNorm+DiffRelu" : "Dropout+DiffBatchNorm";
  }
  BlockOperands operands() const {
    return {x.rows(), x.cols(), {{{y_diff}, {x}}}, x_diff, block_sums, mask, dropout};
  }
  void Check() const {
    operands().Check(kSums);
    RequireSameShape("x", x, "y_diff", y_diff);
    moments.Check(x);
  }
  OpCost Cost() const { return operands().Cost(8); }
  DOPPIO_HOST_DEVICE BatchMoments::Column ColumnAt(int c) const { return moments.At(c); }
  DOPPIO_HOST_DEVICE MappedCell Map(const BatchMoments::Column& column,
                                    const BlockCell& cell) const {
    const float n = column.Normalise(cell.x[1]);
    const float diff =
        column.scale * (cell.keep * cell.x[0] - column.diff_mean - n * column.diff_slope);
    const float least = follows_relu ? 0 : -INFINITY;
    const float passed = cell.x[1] > least ? diff : 0;
    const float counted = cell.real * passed;
    return {counted, {counted}};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
