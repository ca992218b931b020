#include "cumatrix/cpu/instruction-set.h"
#include "cumatrix/cpu/tile-kernel-templates.h"

namespace doppio {

const TileKernels& PortableTileKernels() { return TileKernelsFor<GenericSimd<4, 2>>::Get(); }

const TileKernels& ActiveTileKernels([[maybe_unused]] bool is_bf16) {
#ifdef __x86_64__
  const InstructionSet set = ActiveInstructionSet();
  if (set == InstructionSet::kAmx && is_bf16) return AmxTileKernels();
  if (set == InstructionSet::kAvx512Bf16 && is_bf16) return Avx512Bf16TileKernels();
  if (set >= InstructionSet::kAvx512) return Avx512TileKernels();
  if (set == InstructionSet::kAvx2) return Avx2TileKernels();
#endif
  return PortableTileKernels();
}

}  // namespace doppio
