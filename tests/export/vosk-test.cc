// export-vosk's folders in Vosk and in Kaldi's online decoder, and the way in from Kaldi.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "hmm/hmm-set.h"
#include "io/codec.h"
#include "recogniser/tone-recogniser.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::Each;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

class VoskExportTest : public ToneRecogniserTest {
 protected:
  struct Word {
    std::string word;
    double start;
    double length;
    double confidence;
  };

  bool HasVosk() const { return Shell(fmt::format("test -e {}", kLibrary)).status == 0; }

  static std::string Vosk(std::string_view arguments) {
    return fmt::format(R"(python3 "$SOURCE/docs/examples/run-vosk.py" {} {})", kLibrary, arguments);
  }

  /// From the last four fields of a CTM file.
  std::vector<Word> WordsOf(std::string_view command) const {
    std::istringstream lines(Succeed(command).out);
    std::vector<Word> words;
    for (Word w; lines >> w.start >> w.length >> w.word >> w.confidence;) words.push_back(w);
    return words;
  }

  void ExpectOurWordsAndTimes(std::string_view recogniser, std::string_view audio) const {
    const std::vector<Word> ours = WordsOf(
        fmt::format("transcribe-audio --format=ctm {} {} | cut -d' ' -f3-", recogniser, audio));
    Succeed(fmt::format("rm -rf vosk && export-vosk {} vosk", recogniser));
    const std::vector<Word> theirs = WordsOf(Vosk(fmt::format("vosk {}", audio)));
    ASSERT_GT(ours.size(), 2);
    ASSERT_EQ(theirs.size(), ours.size());
    for (size_t i = 0; i < ours.size(); ++i) {
      EXPECT_EQ(theirs[i].word, ours[i].word);
      EXPECT_NEAR(theirs[i].start + theirs[i].length / 2, ours[i].start + ours[i].length / 2, 0.1);
      EXPECT_THAT(theirs[i].confidence, AllOf(testing::Gt(0.3), testing::Le(1)));
    }
  }

  std::string KaldisWords(std::string_view recogniser, std::string_view audio) const {
    return std::string(Trim(Succeed(fmt::format(R"(rm -rf vosk && export-vosk {} vosk && cd vosk &&
        $KALDI/online2-wav-nnet3-latgen-faster --config=conf/model.conf --config=conf/online.conf \
          --word-symbol-table=graph/words.txt am/final.mdl graph/HCLG.fst 'ark:echo u u |' \
          'scp:echo u ../{} |' ark:/dev/null 2>&1 | sed -n 's/^u //p')",
                                                recogniser, audio))
                                .out));
  }

  /// The recogniser `new`, which has priors, frames of 10 ms, and a speaker's statistics.
  void MakeOldNew() const {
    Succeed(R"(make-grammar --kind=loop lexicon.txt loop.arpa &&
        "$SOURCE/egs/steps/change-words.sh" --lexicon lexicon.txt --lm loop.arpa old new)");
  }

  static constexpr std::string_view kLibrary =
      R"("${VOSK_LIB:-$DOPPIO_BIN/../vosk/lib}/libvosk.so")";
};

TEST_F(VoskExportTest, VoskFindsOurWordsAtOurTimes) {
  if (!HasVosk()) GTEST_SKIP() << "Vosk was not found; set VOSK_LIB";
  Add(kSentence);
  Save("talk.wav");
  ExpectOurWordsAndTimes("tdnnf", "talk.wav");
  MakeOldNew();
  ExpectOurWordsAndTimes("new", "speech.wav");
}

TEST_F(VoskExportTest, KaldisOnlineDecoderFindsTheWords) {
  if (!FindKaldi()) GTEST_SKIP() << "Kaldi was not found; set KALDI_BIN";
  Add(kSentence);
  Save("talk.wav");
  EXPECT_EQ(KaldisWords("tdnnf", "talk.wav"), kSentence);
  MakeOldNew();
  EXPECT_EQ(KaldisWords("new", "speech.wav"), "two café four");
}

TEST_F(VoskExportTest, ThePauseGateKeepsTheWordsBetweenLongPauses) {
  if (!HasVosk()) GTEST_SKIP() << "Vosk was not found; set VOSK_LIB";
  for (const float noise_level : {0, 5, 100}) {
    AddPause(10, noise_level);
    Add(kSentence);
    AddPause(20, noise_level);
    Save("talk.wav");
    ExpectOurWordsAndTimes("tdnnf", "talk.wav");
  }
}

