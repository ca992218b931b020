// How the CPU's ops share their work.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cstdint>

#include "base/integers.h"
#include "base/thread-pool.h"

namespace doppio {

/// Some rows, columns or streams.
struct Range {
  int first;
  int count;

  int end() const { return first + count; }
};

/// Part `part` of `parts` nearly equal ones, which start at multiples of `unit`.
inline Range ShareOf(int count, int part, int parts, int unit = 1) {
  const int64_t units = CeilDiv(count, unit);
  const auto start = [&](int i) { return std::min<int64_t>(units * i / parts * unit, count); };
  return {static_cast<int>(start(part)), static_cast<int>(start(part + 1) - start(part))};
}

/// The threads that ops may use: those of the CPU device that was opened last.
int CpuThreads();
void SetCpuThreads(int threads);

/// The calling thread's helpers.
ThreadPool& CpuPool();

/// How many threads pay for work that would take one about this long. Each must get some
/// microseconds, which is what starting it and moving the data to its cache cost.
inline int ThreadsWorthUsing(double nanoseconds) {
  constexpr double kLeastShare = 8000;
  return static_cast<int>(std::clamp<double>(nanoseconds / kLeastShare, 1, CpuThreads()));
}

/// While it lives, this thread takes floats below 1e-38 for zero. Saturated units are full of them,
/// and an x86 processor spends a hundred cycles on each.
class DenormalsAsZero {
#ifdef __x86_64__
 public:
  DenormalsAsZero() { _mm_setcsr(saved_ | kInputsAndResults); }
  ~DenormalsAsZero() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kInputsAndResults = 0x8040;
  unsigned saved_ = _mm_getcsr();
#endif
};

/// Calls body(part) for each of `parts`, side by side.
template <typename Body>
void ForEachPart(int parts, const Body& body) {
  const auto run = [&](int part) {
    [[maybe_unused]] const DenormalsAsZero denormals;
    body(part);
  };
  if (parts == 1) return run(0);
  CpuPool().Run(parts, CpuThreads(), run);
}

}  // namespace doppio
