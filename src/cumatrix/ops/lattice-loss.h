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

/// One utterance's lattice and alignment, in the entries of BatchTargets: the counts, and then the
/// lists in the order below. States are sorted by level, and each arc leads to a higher one. Arcs
/// are sorted by their source. A visit is one frame of one arc.
class PackedLattice {
 public:
  enum Count { kFrames, kStates, kArcs, kLevels, kVisits, kCounts };

  DOPPIO_HOST_DEVICE explicit PackedLattice(const PosteriorEntry* entries) : counts_(entries) {
    levels = entries + kCounts;
    first_in = levels + count(kLevels) + 1;
    first_out = first_in + count(kStates) + 1;
    arcs_in = first_out + count(kStates) + 1;
    sources = arcs_in + count(kArcs);
    targets = sources + count(kArcs);
    spans = targets + count(kArcs);
    pdfs = spans + count(kArcs) + 1;
    frames = pdfs + count(kVisits);
    visits = frames + count(kFrames) + 1;
  }
  DOPPIO_HOST_DEVICE int count(Count which) const { return counts_[which].id; }

  // Each entry has an id, and some a weight. A list of first places has one more, for its end.
  const PosteriorEntry* levels;     // the first state of each
  const PosteriorEntry* first_in;   // of each state, in arcs_in
  const PosteriorEntry* first_out;  // the first arc of each state
  const PosteriorEntry* arcs_in;
  const PosteriorEntry* sources;  // of each arc; and its log weight without the network's scores
  const PosteriorEntry* targets;  // of each arc; and how many of its frames are right
  const PosteriorEntry* spans;    // each arc's first place in pdfs; and its first frame
  const PosteriorEntry* pdfs;
  const PosteriorEntry* frames;  // each one's first place in visits; and its aligned pdf
  const PosteriorEntry* visits;  // an arc; and its pdf

 private:
  const PosteriorEntry* counts_;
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
    team.ForEach(lattice.count(PackedLattice::kArcs),
                 [&](int arc) { ScoreArc(lattice, stream, arc); });
    // The two directions share their steps, each with its own level.
    const int levels = lattice.count(PackedLattice::kLevels);
    for (int step = 0; step < levels; ++step) {
      const int ahead = lattice.levels[step].id;
      const int forward = lattice.levels[step + 1].id - ahead;
      const int behind = lattice.levels[levels - 1 - step].id;
      const int backward = lattice.levels[levels - step].id - behind;
      team.ForEach(forward + backward, [&](int i) {
        SumPaths(lattice, stream, i < forward ? ahead + i : behind + i - forward, i < forward);
      });
    }
  }

  DOPPIO_HOST_DEVICE void ScoreArc(const PackedLattice& lattice, int stream, int arc) const {
    double score = lattice.sources[arc].weight;
    int r = static_cast<int>(lattice.spans[arc].weight) * sequences.streams() + stream;
    for (int i = lattice.spans[arc].id; i < lattice.spans[arc + 1].id;
         ++i, r += sequences.streams())
      score += Score(r, lattice.pdfs[i].id);
    arc_scores(stream, arc) = score;
  }

  DOPPIO_HOST_DEVICE void SumPaths(const PackedLattice& lattice, int stream, int state,
                                   bool is_forward) const {
    const BasicMatrixView<PathSums>& sums = is_forward ? alpha : beta;
    const PosteriorEntry* firsts = is_forward ? lattice.first_in : lattice.first_out;
    // The paths so far add up to e^top times `total`. At the two ends there is just the empty one.
    double top = 0;
    double total = 0;
    double accuracy = 0;
    for (int i = firsts[state].id; i < firsts[state + 1].id; ++i) {
      const int arc = is_forward ? lattice.arcs_in[i].id : i;
      const PathSums other = sums(stream, (is_forward ? lattice.sources : lattice.targets)[arc].id);
      const double own = other.log_total + arc_scores(stream, arc);
      const bool is_top = total == 0 || own > top;
      const double lesser = total == 0 ? 0 : std::exp(-std::abs(own - top));
      const double kept = is_top ? lesser : 1;
      const double added = is_top ? 1 : lesser;
      total = kept * total + added;
      accuracy = kept * accuracy + added * (other.accuracy + lattice.targets[arc].weight);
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
    const int first = lattice.frames[t].id;
    const int end = lattice.frames[t + 1].id;
    for (int i = first; i < end; ++i) {
      const int arc = lattice.visits[i].id;
      const PathSums before = alpha(stream, lattice.sources[arc].id);
      const PathSums after = beta(stream, lattice.targets[arc].id);
      const float posterior = expf(static_cast<float>(before.log_total + arc_scores(stream, arc) +
                                                      after.log_total - all.log_total));
      const double gain =
          before.accuracy + lattice.targets[arc].weight + after.accuracy - all.accuracy;
      scratch(r, static_cast<int>(lattice.visits[i].weight)) +=
          is_mmi ? posterior : -posterior * static_cast<float>(gain);
    }

    const double frames = lattice.count(PackedLattice::kFrames);
    sums[r].frames += 1;
    if (!is_mmi) {
      sums[r].loss += 1 - all.accuracy / frames;
      return;
    }
    const int aligned = static_cast<int>(lattice.frames[t].weight);
    const float posterior = scratch(r, aligned);
    sums[r].loss += all.log_total / frames - Score(r, aligned);
    sums[r].correct += posterior;
    if (drops_frames && posterior < kLeastPosterior) {
      for (int i = first; i < end; ++i) scratch(r, static_cast<int>(lattice.visits[i].weight)) = 0;
    } else {
      scratch(r, aligned) -= 1;
    }
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio
