// The ops that one of the three loops serves.
#include "cumatrix/cpu/loops.h"
#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/batch-norm.h"
#include "cumatrix/ops/blocks.h"
#include "cumatrix/ops/convolution.h"
#include "cumatrix/ops/distort-spectrum.h"
#include "cumatrix/ops/layer-norm.h"
#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/lstm-step.h"
#include "cumatrix/ops/newton-schulz.h"
#include "cumatrix/ops/over-time.h"
#include "cumatrix/ops/pack-rows.h"
#include "cumatrix/ops/pad-column-blocks.h"
#include "cumatrix/ops/randomize.h"
#include "cumatrix/ops/rbm.h"
#include "cumatrix/ops/rows.h"
#include "cumatrix/ops/semi-orthogonal.h"
#include "cumatrix/ops/softmax.h"
#include "cumatrix/ops/spec-augment.h"
#include "cumatrix/ops/splice.h"
#include "cumatrix/ops/step-scalars.h"
#include "cumatrix/ops/sums.h"
#include "cumatrix/ops/table-rows.h"
#include "cumatrix/ops/update.h"

namespace doppio {

// activations.h
template <typename Function>
void Activate<Function>::RunCpu() const {
  ForEachElement(y, *this);
}
template <typename Function>
void DiffActivate<Function>::RunCpu() const {
  ForEachElement(y, *this);
}
template void Activate<SigmoidFunction>::RunCpu() const;
template void Activate<TanhFunction>::RunCpu() const;
template void Activate<ReluFunction>::RunCpu() const;
template void DiffActivate<SigmoidFunction>::RunCpu() const;
template void DiffActivate<TanhFunction>::RunCpu() const;
template void DiffActivate<ReluFunction>::RunCpu() const;
void ParametricRelu::RunCpu() const { ForEachElement(x, *this); }

// arithmetic.h
void Set::RunCpu() const { ForEachElement(y, *this); }
void AddMat::RunCpu() const { ForEachElement(y, *this); }
void AddVecToRows::RunCpu() const { ForEachElement(y, *this); }
void MulColsVec::RunCpu() const { ForEachElement(y, *this); }
void DivRowsVec::RunCpu() const { ForEachElement(y, *this); }
void ApplyLog::RunCpu() const { ForEachElement(y, *this); }
void RoundToBf16::RunCpu() const { ForEachElement(y, *this); }
void AdvanceCounter::RunCpu() const { ForEachElement(kOneElement, *this); }

// batch-norm.h
void FinishMoments::RunCpu() const { SumEachColumn(shape(), *this); }
void FinishNormDiffs::RunCpu() const { SumEachColumn(shape(), *this); }
void UseStatistics::RunCpu() const { ForEachElement(AsRow(mean), *this); }
void TrackStatistics::RunCpu() const { ForEachRow(AsRow(mean), *this); }

// convolution.h
void Unfold::RunCpu() const { ForEachRow(patches, *this); }
void DiffUnfold::RunCpu() const { ForEachElement(x_diff, *this); }
void Reshape::RunCpu() const { ForEachRow(y, *this); }
void Pool::RunCpu() const { ForEachElement(y, *this); }
void DiffPool::RunCpu() const { ForEachElement(x, *this); }

// pad-column-blocks.h
void PadColumnBlocks::RunCpu() const {
  ForEachElement(ConstMatrixView(nullptr, x.rows(), x.cols(), 0), *this);
}

// splice.h, randomize.h
void Splice::RunCpu() const { ForEachRow(y, *this); }
void DiffSplice::RunCpu() const { ForEachElement(x_diff, *this); }
void Randomize::RunCpu() const {
  ParallelFor(*this, y.rows(), y.size(), [](const Randomize& op, int r) {
    // Shuffled frames are far apart, and each would be a wait for memory.
    if (constexpr int kAhead = 8; op.pieces.empty() && r + kAhead < op.y.rows()) {
      const int row = op.examples[*op.cursor + r + kAhead].row;
      for (int c = 0; c < op.frames.cols(); c += CpuTeam::kLanes)
        __builtin_prefetch(&op.frames(row, c));
    }
    op.Row(CpuTeam(), r);
  });
}

// distort-spectrum.h
void DistortSpectrum::RunCpu() const { ForEachRow(shape(), *this); }

// layer-norm.h
void LayerNorm::RunCpu() const { ForEachRow(x, *this); }
void DiffLayerNorm::RunCpu() const { ForEachRow(x, *this); }
void LayerNormGradient::RunCpu() const { SumEachColumn(x, *this); }

// losses.h
void SelectTargets::RunCpu() const { ForEachElement(shape(), *this); }
void DiffXent::RunCpu() const { ForEachRow(y, *this); }
void SoftmaxXent::RunCpu() const { ForEachRow(x, *this); }
void DiffMse::RunCpu() const { ForEachRow(y, *this); }

// lstm-step.h
void LstmCell::RunCpu() const { ForEachElement(shape(), *this); }
void DiffLstmCell::RunCpu() const { ForEachElement(shape(), *this); }
void LstmStart::RunCpu() const { ForEachElement(shape(), *this); }

// newton-schulz.h
void NesterovMomentum::RunCpu() const { ForEachElement(mean, *this); }
void NewtonSchulzFactor::RunCpu() const { ForEachRow(z, *this); }

// over-time.h
void SumOverTime::RunCpu() const { ForEachElement(sums, *this); }
void RepeatOverTime::RunCpu() const { ForEachElement(y, *this); }
void DropWeakColumns::RunCpu() const { ForEachElement(y, *this); }
void RecurrentCell::RunCpu() const { ForEachElement(shape(), *this); }
void DiffRecurrentCell::RunCpu() const { ForEachElement(shape(), *this); }

// pack-rows.h
void PackRows::RunCpu() const { ForEachRow(y, *this); }

// rbm.h
void ScoreReconstruction::RunCpu() const { ForEachRow(data, *this); }
void GuardRbm::RunCpu() const { ForEachRow(moments.RowRange(0, 1), *this); }
void RbmUpdate::RunCpu() const { ForEachElement(statistics, *this); }

// rows.h
void CopyCols::RunCpu() const { ForEachElement(y, *this); }
void DivideByLength::RunCpu() const { ForEachRow(x, *this); }
void AddScaledRows::RunCpu() const { ForEachElement(y, *this); }
void DotRows::RunCpu() const { ForEachRow(a, *this); }
void RowEntropy::RunCpu() const { ForEachRow(x, *this); }

// semi-orthogonal.h
void OrthogonalCorrection::RunCpu() const { ForEachRow(p, *this); }

// softmax.h
void LogSoftmax::RunCpu() const { ForEachRow(x, *this); }
void DiffLogSoftmax::RunCpu() const { ForEachRow(y, *this); }
void Softmax::RunCpu() const { ForEachRow(x, *this); }
void DiffSoftmax::RunCpu() const { ForEachRow(y, *this); }
void DiffBlockSoftmax::RunCpu() const { ForEachRow(y_diff, *this); }
void FindRowMaxId::RunCpu() const { ForEachRow(x, *this); }

// spec-augment.h
void SpecAugment::RunCpu() const { ForEachRow(shape(), *this); }

// step-scalars.h
void AdvanceRate::RunCpu() const { ForEachElement(kOneElement, *this); }
void SumSquares::RunCpu() const { ForEachRow(x, *this); }
void ClipNorm::RunCpu() const { ForEachRow(AsRow(squares), *this); }

// sums.h
void AddRowSumMat::RunCpu() const { SumEachColumn(x, *this); }
void SumRoundedRows::RunCpu() const { SumEachColumn(shape(), *this); }
void AddColSumMat::RunCpu() const { ForEachRow(x, *this); }
void DiagMatMat::RunCpu() const { SumEachColumn(a, *this); }

// table-rows.h
void CopyRows::RunCpu() const { ForEachElement(y, *this); }

// update.h
void Update::RunCpu() const { ForEachElement(gradient, *this); }
void RowSumUpdate::RunCpu() const { SumEachColumn(x, *this); }
void TwoRowSumUpdates::RunCpu() const { SumEachColumn(shape(), *this); }
void LimitRowNorms::RunCpu() const { ForEachRow(y.shape(), *this); }

// blocks.h
void BlockChange::RunCpu() const { ForEachElement(change, *this); }
void BlockStep::RunCpu() const { ForEachElement(start, *this); }

}  // namespace doppio
