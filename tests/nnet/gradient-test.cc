// Each component's gradient against finite differences of the loss.
#include "train/loop/training-step.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

// Three streams of four steps, of which some are padding.
constexpr int kRows = 12;
const std::vector<StreamPiece> kPieces = {{.length = 4}, {.length = 1}, {.length = 3}};

class GradientTest : public DeviceTest {
 protected:
  void Check(std::string_view prototype, LossKind objective) {
    for (const bool fuse : {true, false}) {
      Nnet nnet = Nnet::FromPrototype(prototype, 3);
      const std::vector<Parameter*> parameters = nnet.Parameters();
      std::vector<Matrix> initial;
      initial.reserve(parameters.size());
      for (const Parameter* parameter : parameters) initial.push_back(parameter->ToHost());

      // At a rate of 1, a step is the gradient.
      Step(nnet, objective, fuse, 1);
      std::vector<Matrix> stepped;
      for (size_t p = 0; p < parameters.size(); ++p) {
        stepped.push_back(parameters[p]->ToHost());
        parameters[p]->Assign(initial[p]);
      }

      for (size_t p = 0; p < parameters.size(); ++p) {
        if (!parameters[p]->is_trainable()) continue;
        const auto loss_at = [&](const Matrix& values) {
          parameters[p]->Assign(values);
          return Step(nnet, objective, fuse, 0);
        };
        // Along a random direction. The step balances fp32's noise against the loss's curvature.
        const Matrix direction = RandomMatrix(initial[p].rows(), initial[p].cols(), p, 2e-3F);
        Matrix above = initial[p];
        Matrix below = initial[p];
        double predicted = 0;
        for (size_t i = 0; i < direction.values().size(); ++i) {
          above.values()[i] += direction.values()[i];
          below.values()[i] -= direction.values()[i];
          predicted += direction.values()[i] * (initial[p].values()[i] - stepped[p].values()[i]);
        }
        EXPECT_NEAR((loss_at(above) - loss_at(below)) / 2, predicted,
                    0.01 * std::abs(predicted) + 2e-6)
            << parameters[p]->name() << " " << p << ", fuse " << fuse;
        parameters[p]->Assign(initial[p]);
      }
    }
  }

 private:
  /// One training step from a fresh start, so with the same dropout. Returns the summed loss.
  double Step(Nnet& nnet, LossKind objective, bool fuse, float rate) {
    std::vector<FrameTarget> frames;
    std::vector<PosteriorEntry> entries;
    for (int r = 0; r < kRows; ++r) {
      frames.push_back({r, 1, r / 3 < kPieces[r % 3].length ? 1.0F : 0.0F});
      entries.push_back({r % nnet.output_dim(), 1});
    }
    const CuArray<FrameTarget> device_frames(device(), frames);
    const CuArray<PosteriorEntry> device_entries(device(), entries);

    const CuArray<StreamPiece> pieces(device(), kPieces);
    TrainingStep step(device(), nnet, {objective, nnet.output_dim()}, {.learn_rate = rate},
                      {.fuse = fuse});
    step.Reserve(kRows, 3);
    CopyAndRound(device(), Put(RandomMatrix(kRows, nnet.input_dim(), 1)), step.Input(kRows));
    step.Run({device_frames, device_entries}, {.sequences = {pieces}, .is_training = true});
    PinnedVector<LossSums> sums(device());
    step.loss().Fetch(sums);
    device().Synchronize();
    return step.loss().Totals(sums)[0].loss;
  }
};

TEST_P(GradientTest, AffineSigmoidTanhAndSoftmax) {
  Check(R"(<AffineTransform> <InputDim> 5 <OutputDim> 9 <ParamStddev> 0.5 <BiasMean> 0
           <Sigmoid> <InputDim> 9 <OutputDim> 9
           <AffineTransform> <InputDim> 9 <OutputDim> 3 <ParamStddev> 0.5 <BiasMean> 0
           <AffineTransform> <InputDim> 3 <OutputDim> 6 <ParamStddev> 0.5 <BiasMean> 0
           <Tanh> <InputDim> 6 <OutputDim> 6
           <AffineTransform> <InputDim> 6 <OutputDim> 4 <ParamStddev> 0.5
           <Softmax> <InputDim> 4 <OutputDim> 4)",
        LossKind::kXent);
}

TEST_P(GradientTest, ShiftScaleReluAndDropoutUnderALoneSoftmax) {
  Check(R"(<Rescale> <InputDim> 5 <OutputDim> 5 <InitParam> 0.7
           <AddShift> <InputDim> 5 <OutputDim> 5 <InitParam> 0.2
           <ParametricRelu> <InputDim> 5 <OutputDim> 5 <Beta> 0.3 <AlphaLearnRateCoef> 1 <BetaLearnRateCoef> 1
           <Dropout> <InputDim> 5 <OutputDim> 5 <DropoutRate> 0.3
           <Splice> <InputDim> 5 <OutputDim> 10 <ReadVector> [ 0 0 ]
           <Rescale> <InputDim> 10 <OutputDim> 10 <InitParam> 0.9
           <Softmax> <InputDim> 10 <OutputDim> 10)",
        LossKind::kXent);
}

TEST_P(GradientTest, PlainReluAndLayerNorm) {
  Check(R"(<AffineTransform> <InputDim> 5 <OutputDim> 9 <ParamStddev> 0.5 <BiasMean> 0
           <LayerNorm> <InputDim> 9 <OutputDim> 9
           <AffineTransform> <InputDim> 9 <OutputDim> 7 <ParamStddev> 0.5 <BiasMean> 0
           <ParametricRelu> <InputDim> 7 <OutputDim> 7
           <AffineTransform> <InputDim> 7 <OutputDim> 4 <ParamStddev> 0.5
           <Softmax> <InputDim> 4 <OutputDim> 4)",
        LossKind::kXent);
}

TEST_P(GradientTest, SquaredError) {
  Check(R"(<AffineTransform> <InputDim> 5 <OutputDim> 3 <ParamStddev> 0.5 <BiasMean> 0
           <Sigmoid> <InputDim> 3 <OutputDim> 3)",
        LossKind::kMse);
}

TEST_P(GradientTest, EveryKindOfLstmInBothDirections) {
  for (const char* kind : {"LstmProjected", "BlstmProjected", "Lstm", "Blstm"}) {
    SCOPED_TRACE(kind);
    Check(fmt::format(R"(<{0}> <InputDim> 5 <OutputDim> 6 {1} <ParamRange> 1 <DiffClip> 0
                         <{0}> <InputDim> 6 <OutputDim> 4 {1} <ParamRange> 1 <DiffClip> 0
                         <Softmax> <InputDim> 4 <OutputDim> 4)",
                      kind, std::string_view(kind).ends_with("Projected") ? "<CellDim> 7" : ""),
          LossKind::kXent);
  }
}

DOPPIO_ON_ALL_DEVICES(GradientTest);

}  // namespace
}  // namespace doppio
