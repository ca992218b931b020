#include "nnet/components/lstm-direction.h"

#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/lstm-step.h"
#include "cumatrix/ops/product-plan.h"

namespace doppio {

LstmDirection::LstmDirection(const LstmShape& shape, bool is_reverse, const std::string& prefix,
                             Learning of_matrices, Learning of_vectors)
    : shape_(shape),
      is_reverse_(is_reverse),
      input_weights_(
          Parameter::OfMatrix(prefix + "w_gifo_x", 4 * shape.cells, shape.input, of_matrices)),
      recurrent_weights_(
          Parameter::OfMatrix(prefix + "w_gifo_r", 4 * shape.cells, shape.output, of_matrices)),
      bias_(Parameter::OfVector(prefix + "bias", 4 * shape.cells, of_vectors)) {
  if (!shape.is_projected) return;
  const auto peephole = [&](char gate) {
    return Parameter::OfVector(fmt::format("{}peephole_{}_c", prefix, gate), shape.cells,
                               of_vectors);
  };
  projection_ = {peephole('i'), peephole('f'), peephole('o'),
                 Parameter::OfMatrix(prefix + "w_r_m", shape.output, shape.cells, of_matrices)};
}

std::vector<Parameter*> LstmDirection::Parameters() {
  if (!projection_) return {&input_weights_, &recurrent_weights_, &bias_};
  auto& [i, f, o, weights] = *projection_;
  return {&input_weights_, &recurrent_weights_, &bias_, &i, &f, &o, &weights};
}

void LstmDirection::AddToForgetBias(float offset) {
  Matrix bias = bias_.ToHost();
  for (float& value : bias.Row(0).subspan(2 * shape_.cells, shape_.cells)) value += offset;
  bias_.Assign(std::move(bias));
}

void LstmDirection::Reserve(Device& device, const Capacity& capacity, bool may_fold) {
  const auto [rows, streams, rounds, learns, fuses] = capacity;
  const int cells = shape_.cells;
  gates_ = {};  // the old buffers go first, so that they don't add to the peak
  c_ = {};
  gates_ = MixedMatrix(device, rows, 4 * cells, rounds && learns);
  c_ = MixedMatrix(device, rows + streams, cells, false);
  r_ = MixedMatrix(device, rows + streams, shape_.output, rounds);
  if (projection_ && rounds) rounded_m_ = BasicCuMatrix<Bf16>(device, rows, cells);
  if (projection_ && !rounds) m_ = CuMatrix(device, rows, cells);
  if (projection_ && may_fold) folded_ = MixedMatrix(device, 4 * cells, cells, rounds);
  if (projection_ && learns && is_reverse_ && IsOddWidth(shape_.output) && device.is_gpu())
    r_diff_ = MixedMatrix(device, rows, shape_.output, rounds);
  if (learns) backward_sums_ = CuMatrix(device, streams, 8 * cells);
  if (saved_state_.rows() < streams)
    saved_state_ = CuMatrix(device, streams, cells + shape_.output);
}

LstmDirection::Timeline LstmDirection::Split(MixedMatrix& buffer, const LstmPass& x) const {
  const MixedView early = buffer.view().RowRange(0, x.rows());
  const MixedView late = buffer.view().RowRange(x.streams(), x.rows());
  const MixedView& before = is_reverse_ ? late : early;
  return {.all = is_reverse_ ? early : late, .before = before, .start = Nth(before, 0, x)};
}

MixedView LstmDirection::RDiff(const LstmPass& x) {
  return r_diff_.values().empty() ? x.out_diff : r_diff_.view().RowRange(0, x.rows());
}

MixedView LstmDirection::Nth(const MixedView& matrix, int n, const LstmPass& x) const {
  return matrix.RowRange((is_reverse_ ? x.steps() - 1 - n : n) * x.streams(), x.streams());
}

LstmSequenceOp::Projection LstmDirection::ProjectionInLoop(const LstmPass& x) {
  if (!projection_ || x.is_folded) return {};
  return {.weights = projection_->weights.value(), .r = R(x), .r_diff = RDiff(x)};
}

LstmSequenceOp::Direction LstmDirection::Operands(const LstmPass& x) {
  const Timeline c = Split(c_, x);
  LstmMemory memory{.is_reverse = is_reverse_,
                    .bias = bias_.vector(),
                    .gates = gates_.view().RowRange(0, x.rows()),
                    .c = c.all,
                    .c_before = c.before,
                    .m = R(x),
                    .m_diff = x.out_diff};
  if (projection_) {
    memory.peephole_i = projection_->peephole_i.vector();
    memory.peephole_f = projection_->peephole_f.vector();
    memory.peephole_o = projection_->peephole_o.vector();
    memory.m = m_.rows() > 0 ? MixedView(m_.view().RowRange(0, x.rows()))
                             : MixedView(x.scratch, rounded_m_.view().RowRange(0, x.rows()));
    memory.m_diff = x.scratch;
  }
  if (backward_sums_.rows() > 0) {
    const MatrixView sums = backward_sums_.view().RowRange(0, x.streams());
    memory.sums = sums.ColRange(0, 7 * shape_.cells);
    memory.c_diff = sums.ColRange(7 * shape_.cells, shape_.cells);
  }
  return {memory, x.is_folded ? Factor(folded_.view()) : recurrent_weights_.value()};
}

void LstmDirection::FoldInto(Device& device, const Factor& weights, const MixedView& folded) {
  if (!projection_) Fail("only a projection can be folded");
  AddMatMat product{.a = weights, .b = projection_->weights.value(), .c = folded};
  // Nothing reads the floats, and a GPU's own kernel need not write them.
  if (device.is_gpu() && folded.has_rounded() && FusesProduct(device, product))
    product.c = MixedView::RoundedOnly(folded.rounded());
  device.Beside([&] { device.Run(product); });
}

void LstmDirection::Fold(const LstmPass& x) {
  if (projection_ && x.is_folded)
    FoldInto(x.pass.device, recurrent_weights_.value(), folded_.view());
}

void LstmDirection::Start(const LstmPass& x, bool with_input) {
  Device& device = x.pass.device;
  const MatrixView gates = Operands(x).memory.gates;  // the rounded copy is for derivatives
  const MixedView r_start = Split(r_, x).start;
  device.Run(LstmStart{.saved = saved_state_.view().RowRange(0, x.carries_state ? x.streams() : 0),
                       .sequences = x.pass.sequences,
                       .c = Split(c_, x).start,
                       .r = r_start});
  if (with_input)
    device.Run(AddMatMat{.a = x.pass.in, .b = Transposed(input_weights_.value()), .c = gates});
  // The saved r was projected before the last update, so the first step can't be folded.
  if (x.carries_state) {
    device.Run(AddMatMat{.a = r_start,
                         .b = Transposed(recurrent_weights_.value()),
                         .beta = with_input ? 1.0F : 0.0F,
                         .c = Nth(gates, 0, x)});
  }
}

void LstmDirection::RunSteps(const LstmPass& x) {
  Device& device = x.pass.device;
  const auto [memory, recurrent] = Operands(x);
  const auto [projection, r, r_diff] = ProjectionInLoop(x);
  const MixedView fed_back = projection.size() == 0 ? memory.m : r;
  for (int n = 0; n < x.steps(); ++n) {
    if (n > 0) {
      device.Run(AddMatMat{.a = Nth(fed_back, n - 1, x),
                           .b = Transposed(recurrent),
                           .beta = 1,
                           .c = Nth(memory.gates, n, x).values()});
    }
    device.Run(LstmCell{{memory, x.pass.sequences, x.clips, memory.Step(n, x.steps())}});
    if (projection.size() > 0) {
      device.Run(AddMatMat{
          .a = Nth(memory.m, n, x), .b = Transposed(projection), .c = Nth(fed_back, n, x)});
    }
  }
}

void LstmDirection::Finish(const LstmPass& x) {
  Device& device = x.pass.device;
  const MixedView r = R(x);
  if (projection_ && x.is_folded) {
    const Factor weights = projection_->weights.value();
    device.Run(AddMatMat{.a = Operands(x).memory.m, .b = Transposed(weights), .c = r});
  }
  if (!x.r_is_out) device.Run(AddMat{.x = r, .beta = 0, .y = x.out});
  if (!x.carries_state) return;
  device.Beside([&] {
    const MatrixView saved = saved_state_.view().RowRange(0, x.streams());
    const int last = x.steps() - 1;
    device.Run(AddMat{
        .x = Nth(Split(c_, x).all, last, x), .beta = 0, .y = saved.ColRange(0, shape_.cells)});
    device.Run(
        AddMat{.x = Nth(r, last, x), .beta = 0, .y = saved.ColRange(shape_.cells, shape_.output)});
  });
}

void LstmDirection::StartBackward(const LstmPass& x) {
  Device& device = x.pass.device;
  if (!r_diff_.values().empty()) device.Run(AddMat{.x = x.out_diff, .beta = 0, .y = RDiff(x)});
  if (projection_ && x.is_folded) {
    const Factor weights = projection_->weights.value();
    device.Run(AddMatMat{.a = RDiff(x), .b = weights, .c = Operands(x).memory.m_diff});
  }
}

void LstmDirection::RunStepsBackward(const LstmPass& x) {
  Device& device = x.pass.device;
  const auto [memory, recurrent] = Operands(x);
  const auto [projection, r, r_diff] = ProjectionInLoop(x);
  const MixedView fed_back_diff = projection.size() == 0 ? MixedView(memory.m_diff) : r_diff;
  for (int n = x.steps() - 1; n >= 0; --n) {
    if (n + 1 < x.steps()) {
      device.Run(AddMatMat{.a = Nth(memory.gates, n + 1, x),
                           .b = recurrent,
                           .beta = 1,
                           .c = Nth(fed_back_diff, n, x)});
    }
    if (projection.size() > 0) {
      device.Run(
          AddMatMat{.a = Nth(fed_back_diff, n, x), .b = projection, .c = Nth(memory.m_diff, n, x)});
    }
    device.Run(DiffLstmCell{{memory, x.pass.sequences, x.clips, memory.Step(n, x.steps())}});
  }
}

void LstmDirection::Backpropagate(const LstmPass& x, float beta, const MixedView& in_diff) {
  x.pass.device.Run(AddMatMat{
      .a = Operands(x).memory.gates, .b = input_weights_.value(), .beta = beta, .c = in_diff});
}

void LstmDirection::Gradient(const LstmPass& x, Optimizer& optimizer) {
  Device& device = x.pass.device;
  const LstmMemory memory = Operands(x).memory;
  const int cells = shape_.cells;
  device.Beside([&] {
    optimizer.StepAlongProduct(input_weights_, memory.gates, x.pass.in);
    optimizer.StepAlongRowSum(bias_, memory.sums.ColRange(0, 4 * cells));
    if (!projection_) return;
    optimizer.StepAlongRowSum(projection_->peephole_i, memory.sums.ColRange(4 * cells, cells));
    optimizer.StepAlongRowSum(projection_->peephole_f, memory.sums.ColRange(5 * cells, cells));
    optimizer.StepAlongRowSum(projection_->peephole_o, memory.sums.ColRange(6 * cells, cells));
  });
  // All steps but the first, and for each the one before it.
  const int rows = x.rows() - x.streams();
  const MixedView later_gates = memory.gates.RowRange(is_reverse_ ? 0 : x.streams(), rows);
  const int earlier = is_reverse_ ? x.streams() : 0;
  if (projection_ && x.is_folded) {
    // The folded loop never formed r's derivative, whose recurrent part comes from the next step.
    device.Run(AddMatMat{.a = later_gates,
                         .b = recurrent_weights_.value(),
                         .beta = 1,
                         .c = RDiff(x).RowRange(earlier, rows)});
  }
  if (projection_) {
    device.Beside([&] { optimizer.StepAlongProduct(projection_->weights, RDiff(x), memory.m); });
  }
  if (x.r_is_out) {  // and so was 0 before the first step
    optimizer.StepAlongProduct(recurrent_weights_, later_gates, x.out.RowRange(earlier, rows));
  } else {
    optimizer.StepAlongProduct(recurrent_weights_, memory.gates, Split(r_, x).before);
  }
}

}  // namespace doppio
