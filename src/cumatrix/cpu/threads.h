// How the CPU's ops share their work.
#pragma once

#include <omp.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cstdint>

#include "base/integers.h"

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

/// How many threads pay for work that would take one about this long. Each must get some
/// microseconds, which is what starting it and moving the data to its cache cost.
inline int ThreadsWorthUsing(double nanoseconds) {
  constexpr double kLeastShare = 8000;
  return static_cast<int>(std::clamp<double>(nanoseconds / kLeastShare, 1, omp_get_max_threads()));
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
  // The team is always whole, since OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel for schedule(static, 1)
  for (int part = 0; part < parts; ++part) run(part);
}

}  // namespace doppio
