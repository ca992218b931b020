// Chooses vector instructions at run time, so that one build serves every processor.
#pragma once

namespace doppio {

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

/// Runs `body` with the widest vector instructions that this processor has.
template <typename Body>
void Vectorize(const Body& body) {
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    RunWithAvx512(body);
  } else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    RunWithAvx2(body);
  } else {
    body();
  }
}

#else

template <typename Body>
void Vectorize(const Body& body) {
  body();
}

#endif

}  // namespace doppio
