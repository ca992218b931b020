#include "nnet/description.h"
#include "nnet/nnet.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class ModelTest : public SandboxTest {
 protected:
  Nnet Read(std::string_view text) { return Nnet::Read(WriteFile("model", text)); }
  static Nnet Make(std::string_view description) {
    return Nnet::FromPrototype(LoadPrototype(description), 1);
  }
};

TEST_F(ModelTest, ReadsModelsWithoutMarkersOrOptionsAndWithOldNames) {
  Read(
      "<splice> 2 1 [ 0 1 ]\r\n<Dropout> 2 2 <DropoutRetention> 0.75\n"
      "<affinetransform> 1 2 <MaxNorm> 3 <LearnRateCoef> 2 [ 4 5 ] [ 6 ]")
      .Write(Path("out"), false);
  EXPECT_EQ(ReadFile("out"),
            "<Nnet> \n<Splice> 2 1 \n[ 0 1 ]\n<!EndOfComponent> \n"
            "<Dropout> 2 2 \n<DropoutRate> 0.25 <!EndOfComponent> \n"
            "<AffineTransform> 1 2 \n<LearnRateCoef> 2 <BiasLearnRateCoef> 1 <MaxNorm> 3 \n"
            " [\n  4 5 ]\n [ 6 ]\n<!EndOfComponent> \n</Nnet> \n");
}

TEST_F(ModelTest, ErrorsNameTheFileTheComponentAndTheCause) {
  const auto reading = [&](std::string_view text) { return [this, text] { Read(text); }; };
  EXPECT_THAT(reading("<Sigmoid> 2 2 <AffineTransform> 1 2 [ 1 2 3 ] [ 0 ]"),
              FailsWith("/model", "component 2", "is 1 x 3 but should be 1 x 2"));
  EXPECT_THAT(reading("<AddShift> 2 2 [ 1 nan ]"), FailsWith("shift_data holds nan"));
  EXPECT_THAT(reading("<Sigmoid> 2 2 <Tanh> 3 3"), FailsWith("takes 3 values", "gives 2"));
  EXPECT_THAT(reading("<Sigmiod> 2 2"), FailsWith("did you mean '<Sigmoid>'"));
  EXPECT_THAT(reading("<Rescale> 1 1 <LearnRate> 1 [ 1 ]"), FailsWith("'<LearnRateCoef>'"));
  EXPECT_THAT(reading("<Splice> 5 2 [ 0 1 ]"), FailsWith("2 frames of 2 values"));
  EXPECT_THAT(reading("<Tanh> 0 0"), FailsWith("must be positive"));
  EXPECT_THAT(reading("utt [ 1 2 ]"), FailsWith("expected a component", "'utt'"));
  EXPECT_THAT(reading(""), FailsWith("found nothing"));
}

TEST_F(ModelTest, NoCutOfAModelReadsAsAModel) {
  Make("net:2,splice:1,relu:2,dropout:0.1,softmax:2").Write(Path("whole"), true);
  const std::string whole = ReadFile("whole");
  for (size_t size = 0; size + 1 < whole.size(); ++size) {
    EXPECT_THROW(Read(whole.substr(0, size)), Error) << size;
  }
}

TEST_F(ModelTest, PrototypeErrorsNameTheLine) {
  const auto making = [](std::string_view text) {
    return [text] { Nnet::FromPrototype(text, 1); };
  };
  EXPECT_THAT(making("<NnetProto>\n\n<AffineTransform> <InputDim> 2 <OutputDim> 2 <BiasMeen> 0"),
              FailsWith("line 3", "did you mean '<BiasMean>'"));
  EXPECT_THAT(making("<Tanh> <OutputDim> 2 <InputDim> 2"), FailsWith("expected <InputDim>"));
  EXPECT_THAT(making("<Dropout> <InputDim> 2 <OutputDim> 2 <DropoutRate> 1"), FailsWith("[0, 1)"));
  EXPECT_THAT(making("<Splice> <InputDim> 1 <OutputDim> 2 <BuildVector> 0:2000000000"),
              FailsWith("more than the 2 values"));
}

TEST_F(ModelTest, DescriptionExpandsToLayers) {
  const std::string info = Make("net:4, splice:1, 2*sigmoid:8, linear:3, softmax:5").Describe();
  EXPECT_THAT(info, HasSubstr("num-components 8\ninput-dim 4\noutput-dim 5\n"));
  EXPECT_THAT(info, HasSubstr("component 2 : <AffineTransform>, input-dim 12, output-dim 8"));
  EXPECT_THAT(info, HasSubstr("component 5 : <Sigmoid>"));
  EXPECT_THAT([] { Make("net:4,sigmod:8"); }, FailsWith("'sigmod:8'", "did you mean 'sigmoid'"));
  EXPECT_THAT([] { Make("net:4,softmax"); }, FailsWith("expected kind:size"));
}

}  // namespace
}  // namespace doppio
