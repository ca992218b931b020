// Forward-backward over word lattices, for MMI and for minimum Bayes risk (Veselý et al., 2013).
//
// An arc is a word, with a pdf for each of its frames. So the sums run over far fewer arcs than a
// lattice of frames has. They run on logarithms in double precision, since a long utterance's are
// large and only their differences count.
#pragma once

#include <cmath>
#include <span>

#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// One utterance's lattice and alignment, as lists in the entries of BatchTargets. States are
/// sorted by level, and each arc leads to a higher one. Arcs are sorted by their source. A visit is
/// one frame of one arc.
class PackedLattice {
 public:
  /// What the id of a list's entries is; and their weight, if they have one. A list of first places
  /// has one more, for its end. Before the lists comes such a list of where they start.
  enum List {
    kLevels,    // each level's first state
    kFirstOut,  // each state's first arc
    kFirstIn,   // each state's first place in kArcsIn
    kArcsIn,    // an arc
    kSources,   // each arc's source; its log weight without the network's scores
    kTargets,   // each arc's target; how many of its frames are right
    kSpans,     // each arc's first place in kPdfs; its first frame
    kPdfs,      // a pdf
    kFrames,    // each frame's first visit; its aligned pdf
    kVisits,    // an arc; its pdf
    kLists
  };
  struct Range {
    int first;
    int end;

    DOPPIO_HOST_DEVICE int size() const { return end - first; }
  };

  DOPPIO_HOST_DEVICE explicit PackedLattice(const PosteriorEntry* entries) : entries_(entries) {}

  DOPPIO_HOST_DEVICE int levels() const { return Size(kLevels) - 1; }
  DOPPIO_HOST_DEVICE int arcs() const { return Size(kSources); }
  DOPPIO_HOST_DEVICE int frames() const { return Size(kFrames) - 1; }

  /// The states of a level, the visits of a frame, and so on.
  DOPPIO_HOST_DEVICE Range RangeOf(List firsts, int i) const {
    return {At(firsts, i).id, At(firsts, i + 1).id};
  }
  DOPPIO_HOST_DEVICE int ArcIn(int place) const { return At(kArcsIn, place).id; }
  DOPPIO_HOST_DEVICE int Pdf(int place) const { return At(kPdfs, place).id; }

  DOPPIO_HOST_DEVICE int SourceOf(int arc) const { return At(kSources, arc).id; }
  DOPPIO_HOST_DEVICE int TargetOf(int arc) const { return At(kTargets, arc).id; }
  DOPPIO_HOST_DEVICE float GraphScoreOf(int arc) const { return At(kSources, arc).weight; }
  DOPPIO_HOST_DEVICE float RightFramesOf(int arc) const { return At(kTargets, arc).weight; }
  DOPPIO_HOST_DEVICE int FirstFrameOf(int arc) const { return Whole(kSpans, arc); }

  DOPPIO_HOST_DEVICE int AlignedPdfOf(int frame) const { return Whole(kFrames, frame); }
  DOPPIO_HOST_DEVICE int ArcOf(int visit) const { return At(kVisits, visit).id; }
  DOPPIO_HOST_DEVICE int PdfOf(int visit) const { return Whole(kVisits, visit); }

 private:
  DOPPIO_HOST_DEVICE int Size(List list) const { return entries_[list + 1].id - entries_[list].id; }
  DOPPIO_HOST_DEVICE const PosteriorEntry& At(List list, int i) const {
    return entries_[entries_[list].id + i];
  }
  // A float holds every whole number up to 16 million.
  DOPPIO_HOST_DEVICE int Whole(List list, int i) const {
    return static_cast<int>(At(list, i).weight);
  }

  const PosteriorEntry* entries_;
};

/// Of the paths from the start to a state, or from it to the end.
struct PathSums {
  double log_total;
  double accuracy;  // their mean number of right frames
};

/// What the two ops share. Rows of the three matrices are streams.
struct LatticeBatch {
  ConstMatrixView y;           // logits
  ConstVectorView log_priors;  // or none
  float acoustic_scale;
  BatchTargets targets;
  Sequences sequences;
  BasicMatrixView<double> arc_scores;
  BasicMatrixView<PathSums> alpha;
  BasicMatrixView<PathSums> beta;

  void CheckBatch() const {
    RequireOnePerRow("targets", targets.frames.size(), "y", y);
    if (!log_priors.empty()) RequireOnePerColumn("log_priors", log_priors.size(), "y", y);
    RequireSameShape("alpha", alpha, "arc_scores", arc_scores);
    RequireSameShape("beta", beta, "arc_scores", arc_scores);
    Require(alpha.rows() == sequences.streams(), "alpha needs a row for each stream");
  }
  /// The stream that pads a rank's share of a batch has none.
  DOPPIO_HOST_DEVICE bool HasLattice(int stream) const { return targets.frames[stream].count > 0; }
  DOPPIO_HOST_DEVICE PackedLattice LatticeOf(int stream) const {
    return PackedLattice(targets.entries.data() + targets.frames[stream].first);
  }
  DOPPIO_HOST_DEVICE double Score(int r, int pdf) const {
    return acoustic_scale * (double{y(r, pdf)} - (log_priors.empty() ? 0 : log_priors[pdf]));
  }
};

