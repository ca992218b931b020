// What the files of recognised and of aligned words have in common.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <string_view>

namespace doppio {

/// For times, confidences and scores in JSON.
inline double ToThousandths(double value) { return std::round(value * 1000) / 1000; }

inline std::string CtmLine(std::string_view key, double start, double end, std::string_view word,
                           float confidence) {
  return fmt::format("{} 1 {:.3f} {:.3f} {} {:.3f}\n", key, start, end - start, word, confidence);
}

}  // namespace doppio
