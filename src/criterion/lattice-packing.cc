#include "criterion/lattice-packing.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "cumatrix/ops/lattice-loss.h"
#include "hmm/transition-model.h"

namespace doppio {
namespace {

using Entries = std::vector<PosteriorEntry>;

/// Sorts items by their keys, from 0 to below `keys`, and keeps the order of equal ones.
struct Buckets {
  Buckets(int keys, std::span<const int> key_of_item)
      : firsts(keys + 1), place_of_item(key_of_item.size()) {
    for (const int key : key_of_item) ++firsts[key + 1].id;
    for (int key = 0; key < keys; ++key) firsts[key + 1].id += firsts[key].id;
    Entries next = firsts;
    for (size_t item = 0; item < key_of_item.size(); ++item)
      place_of_item[item] = next[key_of_item[item]].id++;
  }

  Entries Sorted(const Entries& items) const {
    Entries sorted(items.size());
    for (size_t item = 0; item < items.size(); ++item) sorted[place_of_item[item]] = items[item];
    return sorted;
  }

  Entries firsts;
  std::vector<int> place_of_item;
};

/// Says what transition-ids stand for, and when MPE counts a frame as right.
class FrameJudge {
 public:
  FrameJudge(int pdfs, const LatticeLossOptions& options) : pdfs_(pdfs), options_(options) {}

  struct Frame {
    int pdf;
    int phone;
    bool is_silence;
  };

  Frame Of(int transition_id) const {
    const TransitionModel& model = *options_.transitions;
    const int pdf = model.PdfOf(transition_id);
    Require(pdf < pdfs_, "the transition-id {} has the pdf {}, but the network has {} outputs",
            transition_id, pdf, pdfs_);
    const int phone = model.tuples()[model.TupleOf(transition_id)].phone;
    return {pdf, phone, std::ranges::count(options_.silence_phones, phone) > 0};
  }

  bool IsRight(const Frame& frame, const Frame& aligned) const {
    const bool agrees =
        options_.compares_pdfs ? frame.pdf == aligned.pdf : frame.phone == aligned.phone;
    return options_.has_one_silence_class ? agrees || (frame.is_silence && aligned.is_silence)
                                          : agrees && !frame.is_silence;
  }

 private:
  int pdfs_;
  const LatticeLossOptions& options_;
};

/// Of each state: the frames before it, and the most arcs.
std::pair<std::vector<int>, std::vector<int>> TimesAndLevels(const Lattice& lattice) {
  std::vector<int> times(lattice.size(), -1);
  std::vector<int> levels(lattice.size());
  times[0] = 0;
  for (int state = 0; state < lattice.size(); ++state) {
    for (const LatticeArc& arc : lattice.arcs[state]) {
      const int time = times[state] + static_cast<int>(arc.transition_ids.size());
      Require(times[arc.next] < 0 || times[arc.next] == time,
              "the lattice's paths differ in length");
      times[arc.next] = time;
      levels[arc.next] = std::max(levels[arc.next], levels[state] + 1);
    }
  }
  return {times, levels};
}

Posterior Joined(std::span<const Entries> lists) {
  Posterior packed;
  int start = static_cast<int>(lists.size()) + 1;
  for (const Entries& list : lists)
    packed.Add({std::exchange(start, start + static_cast<int>(list.size()))});
  packed.Add({start});
  for (const Entries& list : lists) {
    for (const PosteriorEntry& entry : list) packed.Add(entry);
  }
  packed.EndFrame();
  return packed;
}

}  // namespace

Posterior PackLattice(const Lattice& lattice, std::span<const PosteriorEntry> alignment, int pdfs,
                      const LatticeLossOptions& options) {
  const auto [times, level_of_state] = TimesAndLevels(lattice);
  const int frames = static_cast<int>(alignment.size());
  Require(times.back() == frames, "the lattice's paths differ in length");
  const FrameJudge judge(pdfs, options);
  std::vector<FrameJudge::Frame> aligned;
  InContext("its alignment", [&] {
    for (const PosteriorEntry& entry : alignment) aligned.push_back(judge.Of(entry.id));
  });

  const Buckets levels(level_of_state.back() + 1, level_of_state);
  std::vector<int> states(lattice.size());  // in their new order
  for (int state = 0; state < lattice.size(); ++state) states[levels.place_of_item[state]] = state;

  using enum PackedLattice::List;
  std::array<Entries, kLists> lists;
  std::vector<int> target_of_arc;
  std::vector<int> frame_of_visit;
  for (const int state : states) {
    lists[kFirstOut].push_back({static_cast<int>(lists[kArcsIn].size())});
    for (const LatticeArc& arc : lattice.arcs[state]) {
      const int number = static_cast<int>(lists[kArcsIn].size());
      lists[kSpans].push_back(
          {static_cast<int>(lists[kVisits].size()), static_cast<float>(times[state])});
      float right = 0;
      FrameJudge::Frame frame{};
      for (int t = times[state], last_id = 0; const int id : arc.transition_ids) {
        if (id != std::exchange(last_id, id) || t == times[state]) frame = judge.Of(id);
        right += judge.IsRight(frame, aligned[t]) ? 1 : 0;
        lists[kPdfs].push_back({frame.pdf});
        lists[kVisits].push_back({number, static_cast<float>(frame.pdf)});
        frame_of_visit.push_back(t++);
      }
      const float cost = options.lm_scale * arc.graph_cost +
                         options.acoustic_scale * options.old_acoustic_scale * arc.acoustic_cost;
      lists[kArcsIn].push_back({number});
      lists[kSources].push_back({levels.place_of_item[state], -cost});
      lists[kTargets].push_back(
          {target_of_arc.emplace_back(levels.place_of_item[arc.next]), right});
    }
  }
  lists[kFirstOut].push_back({static_cast<int>(lists[kArcsIn].size())});
  lists[kSpans].push_back({static_cast<int>(lists[kVisits].size())});
  const Buckets by_target(lattice.size(), target_of_arc);
  Buckets by_frame(frames, frame_of_visit);
  for (int t = 0; t < frames; ++t) by_frame.firsts[t].weight = static_cast<float>(aligned[t].pdf);

  lists[kLevels] = levels.firsts;
  lists[kFirstIn] = by_target.firsts;
  lists[kArcsIn] = by_target.Sorted(lists[kArcsIn]);
  lists[kFrames] = by_frame.firsts;
  lists[kVisits] = by_frame.Sorted(lists[kVisits]);
  return Joined(lists);
}

}  // namespace doppio
