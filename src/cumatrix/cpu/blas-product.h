#pragma once

#include "cumatrix/ops/add-mat-mat.h"

namespace doppio {

/// The product by OpenBLAS, which has kernels for the processors that we have none for.
void MultiplyWithBlas(const AddMatMat& op);

}  // namespace doppio
