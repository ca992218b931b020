#include "nnet/components/tdnn.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/pad-column-blocks.h"
#include "cumatrix/ops/product-plan.h"

namespace doppio {
namespace {

constexpr std::string_view kOffsets = "<Offsets>";

}  // namespace

Tdnn::Tdnn(Dims dims) : Component(kType, dims) {
  DeclareVersion();
  Declare({{"<LearnRateCoef>", &learn_rate_coef_},
           {"<BiasLearnRateCoef>", &bias_learn_rate_coef_},
           {"<HasBias>", &has_bias_},
           {"<SemiOrthogonal>", &is_semi_orthogonal_}});
}

std::unique_ptr<Tdnn> Tdnn::Of(std::vector<int> offsets, Matrix weights, ConstVectorView bias,
                               bool is_semi_orthogonal) {
  const int taps = static_cast<int>(offsets.size());
  Require(taps > 0 && !weights.empty() && weights.cols() % taps == 0,
          "weights of {} x {} don't suit {} time offsets", weights.rows(), weights.cols(), taps);
  auto tdnn = std::make_unique<Tdnn>(Dims{weights.cols() / taps, weights.rows()});
  tdnn->has_bias_ = !bias.empty();
  tdnn->is_semi_orthogonal_ = is_semi_orthogonal;
  tdnn->MakeParameters(std::move(offsets));
  tdnn->weights().Assign(std::move(weights));
  if (tdnn->has_bias_) tdnn->values_.back().Assign(Matrix(AsRow(bias)));
  return tdnn;
}

void Tdnn::MakeParameters(std::vector<int> offsets) {
  CheckVersion();
  const int64_t width = input_dim() * std::ssize(offsets);
  Require(width > 0 && width <= std::numeric_limits<int>::max(), "it can't have {} time offsets",
          offsets.size());
  offsets_ = std::move(offsets);
  Declare(
      values_.emplace_back(Parameter::OfMatrix("linearity", output_dim(), static_cast<int>(width),
                                               {.rate_coef = learn_rate_coef_,
                                                .is_penalised = true,
                                                .is_semi_orthogonal = is_semi_orthogonal_})));
  if (has_bias_) {
    Declare(values_.emplace_back(
        Parameter::OfVector("bias", output_dim(), {.rate_coef = bias_learn_rate_coef_})));
  }
}

void Tdnn::Initialize(PrototypeLine& line, InitialValues& values) {
  std::string list = "0";
  float stddev = -1;
  line.ReadOptions(options(), {{kOffsets, &list}, {"<ParamStddev>", &stddev}});
  MakeParameters(InContext(kOffsets, [&] { return ParseList<int>(list); }));
  // By default the output has the variance of the input.
  values.Normal(weights(),
                stddev >= 0 ? stddev : 1 / std::sqrt(static_cast<float>(weights().cols())));
  if (has_bias_) InitialValues::Constant(values_.back(), 0);
}

void Tdnn::Read(ModelReader& reader) {
  reader.ReadOptions(options());
  reader.Expect(kOffsets);
  MakeParameters(reader.objects().ReadIntVector());
  for (Parameter* parameter : parameters()) reader.ReadParameter(*parameter);
}

void Tdnn::Write(ObjectWriter& writer) const {
  WriteOptions(writer);
  writer.WriteToken(kOffsets);
  writer.WriteIntVector(offsets_);
  WriteParameters(writer, parameters());
}

std::string Tdnn::Describe() const {
  return (is_semi_orthogonal_ ? "semi-orthogonal" : "") + DescribeList("time-offsets", offsets_) +
         Component::Describe();
}

void Tdnn::SetLearnRateCoefs(float of_weights, float of_biases) {
  Component::SetLearnRateCoefs(of_weights, of_biases);
  for (Parameter& parameter : values_)
    parameter.learning().rate_coef = parameter.is_vector() ? of_biases : of_weights;
}

void Tdnn::Reserve(Device& device, const Capacity& capacity) {
  fuses_ = capacity.fuses;
  // The tensor cores' copies need each tap's weights to start on 16 bytes.
  const int taps = static_cast<int>(offsets_.size());
  const bool aligns =
      device.is_gpu() && fuses_ && capacity.rounds && taps > 1 && IsOddWidth(input_dim());
  aligned_ = BasicCuMatrix<Bf16>(device, aligns ? output_dim() : 0,
                                 taps * PaddedStride(device, input_dim()));
}

Factor Tdnn::WeightsOf(int tap) {
  const Factor all = aligned_.rows() > 0 ? Factor(aligned_.view()) : Factor(weights().value());
  return all.ColRange(tap * (all.cols() / static_cast<int>(offsets_.size())), input_dim());
}

ProductSum Tdnn::PrepareProducts(const Pass& pass) {
  if (aligned_.rows() > 0) {
    pass.device.Run(
        PadColumnBlocks{weights().value().upper(), static_cast<int>(offsets_.size()), aligned_});
  }
  ProductSum sum{pass.out.rows(), output_dim()};
  for (int k = 0; k < std::ssize(offsets_); ++k)
    sum.terms.push_back({pass.taps[k], Transposed(WeightsOf(k))});
  return sum;
}

void Tdnn::Propagate(const Pass& pass) {
  SumProducts(pass.device, PrepareProducts(pass), pass.out);
  if (has_bias_) return pass.device.Run(AddVecToRows{.row = bias(), .y = pass.out});
  UpdateRounded(pass.device, pass.out);
}

void Tdnn::Backpropagate(const Pass& pass) {
  for (int k = 0; k < std::ssize(offsets_); ++k)
    pass.device.Run(AddMatMat{.a = pass.out_diff, .b = WeightsOf(k), .c = pass.tap_diffs[k]});
}

std::optional<TapProducts> Tdnn::GradientOp(const Pass& pass, MatrixView gradient) const {
  if (!fuses_ || !pass.device.is_gpu()) return std::nullopt;
  // The wider side is the factor that all taps share. If that is the input, it must be one matrix.
  const bool narrows = output_dim() < input_dim() && !pass.all_taps.empty();
  TapProducts op{.a = narrows ? pass.all_taps : pass.out_diff, .transposes = narrows};
  for (int k = 0; k < std::ssize(offsets_); ++k) {
    op.taps.push_back({narrows ? pass.out_diff : pass.taps[k], narrows ? pass.tap_rows[k] : 0,
                       gradient.ColRange(k * input_dim(), input_dim())});
  }
  return op.Fits(pass.device.gpu_limits()) ? std::optional(op) : std::nullopt;
}

void Tdnn::Gradient(const Pass& pass, Optimizer& optimizer, const MixedView& bias_terms) {
  optimizer.Step(weights(), pass.out.rows(), [&](MatrixView gradient) {
    if (const std::optional<TapProducts> op = GradientOp(pass, gradient))
      return pass.device.Run(*op);
    for (int k = 0; k < std::ssize(offsets_); ++k) {
      pass.device.Run(AddMatMat{.a = Transposed(pass.out_diff),
                                .b = pass.taps[k],
                                .c = gradient.ColRange(k * input_dim(), input_dim())});
    }
  });
  if (has_bias_) optimizer.StepAlongRowSum(values_.back(), bias_terms);
}

}  // namespace doppio