TEST_F(VoskExportTest, ScoresAreOursInSpeechAndSilencesInAPause) {
  if (!FindKaldi()) GTEST_SKIP() << "Kaldi was not found; set KALDI_BIN";
  AddPause(3);
  const double start = Add(kSentence);
  const double end = seconds();
  AddPause(3);
  Save("talk.wav");
  Succeed(R"(export-vosk tdnnf vosk &&
      compute-fbank-feats --config=tdnnf/fbank.conf 'scp:echo u talk.wav |' ark:feats &&
      nnet-forward tdnnf/final.nnet ark:feats 'scp:echo u ours |' &&
      $KALDI/nnet3-compute --use-gpu=no --frame-subsampling-factor=3 vosk/am/final.mdl \
        ark:feats 'scp:echo u theirs |')");
  const auto ours = ReadObject<Matrix>(Path("ours"));
  const auto theirs = ReadObject<Matrix>(Path("theirs"));
  ASSERT_EQ(theirs.rows(), ours.rows());
  const HmmSet hmms = HmmSet::Read(Path("tdnnf/final.hmm"));
  for (int t = 0; t < ours.rows(); ++t) {
    const double time = 0.03 * t;
    if (time > start + 0.3 && time < end - 0.3) {
      EXPECT_THAT(theirs.Row(t), Pointwise(FloatNear(1e-3), ours.Row(t))) << time;
    } else if (time < start - 0.5 || time > end + 0.5) {
      EXPECT_THAT(theirs.Row(t), Each(AnyOf(0, -10))) << time;
      for (int phone = 0; phone < hmms.phones().size(); ++phone) {
        EXPECT_EQ(theirs(t, hmms.PdfOf({kSilence, 1}, {phone, kSilence})), 0) << time;
        EXPECT_EQ(theirs(t, hmms.PdfOf({kSilence, 0}, {phone, kSilence})), -10) << time;
        EXPECT_EQ(theirs(t, hmms.PdfOf({phone, 1}, {kSilence, kSilence})) == 0, phone == kSilence);
      }
    }
  }
}

TEST_F(VoskExportTest, APausesScoresAllowForThePriors) {
  if (!FindKaldi()) GTEST_SKIP() << "Kaldi was not found; set KALDI_BIN";
  MakeOldNew();
  AddPause(0.5, 0);
  Save("pause.wav");
  Succeed(R"(export-vosk new vosk &&
      compute-fbank-feats --config=new/fbank.conf 'scp:echo u pause.wav |' ark:- |
        $KALDI/nnet3-compute --use-gpu=no --use-priors vosk/am/final.mdl ark:- 'scp:echo u scores |')");
  const auto scores = ReadObject<Matrix>(Path("scores"));
  const HmmSet hmms = HmmSet::Read(Path("new/final.hmm"));
  ASSERT_EQ(scores.cols(), hmms.pdfs());
  for (int pdf = 0; pdf < hmms.pdfs(); ++pdf)
    EXPECT_NEAR(scores(20, pdf), hmms.OwnerOf(pdf).phone == kSilence ? 0 : -10, 1e-4) << pdf;
}

TEST_F(VoskExportTest, KaldiGetsTheScoresThatTheRecognisersOptionsGive) {
  if (!FindKaldi()) GTEST_SKIP() << "Kaldi was not found; set KALDI_BIN";
  MakeOldNew();
  const auto priors = [&](std::string_view options) {
    Succeed(
        fmt::format(R"(rm -rf vosk && printf '%s\n' {} >>new/forward.conf && export-vosk new vosk &&
        $KALDI/nnet3-am-copy --binary=false vosk/am/final.mdl - | sed -n 's/.*<Priors>//p' >priors)",
                    options));
    return ReadObject<Vector>(Path("priors"));
  };
  const Vector shares = priors("--prior-scale=1");
  const float floor = (std::ranges::min(shares) + std::ranges::max(shares)) / 2;
  const Vector scaled = priors(fmt::format("--prior-scale=0.5 --prior-floor={}", floor));
  ASSERT_EQ(scaled.size(), 24);
  for (size_t i = 0; i < scaled.size(); ++i)
    EXPECT_NEAR(scaled[i] / (shares[i] < floor ? 1e30F : std::sqrt(shares[i])), 1, 1e-4);

  EXPECT_THAT(Failure("echo --output=absent >>new/forward.conf && export-vosk new other"),
              HasSubstr("absent"));
}

