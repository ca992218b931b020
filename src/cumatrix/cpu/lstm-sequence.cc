// All steps of a layer. The weights are packed once for the whole sequence, and each thread keeps
// to its own part of them, which so stays in its cache.
#include "cumatrix/ops/lstm-sequence.h"

#include <vector>

#include "cumatrix/cpu/epilogues.h"
#include "cumatrix/ops/lstm-step.h"

namespace doppio {
namespace {

/// Directions and groups of streams are independent. The threads of a group divide its cells, and
/// wait at a barrier after every product.
struct Teams {
  int groups;  // for each direction
  int members;
};

Teams ChooseTeams(const LstmSequenceOp& op) {
  constexpr int kCachedWeights = 192 << 10;  // that one core holds beside its other data
  constexpr int kLeastStreams = 3;           // fewer can't keep a core's multipliers busy
  const int streams = op.sequences.streams();
  const int cells = op.directions[0].memory.cells();
  const int64_t weights = op.weight_count();
  const double step_time = ProductNanoseconds(streams, 4 * cells, weights / (4.0 * cells));
  const int threads = std::max(
      ThreadsWorthUsing(step_time * op.steps() * op.direction_count) / op.direction_count, 1);
  const int members_to_fit = std::min(CeilDiv(weights, kCachedWeights), threads);
  const int groups = std::clamp(streams / kLeastStreams, 1, threads / members_to_fit);
  const int members_that_pay = std::max(ThreadsWorthUsing(step_time / groups), members_to_fit);
  return {groups, std::min({threads / groups, members_that_pay, CeilDiv(cells, CpuTeam::kLanes)})};
}

/// A thread's packed weights.
struct Weights {
  std::array<PackedColumns, 4> recurrent;  // forwards, one for each gate; backwards, one in all
  PackedColumns projection;
};

/// One thread's part of the layer.
class Part {
 public:
  Part(const LstmSequenceOp& op, Teams teams, int index, Weights& weights)
      : op_(op), weights_(weights) {
    const int group = index / teams.members;
    const int member = index % teams.members;
    memory_ = &op.directions[group / teams.groups].memory;
    recurrent_ = op.directions[group / teams.groups].recurrent;
    projection_ = &op.projections[group / teams.groups];
    streams_ = ShareOf(op.sequences.streams(), group % teams.groups, teams.groups);
    cells_ = ShareOf(memory_->cells(), member, teams.members, CpuTeam::kLanes);
    outputs_ = ShareOf(recurrent_.cols(), member, teams.members, CpuTeam::kLanes);
  }

 protected:
  /// This part's rows of the step that comes n-th.
  MixedView Nth(const MixedView& matrix, int n) const {
    const int step = memory_->Step(n, op_.steps());
    return matrix.RowRange(step * op_.sequences.streams() + streams_.first, streams_.count);
  }

  /// The columns of c that `b` holds = a * b + beta * c.
  static void Multiply(const Factor& a, const PackedColumns& b, int n, float beta,
                       const MixedView& c) {
    const StoreProduct store{.beta = beta, .c = c};
    b.Multiply(a, /*backwards=*/n % 2 == 1, EpilogueOf(store, {c.values()}));
  }

  template <typename CellOp>
  void RunCells(int n) const {
    const CellOp op{{*memory_, op_.sequences, op_.clips, memory_->Step(n, op_.steps())}};
    ForEachIn(op, streams_, [cells = cells_](const CellOp& local, int stream) {
      CpuTeam().ForEach(cells.count, [&](int i) { local.Element(stream, cells.first + i); });
    });
  }

  const LstmSequenceOp& op_;
  Weights& weights_;
  const LstmMemory* memory_;
  Factor recurrent_;
  const LstmSequenceOp::Projection* projection_;
  Range streams_{};
  Range cells_{};
  Range outputs_{};  // of r; without a projection, the cells
};

/// Each of these two has what comes first in its i-th step, and what comes second if there is a
/// projection. All members must have finished one half before any starts the next.
struct ForwardPart : Part {
  using Part::Part;

  void Pack() const {
    for (int gate = 0; gate < 4; ++gate) {
      const Range columns{gate * memory_->cells() + cells_.first, cells_.count};
      weights_.recurrent[gate].Pack(Transposed(recurrent_), columns);
    }
    if (op_.projects()) weights_.projection.Pack(Transposed(projection_->weights), outputs_);
  }
  void FirstHalf(int i) const {
    for (int k = 0; k < 4 && i > 0; ++k) {
      Multiply(Nth(op_.projects() ? projection_->r : memory_->m, i - 1),
               weights_.recurrent[i % 2 == 1 ? 3 - k : k], i, 1, Nth(memory_->gates.values(), i));
    }
    RunCells<LstmCell>(i);
  }
  void SecondHalf(int i) const {
    Multiply(Nth(memory_->m, i), weights_.projection, i, 0, Nth(projection_->r, i));
  }
};

struct BackwardPart : Part {
  using Part::Part;

  void Pack() const {
    weights_.recurrent[0].Pack(recurrent_, outputs_);
    if (op_.projects()) weights_.projection.Pack(projection_->weights, cells_);
  }
  void FirstHalf(int i) const {
    const int n = op_.steps() - 1 - i;
    if (i > 0) {
      Multiply(Nth(memory_->gates, n + 1), weights_.recurrent[0], n, 1,
               Nth(op_.projects() ? projection_->r_diff : MixedView(memory_->m_diff), n));
    }
    if (!op_.projects()) RunCells<DiffLstmCell>(n);
  }
  void SecondHalf(int i) const {
    const int n = op_.steps() - 1 - i;
    Multiply(Nth(projection_->r_diff, n), weights_.projection, n, 0, Nth(memory_->m_diff, n));
    RunCells<DiffLstmCell>(n);
  }
};

std::span<Weights> RoomForWeights(int parts) {
  thread_local std::vector<Weights> weights;
  if (std::ssize(weights) < parts) weights.resize(parts);
  return weights;
}

template <typename PartType>
void RunSequence(const LstmSequenceOp& op) {
  const Teams teams = ChooseTeams(op);
  const int parts = op.direction_count * teams.groups * teams.members;
  const std::span<Weights> weights = RoomForWeights(parts);
  const auto part_at = [&](int index) { return PartType(op, teams, index, weights[index]); };
  // each(body) calls body(part) for the parts that work together, and returns when all are done.
  const auto run = [&](const auto& each) {
    each([](const PartType& part) { part.Pack(); });
    for (int i = 0; i < op.steps(); ++i) {
      each([i](const PartType& part) { part.FirstHalf(i); });
      if (op.projects()) each([i](const PartType& part) { part.SecondHalf(i); });
    }
  };
  if (teams.members > 1) {
    run([&](const auto& body) { ForEachPart(parts, [&](int index) { body(part_at(index)); }); });
  } else {
    ForEachPart(parts,
                [&](int index) { run([part = part_at(index)](const auto& body) { body(part); }); });
  }
}

}  // namespace

void LstmSequence::RunCpu() const { RunSequence<ForwardPart>(*this); }

void DiffLstmSequence::RunCpu() const { RunSequence<BackwardPart>(*this); }

}  // namespace doppio
