#include "convert/onnx/onnx-components.h"

#include <cmath>
#include "cumatrix/scalar-math.h"
#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/components/batch-norm.h"
#include "nnet/components/copy.h"
#include "nnet/components/dropout.h"
#include "nnet/components/embedding.h"
#include "nnet/components/layer-norm.h"
#include "nnet/components/legacy/convolution.h"
#include "nnet/components/legacy/frame-pooling.h"
#include "nnet/components/legacy/kl-hmm.h"
#include "nnet/components/legacy/length-norm.h"
#include "nnet/components/legacy/multi-basis.h"
#include "nnet/components/legacy/pooling.h"
#include "nnet/components/legacy/recurrent.h"
#include "nnet/components/legacy/sentence-averaging.h"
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

using Value = OnnxGraph::Value;
using Values = OnnxGraph::Values;
using Ints = OnnxGraph::Ints;

constexpr int kFrameAxis = 0;
constexpr int kColumnAxis = 1;

/// The constants for a component's parameters, in its file's order. A vector is one row.
Values Constants(OnnxGraph& g, std::span<Parameter* const> parameters) {
  Values constants;
  for (const Parameter* parameter : parameters) constants.push_back(g.Floats(parameter->ToHost()));
  return constants;
}

/// x * weights^T, plus the addend if there is one.
Value Product(OnnxGraph& g, const Value& x, const Value& weights, const Value& addend = "") {
  Values operands{x, weights};
  if (!addend.empty()) operands.push_back(addend);
  return g.Op("Gemm", operands, {{"transB", 1}});
}

Value SideBySide(OnnxGraph& g, const Values& parts) {
  return parts.size() == 1 ? parts[0] : g.Op("Concat", parts, {{"axis", kColumnAxis}});
}

Value Sum(OnnxGraph& g, const Value& x, int axis) {
  return g.Op("ReduceSum", {x, g.Integers({axis})});
}

Value Mean(OnnxGraph& g, const Value& x, int axis) {
  return g.Op("ReduceMean", {x}, {{"axes", Ints{axis}}});
}

/// The one row, for each of x's.
Value Repeat(OnnxGraph& g, const Value& row, const Value& x) {
  return g.GatherRows(row, g.NumberRows(x));
}

/// frames x a x b becomes frames x b x a.
Value SwapInnerAxes(OnnxGraph& g, const Value& x) {
  return g.Op("Transpose", {x}, {{"perm", Ints{0, 2, 1}}});
}

/// Cuts each frame into rows of `stride` values.
Value CutFrames(OnnxGraph& g, const Value& x, int dim, int stride) {
  return g.Op("Reshape", {x, g.Integers({-1, dim / stride, stride})});
}

Value AddChain(OnnxGraph& g, ComponentList components, Value x) {
  for (const auto& component : components) x = AddComponent(g, *component, {x});
  return x;
}

// One overload for each type. These treat each frame alone.

Value Add(OnnxGraph& g, const AffineTransform& affine, const Value& x) {
  const Values p = Constants(g, affine.parameters());
  return Product(g, x, p[0], p[1]);
}

Value Add(OnnxGraph& g, const LinearTransform& linear, const Value& x) {
  return Product(g, x, Constants(g, linear.parameters())[0]);
}

Value Add(OnnxGraph& g, const AddShift& shift, const Value& x) {
  return g.Op("Add", {x, Constants(g, shift.parameters())[0]});
}

Value Add(OnnxGraph& g, const Rescale& rescale, const Value& x) {
  return g.Op("Mul", {x, Constants(g, rescale.parameters())[0]});
}

Value Add(OnnxGraph& g, const SigmoidComponent& /*sigmoid*/, const Value& x) {
  return g.Op("Sigmoid", {x});
}

Value Add(OnnxGraph& g, const TanhComponent& /*tanh*/, const Value& x) { return g.Op("Tanh", {x}); }

Value Add(OnnxGraph& g, const ParametricReluComponent& relu, const Value& x) {
  if (relu.has_plain_slopes()) return g.Op("Relu", {x});
  const Values slopes = Constants(g, relu.parameters());
  return g.Op("Mul", {x, g.Op("Where", {g.Op("Less", {x, g.Float(0)}), slopes[1], slopes[0]})});
}

Value Add(OnnxGraph& g, const SoftmaxComponent& /*softmax*/, const Value& x) {
  return g.Op("Softmax", {x});
}

Value Add(OnnxGraph& g, const LogSoftmaxComponent& /*softmax*/, const Value& x) {
  return g.Op("LogSoftmax", {x});
}

Value Add(OnnxGraph& g, const HiddenSoftmax& /*softmax*/, const Value& x) {
  return g.Op("Softmax", {x});
}

Value Add(OnnxGraph& g, const BlockSoftmax& softmax, const Value& x) {
  Values blocks;
  int first = 0;
  for (const int width : softmax.widths()) {
    blocks.push_back(g.Op("Softmax", {g.Columns(x, first, width)}));
    first += width;
  }
  return SideBySide(g, blocks);
}

Value Add(OnnxGraph& /*g*/, const DropoutComponent& /*dropout*/, const Value& x) { return x; }

Value Add(OnnxGraph& g, const CopyComponent& copy, const Value& x) {
  const std::vector<int> columns = copy.Columns();
  return g.Op("Gather", {x, g.Integers({columns.begin(), columns.end()})}, {{"axis", kColumnAxis}});
}

Value Add(OnnxGraph& g, const Embedding& embedding, const Value& x) {
  const Value table = Constants(g, embedding.parameters())[0];
  return g.Op("Flatten", {g.Op("Gather", {table, g.ToIntegers(x)})});
}

// ONNX's own LayerNormalization would need operator set 17.
Value Add(OnnxGraph& g, const LayerNormComponent& norm, const Value& x) {
  const Values p = Constants(g, norm.parameters());
  const Value centred = g.Op("Sub", {x, Mean(g, x, kColumnAxis)});
  const Value variance = Mean(g, g.Op("Mul", {centred, centred}), kColumnAxis);
  const Value deviation = g.Op("Sqrt", {g.Op("Add", {variance, g.Float(norm.epsilon())})});
  return g.Op("Add", {g.Op("Mul", {g.Op("Div", {centred, deviation}), p[0]}), p[1]});
}

Value Add(OnnxGraph& g, const BatchNormComponent& norm, const Value& x) {
  Matrix scales = norm.parameters()[1]->ToHost();
  for (float& value : scales.values()) value = 1 / std::sqrt(value + norm.epsilon());
  return g.Op("Mul",
              {g.Op("Sub", {x, g.Floats(norm.parameters()[0]->ToHost())}), g.Floats(scales)});
}

Value Add(OnnxGraph& g, const DimRange& range, const Value& x) {
  return g.Columns(x, range.first(), range.output_dim());
}

// Its tap has only the frames that it keeps.
Value Add(OnnxGraph& /*g*/, const Subsample& /*subsample*/, const Value& x) { return x; }

Value Add(OnnxGraph& g, const LengthNorm& /*norm*/, const Value& x) {
  const Value length = g.Op("Sqrt", {Sum(g, g.Op("Mul", {x, x}), kColumnAxis)});
  const Value zero = g.Float(0);
  return g.Op("Where", {g.Op("Equal", {length, zero}), zero, g.Op("Div", {x, length})});
}

// The blocks of a frame are the channels, and Kaldi's output has the filters innermost.
Value Add(OnnxGraph& g, const Convolution& convolution, const Value& x) {
  const auto [dim, step, stride, blocks] = convolution.geometry();
  const Matrix filters = convolution.parameters()[0]->ToHost();
  const Value responses = g.Op("Conv",
                               {CutFrames(g, x, convolution.input_dim(), stride),
                                g.Floats(filters, {filters.rows(), blocks, dim}),
                                g.Floats(convolution.parameters()[1]->ToHost(), {filters.rows()})},
                               {{"strides", Ints{step}}});
  return g.Op("Flatten", {SwapInnerAxes(g, responses)});
}

Value Add(OnnxGraph& g, const Pooling& pooling, const Value& x) {
  const auto [takes_maximum, size, step, stride] = pooling.geometry();
  const Value pools = g.Op(takes_maximum ? "MaxPool" : "AveragePool",
                           {SwapInnerAxes(g, CutFrames(g, x, pooling.input_dim(), stride))},
                           {{"kernel_shape", Ints{size}}, {"strides", Ints{step}}});
  return g.Op("Flatten", {SwapInnerAxes(g, pools)});
}