TEST_F(VoskExportTest, WhatVoskCantRunIsRefusedAndLeavesNothing) {
  EXPECT_THAT(Failure("export-vosk old vosk"), HasSubstr("change-words.sh"));
  EXPECT_THAT(Failure("export-vosk tdnnf old"), HasSubstr("old exists"));
  EXPECT_THAT(Failure(R"(make-grammar --kind=loop lexicon.txt loop.arpa &&
      "$SOURCE/egs/steps/change-words.sh" --lexicon lexicon.txt --lm loop.arpa "$SOURCE/tests/released/0.1.0/ctc" ctc &&
      export-vosk ctc vosk)"),
              HasSubstr("trained by CTC"));
  EXPECT_EQ(Shell("ls -d vosk*").out, "");
}

class KaldiImportTest : public VoskExportTest {
 protected:
  void SetUp() override {
    if (!FindKaldi()) GTEST_SKIP() << "Kaldi was not found; set KALDI_BIN";
    WriteCorpus(30);
    std::string phones = "<eps> 0\nSIL 1\n";
    for (int i = 0; i < 16; ++i)
      phones += fmt::format("{}_{} {}\n", "ABCD"[i / 4], "BEIS"[i % 4], i + 2);
    WriteFile("chain/phones.txt", phones + "#0 18\n");
    WriteFile(
        "chain/mfcc.conf",
        "--sample-frequency=8000 # the tones'\n--use-energy=false\n--dither=0\n--num-ceps=10\n");
    WriteFile("chain/cmvn_opts", "--norm-means=false --norm-vars=false\n");
    WriteFile("topo",
              R"(<Topology> <TopologyEntry> 
        <ForPhones> 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 </ForPhones> <State> 0
        <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>
        <State> 1 </State> </TopologyEntry> </Topology>)");
    WriteFile("config", R"(input-node name=ivector dim=3
input-node name=input dim=10
component name=a type=NaturalGradientAffineComponent input-dim=23 output-dim=20 param-stddev=0.01
component-node name=a component=a input=Append(Offset(input, -1), input, ReplaceIndex(ivector, t, 0))
component name=r type=RectifiedLinearComponent dim=20
component-node name=r component=r input=a
component name=b type=TdnnComponent input-dim=20 output-dim=34 time-offsets=0,3
component-node name=b component=b input=r
output-node name=output input=b
component name=c type=AffineComponent input-dim=20 output-dim=34
component-node name=c component=c input=r
component name=s type=LogSoftmaxComponent dim=34
component-node name=s component=s input=c
output-node name=output-xent input=s
)");
    Succeed(R"(mv my*/lexicon.txt . && make-grammar --kind=loop lexicon.txt lm.arpa &&
        mkdir extractor ivectors && cp my*/*.wav tape.wav &&
        extract-segments 'scp:echo tape tape.wav |' my*/segments ark:audio && PATH=$KALDI:$PATH &&
        gmm-init-mono topo 1 gmm chain/tree && nnet3-init config - | nnet3-am-init gmm - chain/final.mdl &&
        compute-mfcc-feats --config=chain/mfcc.conf ark:audio ark:mfcc && cd extractor &&
        compute-cmvn-stats --binary=false ark:../mfcc global_cmvn.stats && touch online_cmvn.conf &&
        echo --left-context=0 --right-context=0 >splice_opts && est-pca --dim=5 ark:../mfcc final.mat &&
        transform-feats final.mat ark:../mfcc ark:- | gmm-global-init-from-feats --num-gauss=8 --num-iters=4 ark:- final.dubm &&
        gmm-global-to-fgmm final.dubm - | ivector-extractor-init --ivector-dim=3 --use-weights=false - final.ie &&
        xargs -n 1 <splice_opts >splice && cd .. && echo 10 >ivectors/ivector_period &&
        ivector-extract-online2 --cmvn-config=extractor/online_cmvn.conf --splice-config=extractor/splice \
          --lda-matrix=extractor/final.mat --global-cmvn-stats=extractor/global_cmvn.stats \
          --diag-ubm=extractor/final.dubm --ivector-extractor=extractor/final.ie \
          'ark:awk "{ print \$1, \$1 }" my*/segments |' ark:mfcc ark,scp:ivectors/ark,ivectors/ivector_online.scp)");
  }

  static std::string Import(std::string_view options) {
    return fmt::format(
        R"("$SOURCE/egs/steps/import-kaldi.sh" {} chain lexicon.txt lm.arpa imported)", options);
  }

