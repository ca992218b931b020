// Single objects: their parts, their codecs, compression and ranges.
#include <gmock/gmock.h>

#include <limits>

#include "io/codec.h"
#include "io/compressed-matrix.h"
#include "io/foreign-features.h"
#include "io/object-reader.h"
#include "io/object-writer.h"
#include "io/targets.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using namespace std::string_literals;
using Alignment = std::vector<int>;

Posterior MakePosterior(const std::vector<std::vector<PosteriorEntry>>& frames) {
  Posterior posterior;
  for (const auto& frame : frames) {
    for (const PosteriorEntry entry : frame) posterior.Add(entry);
    posterior.EndFrame();
  }
  return posterior;
}

class ObjectTest : public SandboxTest {
 protected:
  template <typename T>
  std::string Bytes(const T& value, bool binary) {
    WriteObject(Path("object"), value, binary);
    return ReadFile("object");
  }

  template <typename T>
  T Parse(std::string_view bytes, const std::string& range = "") {
    return ReadObject<T>(WriteFile("object", bytes) + range);
  }

  template <typename T>
  void ExpectForms(const T& value, const std::string& text) {
    EXPECT_EQ(Bytes(value, false), text);
    EXPECT_EQ(Parse<T>(text), value);
    EXPECT_EQ(Parse<T>(Bytes(value, true)), value);
  }

  template <typename T>
  void ExpectEveryCutToFail(const T& value) {
    const std::string bytes = Bytes(value, true);
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_THROW(Parse<T>(bytes.substr(0, size)), Error) << size << " bytes";
    }
  }
};

TEST_F(ObjectTest, EveryTypeHasATextAndABinaryForm) {
  ExpectForms(MakeMatrix({{1, 2.5}, {-3, 1e-9}}), " [\n  1 2.5 \n  -3 1e-09 ]\n");
  ExpectForms(Matrix(), " [ ]\n");
  ExpectForms(DoubleMatrix(1, 2, {0.1, 1e100}), " [\n  0.1 1e+100 ]\n");
  ExpectForms(Vector{1, 0.5}, " [ 1 0.5 ]\n");
  ExpectForms(MakePosterior({{{5, 0.7}, {9, 0.3}}, {}}), "[ 5 0.7 9 0.3 ] [ ] \n");
  ExpectForms(Alignment{1, -2}, "1 -2 \n");
  ExpectForms(Alignment{}, "\n");
  ExpectForms(3, "3 \n");
  ExpectForms(0.25f, "0.25 \n");
  ExpectForms("spk"s, "spk\n");
  ExpectForms(std::vector{"a"s, "b"s}, "a b\n");
  EXPECT_EQ(Bytes(Alignment{7}, true), "\0B\4\1\0\0\0\4\7\0\0\0"s);
}

TEST_F(ObjectTest, PartsOfAModelComeBack) {
  for (const bool binary : {false, true}) {
    Output output(Path("model"));
    ObjectWriter writer(output, binary);
    writer.WriteToken("<Layer>");
    writer.WriteBool(true);
    writer.EndLine();
    writer.WriteIntVector(std::vector{4, 32});
    writer.WriteFloat(0.5);
    writer.WriteToken("</Layer>");
    output.Close();

    Input input(Path("model"));
    ObjectReader reader(input);
    EXPECT_EQ(reader.binary(), binary);
    EXPECT_EQ(reader.ReadToken(), "<Layer>");
    EXPECT_TRUE(reader.ReadBool());
    EXPECT_THAT(reader.ReadIntVector(), testing::ElementsAre(4, 32));
    EXPECT_EQ(reader.ReadFloat(), 0.5);
    EXPECT_EQ(reader.Peek(), '<');
    EXPECT_THAT([&] { reader.ExpectToken("<End>"); }, FailsWith("<End>", "'</Layer>'"));
  }
}