/// Fills arc_scores, alpha and beta.
struct LatticePaths : LatticeBatch {
  std::string_view name() const { return "LatticePaths"; }
  void Check() const { CheckBatch(); }
  OpCost Cost() const { return {.flops = 2 * arc_scores.size(), .bytes = arc_scores.bytes()}; }
  ConstMatrixView shape() const { return {nullptr, sequences.streams(), arc_scores.cols(), 0}; }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int stream) const {
    if (!HasLattice(stream)) return;
    const PackedLattice lattice = LatticeOf(stream);
    team.ForEach(lattice.arcs(), [&](int arc) { ScoreArc(lattice, stream, arc); });
    // The two directions share their steps, each with its own level.
    for (int step = 0; step < lattice.levels(); ++step) {
      const PackedLattice::Range ahead = lattice.RangeOf(PackedLattice::kLevels, step);
      const PackedLattice::Range behind =
          lattice.RangeOf(PackedLattice::kLevels, lattice.levels() - 1 - step);
      team.ForEach(ahead.size() + behind.size(), [&](int i) {
        const bool is_forward = i < ahead.size();
        SumPaths(lattice, stream, is_forward ? ahead.first + i : behind.first + i - ahead.size(),
                 is_forward);
      });
    }
  }

  DOPPIO_HOST_DEVICE void ScoreArc(const PackedLattice& lattice, int stream, int arc) const {
    double score = lattice.GraphScoreOf(arc);
    const PackedLattice::Range span = lattice.RangeOf(PackedLattice::kSpans, arc);
    for (int i = 0; i < span.size(); ++i)
      score += Score((lattice.FirstFrameOf(arc) + i) * sequences.streams() + stream,
                     lattice.Pdf(span.first + i));
    arc_scores(stream, arc) = score;
  }

  DOPPIO_HOST_DEVICE void SumPaths(const PackedLattice& lattice, int stream, int state,
                                   bool is_forward) const {
    const BasicMatrixView<PathSums>& sums = is_forward ? alpha : beta;
    const PackedLattice::Range own_arcs =
        lattice.RangeOf(is_forward ? PackedLattice::kFirstIn : PackedLattice::kFirstOut, state);
    // The paths so far add up to e^top times `total`. At the two ends there is just the empty one.
    double top = 0;
    double total = 0;
    double accuracy = 0;
    for (int i = own_arcs.first; i < own_arcs.end; ++i) {
      const int arc = is_forward ? lattice.ArcIn(i) : i;
      const PathSums other =
          sums(stream, is_forward ? lattice.SourceOf(arc) : lattice.TargetOf(arc));
      const double own = other.log_total + arc_scores(stream, arc);
      const bool is_top = total == 0 || own > top;
      const double lesser = total == 0 ? 0 : std::exp(-std::abs(own - top));
      const double kept = is_top ? lesser : 1;
      const double added = is_top ? 1 : lesser;
      total = kept * total + added;
      accuracy = kept * accuracy + added * (other.accuracy + lattice.RightFramesOf(arc));
      top = is_top ? own : top;
    }
    sums(stream, state) =
        total == 0 ? PathSums{0, 0} : PathSums{top + std::log(total), accuracy / total};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// After LatticePaths: the derivative at the scores, which as in Kaldi lacks the acoustic scale.
///
/// MMI's loss is the log probability of all paths, less the alignment's score. Its `correct` sums
/// the aligned pdfs' posteriors. MPE's loss is the expected number of wrong frames.
struct DiffLattice : LatticeBatch {
  bool is_mmi;
  bool drops_frames;
  MatrixView scratch;  // as y
  MixedView diff;
  std::span<LossSums> sums;

  std::string_view name() const { return is_mmi ? "DiffMmi" : "DiffMpe"; }
  void Check() const {
    CheckBatch();
    RequireSameShape("diff", diff, "y", y);
    RequireSameShape("scratch", scratch, "y", y);
    RequireOnePerRow("sums", sums.size(), "y", y);
  }
  OpCost Cost() const {
    return {.flops = 8 * arc_scores.size(), .bytes = 2 * y.bytes() + arc_scores.bytes()};
  }
  ConstMatrixView shape() const { return y; }

  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    team.ForEach(y.cols(), [&](int c) { scratch(r, c) = 0; });
    // One thread adds a frame's visits, so that their order, and so the result, is always the same.
    team.Once([&] {
      if (sequences.IsReal(r, y.rows()) && HasLattice(r % sequences.streams())) SumVisits(r);
    });
    team.ForEach(y.cols(), [&](int c) { diff.Store(r, c, scratch(r, c)); });
  }

  DOPPIO_HOST_DEVICE void SumVisits(int r) const {
    constexpr float kLeastPosterior = 1e-20F;
    const int stream = r % sequences.streams();
    const int t = r / sequences.streams();
    const PackedLattice lattice = LatticeOf(stream);
    const PathSums all = beta(stream, 0);
    const PackedLattice::Range visits = lattice.RangeOf(PackedLattice::kFrames, t);
    for (int i = visits.first; i < visits.end; ++i) {
      const int arc = lattice.ArcOf(i);
      const PathSums before = alpha(stream, lattice.SourceOf(arc));
      const PathSums after = beta(stream, lattice.TargetOf(arc));
      const float posterior = expf(static_cast<float>(before.log_total + arc_scores(stream, arc) +
                                                      after.log_total - all.log_total));
      const double gain =
          before.accuracy + lattice.RightFramesOf(arc) + after.accuracy - all.accuracy;
      scratch(r, lattice.PdfOf(i)) += is_mmi ? posterior : -posterior * static_cast<float>(gain);
    }

    const double frames = lattice.frames();
    sums[r].frames += 1;
    if (!is_mmi) {
      sums[r].loss += 1 - all.accuracy / frames;
      return;
    }
    const int aligned = lattice.AlignedPdfOf(t);
    const float posterior = scratch(r, aligned);
    sums[r].loss += all.log_total / frames - Score(r, aligned);
    sums[r].correct += posterior;
    if (drops_frames && posterior < kLeastPosterior) {
      for (int i = visits.first; i < visits.end; ++i) scratch(r, lattice.PdfOf(i)) = 0;
    } else {
      scratch(r, aligned) -= 1;
    }
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