Value Add(OnnxGraph& g, const FramePooling& pooling, const Value& x) {
  const Value frames = CutFrames(g, x, pooling.input_dim(), pooling.frame_dim());
  return g.Op("Flatten", {g.Op("MatMul", {g.Floats(pooling.PoolsByFrames()), frames})});
}

Value Add(OnnxGraph& g, const KlHmm& hmm, const Value& x) {
  const Value p = g.Op("Max", {x, g.Float(kProbabilityFloor)});
  const Value minus_entropy = Sum(g, g.Op("Mul", {p, g.Op("Log", {p})}), kColumnAxis);
  return g.Op("Sub", {Product(g, p, g.Floats(hmm.LogShares())), minus_entropy});
}

Value Add(OnnxGraph& g, const Rbm& rbm, const Value& x) { return AddChain(g, rbm.AsLayer(), x); }

// These have several taps.

Value Add(OnnxGraph& g, const Tdnn& tdnn, const Values& taps) {
  const Values p = Constants(g, tdnn.parameters());
  return Product(g, SideBySide(g, taps), p[0], p.size() > 1 ? p[1] : "");
}

Value Add(OnnxGraph& g, const SumComponent& sum, Values taps) {
  for (size_t k = 0; k < taps.size(); ++k) {
    if (sum.scales()[k] != 1) taps[k] = g.Op("Mul", {taps[k], g.Float(sum.scales()[k])});
  }
  return g.Op("Sum", taps);
}

Value Add(OnnxGraph& g, const AppendComponent& /*append*/, const Values& taps) {
  return SideBySide(g, taps);
}

// These look at other frames.

Value Add(OnnxGraph& g, const SpliceComponent& splice, const Value& x) {
  const Value frames = g.Op("Unsqueeze", {g.NumberRows(x), g.Integers({kColumnAxis})});
  const Value offsets = g.Integers({splice.host_offsets().begin(), splice.host_offsets().end()});
  return g.Op("Flatten", {g.GatherRows(x, g.Op("Add", {frames, offsets}))});
}

Value Add(OnnxGraph& g, const SimpleSentenceAveraging& averaging, const Value& x) {
  Value summary = Sum(g, x, kFrameAxis);
  if (!averaging.only_sums()) {
    const Value count = g.ToFloats(g.CountRows(x));
    summary = g.Op("Div", {summary, g.Op("Add", {count, g.Float(averaging.shrinkage())})});
  }
  return Repeat(g, summary, x);
}

Value Add(OnnxGraph& g, const Recurrent& recurrent, const Value& x) {
  const Values p = Constants(g, recurrent.parameters());
  return g.Run({.rows = Product(g, x, p[0], p[2]),
                .cols = recurrent.output_dim(),
                .state_cols = {recurrent.output_dim()},
                .next_states = [&](const Value& row, const Values& states) {
                  return Values{g.Op("Tanh", {Product(g, states[0], p[1], row)})};
                }});
}

// ONNX's own LSTM has no projection, and clips the gates' inputs where Kaldi clips the cell. So
// this is a loop around the formulas of cumatrix/ops/lstm-cell.h.
Value AddDirection(OnnxGraph& g, const Lstm& lstm, int direction, const Value& x) {
  using enum Lstm::ParameterIndex;
  using enum Lstm::Gate;
  const Values p = Constants(g, lstm.ParametersOf(direction));
  const int cells = lstm.cells();
  const auto step = [&](const Value& row, const Values& states) {
    const Value& c_before = states[0];
    const Value sums = Product(g, states[1], p[kRecurrent], row);
    const auto gate = [&](Lstm::Gate block, Lstm::ParameterIndex peephole, const Value& c) {
      Value a = g.Columns(sums, block * cells, cells);
      if (lstm.is_projected()) a = g.Op("Add", {a, g.Op("Mul", {p[peephole], c})});
      return g.Op("Sigmoid", {a});
    };
    const Value candidate = g.Op("Tanh", {g.Columns(sums, kG * cells, cells)});
    Value c = g.Op("Add", {g.Op("Mul", {gate(kI, kPeepholeI, c_before), candidate}),
                           g.Op("Mul", {gate(kF, kPeepholeF, c_before), c_before})});
    if (const float limit = lstm.cell_clip(); limit > 0) {
      c = g.Op("Clip", {c, g.Float(-limit), g.Float(limit)});
    }
    const Value m = g.Op("Mul", {gate(kO, kPeepholeO, c), g.Op("Tanh", {c})});
    return Values{c, lstm.is_projected() ? Product(g, m, p[kProjection]) : m};
  };
  return g.Run({.rows = Product(g, x, p[kInput], p[kBias]),
                .cols = 4 * cells,
                .state_cols = {cells, lstm.output_dim() / lstm.direction_count()},
                .is_reverse = direction == 1,
                .next_states = step});
}

