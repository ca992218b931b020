// Tables against Kaldi's: each side reads what the other writes, and the bytes agree.
#include <gmock/gmock.h>

#include "io/table-reader.h"
#include "io/table-writer.h"
#include "io/targets.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

class KaldiTablesTest : public KaldiTest {
 protected:
  /// Shapes on both sides of each threshold in compression, at several scales.
  KaldiTablesTest() {
    TableWriter<Matrix> writer("ark:" + Path("feats.ark"));
    for (const int rows : {1, 2, 3, 4, 5, 8, 9, 203}) {
      for (const float scale : {1e-6f, 1.0f, 300.0f}) {
        writer.Write(fmt::format("u{}-{}", rows, scale), RandomMatrix(rows, 13, rows, scale));
      }
    }
    writer.Write("constant", Matrix(10, 13, Vector(130, -2.7f)));
    writer.Close();
  }

  /// Runs Kaldi's program and ours with the same arguments, and compares what they print.
  void ExpectSameOutput(const std::string& command) {
    const std::string expected = Succeed("$KALDI/" + command).out;
    EXPECT_FALSE(expected.empty()) << command;
    EXPECT_TRUE(Succeed(command).out == expected) << command;
  }

  /// Has `program` and our codec each turn `text` into both forms, and back.
  template <typename T>
  void ExpectSameBytes(const std::string& program, std::string_view text) {
    WriteFile("text", text);
    for (const std::string flags : {"ark", "ark,t"}) {
      Succeed(fmt::format("$KALDI/{} ark:text {}:theirs", program, flags));
      for (const char* source : {"text", "theirs"}) {
        TableWriter<T> writer(flags + ":" + Path("ours"));
        for (const auto& [key, value] : SequentialReader<T>("ark:" + Path(source))) {
          writer.Write(key, value);
        }
        writer.Close();
        EXPECT_EQ(ReadFile("ours"), ReadFile("theirs")) << program << " to " << flags;
      }
    }
  }
};

TEST_F(KaldiTablesTest, ProgramsPrintTheSame) {
  ExpectSameOutput("copy-feats ark:feats.ark ark:-");
  ExpectSameOutput("copy-feats ark:feats.ark ark,t:-");
  ExpectSameOutput("copy-feats ark:feats.ark ark,scp:f.ark,-");
  ExpectSameOutput("copy-feats --write-num-frames=ark:- ark:feats.ark ark:/dev/null");
  ExpectSameOutput("feat-to-dim ark:feats.ark -");
  ExpectSameOutput("feat-to-dim ark:feats.ark ark,t:-");
  ExpectSameOutput("feat-to-len ark:feats.ark");
  ExpectSameOutput("feat-to-len ark:feats.ark ark:-");
}

TEST_F(KaldiTablesTest, CompressionAgreesToTheBitInBothDirections) {
  for (int method = 1; method <= 7; ++method) {
    const std::string compress =
        fmt::format("copy-feats --compress --compression-method={} ark:feats.ark", method);
    ExpectSameOutput(compress + " ark:-");
    ExpectSameOutput(fmt::format("copy-feats 'ark:$KALDI/{} ark:- |' ark:-", compress));
  }
}

TEST_F(KaldiTablesTest, ReadsPastKaldisEmptyCompressedMatrix) {
  WriteFile("text", "a [ ]\nb [ 1 ]\n");
  EXPECT_EQ(Succeed("$KALDI/copy-feats --compress ark:text ark:- | feat-to-len ark:- ark,t:-").out,
            "a 0 \nb 1 \n");
}

TEST_F(KaldiTablesTest, OtherTypesHaveTheSameBytes) {
  ExpectSameBytes<Matrix>("copy-matrix", "a [ ]\nb [ 1e-20 -0 123456789; inf 0.1 1e7 ]\n");
  ExpectSameBytes<Vector>("copy-vector", "a [ 1 0.25 -3e10 ]\nb [ ]\n");
  ExpectSameBytes<std::vector<int>>("copy-int-vector", "a 1 -2 300000\nb \n");
  ExpectSameBytes<Posterior>("copy-post", "a [ 5 0.7 9 0.3 ] [ ] [ 2 1 ]\nb \n");
}

TEST_F(KaldiTablesTest, RangesAndDoublesAgree) {
  Succeed(R"($KALDI/compute-cmvn-stats ark:feats.ark ark,scp:stats.ark,stats.scp
             sed 's/$/[1:3,2:5]/' stats.scp >ranges.scp)");
  ExpectSameOutput("copy-feats scp:stats.scp ark:-");
  ExpectSameOutput("copy-feats scp:ranges.scp ark:-");
}

TEST_F(KaldiTablesTest, TargetsAreTheSameFromAlignmentsAndPosteriors) {
  WriteFile("text", "a 1 4 8 0\nb 2\n");
  Succeed("$KALDI/copy-int-vector ark:text ark:ali && $KALDI/ali-to-post ark:text ark:post");
  RandomAccessReader<Targets> alignments("ark:" + Path("ali"));
  int count = 0;
  for (const auto& [key, targets] : SequentialReader<Targets>("ark:" + Path("post"))) {
    const Targets* alignment = alignments.Find(key);
    ASSERT_NE(alignment, nullptr);
    EXPECT_EQ(alignment->form(), Targets::Form::kAlignment);
    EXPECT_EQ(targets.form(), Targets::Form::kPosterior);
    EXPECT_EQ(alignment->ToPosterior(), targets.ToPosterior());
    ++count;
  }
  EXPECT_EQ(count, 2);
}

TEST_F(KaldiTablesTest, ReadsKaldisHtkAndSphinxFiles) {
  Succeed(R"(for format in htk sphinx; do
      $KALDI/copy-feats-to-$format --output-dir=. --output-ext=$format ark:feats.ark
      feat-to-len ark:feats.ark ark,t:- | while read key _; do echo $key $key.$format; done |
        copy-feats --$format-in scp:- ark:$format.ark
    done)");
  EXPECT_TRUE(ReadFile("htk.ark") == ReadFile("feats.ark"));
  EXPECT_TRUE(ReadFile("sphinx.ark") == ReadFile("feats.ark"));
}

}  // namespace
}  // namespace doppio
