#include "convert/nnet3/nnet3-components.h"

#include <algorithm>
#include <cmath>

#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/components/batch-norm.h"
#include "nnet/components/copy.h"
#include "nnet/components/dropout.h"
#include "nnet/components/layer-norm.h"
#include "nnet/components/linear-transform.h"
#include "nnet/components/lstm.h"
#include "nnet/components/parallel.h"
#include "nnet/components/parametric-relu.h"
#include "nnet/components/rbm.h"
#include "nnet/components/routing.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/components/softmax.h"
#include "nnet/components/splice.h"
#include "nnet/components/tdnn.h"

namespace doppio {
namespace {

using Value = Nnet3Value;
using Values = Nnet3Builder::Values;
using Parameters = std::span<Parameter* const>;

Vector VectorOf(const Parameter* parameter) {
  const Matrix values = parameter->ToHost();
  return {values.values().begin(), values.values().end()};
}

/// A layer that Kaldi can go on training, with its usual settings. `offsets` are in frames.
Value Layer(Nnet3Builder& b, const Value& x, std::vector<int> offsets, const Parameter* weights,
            const Parameter* bias) {
  const auto [least, most] = std::ranges::minmax(offsets);
  Value y =
      b.Node("Tdnn",
             {{"<LearningRateFactor>", weights->learning().rate_coef},
              {"<LearningRate>", 0.001F * weights->learning().rate_coef},
              {"<TimeOffsets>", std::move(offsets)},
              {"<LinearParams>", weights->ToHost()},
              {"<BiasParams>", bias != nullptr ? VectorOf(bias) : Vector()},
              {"<OrthonormalConstraint>", weights->learning().is_semi_orthogonal ? -1.0F : 0.0F},
              {"<UseNaturalGradient>", true},
              {"<NumSamplesHistory>", 2000.0F},
              {"<AlphaInOut>", 4.0F},
              {"", 4.0F},
              {"<RankInOut>", std::min(20, (weights->cols() + 1) / 2)},
              {"", std::min(80, (weights->rows() + 1) / 2)}},
             x, weights->rows());
  y.left -= least;
  y.right += most;
  return y;
}

Value Spliced(Nnet3Builder& b, const Nnet3Inputs& in, std::span<const int> offsets,
              int frames_for_step) {
  Values frames;
  for (const int offset : offsets) frames.push_back(in.edges[0].Offset(offset * frames_for_step));
  return b.Append(frames);
}

Value AddChain(Nnet3Builder& b, ComponentList components, Nnet3Inputs in) {
  for (const auto& component : components) in.edges = {AddComponent(b, *component, in)};
  return in.edges[0];
}

// One overload for each type. These treat each frame alone.

Value Add(Nnet3Builder& b, const AffineTransform& affine, const Value& x) {
  return Layer(b, x, {0}, affine.parameters()[0], affine.parameters()[1]);
}

Value Add(Nnet3Builder& b, const LinearTransform& linear, const Value& x) {
  return Layer(b, x, {0}, linear.parameters()[0], nullptr);
}

Value Add(Nnet3Builder& b, const AddShift& shift, const Value& x) {
  return b.Shift(x, VectorOf(shift.parameters()[0]));
}
Value Add(Nnet3Builder& b, const Rescale& rescale, const Value& x) {
  return b.Scale(x, VectorOf(rescale.parameters()[0]));
}
Value Add(Nnet3Builder& b, const SigmoidComponent& /*sigmoid*/, const Value& x) {
  return b.Nonlinear("Sigmoid", x);
}
Value Add(Nnet3Builder& b, const TanhComponent& /*tanh*/, const Value& x) {
  return b.Nonlinear("Tanh", x);
}
Value Add(Nnet3Builder& b, const SoftmaxComponent& /*softmax*/, const Value& x) {
  return b.Nonlinear("Softmax", x);
}
Value Add(Nnet3Builder& b, const HiddenSoftmax& /*softmax*/, const Value& x) {
  return b.Nonlinear("Softmax", x);
}
Value Add(Nnet3Builder& b, const LogSoftmaxComponent& /*softmax*/, const Value& x) {
  return b.Nonlinear("LogSoftmax", x);
}
Value Add(Nnet3Builder& /*b*/, const DropoutComponent& /*dropout*/, const Value& x) { return x; }
// nnet3 computes only the frames that are read.
Value Add(Nnet3Builder& /*b*/, const Subsample& /*subsample*/, const Value& x) { return x; }
Value Add(Nnet3Builder& b, const DimRange& range, const Value& x) {
  return b.Columns(x, range.first(), range.output_dim());
}

Value Add(Nnet3Builder& b, const ParametricReluComponent& relu, const Value& x) {
  Value above = b.Nonlinear("RectifiedLinear", x);
  if (relu.has_plain_slopes()) return above;
  const Value below = b.Sum({x, above.Scaled(-1)});
  return b.Sum({b.Scale(above, VectorOf(relu.parameters()[0])),
                b.Scale(below, VectorOf(relu.parameters()[1]))});
}

Value Add(Nnet3Builder& b, const BlockSoftmax& softmax, const Value& x) {
  Values blocks;
  for (int first = 0; const int width : softmax.widths()) {
    blocks.push_back(b.Nonlinear("Softmax", b.Columns(x, first, width)));
    first += width;
  }
  return b.Append(blocks);
}

Value Add(Nnet3Builder& b, const CopyComponent& copy, const Value& x) {
  Matrix choices(copy.output_dim(), x.dim);
  for (int r = 0; const int column : copy.Columns()) choices(r++, column) = 1;
  return b.Affine(x, std::move(choices), Vector(copy.output_dim()));
}

Value Add(Nnet3Builder& b, const BatchNormComponent& norm, const Value& x) {
  const Parameters p = norm.parameters();
  return b.Node("BatchNorm",
                {{"<Dim>", x.dim},
                 {"<BlockDim>", x.dim},
                 {"<Epsilon>", norm.epsilon()},
                 {"<TargetRms>", 1.0F},
                 {"<TestMode>", norm.is_frozen()},
                 {"<Count>", std::max(VectorOf(p[2])[0], 1.0F)},
                 {"<StatsMean>", VectorOf(p[0])},
                 {"<StatsVar>", VectorOf(p[1])}},
                x, x.dim);
}

// Kaldi's NormalizeComponent takes no mean off, and has no epsilon. So a product centres the
// values, and adds a constant one whose square is that epsilon's share of the sum.
Value Add(Nnet3Builder& b, const LayerNormComponent& norm, const Value& x) {
  const auto dim = static_cast<float>(x.dim);
  Matrix centring(x.dim + 1, x.dim);
  for (int r = 0; r < x.dim; ++r) {
    std::ranges::fill(centring.Row(r), -1 / dim);
    centring(r, r) += 1;
  }
  Vector constant(x.dim + 1);
  constant.back() = std::sqrt(dim * norm.epsilon());
  const Value normalised = b.Node("Normalize",
                                  {{"<InputDim>", x.dim + 1},
                                   {"<TargetRms>", std::sqrt(dim / (dim + 1))},
                                   {"<AddLogStddev>", false}},
                                  b.Affine(x, std::move(centring), std::move(constant)), x.dim + 1);
  return b.Shift(b.Scale(b.Columns(normalised, 0, x.dim), VectorOf(norm.parameters()[0])),
                 VectorOf(norm.parameters()[1]));
}

// These have several inputs, read other frames, or hold models.

Value Add(Nnet3Builder& b, const SumComponent& sum, const Nnet3Inputs& in) {
  Values terms;
  for (size_t k = 0; k < in.edges.size(); ++k) terms.push_back(in.edges[k].Scaled(sum.scales()[k]));
  return b.Sum(terms);
}

Value Add(Nnet3Builder& b, const AppendComponent& /*append*/, const Nnet3Inputs& in) {
  return b.Append(in.edges);
}

Value Add(Nnet3Builder& b, const SpliceComponent& splice, const Nnet3Inputs& in) {
  return Spliced(b, in, splice.host_offsets(), in.stride);
}

Value Add(Nnet3Builder& b, const Tdnn& tdnn, const Nnet3Inputs& in) {
  const Parameters p = tdnn.parameters();
  const Parameter* bias = p.size() > 1 ? p[1] : nullptr;
  std::vector<int> offsets(tdnn.time_offsets().begin(), tdnn.time_offsets().end());
  // Kaldi's must rise.
  if (std::ranges::adjacent_find(offsets, std::greater_equal()) != offsets.end())
    return Layer(b, Spliced(b, in, offsets, in.period), {0}, p[0], bias);
  for (int& offset : offsets) offset *= in.period;
  return Layer(b, in.edges[0], std::move(offsets), p[0], bias);
}

// The formulas of cumatrix/ops/lstm-cell.h. Kaldi's own LSTM component clips nothing.
Value Add(Nnet3Builder& b, const Lstm& lstm, const Nnet3Inputs& in) {
  Require(lstm.direction_count() == 1,
          "a {} reads to the utterance's end, but Kaldi's decoders need a finite right context",
          lstm.type());
  using enum Lstm::ParameterIndex;
  using enum Lstm::Gate;
  const Parameters p = lstm.ParametersOf(0);
  const int cells = lstm.cells();
  const std::string cell_name = b.ReserveName();
  const std::string output_name = b.ReserveName();
  const auto before = [&](const std::string& name, int dim) {
    return Value{fmt::format("IfDefined(Offset({}, {}))", name, -in.stride), dim};
  };
  // Kaldi needs each node of a recurrence to read something that is always there.
  const Value x = Layer(b, in.edges[0], {0}, p[kInput], p[kBias]);
  const auto anchored = [&](const Value& past) {
    return b.Columns(b.Append({past, b.Columns(x, 0, 1)}), 0, past.dim);
  };
  const Value c_before = anchored(before(cell_name, cells));
  const Value sums = b.Sum(
      {x, Layer(b, anchored(before(output_name, lstm.output_dim())), {0}, p[kRecurrent], nullptr)});
  const auto gate = [&](Lstm::Gate block, Lstm::ParameterIndex peephole, const Value& c) {
    const Value a = b.Columns(sums, block * cells, cells);
    return b.Nonlinear("Sigmoid",
                       lstm.is_projected() ? b.Sum({a, b.Scale(c, VectorOf(p[peephole]))}) : a);
  };
  const Value candidate = b.Nonlinear("Tanh", b.Columns(sums, kG * cells, cells));
  Value c = b.Sum({b.Product(gate(kI, kPeepholeI, c_before), candidate),
                   b.Product(gate(kF, kPeepholeF, c_before), c_before)});
  if (const float limit = lstm.cell_clip(); limit > 0) {
    const auto excess = [&](float sign) {
      return b.Nonlinear("RectifiedLinear", b.Shift(c.Scaled(sign), Vector(cells, -limit)));
    };
    c = b.Sum({c, excess(1).Scaled(-1), excess(-1)});
  }
  c = b.Copy(c, cell_name);
  const Value m = b.Product(gate(kO, kPeepholeO, c), b.Nonlinear("Tanh", c));
  return b.Copy(lstm.is_projected() ? Layer(b, m, {0}, p[kProjection], nullptr) : m, output_name);
}

Value Add(Nnet3Builder& b, const Rbm& rbm, const Nnet3Inputs& in) {
  return AddChain(b, rbm.AsLayer(), in);
}

Value Add(Nnet3Builder& b, const ParallelComponent& parallel, const Nnet3Inputs& in) {
  Values outputs;
  for (int first = 0; const NestedModel& model : parallel.nested()) {
    outputs.push_back(
        AddChain(b, model.components(),
                 {{b.Columns(in.edges[0], first, model.input_dim())}, in.period, in.stride}));
    first += model.input_dim();
  }
  return b.Append(outputs);
}

template <typename Type, typename... Others>
Value AddAsOneOf(Nnet3Builder& b, const Component& component, const Nnet3Inputs& in) {
  if (const auto* typed = dynamic_cast<const Type*>(&component)) {
    if constexpr (requires { Add(b, *typed, in); }) {
      return Add(b, *typed, in);
    } else {
      return Add(b, *typed, in.edges[0]);
    }
  }
  if constexpr (sizeof...(Others) > 0) return AddAsOneOf<Others...>(b, component, in);
  Fail("a {} can't be exported to nnet3", component.type());
}

}  // namespace

Nnet3Value AddComponent(Nnet3Builder& builder, const Component& component,
                        const Nnet3Inputs& inputs) {
  return AddAsOneOf<AddShift, AffineTransform, AppendComponent, BatchNormComponent, BlockSoftmax,
                    CopyComponent, DimRange, DropoutComponent, HiddenSoftmax, LayerNormComponent,
                    LinearTransform, LogSoftmaxComponent, Lstm, ParallelComponent,
                    ParametricReluComponent, Rbm, Rescale, SigmoidComponent, SoftmaxComponent,
                    SpliceComponent, Subsample, SumComponent, TanhComponent, Tdnn>(
      builder, component, inputs);
}

}  // namespace doppio
