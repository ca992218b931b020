// Changing a recogniser: its words, its network, and the calibration of its confidences.
#include "decoder/calibration.h"
#include "recogniser/tone-recogniser.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class ChangingTest : public ToneRecogniserTest {
 protected:
  static std::string Change(std::string_view arguments) {
    return fmt::format(R"("$SOURCE/egs/steps/change-words.sh" {})", arguments);
  }

  /// A corpus without a lexicon, in which each tone is higher by `octaves`.
  void WriteHigherCorpus(double octaves) {
    WriteCorpus(50);
    const std::string tape = ReadFile("my corpus/the tape.wav");
    const double speed = std::exp2(octaves);
    const WavFormat format{.rate = static_cast<int>(kRate * speed)};
    WriteFile("my corpus/the tape.wav", format.Riff(format.FormatChunk() + tape.substr(36)));
    Succeed(fmt::format(
        R"(cd my\ corpus && rm lexicon.txt && awk '{{ $3 /= {0}; $4 /= {0} }} 1' segments >new && mv new segments)",
        1.0 * format.rate / kRate));
  }

  static void ExpectFarFewerErrors(const CommandResult& result) {
    const auto rate_after = [&](std::string_view phrase) {
      return std::stod(result.out.substr(result.out.find(phrase) + phrase.size()));
    };
    EXPECT_LT(rate_after("on test: "), rate_after("on test, before fine-tuning: ") / 2)
        << result.out;
  }

  CommandResult Tune(std::string_view recogniser, std::string_view settings) const {
    return Succeed(
        fmt::format(R"(cp -r "$SOURCE/egs" . && sed -i '$i speeds=1 {}' egs/template/run.sh &&
        egs/template/run.sh --corpus 'my corpus' --work work --init {})",
                    settings, recogniser));
  }
};

TEST_F(ChangingTest, ANewWordIsRecognisedAndStaysWithAnotherLanguageModel) {
  Add("ab dac cad");
  Save("new.wav");
  EXPECT_NE(Succeed("transcribe-audio tdnnf new.wav").out, "ab Dac cad\n");
  WriteFile("more", "Dac D A C\r\n");
  EXPECT_EQ(Succeed(Change("--add more tdnnf richer && transcribe-audio richer new.wav")).out,
            "ab Dac cad\n");
  Succeed("echo 'ab cad ab' | make-grammar <(head -2 tdnnf/lexicon.txt) - '| gzip >lm.gz'");
  EXPECT_EQ(Succeed(Change("--lm lm.gz richer other && transcribe-audio other new.wav")).out,
            "ab Dac cad\n");
  Succeed("{ cat tdnnf/lexicon.txt; echo dac D A C; } >larger");
  EXPECT_EQ(Succeed(Change("--lexicon larger tdnnf other && transcribe-audio other new.wav")).out,
            "ab dac cad\n");

  WriteFile("more", "good A B\nbad A X\n");
  EXPECT_THAT(Failure(Change("--add more tdnnf other")),
              HasSubstr("more, line 2: the phone 'X' has no HMM"));
  EXPECT_THAT(Failure("echo bad A B1 >stressed && " + Change("--add stressed tdnnf other")),
              HasSubstr("did you mean 'B'?"));
  EXPECT_THAT(Failure(Change("--lm more tdnnf other")), HasSubstr("more"));
  EXPECT_THAT(Failure(Change("--lm lm.gz other other")), HasSubstr("would destroy the input"));
  EXPECT_EQ(Succeed("transcribe-audio other new.wav").out, "ab dac cad\n");
  EXPECT_THAT(Failure(Change("--lm lm.gz other tdnnf")), HasSubstr("did not make it"));
  EXPECT_THAT(Failure(Change("--add a --add=b tdnnf other")), HasSubstr("one file"));
  Failure(Change("--lm more tdnnf fresh"));
  EXPECT_THAT(Succeed(Change("--lm lm.gz tdnnf fresh")).err, HasSubstr("change-words.sh --add"));
  const std::string cured = Succeed(Change("--lm lm.gz --add tdnnf/lexicon.txt tdnnf fresh")).err;
  EXPECT_THAT(cured, AllOf(HasSubstr("Made fresh"), testing::Not(HasSubstr("WARNING"))));
}

TEST_F(ChangingTest, AnOldRecogniserTakesALexiconAndBecomesANewOne) {
  EXPECT_THAT(Failure(Change("--lexicon lexicon.txt old new")),
              HasSubstr("give --lexicon and --lm"));
  Succeed("sed s/^two/deux/ lexicon.txt >french && make-grammar --kind=loop french lm");
  EXPECT_EQ(
      Succeed(Change("--lexicon french --lm lm old new && transcribe-audio new speech.wav")).out,
      "deux café four\n");
  EXPECT_EQ(Succeed("recogniser-info new | xargs").out,
            "version 2 sample-rate 8000 normalisation speaker criterion xent silence-phone SIL "
            "pdfs 24 aligner no ivectors no\n");
}

