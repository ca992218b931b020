// A fourth shape of op (see op.h), for the tall matrices of TDNNs: it makes one pass over blocks of
// rows, and can sum each block's columns on the way. Its matrices may be kept in 16 bits alone, and
// it can serve as the epilogue of a ProductSum. Such an op has:
//   kInputs, kSums    how many matrices it reads, and how many sums it takes of each column;
//   operands()        those matrices;
//   ColumnAt(c)       what all rows of a column share;
//   Map(column, cell) one element of y, and its terms of the sums.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "base/integers.h"
#include "cumatrix/ops/dropout.h"

namespace doppio {

inline constexpr int kBlockRows = 128;
inline constexpr int kPatchRows = 16;  // of a block, for each of a GPU's warps

/// A change of the frame rate in time-major rows. One of the two factors is 1.
struct Resampling {
  int streams = 1;
  int take = 1;    // the result has one in so many of the matrix's steps
  int spread = 1;  // the matrix has one in so many of the result's, and the others are 0

  DOPPIO_HOST_DEVICE bool is_none() const { return take == spread; }
  /// Whether a patch may meet more than two time steps.
  DOPPIO_HOST_DEVICE bool has_short_steps() const { return !is_none() && streams < kPatchRows; }
  /// Negative for none.
  DOPPIO_HOST_DEVICE int RowFor(int r) const {
    if (is_none() || r < 0) return r;
    const int step = r / streams;
    const int own_step = step * take / spread;
    return own_step * spread == step * take ? r + (own_step - step) * streams : -1;
  }
};

/// A matrix whose first row lies beside `first_row` of the result. Beyond its rows it counts as 0.
struct PlacedRows {
  MixedView matrix;  // its rounded copy is read, if it has one
  int first_row = 0;
  Resampling resampling;

  /// The one beside the result's row r, or -1.
  DOPPIO_HOST_DEVICE int RowFor(int r) const {
    const int row = resampling.RowFor(r - first_row);
    return row >= 0 && row < matrix.rows() ? row : -1;
  }
  /// How many of its rows a result of `rows` rows may read.
  DOPPIO_HOST_DEVICE int RowsWithin(int rows) const {
    return resampling.is_none() ? std::max(std::min(matrix.rows(), rows - first_row), 0)
                                : matrix.rows();
  }
  int64_t bytes() const {
    return (matrix.has_rounded() ? matrix.rounded().bytes() : matrix.bytes()) / resampling.take;
  }
};

/// Tells a batch's real rows from its padding. By default all are real.
class RowMask {
 public:
  RowMask() = default;
  explicit RowMask(const Sequences& sequences)
      : sequences_(sequences), inverse_((uint64_t{1} << kShift) / sequences.streams() + 1) {
    const BatchShare& share = sequences.share;
    if (share != BatchShare()) real_width_ = share.whole_width - share.first;
  }

  DOPPIO_HOST_DEVICE bool IsReal(int r) const {
    if (sequences_.pieces.empty()) return r < real_width_;
    const auto step = static_cast<int>(r * inverse_ >> kShift);
    const int stream = r - step * sequences_.streams();
    return stream < real_width_ && step < sequences_.StepsOf(sequences_.pieces[stream]);
  }

 private:
  // A product stands in for the division by the streams. It is exact while rows x streams < 2^40
  // and the steps are fewer than 2^24.
  static constexpr int kShift = 40;

  Sequences sequences_;
  uint64_t inverse_ = 0;
  int real_width_ = std::numeric_limits<int>::max();  // a rank's part may reach beyond the batch
};

/// The choices that Dropout makes, for an op that applies them on its way.
struct DropoutMask {
  float rate = 0;
  uint64_t key = 0;
  const int* step = nullptr;  // on the device
  BatchShare share;

  DOPPIO_HOST_DEVICE bool drops() const { return rate > 0; }
  DOPPIO_HOST_DEVICE uint64_t Sequence(int r) const {
    return RandomSequence(*step, share.WholeRow(r));
  }
  DOPPIO_HOST_DEVICE float Factor(uint32_t random) const {
    return UnitInterval(random) >= rate ? 1 / (1 - rate) : 0;
  }
  Dropout AsOp(ConstMatrixView x, const MixedView& y) const {
    return {x, rate, key, step, y, share};
  }
};

/// What Map() is given.
struct BlockCell {
  float x[3];  // of each input
  float keep;  // dropout's factor
  float real;  // 1, or 0 for padding
};

/// What it returns.
struct MappedCell {
  float y;
  float terms[2];
};

struct BlockOperands {
  int rows;
  int cols;
  std::array<PlacedRows, 3> inputs;
  MixedView y;  // optional
  /// A row for each block: the columns' first sums, their second ones, and the count of real rows.
  /// Only the total of each of its columns is promised.
  MatrixView block_sums;
  RowMask mask;
  DropoutMask dropout;

