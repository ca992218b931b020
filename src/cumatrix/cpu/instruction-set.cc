#include "cumatrix/cpu/instruction-set.h"

#ifdef __x86_64__
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <atomic>
#include <cstdint>

namespace doppio {
namespace {

InstructionSet BestVectorSet() {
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

/// Linux kills a process that uses AMX without leave, which holds for all of its threads. It
/// refuses before version 5.16, and if a signal stack is too small for the registers.
bool ObtainAmx() {
#ifdef __x86_64__
  constexpr int64_t kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack
  constexpr int64_t kTileData = 18;               // the registers' bit in XCR0
  // The builtin looks at both CPUID and XCR0.
  return __builtin_cpu_supports("amx-tile") && __builtin_cpu_supports("amx-bf16") &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

// Merely loading the library asks for nothing.
std::atomic<InstructionSet> active = BestVectorSet();

}  // namespace

InstructionSet SupportedInstructionSet() {
  static const InstructionSet best = BestVectorSet() == InstructionSet::kAvx512Bf16 && ObtainAmx()
                                         ? InstructionSet::kAmx
                                         : BestVectorSet();
  return best;
}

InstructionSet ActiveInstructionSet() { return active.load(std::memory_order_relaxed); }

void ActivateInstructionSet(InstructionSet set) { active = set; }

}  // namespace doppio
