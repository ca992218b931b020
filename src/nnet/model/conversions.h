// Models that are made of other things.
#pragma once

#include <optional>

#include "matrix/matrix.h"
#include "nnet/nnet.h"

namespace doppio {

/// out = (in + shift) * scale, as an AddShift and a Rescale.
Nnet NnetFromShiftAndScale(ConstVectorView shift, ConstVectorView scale, float learn_rate_coef);

/// out = matrix * in, as a LinearTransform.
Nnet NnetFromMatrix(const Matrix& matrix);

/// The layer that computes the hidden units of a model that is one Rbm.
Nnet NnetFromRbm(const Nnet& rbm);

/// A nested model, counted from 0, of the ParallelComponent at `index` or else of the first one.
Nnet TakeNested(Nnet nnet, std::optional<int> index, int nested);

}  // namespace doppio
