// What a network is trained for. A criterion scores one output, and says which targets it needs.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "cumatrix/device.h"
#include "cumatrix/ops/losses.h"
#include "cumatrix/ops/sequences.h"

namespace doppio {

/// What a criterion is told when it is made.
struct CriterionSetup {
  int dim;
  int first_id = 0;  // the id that its first column has in the targets
  /// Its columns are all of one <Softmax> or <LogSoftmax>, so it can have that component's input.
  bool has_logits = false;
  float label_smoothing = 0;
  bool fuse = true;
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

/// The batches that a criterion must be ready for.
struct CriterionCapacity {
  int rows;
  int streams;
  int labels;  // of one utterance, where the targets have no times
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
  virtual ~Criterion() = default;

  /// Whether it wants the input of the final softmax. It may only if the setup has_logits.
  virtual bool takes_logits() const { return false; }
  /// Whether its op adds a bias to the logits and scales the derivative, which saves two passes.
  virtual bool is_fused() const { return false; }
  /// If not, it has labels for each utterance, and gets batches of whole utterances.
  virtual bool has_frame_targets() const { return true; }
  virtual bool smooths_labels() const { return false; }

  /// Throws if it can't score these columns.
  virtual void CheckOutput(const OutputBlock& /*block*/) const {}
  /// Throws if the targets are wrong. Returns the fewest outputs that the utterance needs. By
  /// default, each frame has ids in range with finite values.
  virtual int CheckTargets(const Supervision& supervision) const;

  /// Makes room. Returns whether memory moved, which leaves recorded steps invalid.
  virtual bool Reserve(Device& /*device*/, const CriterionCapacity& /*capacity*/) { return false; }
  /// Runs its ops, and so neither allocates nor waits.
  virtual void Evaluate(const Scoring& scoring) = 0;

  /// The loss for a frame of a model that knows nothing, and one that shows divergence.
  virtual double GuessingLoss() const = 0;
  virtual double HopelessLoss() const;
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
