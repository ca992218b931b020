// Chooses vector instructions at run time, so that one build serves every processor.
#pragma once

#include <array>
#include <string_view>

namespace doppio {

/// Each includes those before it.
enum class InstructionSet { kPortable, kAvx2, kAvx512, kAvx512Bf16, kAmx };
inline constexpr std::array<std::string_view, 5> kInstructionSetWords = {
    "portable", "avx2", "avx512", "avx512-bf16", "amx"};

/// The best that this processor has and the system allows. The first call asks Linux for AMX.
InstructionSet SupportedInstructionSet();

/// What ops use, in all of the process. Opening a CPU device sets it.
InstructionSet ActiveInstructionSet();
void ActivateInstructionSet(InstructionSet set);

#ifdef __x86_64__

// `flatten` inlines all of the body, which is thereby compiled once for each instruction set.
template <typename Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma"), gnu::flatten]] void RunWithAvx512(
    const Body& body) {
  body();
}

template <typename Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void RunWithAvx2(const Body& body) {
  body();
}

#endif

/// Runs `body` as compiled for the active instruction set.
template <typename Body>
void Vectorize(const Body& body) {
#ifdef __x86_64__
  const InstructionSet set = ActiveInstructionSet();
  if (set >= InstructionSet::kAvx512) return RunWithAvx512(body);
  if (set == InstructionSet::kAvx2) return RunWithAvx2(body);
#endif
  body();
}

}  // namespace doppio