TEST_F(ObjectTest, ReadsLooseTextAndDoubles) {
  const Matrix expected = MakeMatrix({{1, 2}, {3, 4}});
  EXPECT_EQ(Parse<Matrix>("\xEF\xBB\xBF[1\t+2 \r\n\r\n3 4]"), expected);
  EXPECT_EQ(Parse<Matrix>("[ 1 2; 3 4 ]"), expected);
  EXPECT_EQ(Parse<Matrix>(Bytes(DoubleMatrix(2, 2, {1, 2, 3, 4}), true)), expected);
  EXPECT_EQ(Parse<Vector>("\0BDV \4\1\0\0\0\0\0\0\0\0\0\0\x40"s), Vector{2});
}

TEST_F(ObjectTest, SaysWhatIsWrongWithText) {
  EXPECT_THAT([&] { Parse<Matrix>("[ 1 2\n 3 ]"); }, FailsWith(Path("object"), "row 1 has 1"));
  EXPECT_THAT([&] { Parse<Matrix>("[ 0,5 ]"); }, FailsWith("'0,5'", "point"));
  EXPECT_THAT([&] { Parse<Matrix>("[ 1 2"); }, FailsWith("cut short"));
  EXPECT_THAT([&] { Parse<Matrix>("a [ 1 ]"); }, FailsWith("'ark:'"));
  EXPECT_THAT([&] { Parse<Matrix>("\x1F\x8B\x08"); }, FailsWith("gunzip -c"));
  EXPECT_THAT([&] { Parse<Vector>("[ 1\n 2 ]"); }, FailsWith("one line"));
  EXPECT_THAT([&] { Parse<Alignment>("[ 1 ]"); }, FailsWith("integer", "'['"));
  EXPECT_THAT([&] { Parse<Posterior>("1 2\n"); }, FailsWith("ali-to-post"));
  EXPECT_THAT([&] { Parse<Posterior>("[ 1\n2 ]"); }, FailsWith("inside frame 0"));
  EXPECT_THAT([&] { Parse<int>("1 2\n"); }, FailsWith("one number"));
}

TEST_F(ObjectTest, NoticesEveryCut) {
  ExpectEveryCutToFail(RandomMatrix(2, 2, 1));
  ExpectEveryCutToFail(CompressedMatrix(RandomMatrix(9, 1, 1)));
  ExpectEveryCutToFail(Vector{1, 2});
  ExpectEveryCutToFail(Alignment{1, 2});
  ExpectEveryCutToFail(MakePosterior({{{1, 1}}, {}}));
}

TEST_F(ObjectTest, DistrustsSizesInHeaders) {
  const std::string huge = "\4\xFF\xFF\xFF\x7F";
  EXPECT_THAT([&] { Parse<Matrix>("\0BFM "s + huge + huge); }, FailsWith("limit is 2147483647"));
  EXPECT_THAT([&] { Parse<Matrix>("\0BFM "s + huge + "\4\1\0\0\0"s); },
              FailsWith("2147483647 x 1", "expected 8589934588 bytes but found 0"));
  EXPECT_THAT([&] { Parse<Targets>("\0B"s + huge); }, FailsWith("cut short"));
  EXPECT_THAT([&] { Parse<Vector>("\0BFV \4\xFF\xFF\xFF\xFF"s); }, FailsWith("-1"));
}

TEST_F(ObjectTest, RangesIncludeBothEnds) {
  const std::string text = "[ 1 2 3; 4 5 6; 7 8 9 ]";
  EXPECT_EQ(Parse<Matrix>(text, "[0:1,1:2]"), MakeMatrix({{2, 3}, {5, 6}}));
  EXPECT_EQ(Parse<Matrix>(text, "[:,0:0]"), MakeMatrix({{1}, {4}, {7}}));
  EXPECT_EQ(Parse<Matrix>(text, "[2:5]"), MakeMatrix({{7, 8, 9}}));
  EXPECT_EQ(Parse<Vector>("[ 1 2 3 ]", "[1:2]"), (Vector{2, 3}));
  for (const char* range :
       {"[2:6]", "[3:3]", "[1:0]", "[-1:0]", "[:,0:3]", "[,0:1]", "[1]", "[]"}) {
    EXPECT_THAT([&] { Parse<Matrix>(text, range); }, FailsWith("range")) << range;
  }
  EXPECT_THAT([&] { Parse<Alignment>("1 2\n", "[0:0]"); }, FailsWith("only matrices and vectors"));
}

