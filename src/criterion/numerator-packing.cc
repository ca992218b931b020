#include "criterion/numerator-packing.h"

#include <algorithm>
#include <utility>

#include "base/integers.h"
#include "cumatrix/ops/numerator.h"

namespace doppio {
namespace {

Posterior PackPhones(const Numerator& numerator) {
  const bool is_timed = IsTimed(numerator);
  const int count = static_cast<int>(numerator.size());
  std::vector<PackedPhone> phones(count);
  // Of each state, the head of its list.
  std::vector<int> first_in(count + 1, -1);
  std::vector<int> first_out(count + 1, -1);
  const auto link = [](int from, int to) { return to < 0 ? 0 : to - from; };
  for (int i = 0; i < count; ++i) {
    const NumeratorArc& arc = numerator[i];
    phones[i] = {.pdf = arc.pdf,
                 .loop_pdf = arc.loop_pdf,
                 .may_start = is_timed || arc.from == 0,
                 .may_end = is_timed || arc.is_final,
                 .first_before = link(i, first_in[arc.from]),
                 .next_merging = link(i, std::exchange(first_in[arc.to], i)),
                 .next_branching = link(i, std::exchange(first_out[arc.from], i))};
  }
  Posterior packed;
  for (int i = 0; i < count; ++i) {
    phones[i].first_after = link(i, first_out[numerator[i].to]);
    for (const PosteriorEntry entry : phones[i].ToEntries()) packed.Add(entry);
  }
  packed.EndFrame();
  return packed;
}

std::vector<EntryRange> RangesWithin(const Numerator& path, const OutputFrames& outputs,
                                     int tolerance) {
  const int count = static_cast<int>(path.size());
  // The first output at or after a frame of the features.
  const auto output_at = [&](int frame) {
    return CeilDiv(std::max(frame - outputs.first, 0), outputs.step);
  };
  std::vector<int> begins = {0};
  for (const NumeratorArc& arc : path) begins.push_back(begins.back() + arc.frames);
  // One alignment in which each phone has an output. It is always allowed, however short they were.
  std::vector<int> safe(count + 1);
  for (int i = 1; i < count; ++i) safe[i] = std::max(output_at(begins[i]), safe[i - 1] + 1);
  safe[count] = outputs.count;
  for (int i = count - 1; i > 0; --i) safe[i] = std::min(safe[i], safe[i + 1] - 1);

  std::vector<EntryRange> ranges;
  for (int t = 0, first = 0, end = 0; t < outputs.count; ++t) {
    while (std::max(output_at(begins[first + 1] + tolerance), safe[first + 1]) <= t) ++first;
    while (end < count && std::min(output_at(begins[end] - tolerance), safe[end]) <= t) ++end;
    ranges.push_back({first * PackedPhone::kEntries, (end - first) * PackedPhone::kEntries});
  }
  return ranges;
}

}  // namespace

PackedTargets PackNumerator(const Numerator& numerator, const OutputFrames& outputs,
                            int tolerance) {
  Posterior phones = PackPhones(numerator);
  if (!IsTimed(numerator)) return WholeForEachOutput(std::move(phones), outputs);
  return {std::move(phones), RangesWithin(numerator, outputs, tolerance)};
}

}  // namespace doppio
