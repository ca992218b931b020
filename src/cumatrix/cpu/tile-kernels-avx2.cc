#ifdef __x86_64__

// What other files share must come before the choice of instructions, or the linker could hand
// them a copy that their processor can't run.
#include "cumatrix/cpu/tile-kernels.h"

#pragma GCC target("avx2,fma")
#include "cumatrix/cpu/tile-kernel-templates.h"

namespace doppio {

const TileKernels& Avx2TileKernels() { return TileKernelsFor<GenericSimd<8, 2>>::Get(); }

}  // namespace doppio

#endif
