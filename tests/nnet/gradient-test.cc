// Each component's gradient against finite differences of the loss.
#include "nnet/description.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "train/loop/training-step.h"

namespace doppio {
namespace {

// Three streams of four steps, of which some are padding.
constexpr int kRows = 12;
const std::vector<StreamPiece> kPieces = {{.length = 4}, {.length = 1}, {.length = 3}};

class GradientTest : public DeviceTest {
 protected:
  /// Many ReLUs need a shorter `reach`, so that none is carried across its kink.
  void Check(std::string_view prototype, std::string_view objective, float reach = 2e-3F) {
    for (const bool fuse : {true, false}) {
      Nnet nnet = Nnet::FromPrototype(
          prototype.starts_with("net:") ? LoadPrototype(prototype) : std::string(prototype), 3);
      const std::vector<Parameter*> parameters = nnet.Parameters();
      std::vector<Matrix> initial;
      initial.reserve(parameters.size());
      for (const Parameter* parameter : parameters) initial.push_back(parameter->ToHost());

      // At a rate of 1, a step is the gradient.
      const double loss = Step(nnet, objective, fuse, 1);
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
        const Matrix direction = RandomMatrix(initial[p].rows(), initial[p].cols(), p, reach);
        Matrix above = initial[p];
        Matrix below = initial[p];
        double predicted = 0;
        for (size_t i = 0; i < direction.values().size(); ++i) {
          above.values()[i] += direction.values()[i];
          below.values()[i] -= direction.values()[i];
          predicted += direction.values()[i] * (initial[p].values()[i] - stepped[p].values()[i]);
        }
        predicted /= parameters[p]->learning().rate_coef;
        EXPECT_NEAR((loss_at(above) - loss_at(below)) / 2, predicted,
                    0.01 * std::abs(predicted) + std::max(2e-6, 2e-7 * loss))
            << parameters[p]->name() << " " << p << ", fuse " << fuse;
        parameters[p]->Assign(initial[p]);
      }
    }
  }

 private:
  /// One training step from a fresh start, so with the same dropout. Returns the summed loss.
  double Step(Nnet& nnet, std::string_view objective, bool fuse, float rate) {
    std::vector<FrameTarget> frames;
    std::vector<PosteriorEntry> entries;
    for (int r = 0; r < kRows; ++r) {
      frames.push_back({r, 1, r / 3 < kPieces[r % 3].length ? 1.0F : 0.0F});
      entries.push_back({r % nnet.output_dim(), 1});
    }
    const CuArray<FrameTarget> device_frames(device(), frames);
    const CuArray<PosteriorEntry> device_entries(device(), entries);

    const CuArray<StreamPiece> pieces(device(), kPieces);
    TrainingStep step(device(), nnet, ObjectiveFor(objective, nnet, 0, fuse), {.learn_rate = rate},
                      {.fuse = fuse});
    step.Reserve({kRows, 3});
    const MixedView input = step.Input(kRows, 3);
    CopyAndRound(device(), Put(RandomMatrix(input.rows(), nnet.input_dim(), 1)), input);
    step.Run({device_frames, device_entries}, {.sequences = {pieces}, .is_training = true});
    PinnedVector<LossSums> sums(device());
    step.loss().Fetch(sums);
    device().Synchronize();
    double loss = 0;
    auto task = step.loss().objective().tasks().begin();
    for (const LossSums& totals : step.loss().Totals(sums)) loss += task++->scale * totals.loss;
    return loss;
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
        "xent");
}

TEST_P(GradientTest, ShiftScaleReluAndDropoutUnderALoneSoftmax) {
  Check(R"(<Rescale> <InputDim> 5 <OutputDim> 5 <InitParam> 0.7
           <AddShift> <InputDim> 5 <OutputDim> 5 <InitParam> 0.2
           <ParametricRelu> <InputDim> 5 <OutputDim> 5 <Beta> 0.3 <AlphaLearnRateCoef> 1 <BetaLearnRateCoef> 1
           <Dropout> <InputDim> 5 <OutputDim> 5 <DropoutRate> 0.3
           <Splice> <InputDim> 5 <OutputDim> 10 <ReadVector> [ 0 0 ]
           <Rescale> <InputDim> 10 <OutputDim> 10 <InitParam> 0.9
           <Softmax> <InputDim> 10 <OutputDim> 10)",
        "xent");
}

TEST_P(GradientTest, PlainReluAndLayerNorm) {
  Check(R"(<AffineTransform> <InputDim> 5 <OutputDim> 9 <ParamStddev> 0.5 <BiasMean> 0
           <LayerNorm> <InputDim> 9 <OutputDim> 9
           <AffineTransform> <InputDim> 9 <OutputDim> 7 <ParamStddev> 0.5 <BiasMean> 0
           <ParametricRelu> <InputDim> 7 <OutputDim> 7
           <AffineTransform> <InputDim> 7 <OutputDim> 4 <ParamStddev> 0.5
           <Softmax> <InputDim> 4 <OutputDim> 4)",
        "xent");
}