TEST_F(ObjectTest, CompressionLosesAtMostHalfAStep) {
  using enum CompressionMethod;
  const Matrix matrix = RandomMatrix(50, 11, 1);  // within +-4, so the range is under 8
  for (const auto& [method, steps] :
       {std::pair(kSpeechFeature, 63), {kTwoByte, 65535}, {kOneByte, 255}}) {
    EXPECT_THAT(Parse<Matrix>(Bytes(CompressedMatrix(matrix, method), true)),
                MatrixNear(matrix, 4.0f / steps));
  }
  const Matrix integers = MakeMatrix({{0, 17, 255}});
  EXPECT_EQ(CompressedMatrix(integers, kTwoByteInteger).Decompress(), integers);
  EXPECT_EQ(CompressedMatrix(integers, kOneByteInteger).Decompress(), integers);
}

TEST_F(ObjectTest, CompressesNothingAndRefusesNan) {
  EXPECT_EQ(Bytes(CompressedMatrix(Matrix()), true), Bytes(Matrix(), true));
  const Matrix bad = MakeMatrix({{0, 0}, {std::numeric_limits<float>::quiet_NaN(), 0}});
  EXPECT_THAT([&] { return CompressedMatrix(bad); }, FailsWith("frame 1, column 0"));
}

TEST_F(ObjectTest, TargetsTellAlignmentsFromPosteriors) {
  const Posterior hard = MakePosterior({{{1, 1}}, {{4, 1}}, {{0, 1}}});
  for (const bool binary : {false, true}) {
    for (const std::string& next : {""s, "key "s, "\0B\4"s}) {
      const auto alignment = Parse<Targets>(Bytes(Alignment{1, 4, 0}, binary) + next);
      EXPECT_EQ(alignment.form(), Targets::Form::kAlignment);
      EXPECT_EQ(alignment.ToPosterior(), hard);
      const auto posterior = Parse<Targets>(Bytes(hard, binary) + next);
      EXPECT_EQ(posterior.form(), Targets::Form::kPosterior);
      EXPECT_EQ(posterior.ToPosterior(), hard);
    }
  }
  EXPECT_EQ(Parse<Targets>(Bytes(MakePosterior({{}, {}}), true)).form(), Targets::Form::kEither);
  EXPECT_EQ(Parse<Targets>("0 0\n").form(), Targets::Form::kAlignment);
  const std::string double_weight =
      "\0B\4\2\0\0\0\4\1\0\0\0\4\7\0\0\0\x08\0\0\0\0\0\0\0\x40\4\0\0\0\0"s;
  EXPECT_EQ(Parse<Targets>(double_weight).ToPosterior(), MakePosterior({{{7, 2}}, {}}));
}

TEST_F(ObjectTest, ReadsHtkAndSphinx) {
  const std::string htk_header = "\0\0\0\1\0\1\x86\xA0\0\x08"s;
  const std::string one_two = "\x3F\x80\0\0\x40\0\0\0"s;
  EXPECT_EQ(Parse<HtkFeatures>(htk_header + "\0\x09"s + one_two).frames, MakeMatrix({{1, 2}}));
  EXPECT_THAT([&] { Parse<HtkFeatures>(htk_header + "\4\x09" + one_two); }, FailsWith("02011"));

  Matrix cepstrum(1, 13);
  cepstrum(0, 0) = 1;
  const std::string zeros(48, '\0');
  EXPECT_EQ(Parse<SphinxFeatures>("\0\0\0\x0D\x3F\x80\0\0"s + zeros).frames, cepstrum);
  EXPECT_EQ(Parse<SphinxFeatures>("\x0D\0\0\0\0\0\x80\x3F"s + zeros).frames, cepstrum);
}

}  // namespace
}  // namespace doppio
