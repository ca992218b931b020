#pragma once

#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/row-blocks.h"
#include "nnet/component.h"

namespace doppio {

/// How a prototype asks for the first weights and biases.
struct AffineStart {
  float stddev = 0.1F;
  float bias_mean = -2;
  float bias_range = 2;

  /// Reads the rest of the line, which may hold the component's `options` too.
  void Read(PrototypeLine& line, std::span<const Option> options) {
    line.ReadOptions(
        options,
        {{"<ParamStddev>", &stddev}, {"<BiasMean>", &bias_mean}, {"<BiasRange>", &bias_range}});
  }
  void Draw(InitialValues& values, Parameter& weights, Parameter& bias) const {
    values.Normal(weights, stddev);
    values.Uniform(bias, bias_mean, bias_range);
  }
};

/// out = in * weights^T + bias.
class AffineTransform final : public Component {
 public:
  static constexpr std::string_view kType = "<AffineTransform>";

  explicit AffineTransform(Dims dims)
      : Component(kType, dims),
        weights_(Parameter::OfMatrix("linearity", dims.output, dims.input, {.is_penalised = true})),
        bias_(Parameter::OfVector("bias", dims.output)) {
    Declare({{"<LearnRateCoef>", &weights_.learning().rate_coef},
             {"<BiasLearnRateCoef>", &bias_.learning().rate_coef},
             {"<MaxNorm>", &weights_.learning().max_norm}});
    Declare(weights_);
    Declare(bias_);
  }

  /// One that has these values.
  static std::unique_ptr<Component> Of(Matrix weights, Matrix bias) {
    auto affine = std::make_unique<AffineTransform>(Dims{weights.cols(), weights.rows()});
    affine->weights_.Assign(std::move(weights));
    affine->bias_.Assign(std::move(bias));
    return affine;
  }

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    AffineStart start;
    start.Read(line, options());
    start.Draw(values, weights_, bias_);
  }

  bool multiplies() const override { return true; }
  bool reads_rounded() const override { return true; }
  void Reserve(Device& device, const Capacity& capacity) override {
    if (device.is_gpu() && capacity.learns && capacity.fuses && capacity.rows > kTallRows)
      block_sums_ = CuMatrix(device, CeilDiv(capacity.rows, kBlockRows), output_dim() + 1);
  }

  /// The parts of the two passes, for an op that takes the product over.
  AddMatMat Product(const MixedView& in, MatrixView product) {
    return {.a = in, .b = Transposed(weights_.value()), .c = product};
  }
  Factor weights() { return weights_.value(); }
  ConstVectorView bias() const { return bias_.vector(); }
  AddMatMat BackwardProduct(const MixedView& out_diff, const MixedView& in_diff) {
    return {.a = out_diff, .b = weights_.value(), .c = in_diff};
  }

  void Propagate(const Pass& pass) override {
    pass.device.Run(Product(pass.in, pass.out));
    pass.device.Run(AddVecToRows{.row = bias(), .y = pass.out});
  }

  void Backpropagate(const Pass& pass) override {
    pass.device.Run(BackwardProduct(pass.out_diff, pass.in_diff));
  }

  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    if (block_sums_.rows() == 0 || pass.in.rows() <= kTallRows || !bias_.is_trainable())
      return optimizer.StepAffine(weights_, bias_, pass.out_diff, pass.in);
    const MatrixView sums = block_sums_.view().RowRange(0, CeilDiv(pass.in.rows(), kBlockRows));
    pass.device.Run(SumBlocks{pass.out_diff, sums});
    optimizer.StepAlongRowSum(bias_, sums.ColRange(0, output_dim()));
    optimizer.StepAlongProduct(weights_, pass.out_diff, pass.in);
  }

 private:
  static constexpr int kTallRows = 4096;  // beyond these, the bias's sum needs the whole card

  Parameter weights_;  // output_dim x input_dim
  Parameter bias_;
  CuMatrix block_sums_;  // of the derivative, for a tall batch on a GPU
};

}  // namespace doppio