TEST_P(GradientTest, SquaredError) {
  Check(R"(<AffineTransform> <InputDim> 5 <OutputDim> 3 <ParamStddev> 0.5 <BiasMean> 0
           <Sigmoid> <InputDim> 3 <OutputDim> 3)",
        "mse");
}

TEST_P(GradientTest, EveryKindOfLstmInBothDirections) {
  for (const char* kind : {"LstmProjected", "BlstmProjected", "Lstm", "Blstm"}) {
    SCOPED_TRACE(kind);
    Check(fmt::format(R"(<{0}> <InputDim> 5 <OutputDim> 6 {1} <ParamRange> 1 <DiffClip> 0
                         <{0}> <InputDim> 6 <OutputDim> 4 {1} <ParamRange> 1 <DiffClip> 0
                         <Softmax> <InputDim> 4 <OutputDim> 4)",
                      kind, std::string_view(kind).ends_with("Projected") ? "<CellDim> 7" : ""),
          "xent");
  }
}

TEST_P(GradientTest, LayerNormBetweenAReluAndDropout) {
  Check("net:5,relu:9,layernorm,dropout:0.3,tanh:6,layernorm,softmax:4", "xent");
}

TEST_P(GradientTest, TdnnsWithAnyOffsets) {
  Check(R"(<Tdnn> <InputDim> 5 <OutputDim> 7 <Offsets> -3,0,2
           <Tanh> <InputDim> 7 <OutputDim> 7
           <Tdnn> <InputDim> 7 <OutputDim> 6 <Offsets> 1,4 <HasBias> F
           <Tdnn> <InputDim> 6 <OutputDim> 5 <Offsets> -1
           <ParametricRelu> <InputDim> 5 <OutputDim> 5
           <Tdnn> <InputDim> 5 <OutputDim> 4 <Offsets> 0,0
           <LogSoftmax> <InputDim> 4 <OutputDim> 4)",
        "xent");
}

TEST_P(GradientTest, BatchNormsOverTheRealFramesAndFrozen) {
  Check(R"(<Tdnn> <InputDim> 5 <OutputDim> 7 <Offsets> -1,1
           <Tanh> <InputDim> 7 <OutputDim> 7
           <BatchNorm> <InputDim> 7 <OutputDim> 7
           <Tdnn> <InputDim> 7 <OutputDim> 6 <Offsets> 0,2
           <BatchNorm> <InputDim> 6 <OutputDim> 6 <Frozen> T <Epsilon> 0.5
           <LogSoftmax> <InputDim> 6 <OutputDim> 6)",
        "mse");
}

TEST_P(GradientTest, ATdnnfWithSubsamplingDropoutAndTwoHeads) {
  Check(
      "net:5,tdnn:8,tdnnf:8/3/1/0.2,subsample:3,tdnnf:8/3/0,tdnnf:8/3,head:a,softmax:4,head:b,"
      "tanh:5,softmax:4",
      "a=xent,b=0.5*xent", 3e-4F);
}

TEST_P(GradientTest, FanOutThroughEveryKindOfJoin) {
  Check(R"(<Input> input 3
           <Input> other 2
           <Node> a <From> input <Tdnn> <InputDim> 3 <OutputDim> 6 <Offsets> -1,0
           <Node> b <Tanh> <InputDim> 6 <OutputDim> 6
           <Node> c <From> b@1 <AffineTransform> <InputDim> 6 <OutputDim> 6 <ParamStddev> 0.5 <BiasMean> 0
           <Node> d <From> b,c,a@-2,b@2 <Sum> <InputDim> 6 <OutputDim> 6 <Scales> 0.5,1,-1,2
           <Node> e <From> d <DimRange> <InputDim> 6 <OutputDim> 2 <DimOffset> 3
           <From> other,e@-1,b,e <Append> <InputDim> 12 <OutputDim> 12
           <Node> f <Subsample> <InputDim> 12 <OutputDim> 12 <Factor> 2
           <Node> g <Tdnn> <InputDim> 12 <OutputDim> 12 <Offsets> 0,1
           <Output> top <From> g
           <Output> inner <From> f)",
        "top=mse,inner=0.3*mse");
}

TEST_P(GradientTest, TdnnsBelowAndAboveLstms) {
  for (const char* kind : {"Lstm", "Blstm"}) {
    SCOPED_TRACE(kind);
    Check(fmt::format(R"(<Tdnn> <InputDim> 5 <OutputDim> 5 <Offsets> -1,1
                         <{0}> <InputDim> 5 <OutputDim> 6 <ParamRange> 1 <DiffClip> 0
                         <BatchNorm> <InputDim> 6 <OutputDim> 6
                         <Subsample> <InputDim> 6 <OutputDim> 6 <Factor> 2
                         <{0}> <InputDim> 6 <OutputDim> 4 <ParamRange> 1 <DiffClip> 0
                         <Tdnn> <InputDim> 4 <OutputDim> 4 <Offsets> -1,2
                         <Softmax> <InputDim> 4 <OutputDim> 4)",
                      kind),
          "xent");
  }
}

DOPPIO_ON_ALL_DEVICES(GradientTest);

}  // namespace
}  // namespace doppio