TEST_F(ChangingTest, FineTuningLearnsAHigherVoiceInTheSameUnits) {
  WriteHigherCorpus(0.45);
  const CommandResult result = Tune("tdnnf", "train_options+=(--learn-rate=0.005 --num-streams=4)");
  ExpectFarFewerErrors(result);
  Succeed(
      "for file in final.hmm lexicon.txt aligner.gmm final.conf; do cmp "
      "{tdnnf,work/recogniser/tuned}/$file || exit; done");
  EXPECT_THAT(Failure(Recipe("--init tdnnf")), HasSubstr("takes no --model"));
  EXPECT_THAT(Failure("egs/template/run.sh --corpus my* --work work --init work/recogniser/tuned"),
              HasSubstr("would replace"));
  EXPECT_THAT(
      Failure("cp lexicon.txt my* && sed -i 's/^one/ab/; s/^two/db/; s/^four/cad/' my*/lexicon.txt "
              "&& egs/template/run.sh --corpus my* --work other --init tdnnf"),
      AllOf(HasSubstr("has no HMM"), testing::Not(HasSubstr("Stage 3"))));
}

TEST_F(ChangingTest, FineTuningUpsamplesThoughTheFeatureConfigHasAComment) {
  WriteHigherCorpus(-0.2);  // and so at a lower rate
  Succeed("echo '# From Kaldi' >>tdnnf/fbank.conf");
  EXPECT_THAT(Tune("tdnnf", "train_options+=(--max-iters=2)").err, HasSubstr("it is upsampled"));
}

TEST_F(ChangingTest, FineTuningKeepsTheGraphsOptionsWithItsLexicon) {
  WriteHigherCorpus(0);
  WriteFile("tdnnf/graph.conf", "--optional-silence=false\n");
  Tune("tdnnf", "train_options+=(--max-iters=2)");
  EXPECT_EQ(ReadFile("work/recogniser/tuned/graph.conf"), "--optional-silence=false\n");

  WriteFile("my corpus/lexicon.txt", ReadFile("tdnnf/lexicon.txt") + "dac D A C\n");
  Tune("tdnnf", "train_options+=(--max-iters=2)");
  EXPECT_EQ(ReadFile("work/recogniser/tuned/graph.conf"), "\n");
}

TEST_F(ChangingTest, FineTuningSweepsTheWeightsOnlyIfDevIsLargeEnough) {
  WriteHigherCorpus(0.45);
  const std::string weights = "--acoustic-scale=0.75\n--word-ins-penalty=0.5\n";
  WriteFile("tdnnf/decode.conf", weights);
  EXPECT_THAT(Tune("tdnnf", "train_options+=(--max-iters=2)").err, HasSubstr("penalty stay"));
  EXPECT_EQ(ReadFile("work/untuned/dev/decode.conf"), weights);
  EXPECT_EQ(ReadFile("work/recogniser/tuned/decode.conf"), weights);

  // Dev becomes a copy of the corpus, with 450 words.
  Succeed(R"(cd my\ corpus && sed -i 'p; s/ /-copy /' text segments &&
             grep -o '^[^ ]*-copy' segments >dev.list)");
  Tune("tdnnf", "train_options+=(--max-iters=2)");
  EXPECT_THAT(ReadFile("work/recogniser/tuned/dev/sweep.txt"),
              AllOf(HasSubstr("scale0.6_penalty-0.5"), HasSubstr("scale0.75_penalty0.5")));
}

TEST_F(ChangingTest, AnOldHybridRecogniserCanBeFineTuned) {
  WriteHigherCorpus(0.8);
  WriteFile("my corpus/lexicon.txt", "ab a b\ncad c a d\ndb d b\nbc b c\n");
  const CommandResult result = Tune("old", "train_options+=(--learn-rate=0.02 --max-iters=30)");
  EXPECT_THAT(result.err, HasSubstr("1 utterance(s) of train have words that the lexicon lacks"));
  ExpectFarFewerErrors(result);
}

// CTC needs no alignment, so each phone can get another tone than it had.
TEST_F(ChangingTest, AnOldCtcRecogniserCanBeFineTuned) {
  WriteHigherCorpus(0);
  WriteFile("my corpus/lexicon.txt", "ab b a\ncad d b c\ndb c a\nbc a d\n");
  ExpectFarFewerErrors(Tune(R"("$SOURCE/tests/released/0.1.0/ctc")",
                            "train_options+=(--learn-rate=0.02 --max-iters=30)"));
}

TEST(CalibrationTest, FindsTheLineThatMadeTheData) {
  std::minstd_rand engine;
  std::uniform_real_distribution<double> uniform;
  std::vector<JudgedWord> words;
  for (int i = 0; i < 20000; ++i) {
    const double log_odds = 12 * uniform(engine) - 4;
    words.push_back({static_cast<float>(1 / (1 + std::exp(-log_odds))),
                     uniform(engine) < 1 / (1 + std::exp(1 - 0.7 * log_odds))});
  }
  const Calibration fitted = Calibration::Fit(words);
  EXPECT_NEAR(fitted.slope, 0.7, 0.03);  // three standard errors
  EXPECT_NEAR(fitted.offset, -1, 0.08);
  EXPECT_EQ(Calibration::Fit({}).slope, Calibration().slope);
  // By hand: 1 - (ln 0.8 + ln 0.6) / (2 ln 0.5).
  EXPECT_NEAR(NormalisedCrossEntropy(std::vector<JudgedWord>{{0.8F, true}, {0.4F, false}}), 0.4706,
              1e-4);
}

}  // namespace
}  // namespace doppio
