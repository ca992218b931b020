#include "cumatrix/cpu/instruction-set.h"

#include <atomic>

namespace doppio {
namespace {

std::atomic<InstructionSet> active = SupportedInstructionSet();

}  // namespace

InstructionSet SupportedInstructionSet() {
#ifdef __x86_64__
  __builtin_cpu_init();  // this may run before main
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    return __builtin_cpu_supports("avx512bf16") ? InstructionSet::kAvx512Bf16
                                                : InstructionSet::kAvx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return InstructionSet::kAvx2;
#endif
  return InstructionSet::kPortable;
}

InstructionSet ActiveInstructionSet() { return active.load(std::memory_order_relaxed); }

void ActivateInstructionSet(InstructionSet set) { active = set; }

}  // namespace doppio
