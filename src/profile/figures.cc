#include "profile/figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace doppio {

std::string Rounded(double value) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f}", value, size < 1 ? 3 : size < 10 ? 2 : size < 100 ? 1 : 0);
}

std::string Percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string ShareOfPeak(const Standing& standing) {
  return fmt::format("{}{}", standing.is_cached ? "*" : "", Percent(standing.share));
}

std::string WithPrefix(double amount, std::string_view unit) {
  constexpr std::array kPrefixes = {"k", "M", "G", "T", "P"};
  if (amount < 1000 || !std::isfinite(amount)) return fmt::format("{:.0f} {}", amount, unit);
  const auto i = static_cast<size_t>(std::min<double>(std::log10(amount) / 3, kPrefixes.size()));
  return fmt::format("{} {}{}", Rounded(amount / std::pow(1000, i)), kPrefixes[i - 1], unit);
}

}  // namespace doppio