  /// Leaves nnet3-compute's outputs in the file `out`.
  void Compute(std::string_view model, std::string_view out) const {
    Succeed(fmt::format(
        "$KALDI/nnet3-compute --use-gpu=no --frame-subsampling-factor=3 --online-ivector-period=10 "
        "--online-ivectors=ark:ivectors/ark {} ark:mfcc ark:{}",
        model, out));
  }
};

TEST_F(KaldiImportTest, AModelWithIvectorsIsFineTunedAndGoesBackToVosk) {
  Succeed(Import("--ivector-extractor extractor") + " && export-vosk imported same");
  Compute("chain/final.mdl", "before");
  Compute("same/am/final.mdl", "after");
  EXPECT_LT(TableError(Path("after"), Path("before")), 1e-5);
  EXPECT_THAT(Failure("transcribe-audio imported tape.wav"), HasSubstr("Run it in Vosk"));
  EXPECT_THAT(Succeed("recogniser-info imported").out, HasSubstr("ivectors yes"));
  EXPECT_THAT(
      Failure("cp -r imported cut && truncate -s 100 cut/final.nnet && recogniser-info cut"),
      HasSubstr("cut/final.nnet"));

  const std::string tune =
      R"("$SOURCE/egs/template/run.sh" --corpus my* --work work --init imported)";
  EXPECT_THAT(Failure(tune), HasSubstr("give --ivectors"));
  Succeed(tune +
          " --ivectors ivectors && export-vosk work/recogniser/tuned tuned && diff -r "
          "{same,tuned}/ivector");
  Compute("tuned/am/final.mdl", "after");
  EXPECT_GT(TableError(Path("after"), Path("before")), 1e-3);

  Add("ab");
  Save("word.wav");
  EXPECT_NO_THROW(KaldisWords("work/recogniser/tuned", "word.wav"));
  if (!HasVosk()) GTEST_SKIP() << "Vosk was not found; set VOSK_LIB";
  EXPECT_THAT(Succeed(Vosk("tuned word.wav")).err, HasSubstr("Loading i-vector extractor"));
}

TEST_F(KaldiImportTest, OurFilterbanksGiveTheModelKaldisMfccs) {
  Succeed(R"(sed -i '1d; s/, ReplaceIndex.*/)/; s/input-dim=23/input-dim=20/' config &&
      $KALDI/nnet3-init config - | $KALDI/nnet3-am-init gmm - chain/final.mdl)");
  EXPECT_THAT(Failure(Import("--ivector-extractor extractor")), HasSubstr("takes no i-vector"));
  Add("ab");
  Save("word.wav");
  Succeed(Import("") + R"( && recogniser-info imported && transcribe-audio imported word.wav &&
      $KALDI/nnet3-compute --use-gpu=no --frame-subsampling-factor=3 chain/final.mdl ark:mfcc ark:theirs &&
      compute-fbank-feats --config=imported/fbank.conf ark:audio ark:- |
        nnet-forward --feature-transform=imported/final.feature_transform imported/final.nnet ark:- ark:ours)");
  EXPECT_LT(TableError(Path("ours"), Path("theirs")), 1e-4);
  EXPECT_THAT(Failure(Import("--normalisation speaker-mean") + " && export-vosk imported vosk"),
              HasSubstr("--speech"));
}

TEST_F(KaldiImportTest, ACutOrForeignFileIsNamed) {
  const std::string import = Import("--ivector-extractor extractor");
  EXPECT_THAT(Failure(Import("")), HasSubstr("give --ivector-extractor"));
  WriteFile("narrow.conf", "--use-energy=false\n--num-ceps=7\n");
  EXPECT_THAT(Failure(Import("--ivector-extractor extractor --mfcc-config narrow.conf")),
              HasSubstr("gives 7 values a frame, but the model takes 10"));
  EXPECT_THAT(Failure(Import("--ivector-extractor extractor --fbank-config narrow.conf")),
              HasSubstr("num-ceps"));
  EXPECT_THAT(Failure("echo a >chain/final.ie.id; echo b >extractor/final.ie.id; " + import),
              HasSubstr("different i-vector extractors"));
  for (const char* file : {"chain/tree", "chain/final.mdl"}) {
    const std::string bytes = ReadFile(file);
    for (const std::string& wrong : {bytes.substr(0, bytes.size() / 2), ReadFile("tape.wav")}) {
      WriteFile(file, wrong);
      EXPECT_THAT(Failure(import), HasSubstr(fmt::format("error: {}", file)));
      EXPECT_FALSE(Exists("imported/version"));
    }
    WriteFile(file, bytes);
  }
}

}  // namespace
}  // namespace doppio
