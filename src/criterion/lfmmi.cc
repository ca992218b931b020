#include "criterion/lfmmi.h"

#include <algorithm>
#include <set>
#include <utility>

#include "criterion/numerator-packing.h"
#include "cumatrix/ops/diff-lfmmi.h"
#include "fst/graph-file.h"
#include "io/input.h"

namespace doppio {
namespace {

Denominator ReadDenominator(const CriterionSetup& setup) {
  const std::string& file = setup.lfmmi.denominator;
  Require(!file.empty(), "LF-MMI needs --denominator");
  Require(CanReadTwice(file), "--denominator can't be standard input or a pipe");
  const Graph graph = ReadGraph(file);
  return InContext("the denominator " + file, [&] { return Denominator(graph, setup.dim); });
}

/// Held-out speech has a few kinds of phone that the denominator never saw. Other trees give mostly
/// such.
void RequireKnownPhones(const Numerator& numerator, const Denominator& denominator) {
  constexpr size_t kFew = 5;
  std::set<std::pair<int, int>> known;
  std::set<std::pair<int, int>> unknown;
  for (const NumeratorArc& arc : numerator)
    (denominator.HasPhone(arc.pdf, arc.loop_pdf) ? known : unknown).emplace(arc.pdf, arc.loop_pdf);
  Require(
      unknown.size() <= std::max(kFew, known.size()),
      "--denominator lacks {} of this numerator's {} kinds of phone; make both from the same HMMs",
      unknown.size(), unknown.size() + known.size());
}

}  // namespace

LfMmi::LfMmi(const CriterionSetup& setup) : setup_(setup), denominator_(ReadDenominator(setup)) {}

void LfMmi::CheckOutput(const OutputBlock& block) const {
  Require(block.kind == OutputBlock::Kind::kOther && !setup_.has_logits,
          "LF-MMI needs a linear output, and not {}. Beside a head for cross-entropy, give "
          "--objective-function=output=lfmmi,output-xent=0.3*xent",
          block.maker);
}

Numerator LfMmi::Parse(const Posterior& targets) const {
  std::vector<int> integers(targets.entries().size());
  std::ranges::transform(targets.entries(), integers.begin(), &PosteriorEntry::id);
  Numerator numerator = ParseNumerator(integers);
  const bool is_timed = IsTimed(numerator);
  Require(is_timed == (extent() == Extent::kChunk),
          "this numerator is from {}, so its criterion is {}",
          is_timed ? "an alignment" : "a transcript", is_timed ? kName : FlatStartLfMmi::kName);
  return numerator;
}

std::optional<int> LfMmi::CountFrames(const Posterior& targets) const {
  int frames = 0;
  for (const NumeratorArc& arc : Parse(targets)) frames += arc.frames;
  return frames > 0 ? std::optional(frames) : std::nullopt;
}

int LfMmi::CheckTargets(const Supervision& supervision) const {
  const Numerator numerator = Parse(supervision.targets);
  for (const NumeratorArc& arc : numerator) {
    Require(std::max(arc.pdf, arc.loop_pdf) < setup_.dim,
            "the numerator has the pdf {}, but the model has {} outputs",
            std::max(arc.pdf, arc.loop_pdf), setup_.dim);
  }
  RequireKnownPhones(numerator, denominator_);
  return FewestPhones(numerator);
}

PackedTargets LfMmi::Pack(Posterior targets, const OutputFrames& outputs) const {
  return PackNumerator(Parse(targets), outputs, setup_.lfmmi.tolerance);
}

bool LfMmi::Reserve(Device& device, const CriterionCapacity& capacity) {
  const int needed = capacity.labels / PackedPhone::kEntries;
  if (capacity.rows <= beta_.rows() && capacity.streams <= log_totals_.cols() &&
      needed <= beta_.cols())
    return false;
  if (beta_.rows() == 0) denominator_.CopyTo(device);
  const int rows = capacity.rows;
  // Never 0, since the rows of beta_ show that there is room.
  const int phones = std::max(RoundUp(needed + 1, 16), beta_.cols());
  scratch_ = {};
  for (CuMatrix* matrix : {&boosted_, &alpha_, &beta_}) *matrix = {};
  if (device.is_gpu()) {
    const int states = static_cast<int>(denominator_.states().size());
    for (CuMatrix* matrix : {&scratch_.entering, &scratch_.looping, &scratch_.beta})
      *matrix = CuMatrix(device, rows, states);
    scratch_.log_scales = CuMatrix(device, rows, 2);
    scratch_.spill = CuMatrix(device, 2 * capacity.streams, kLeadingZeros + 2 * states);
  } else {
    scratch_.posteriors = CuMatrix(device, rows, setup_.dim);
  }
  if (setup_.lfmmi.boost > 0) boosted_ = CuMatrix(device, rows, setup_.dim);
  log_totals_ = CuMatrix(device, 2, capacity.streams);
  alpha_ = CuMatrix(device, rows, 2 * phones);
  beta_ = CuMatrix(device, rows, phones);
  frames_ = CuArray<FrameTarget>(device, rows);
  entries_ = CuArray<PosteriorEntry>(device, alpha_.view().size());
  return true;
}

void LfMmi::Evaluate(const Scoring& scoring) {
  Device& device = scoring.device;
  const int rows = scoring.input.rows();
  const MatrixView log_totals = log_totals_.view().ColRange(0, scoring.sequences.streams());
  const LfMmiOutputs y{scoring.input, scoring.bias};
  const NumeratorBatch numerator{.y = y,
                                 .targets = scoring.targets,
                                 .sequences = scoring.sequences,
                                 .costs = denominator_.costs(),
                                 .alpha = alpha_.view().RowRange(0, rows),
                                 .beta = beta_.view().RowRange(0, rows)};
  device.Beside([&] {
    device.Run(NumeratorPaths{numerator});
    device.Run(
        NumeratorPosteriors{numerator, log_totals.Row(0), frames_.view().first(rows), entries_});
  });
  LfMmiOutputs competing = y;
  if (scoring.is_training && setup_.lfmmi.boost > 0) {
    const MatrixView boosted = boosted_.view().RowRange(0, rows);
    device.Run(CopyD2D{.from = y.products, .to = boosted});
    device.Join();
    device.Run(Boost{FrameTargets(rows), setup_.lfmmi.boost, boosted});
    competing.products = boosted;
  }
  auto& [posteriors, entering, looping, beta, log_scales, spill] = scratch_;
  const DenominatorPaths paths{.graph = denominator_.view(),
                               .leak = setup_.lfmmi.leak,
                               .y = competing,
                               .sequences = scoring.sequences,
                               .scratch = {posteriors, entering, looping, beta, log_scales, spill},
                               .log_totals = log_totals.Row(1)};
  device.Run(paths);
  device.Join();
  // With a bias, the derivative is for an affine layer, which reads its rounded copy alone.
  const bool spares_floats = !y.bias.empty() && scoring.diff.has_rounded();
  const MixedView diff =
      spares_floats ? MixedView::RoundedOnly(scoring.diff.rounded()) : scoring.diff;
  device.Run(DiffLfMmi{.denominator = paths,
                       .numerator = FrameTargets(rows),
                       .log_numerators = log_totals.Row(0),
                       .diff_scale = is_fused() ? scoring.scale : 1,
                       .diff = scoring.is_training ? diff : MixedView(),
                       .sums = scoring.sums});
}

}  // namespace doppio
