#pragma once

#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/over-time.h"
#include "nnet/component.h"

namespace doppio {

/// out(t) = tanh(weights * in(t) + recurrent * out(t - 1) + bias), step by step and in fp32.
class Recurrent final : public Component {
 public:
  static constexpr std::string_view kType = "<RecurrentComponent>";

  explicit Recurrent(Dims dims)
      : Component(kType, dims),
        weights_(Parameter::OfMatrix("w_forward", dims.output, dims.input)),
        recurrent_(Parameter::OfMatrix("w_recurrent", dims.output, dims.output)),
        bias_(Parameter::OfVector("bias", dims.output)) {
    Declare({{"<GradClip>", &unused_clip_},
             {"<DiffClip>", &diff_clip_},
             {"<LearnRateCoef>", &weights_.learning().rate_coef},
             {"<BiasLearnRateCoef>", &bias_.learning().rate_coef}});
    for (Parameter* parameter : {&weights_, &recurrent_, &bias_}) Declare(*parameter);
  }

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    float scale = 0.02F;
    line.ReadOptions(options(), {{"<ParamScale>", &scale}});
    for (Parameter* parameter : parameters()) values.Uniform(*parameter, 0, 2 * scale);
    ShareCoef();
  }
  void Read(ModelReader& reader) override {
    Component::Read(reader);
    ShareCoef();
  }
  void SetLearnRateCoefs(float of_weights, float of_biases) override {
    Component::SetLearnRateCoefs(of_weights, of_biases);
    ShareCoef();
  }

  /// It carries no state from one batch to the next.
  Context context() const override { return Context::kWholeSequence; }

  void Propagate(const Pass& pass) override {
    const MatrixView y = pass.out;
    pass.device.Run(AddMatMat{.a = pass.in, .b = Transposed(weights_.value()), .c = y});
    for (int t = 0; t < Steps(pass); ++t) {
      if (t > 0) {
        pass.device.Run(AddMatMat{.a = At(pass, y, t - 1),
                                  .b = Transposed(recurrent_.value()),
                                  .beta = 1,
                                  .c = At(pass, y, t)});
      }
      pass.device.Run(RecurrentCell{{pass.out, pass.sequences, t}, bias_.vector()});
    }
  }

  /// Turns out_diff into the derivative in front of the tanh.
  void BeginBackward(const Pass& pass) override {
    const MatrixView diff = pass.out_diff;
    for (int t = Steps(pass) - 1; t >= 0; --t) {
      const bool is_last = t + 1 == Steps(pass);  // which Kaldi does not clip
      if (!is_last) {
        pass.device.Run(AddMatMat{.a = At(pass, diff, t + 1),
                                  .b = recurrent_.value(),
                                  .beta = 1,
                                  .c = At(pass, diff, t)});
      }
      pass.device.Run(
          DiffRecurrentCell{{pass.out, pass.sequences, t}, is_last ? 0 : diff_clip_, diff});
    }
  }

  void Backpropagate(const Pass& pass) override {
    pass.device.Run(AddMatMat{.a = pass.out_diff, .b = weights_.value(), .c = pass.in_diff});
  }

  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    const int streams = pass.sequences.streams();
    const int rows = pass.in.rows() - streams;
    optimizer.StepAffine(weights_, bias_, pass.out_diff, pass.in);
    optimizer.StepAlongProduct(recurrent_, pass.out_diff.RowRange(streams, rows),
                               pass.out.values().RowRange(0, rows));
  }

 private:
  static int Steps(const Pass& pass) { return pass.in.rows() / pass.sequences.streams(); }
  static MatrixView At(const Pass& pass, MatrixView matrix, int step) {
    return matrix.RowRange(step * pass.sequences.streams(), pass.sequences.streams());
  }
  void ShareCoef() { recurrent_.learning().rate_coef = weights_.learning().rate_coef; }

  float unused_clip_ = 0;  // Kaldi stores it too, and never applies it
  float diff_clip_ = 0;
  Parameter weights_;
  Parameter recurrent_;
  Parameter bias_;
};

}  // namespace doppio
