#include "fst/numerator.h"

#include <algorithm>
#include <climits>

#include "base/error.h"

namespace doppio {
namespace {

constexpr int kVersion = 1;
constexpr size_t kFields = 6;

void CheckPaths(const Numerator& numerator) {
  const int arcs = static_cast<int>(numerator.size());
  const bool is_timed = IsTimed(numerator);
  std::vector<int> last_in(arcs + 1, -1);
  std::vector<int> first_out(arcs + 1, arcs);
  int64_t frames = 0;
  for (int i = 0; i < arcs; ++i) {
    const NumeratorArc& arc = numerator[i];
    Require(arc.from >= 0 && arc.from < arc.to && arc.to <= arcs && arc.pdf >= 0 &&
                arc.loop_pdf >= 0 &&
                (is_timed ? arc.frames > 0 && arc.from == i : arc.frames == 0) &&
                (frames += arc.frames) < INT_MAX / 2,
            "arc {} of the numerator is damaged", i);
    last_in[arc.to] = i;
    first_out[arc.from] = std::min(first_out[arc.from], i);
  }
  for (int i = 0; const NumeratorArc& arc : numerator) {
    Require((arc.from == 0 || last_in[arc.from] >= 0) &&
                (arc.is_final || first_out[arc.to] < arcs) && last_in[arc.to] < first_out[arc.to],
            "arc {} of the numerator is on no path, or out of order", i++);
  }
}

}  // namespace

std::vector<int> ToIntegers(const Numerator& numerator) {
  std::vector<int> integers = {-kVersion};
  for (const auto [from, to, pdf, loop_pdf, frames, is_final] : numerator)
    integers.insert(integers.end(), {from, to, pdf, loop_pdf, frames, is_final ? 1 : 0});
  return integers;
}

Numerator ParseNumerator(std::span<const int> integers) {
  Require(!integers.empty() && integers[0] < 0,
          "LF-MMI needs numerators, as make-numerators writes them");
  Require(integers[0] == -kVersion, "the numerator's version is {}, but this doppio reads {}",
          -int64_t{integers[0]}, kVersion);
  Require(integers.size() > 1 && integers.size() % kFields == 1, "the numerator is cut short");
  Numerator numerator;
  for (std::span rest = integers.subspan(1); !rest.empty(); rest = rest.subspan(kFields))
    numerator.push_back({rest[0], rest[1], rest[2], rest[3], rest[4], rest[5] != 0});
  CheckPaths(numerator);
  return numerator;
}

int FewestPhones(const Numerator& numerator) {
  std::vector<int> phones_to(numerator.size() + 1, INT_MAX);
  phones_to[0] = 0;
  int fewest = INT_MAX;
  for (const NumeratorArc& arc : numerator) {
    phones_to[arc.to] = std::min(phones_to[arc.to], phones_to[arc.from] + 1);
    if (arc.is_final) fewest = std::min(fewest, phones_to[arc.from] + 1);
  }
  return fewest;
}

}  // namespace doppio
