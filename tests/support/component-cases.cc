#include "support/component-cases.h"

#include <fmt/format.h>

namespace doppio {
namespace {

std::string Line(std::string_view type, int input, int output, std::string_view options = "") {
  return fmt::format("<{}> <InputDim> {} <OutputDim> {} {}\n", type, input, output, options);
}

std::string Affine(int input, int output, std::string_view options = "") {
  return Line("AffineTransform", input, output,
              fmt::format("<ParamStddev> 0.3 <BiasMean> 0 {}", options));
}

std::string Top(int input) { return Affine(input, 6) + Line("Softmax", 6, 6); }

/// Between two layers that learn, so that its derivative counts too.
std::string Amid(std::string_view type, int input, int output, std::string_view options = "") {
  return Affine(12, input) + Line(type, input, output, options) + Top(output);
}

std::string First(std::string_view type, int output, std::string_view options) {
  return Line(type, 12, output, options) + Top(output);
}

}  // namespace

const std::vector<ComponentCase>& ComponentCases() {
  const std::string frames = "nnet-train-frmshuff --randomize=false --minibatch-size=20";
  const std::string whole = "nnet-train-perutt";
  const std::string pools = "<PoolSize> 3 <PoolStep> 2 <PoolStride> 3";
  const std::string blocks = Affine(12, 6) + Line("BlockSoftmax", 6, 6, "<BlockDims> 4:2");
  static const std::vector<ComponentCase> cases = {
      {"Linear", Amid("LinearTransform", 7, 9, "<ParamStddev> 0.4 <LearnRateCoef> 0.5"), frames},
      {"LinearFromFile", Amid("LinearTransform", 3, 2, "<ReadMatrix> matrix"),
       frames + " --l1-penalty=1e-3"},
      {"HiddenSoftmax", Amid("HiddenSoftmax", 9, 9), frames},
      {"BlockSoftmax", blocks, frames},
      {"MultitaskXent", blocks, frames + " --objective-function=multitask,xent,4,1,xent,2,0.3"},
      {"MultitaskMse",
       Affine(12, 6) + Line("ParallelComponent", 6, 6,
                            "<NestedNnetProto> soft.proto tanh2.proto </NestedNnetProto>"),
       frames + " --objective-function=multitask:xent:4:0.7:mse:2:2"},
      {"Copy", Amid("Copy", 5, 7, "<BuildVector> 5 1:3 1:2:5 </BuildVector>"), frames},
      {"LengthNorm", Amid("LengthNormComponent", 9, 9), frames},
      {"Convolution",
       Amid("ConvolutionalComponent", 21, 15,
            "<PatchDim> 3 <PatchStep> 2 <PatchStride> 7 <BiasMean> 0 <ParamStddev> 0.3 "
            "<MaxNorm> 0.9 <LearnRateCoef> 0.5 <BiasLearnRateCoef> 2"),
       frames},
      {"MaxPooling", Amid("MaxPoolingComponent", 21, 9, pools), frames},
      {"AveragePooling", Amid("AveragePoolingComponent", 21, 9, pools), frames},
      {"Recurrent",
       Amid("RecurrentComponent", 7, 9,
            "<ParamScale> 0.4 <GradClip> 0 <DiffClip> 0.2 <LearnRateCoef> 0.5"),
       whole},
      {"Parallel",
       Amid("ParallelComponent", 9, 9,
            "<NestedNnetProto> deep.proto </NestedNnetProto> <NestedNnetFilename> soft.nnet "
            "</NestedNnetFilename>"),
       frames},
      {"ParallelFirst",
       First("ParallelComponent", 10, "<NestedNnetProto> deep.proto lstm.proto </NestedNnetProto>"),
       whole},
      {"MultiBasis",
       Amid("MultiBasisComponent", 8, 5,
            "<SelectorProto> selector.proto <BasisProto> deep.proto <SelectorLearnRateCoef> 0.5"),
       frames},
      {"MultiBasisOfIdentities",
       First("MultiBasisComponent", 9, "<SelectorFilename> selector.nnet"), frames},
      {"SentenceAveraging",
       Amid("SentenceAveragingComponent", 5, 10, "<NestedNnetProto> deep.proto"), whole},
      {"SimpleAveraging",
       Amid("SimpleSentenceAveragingComponent", 5, 5, "<GradientBoost> 3 <Shrinkage> 2"), whole},
      {"SimpleSumming",
       Affine(12, 5, "<ParamStddev> 0.01") +
           Line("SimpleSentenceAveragingComponent", 5, 5, "<GradientBoost> 0.001 <OnlySumming> T") +
           Line("Tanh", 5, 5) + Top(5),
       whole},
      {"FramePooling",
       Amid("FramePoolingComponent", 14, 4,
            "<FeatureDim> 2 <CentralOffset> [ -1 1 ] <PoolSize> [ -3 2 ]"),
       ""},
      {"WeightedFramePooling",
       First("FramePoolingComponent", 4,
             "<FeatureDim> 4 <CentralOffset> [ -1 ] <PoolSize> [ 3 ] <PoolWeight> [ 0.5 -1 2 ]"),
       ""},
      {"Rbm",
       First("Rbm", 7,
             "<VisibleType> gauss <HiddenType> Bernoulli <HiddenBiasRange> 1 <VisibleBiasMean> 2"),
       ""},
      {"GaussianRbm",
       First("Rbm", 7,
             "<VisibleType> bern <HiddenType> gauss <VisibleBiasCmvnFilename> shift.nnet"),
       ""},
  };
  return cases;
}

std::string MakeNestedFiles() {
  const std::vector<std::pair<std::string, std::string>> prototypes = {
      {"soft", Line("Softmax", 4, 4)},
      {"tanh2", Line("Tanh", 2, 2)},
      {"deep", Affine(5, 8) + Line("Sigmoid", 8, 8) + Affine(8, 5)},
      {"lstm", Line("LstmProjected", 7, 5, "<CellDim> 6 <ParamRange> 0.5")},
      {"selector", Affine(3, 2) + Line("Softmax", 2, 2)},
      {"shift", Line("AddShift", 12, 12, "<InitParam> -0.3")}};
  std::string commands = "printf '[ 1 2 -1\\n 0.5 0 1 ]\\n' >matrix";
  for (const auto& [name, text] : prototypes) {
    commands += fmt::format(" && printf '{1}' >{0}.proto && nnet-initialize {0}.proto {0}.nnet",
                            name, text);
  }
  return commands;
}

}  // namespace doppio
