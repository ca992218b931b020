#include "criterion/lattice-packing.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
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

}  // namespace

Posterior PackLattice(const Lattice& lattice, std::span<const PosteriorEntry> alignment, int pdfs,
                      const LatticeLossOptions& options) {
  const auto [times, level_of_state] = TimesAndLevels(lattice);
  const int frames = static_cast<int>(alignment.size());
  Require(times.back() == frames, "the lattice's paths differ in length");
  const FrameJudge judge(pdfs, options);
  std::vector<FrameJudge::Frame> aligned;
  for (const PosteriorEntry& entry : alignment) aligned.push_back(judge.Of(entry.id));

  const Buckets levels(level_of_state.back() + 1, level_of_state);
  std::vector<int> states(lattice.size());  // in their new order
  for (int state = 0; state < lattice.size(); ++state) states[levels.place_of_item[state]] = state;

  Entries first_out, arcs, sources, targets, spans, arc_pdfs,
      visits;  // NOLINT(readability-isolate-declaration)
  std::vector<int> target_of_arc;
  std::vector<int> frame_of_visit;
  for (const int state : states) {
    first_out.push_back({static_cast<int>(arcs.size())});
    for (const LatticeArc& arc : lattice.arcs[state]) {
      const int number = static_cast<int>(arcs.size());
      spans.push_back({static_cast<int>(visits.size()), static_cast<float>(times[state])});
      float right = 0;
      FrameJudge::Frame frame{};
      for (int t = times[state], last_id = 0; const int id : arc.transition_ids) {
        if (id != std::exchange(last_id, id) || t == times[state]) frame = judge.Of(id);
        right += judge.IsRight(frame, aligned[t]) ? 1 : 0;
        arc_pdfs.push_back({frame.pdf});
        visits.push_back({number, static_cast<float>(frame.pdf)});
        frame_of_visit.push_back(t++);
      }
      const float cost = options.lm_scale * arc.graph_cost +
                         options.acoustic_scale * options.old_acoustic_scale * arc.acoustic_cost;
      arcs.push_back({number});
      sources.push_back({levels.place_of_item[state], -cost});
      targets.push_back({target_of_arc.emplace_back(levels.place_of_item[arc.next]), right});
    }
  }
  first_out.push_back({static_cast<int>(arcs.size())});
  spans.push_back({static_cast<int>(visits.size())});
  const Buckets by_target(lattice.size(), target_of_arc);
  Buckets by_frame(frames, frame_of_visit);
  for (int t = 0; t < frames; ++t) by_frame.firsts[t].weight = static_cast<float>(aligned[t].pdf);

  Posterior packed;
  const auto add = [&](const Entries& list) {
    for (const PosteriorEntry& entry : list) packed.Add(entry);
  };
  add({{frames},
       {lattice.size()},
       {first_out.back().id},
       {level_of_state.back() + 1},
       {spans.back().id}});
  add(levels.firsts);
  add(by_target.firsts);
  add(first_out);
  add(by_target.Sorted(arcs));
  add(sources);
  add(targets);
  add(spans);
  add(arc_pdfs);
  add(by_frame.firsts);
  add(by_frame.Sorted(visits));
  packed.EndFrame();
  return packed;
}

}  // namespace doppio
