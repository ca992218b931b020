// What a network is trained for. A criterion scores one output, and says which targets it needs.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "criterion/lattice-loss-options.h"
#include "criterion/lfmmi-options.h"
#include "cumatrix/device.h"
#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

struct Lattice;

/// What a criterion is told when it is made.
struct CriterionSetup {
  int dim;
  int first_id = 0;  // the id that its first column has in the targets
  /// Its columns are all of one <Softmax> or <LogSoftmax>, so it can have that component's input.
  bool has_logits = false;
  float label_smoothing = 0;
  bool fuse = true;
  LfMmiOptions lfmmi;
  LatticeLossOptions lattice;
};

/// Some columns of an output, and the component that makes them.
struct OutputBlock {
  enum class Kind {
    kSoftmax,  // they add up to 1, and their derivative is passed on as it is
    kPerhapsProbabilities,
    kOther,
  };

  int width;
  std::string_view maker;
  Kind kind;
};

/// One utterance's targets. Alignments, posteriors and labels all come as rows of ids with weights.
struct Supervision {
  const Posterior& targets;
  bool is_from_posteriors;  // or else from a list of integers
  int frames;               // that are used
  int classes;              // the ids that the objective has
};

/// The frames of the features for which the model gives outputs: `count`, from `first` on.
struct OutputFrames {
  int first;
  int step;
  int count;
};

struct EntryRange {
  int first;
  int count;
};

/// An utterance's targets as the device gets them.
struct PackedTargets {
  Posterior entries;
  std::vector<EntryRange> ranges;  // of each output; without them, each frame has its own row
};
PackedTargets WholeForEachOutput(Posterior entries, const OutputFrames& outputs);

/// The batches that a criterion must be ready for.
struct CriterionCapacity {
  int rows;
  int streams;
  int labels;  // the most entries in an EntryRange
};

/// A criterion's part in one batch. Matrices have a row for each frame.
struct Scoring {
  Device& device;
  ConstMatrixView input;  // logits or the output; see takes_logits()
  BatchTargets targets;
  Sequences sequences;
  MixedView diff;            // to write: the derivative of the summed loss at `input`
  std::span<LossSums> sums;  // to add to: one for each row
  bool is_training;          // if not, nothing reads `diff`
  ConstVectorView bias;      // these two are for one that is_fused()
  float scale;
};

class Criterion {
 public:
  /// How much it scores at once, which decides the batches.
  enum class Extent { kFrame, kChunk, kUtterance };

  virtual ~Criterion() = default;

  /// Whether it wants the input of the final softmax. It may only if the setup has_logits.
  virtual bool takes_logits() const { return false; }
  /// Whether its op adds a bias to the logits and scales the derivative, which saves two passes.
  virtual bool is_fused() const { return false; }
  virtual Extent extent() const { return Extent::kFrame; }
  /// Whether later criteria of frames can take FrameTargets() for theirs.
  virtual bool makes_frame_targets() const { return false; }
  virtual bool smooths_labels() const { return false; }

  /// Throws if it can't score these columns.
  virtual void CheckOutput(const OutputBlock& /*block*/) const {}
  /// For a criterion that needs a lattice beside an alignment: the two as one utterance's targets.
  virtual Posterior WithLattice(std::string_view key, const Posterior& alignment,
                                const Lattice& lattice) const;
  /// The frames of the features that these targets are for, if they say.
  virtual std::optional<int> CountFrames(const Posterior& targets) const {
    return targets.frames();
  }
  /// Throws if the targets are wrong. Returns the fewest outputs that the utterance needs. By
  /// default, each frame has ids in range with finite values.
  virtual int CheckTargets(const Supervision& supervision) const;
  /// For targets that have passed that check.
  virtual PackedTargets Pack(Posterior targets, const OutputFrames& outputs) const;

  /// Makes room. Returns whether memory moved, which leaves recorded steps invalid.
  virtual bool Reserve(Device& /*device*/, const CriterionCapacity& /*capacity*/) { return false; }
  /// Runs its ops, and so neither allocates nor waits.
  virtual void Evaluate(const Scoring& scoring) = 0;
  /// On the device, from the last Evaluate().
  virtual BatchTargets FrameTargets(int /*rows*/) const { return {}; }

  /// The loss for a frame of a model that knows nothing, and one that shows divergence.
  virtual double GuessingLoss() const = 0;
  virtual double HopelessLoss() const;
  /// A change counts as a share of the loss, or of this if that is larger. It is for a loss that
  /// can reach 0 or less.
  virtual double LeastLossScale() const { return 0; }
  /// For the log. Scripts expect "AvgLoss: " first, and `progress` on the line after that.
  virtual std::string Describe(const LossSums& sums, std::string_view progress) const = 0;
};

/// By its name in --objective-function. Throws if there is none.
std::unique_ptr<Criterion> MakeCriterion(std::string_view name, const CriterionSetup& setup);

/// The mean for a frame. Cross-entropy comes less the targets' own entropy, so its best is 0.
double AverageLoss(const LossSums& sums);

/// Throws unless each frame's ids are in range, and their values finite and at least `least`.
void CheckFrameTargets(const Supervision& supervision, float least);

}  // namespace doppio