Value Add(OnnxGraph& g, const Lstm& lstm, const Value& x) {
  Values outputs;
  for (int d = 0; d < lstm.direction_count(); ++d) outputs.push_back(AddDirection(g, lstm, d, x));
  return SideBySide(g, outputs);
}

// These hold models.

Value Add(OnnxGraph& g, const ParallelComponent& parallel, const Value& x) {
  Values outputs;
  int first = 0;
  for (const NestedModel& model : parallel.nested()) {
    outputs.push_back(AddChain(g, model.components(), g.Columns(x, first, model.input_dim())));
    first += model.input_dim();
  }
  return SideBySide(g, outputs);
}

Value Add(OnnxGraph& g, const SentenceAveraging& averaging, const Value& x) {
  const Value mean = Mean(g, AddChain(g, averaging.nested()[0].components(), x), kFrameAxis);
  return SideBySide(g, {Repeat(g, mean, x), x});
}

Value Add(OnnxGraph& g, const MultiBasis& mixture, const Value& x) {
  const NestedModel& selector = mixture.nested()[0];
  const int basis_dim = mixture.input_dim() - selector.input_dim();
  const Value selected =
      AddChain(g, selector.components(), g.Columns(x, basis_dim, selector.input_dim()));
  const Value is_used =
      g.Op("Greater", {Sum(g, selected, kFrameAxis), g.Float(MultiBasis::kLeastWeight)});
  const Value weights = g.Op("Where", {is_used, selected, g.Float(0)});
  const Value u = g.Columns(x, 0, basis_dim);
  Values terms;
  for (int k = 0; k < selector.output_dim(); ++k) {
    const Value basis = AddChain(g, mixture.nested()[k + 1].components(), u);
    terms.push_back(g.Op("Mul", {g.Columns(weights, k, 1), basis}));
  }
  return g.Op("Sum", terms);
}

template <typename Type, typename... Others>
Value AddAsOneOf(OnnxGraph& g, const Component& component, const Values& taps) {
  if (const auto* typed = dynamic_cast<const Type*>(&component)) {
    if constexpr (requires { Add(g, *typed, taps); }) {
      return Add(g, *typed, taps);
    } else {
      return Add(g, *typed, taps.front());
    }
  }
  if constexpr (sizeof...(Others) > 0) return AddAsOneOf<Others...>(g, component, taps);
  Fail("a {} can't be exported to ONNX", component.type());
}

}  // namespace

Value AddComponent(OnnxGraph& graph, const Component& component, const Values& taps) {
  return AddAsOneOf<AddShift, AffineTransform, AppendComponent, BatchNormComponent, BlockSoftmax,
                    Convolution, CopyComponent, DimRange, DropoutComponent, Embedding, FramePooling,
                    HiddenSoftmax, KlHmm, LayerNormComponent, LengthNorm, LinearTransform,
                    LogSoftmaxComponent, Lstm, MultiBasis, ParallelComponent,
                    ParametricReluComponent, Pooling, Rbm, Recurrent, Rescale, SentenceAveraging,
                    SigmoidComponent, SimpleSentenceAveraging, SoftmaxComponent, SpliceComponent,
                    Subsample, SumComponent, TanhComponent, Tdnn>(graph, component, taps);
}

}  // namespace doppio