  void Check(int sums) const {
    for (const PlacedRows& input : inputs) {
      Require(input.matrix.rows() == 0 || input.matrix.cols() == cols,
              "an input has {} columns but the result has {}", input.matrix.cols(), cols);
    }
    if (!y.empty()) RequireSameShape("y", y, "x", ConstMatrixView(nullptr, rows, cols, 0));
    if (sums == 0) return;
    RequireSameShape("the sums", block_sums, "what they need",
                     ConstMatrixView(nullptr, CeilDiv(rows, kBlockRows), sums * cols + 1, 0));
  }
  OpCost Cost(int flops_each) const {
    int64_t bytes = (y.has_floats() ? y.bytes() : 0) + y.rounded().bytes();
    for (const PlacedRows& input : inputs) bytes += input.bytes();
    return {.flops = flops_each * int64_t{rows} * cols, .bytes = bytes};
  }
  /// Whether each group of four columns can be one access, in y and from input `first` on.
  bool IsAligned(int first) const {
    const auto is_aligned = []<typename T>(BasicMatrixView<T> matrix) {
      return reinterpret_cast<uintptr_t>(matrix.data()) % (4 * sizeof(T)) == 0 &&
             matrix.stride() % 4 == 0;
    };
    const auto both_are = [&](const MixedView& matrix) {
      return (!matrix.has_floats() || is_aligned(matrix.values())) && is_aligned(matrix.rounded());
    };
    return both_are(y) &&
           std::all_of(inputs.begin() + first, inputs.end(),
                       [&](const PlacedRows& input) { return both_are(input.matrix); });
  }
  /// Whether they are also of bfloat16, and none has short steps. A GPU then runs its packed
  /// kernel, which reads a row's last four even if they reach into its padding.
  bool ReadsPacked(int first) const {
    const auto is_packed = [](const PlacedRows& input) {
      return input.matrix.rows() == 0 ||
             (input.matrix.has_rounded() && !input.resampling.has_short_steps());
    };
    return IsAligned(first) && std::all_of(inputs.begin() + first, inputs.end(), is_packed);
  }
};

/// y = alpha * x + beta * other + bias, or with `rectifies` the ReLU of that. All but y are
/// optional.
struct AddPlaced {
  static constexpr int kInputs = 2;
  static constexpr int kSums = 0;

  float alpha = 1;
  PlacedRows x;
  float beta = 1;
  PlacedRows other;
  ConstVectorView bias;
  bool rectifies = false;
  MixedView y;

  std::string_view name() const {
    return rectifies ? "AddVecToRows+Relu" : bias.empty() ? "AddMat" : "AddVecToRows";
  }
  std::string_view name_after_product() const {
    if (rectifies) return "AddMatMat+AddVecToRows+Relu";
    if (!bias.empty()) return "AddMatMat+AddVecToRows";
    return other.matrix.empty() ? "AddMatMat" : "AddMatMat+AddMat";
  }
  /// Whether y = x.
  bool only_copies() const {
    return alpha == 1 && other.matrix.empty() && bias.empty() && !rectifies;
  }
  BlockOperands operands() const { return {y.rows(), y.cols(), {x, other}, y}; }
  void Check() const {
    operands().Check(kSums);
    if (!bias.empty()) RequireOnePerColumn("bias", bias.size(), "y", y);
  }
  OpCost Cost() const { return operands().Cost(2); }
  DOPPIO_HOST_DEVICE float ColumnAt(int c) const { return bias.empty() ? 0 : bias[c]; }
  DOPPIO_HOST_DEVICE MappedCell Map(float shift, const BlockCell& cell) const {
    const float sum = alpha * cell.x[0] + beta * cell.x[1] + shift;
    return {rectifies && sum < 0 ? 0 : sum};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// The first half of the sum of a tall matrix's rows. It spreads over a whole GPU, which a sum of
/// each column from top to bottom doesn't.
struct SumBlocks {
  static constexpr int kInputs = 1;
  static constexpr int kSums = 1;

  MixedView x;
  MatrixView block_sums;

  std::string_view name() const { return "AddRowSumMat"; }
  BlockOperands operands() const { return {x.rows(), x.cols(), {{{x}}}, {}, block_sums}; }
  void Check() const { operands().Check(kSums); }
  OpCost Cost() const { return operands().Cost(1); }
  DOPPIO_HOST_DEVICE float ColumnAt(int /*c*/) const { return 0; }
  DOPPIO_HOST_DEVICE MappedCell Map(float /*column*/, const BlockCell& cell) const {
    return {0, {cell.x[0]}};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
