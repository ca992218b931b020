#pragma once

#include "cumatrix/cuda/cuda-stream.h"

namespace doppio {

/// Device::MeasureAwayShare(), after the stream's earlier work.
double WatchAwayShare(CudaStream& stream);

}  // namespace doppio
