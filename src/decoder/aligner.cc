#include "decoder/aligner.h"

#include <algorithm>

#include "base/error.h"
#include "hmm/word-graph.h"

namespace doppio {
namespace {

// Where a transcript leaves words out, the right path must wait at a cost, while others run ahead
// on words that half fit. A beam drops the one that waits, and a path can't go back, so every later
// word would be early. The cure is to keep more paths, but only where the best one fits badly.

constexpr int kWidening = 4;
constexpr int kMostActive = 12800;  // this keeps the time linear in the frames
// Paths part by at most a state in each frame, and a pause or an epsilon doubles the states.
constexpr int kPathsForEachFrame = 2;

struct Stretch {
  int first;
  int end;
};

/// By how much the pdf's score is below the frame's best, less what is usual for the right pdf.
/// That is a share of the gap from the best to the mean, so the scores may have any scale.
float Misfit(ConstVectorView scores, int pdf) {
  constexpr float kUsualShare = 0.2;
  constexpr float kRuledOut = 100;
  const float best = std::ranges::max(scores);
  float gaps = 0;
  for (const float score : scores) gaps += std::min(best - score, kRuledOut);
  return best - scores[pdf] - kUsualShare * gaps / scores.size();
}

/// The stretches over which the misfit adds up to more than `least`.
std::vector<Stretch> FindMisfits(const Path& path, ConstMatrixView scores, float least) {
  std::vector<Stretch> stretches;
  Stretch stretch{0, 0};
  double sum = 0;
  double highest = 0;
  for (int t = 0; t < scores.rows(); ++t) {
    sum += Misfit(scores.Row(t), path.pdfs[t]);
    if (sum > highest) {
      highest = sum;
      stretch.end = t + 1;
    }
    // Good frames that follow a stretch end it, and are no part of it.
    if (sum > std::max(0.0, highest - 2.0 * least) && t + 1 < scores.rows()) continue;
    if (highest > least) stretches.push_back(stretch);
    stretch = {t + 1, t + 1};
    sum = highest = 0;
  }
  return stretches;
}

/// Returns whether any frame's `min_active` has risen.
bool Widen(std::span<const Stretch> misfits, int most, std::span<int> min_active) {
  bool has_risen = false;
  for (const auto [first, end] : misfits) {
    const int length = end - first;
    const int wanted = std::min<int64_t>(int64_t{kPathsForEachFrame} * length, most);
    // The path that waited needs as long again to catch up.
    const int64_t last = std::min<int64_t>(int64_t{end} + length, std::ssize(min_active));
    for (int64_t t = std::max(first - length, 0); t < last; ++t) {
      has_risen = has_risen || min_active[t] < wanted;
      min_active[t] = std::max(min_active[t], wanted);
    }
  }
  return has_risen;
}

/// The pdf of each frame, if all states of the phones last equally long.
std::vector<int> ShareFrames(const HmmSet& hmms, const std::vector<int>& phones, int frames) {
  const int64_t count = std::ssize(phones);
  const auto phone_at = [&](int64_t i) { return i >= 0 && i < count ? phones[i] : kSilence; };
  std::vector<int> alignment;
  for (int t = 0; t < frames; ++t) {
    const int64_t state = t * count * hmms.states() / frames;
    const int64_t i = state / hmms.states();
    alignment.push_back(hmms.PdfOf({phones[i], static_cast<int>(state % hmms.states())},
                                   {phone_at(i - 1), phone_at(i + 1)}));
  }
  return alignment;
}

}  // namespace

Path ForceAlign(const GraphBuilder& builder, SpokenWords transcript, ConstMatrixView scores,
                const SearchOptions& options) {
  Require(scores.rows() == 0 || scores.cols() == builder.hmms().pdfs(),
          "there are {} scores for a frame, but the HMMs have {} pdfs", scores.cols(),
          builder.hmms().pdfs());
  const SearchGraph graph(builder.Build(WordGraphOf(transcript, builder.lexicon())));
  BeamSearch search(graph);
  search.KeepOnlyPathsThatCanEnd(scores.rows());
  Path path = search.Run(scores, options);
  const auto misfits_of = [&](const Path& found) {
    // Scores that rule pdfs out can end all of the beam's paths.
    return found.is_complete ? FindMisfits(found, scores, options.beam / options.acoustic_scale / 2)
                             : std::vector<Stretch>{{0, scores.rows()}};
  };

  // Each round allows more paths, around the stretches that still fit badly.
  std::vector<int> min_active(scores.rows(), options.min_active);
  const int all_paths = std::min(graph.size(), options.max_active);
  int most = std::clamp(options.min_active, 1, kMostActive - 1);
  bool still_gains = false;
  while (most < std::min(all_paths, kMostActive)) {
    const std::vector<Stretch> misfits = misfits_of(path);
    if (misfits.empty()) return path;
    most = std::min(kWidening * most, kMostActive);
    const double before = path.cost;
    if (Widen(misfits, most, min_active)) path = search.Run(scores, options, min_active);
    still_gains = path.cost < before - options.beam;
  }

  // If the widest search still found much better, a gap too long for it may hide better still.
  const auto is_too_long = [](Stretch misfit) {
    return kPathsForEachFrame * (misfit.end - misfit.first) > kMostActive;
  };
  if (still_gains && most < all_paths && std::ranges::any_of(misfits_of(path), is_too_long))
    path.is_complete = false;
  return path;
}

std::vector<int> PhonesOf(SpokenWords transcript, const Lexicon& lexicon) {
  std::vector<int> phones;
  for (const Graph::State& state : WordGraphOf(transcript, lexicon).states) {
    for (const Arc& arc : state.arcs) {
      const std::vector<int> spoken = arc.output == kPause
                                          ? std::vector{kSilence}
                                          : lexicon.Pronunciations(arc.output)[0].phones;
      phones.insert(phones.end(), spoken.begin(), spoken.end());
    }
  }
  return phones;
}

std::optional<std::vector<int>> AlignEvenly(const GraphBuilder& builder, SpokenWords transcript,
                                            int frames) {
  const HmmSet& hmms = builder.hmms();
  Require(!hmms.is_ctc(), "CTC needs no flat start; text-to-labels makes its targets");
  std::vector<int> phones = PhonesOf(transcript, builder.lexicon());
  const auto has_room_for = [&](int more) {
    return (std::ssize(phones) + more) * hmms.states() <= frames;
  };
  if (builder.options().optional_silence) {
    if (!phones.empty() && has_room_for(2)) phones.insert(phones.begin(), kSilence);
    if (has_room_for(1)) phones.push_back(kSilence);
  }
  if (phones.empty() || !has_room_for(0)) return std::nullopt;
  return ShareFrames(hmms, phones, frames);
}

std::optional<std::vector<int>> AlignAroundPauses(const GraphBuilder& builder,
                                                  SpokenWords transcript,
                                                  const std::vector<bool>& is_pause) {
  const HmmSet& hmms = builder.hmms();
  const int frames = static_cast<int>(is_pause.size());
  const int spoken_frames = static_cast<int>(std::ranges::count(is_pause, false));
  std::vector<int> phones = PhonesOf(transcript, builder.lexicon());
  std::erase(phones, kSilence);
  if (hmms.is_ctc() || phones.empty() || spoken_frames == frames ||
      spoken_frames < std::ssize(phones) * hmms.states())
    return AlignEvenly(builder, transcript, frames);

  std::vector<int> alignment;
  const std::vector<int> spoken = ShareFrames(hmms, phones, spoken_frames);
  auto next_spoken = spoken.begin();
  for (auto frame = is_pause.begin(); frame != is_pause.end();) {
    const auto end = std::find(frame, is_pause.end(), !*frame);
    const int length = static_cast<int>(end - frame);
    if (*frame) {
      std::ranges::copy(ShareFrames(hmms, {kSilence}, length), std::back_inserter(alignment));
    } else {
      alignment.insert(alignment.end(), next_spoken, next_spoken + length);
      next_spoken += length;
    }
    frame = end;
  }
  return alignment;
}

}  // namespace doppio
