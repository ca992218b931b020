// The ops that one of the three loops serves.
#include "cumatrix/cuda/loops.cuh"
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
void ParametricRelu::RunCuda(CudaStream& stream) const { ForEachElement(stream, x, *this); }

// arithmetic.h
void Set::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void AddMat::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void AddVecToRows::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void MulColsVec::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void DivRowsVec::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void ApplyLog::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void AdvanceCounter::RunCuda(CudaStream& stream) const {
  ForEachElement(stream, kOneElement, *this);
}

// batch-norm.h
void FinishMoments::RunCuda(CudaStream& stream) const { SumEachColumn<16>(stream, shape(), *this); }
void FinishNormDiffs::RunCuda(CudaStream& stream) const {
  SumEachColumn<16>(stream, shape(), *this);
}
void UseStatistics::RunCuda(CudaStream& stream) const {
  ForEachElement(stream, AsRow(mean), *this);
}
void TrackStatistics::RunCuda(CudaStream& stream) const { ForEachRow(stream, AsRow(mean), *this); }

// convolution.h
void Unfold::RunCuda(CudaStream& stream) const { ForEachRow(stream, patches, *this); }
void DiffUnfold::RunCuda(CudaStream& stream) const { ForEachElement(stream, x_diff, *this); }
void Reshape::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }
void Pool::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void DiffPool::RunCuda(CudaStream& stream) const { ForEachElement(stream, x, *this); }

// pad-column-blocks.h
void PadColumnBlocks::RunCuda(CudaStream& stream) const {
  ForEachElement(stream, x.rows(), x.cols(), *this);
}

// splice.h, randomize.h
void Splice::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }
void DiffSplice::RunCuda(CudaStream& stream) const { ForEachElement(stream, x_diff, *this); }
void Randomize::RunCuda(CudaStream& stream) const {
  y.cols() <= 128 && y.rows() > 4096 ? ForEachNarrowRow(stream, y, *this)
                                     : ForEachRow(stream, y, *this);
}

// distort-spectrum.h
void DistortSpectrum::RunCuda(CudaStream& stream) const { ForEachRow(stream, shape(), *this); }

// layer-norm.h
void LayerNorm::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }
void DiffLayerNorm::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }
void LayerNormGradient::RunCuda(CudaStream& stream) const { SumEachColumn(stream, x, *this); }

// losses.h
void SelectTargets::RunCuda(CudaStream& stream) const { ForEachElement(stream, shape(), *this); }
void DiffXent::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }
void DiffMse::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }

// lstm-step.h
void LstmCell::RunCuda(CudaStream& stream) const { ForEachElement(stream, shape(), *this); }
void DiffLstmCell::RunCuda(CudaStream& stream) const { ForEachElement(stream, shape(), *this); }
void LstmStart::RunCuda(CudaStream& stream) const { ForEachElement(stream, shape(), *this); }

// newton-schulz.h
void NesterovMomentum::RunCuda(CudaStream& stream) const { ForEachElement(stream, mean, *this); }
void NewtonSchulzFactor::RunCuda(CudaStream& stream) const { ForEachRow(stream, z, *this); }

// over-time.h
void SumOverTime::RunCuda(CudaStream& stream) const { ForEachElement(stream, sums, *this); }
void RepeatOverTime::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void DropWeakColumns::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void RecurrentCell::RunCuda(CudaStream& stream) const { ForEachElement(stream, shape(), *this); }
void DiffRecurrentCell::RunCuda(CudaStream& stream) const {
  ForEachElement(stream, shape(), *this);
}

// pack-rows.h
void PackRows::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }

// rbm.h
void ScoreReconstruction::RunCuda(CudaStream& stream) const { ForEachRow(stream, data, *this); }
void GuardRbm::RunCuda(CudaStream& stream) const {
  ForEachRow(stream, moments.RowRange(0, 1), *this);
}

// rows.h
void CopyCols::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void DivideByLength::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }
void AddScaledRows::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }
void DotRows::RunCuda(CudaStream& stream) const { ForEachRow(stream, a, *this); }
void RowEntropy::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }

// semi-orthogonal.h
void OrthogonalCorrection::RunCuda(CudaStream& stream) const { ForEachRow(stream, p, *this); }

// softmax.h
void LogSoftmax::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }
void DiffLogSoftmax::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }
void Softmax::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }
void DiffSoftmax::RunCuda(CudaStream& stream) const { ForEachRow(stream, y, *this); }
void DiffBlockSoftmax::RunCuda(CudaStream& stream) const { ForEachRow(stream, y_diff, *this); }
void FindRowMaxId::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }

// spec-augment.h
void SpecAugment::RunCuda(CudaStream& stream) const { ForEachRow(stream, shape(), *this); }

// step-scalars.h
void AdvanceRate::RunCuda(CudaStream& stream) const { ForEachElement(stream, kOneElement, *this); }
void SumSquares::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }
void ClipNorm::RunCuda(CudaStream& stream) const { ForEachRow(stream, AsRow(squares), *this); }

// sums.h
void AddRowSumMat::RunCuda(CudaStream& stream) const { SumEachColumn(stream, x, *this); }
void SumRoundedRows::RunCuda(CudaStream& stream) const { SumEachColumn(stream, shape(), *this); }
void AddColSumMat::RunCuda(CudaStream& stream) const { ForEachRow(stream, x, *this); }
void DiagMatMat::RunCuda(CudaStream& stream) const { SumEachColumn(stream, a, *this); }

// table-rows.h
void CopyRows::RunCuda(CudaStream& stream) const { ForEachElement(stream, y, *this); }

// update.h
void RowSumUpdate::RunCuda(CudaStream& stream) const { SumEachColumn(stream, x, *this); }
void TwoRowSumUpdates::RunCuda(CudaStream& stream) const {
  SumEachColumn</*kParts=*/32, /*kWarps=*/16>(stream, shape(), *this);
}
void LimitRowNorms::RunCuda(CudaStream& stream) const { ForEachRow(stream, y.shape(), *this); }

// blocks.h
void BlockChange::RunCuda(CudaStream& stream) const { ForEachElement(stream, change, *this); }
void BlockStep::RunCuda(CudaStream& stream) const { ForEachElement(stream, start, *this); }

}  // namespace doppio
