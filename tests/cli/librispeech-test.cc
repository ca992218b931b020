// egs/mini-librispeech, on tones in LibriSpeech's layout.
#include "cli/tone-corpus.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class LibriSpeechTest : public SandboxTest {
 protected:
  /// Readers with one chapter of five utterances each. Audio is known by its content, not its name.
  void WritePart(std::string_view part, int first_reader, int readers,
                 std::string_view suffix) const {
    constexpr std::array kWords = {"ab", "cad", "db", "bc"};
    for (int reader = first_reader; reader < first_reader + readers; ++reader) {
      const std::string folder = fmt::format("my corpus/LibriSpeech/{}/{}/7/", part, reader);
      std::minstd_rand engine(reader);
      std::string text;
      for (int i = 0; i < 5; ++i) {
        std::string sentence = "ab";
        for (int word = 0; word < 8; ++word) sentence += fmt::format(" {}", kWords[engine() % 4]);
        const std::string key = fmt::format("{}-7-{:04}", reader, i);
        WriteFile(fmt::format("{}{}.{}", folder, key, suffix),
                  WavFormat{.rate = 16000}.File(Say(sentence, 16000, 5 * reader + i)));
        text += fmt::format("{} {}\n", key, sentence);
      }
      WriteFile(fmt::format("{}{}-7.trans.txt", folder, reader), text);
    }
  }

  /// A copy of the recipe with a small network, and OpenSLR's language files in `mirror/11`.
  void SetUp() override {
    WriteFile("mirror/11/librispeech-lexicon.txt", "ab\tA B\ncad\tC A D\ndb  D B\nbc  B C\n");
    Succeed(
        R"(cp -r "$SOURCE/egs" . && sed -i '$i layers=tdnn:32,subsample:3,tdnnf:32/16 head= speeds=1
        $i train_options+=(--warmup-steps=5 --learn-rate=0.01 --num-streams=4 --max-iters=20)' egs/mini-librispeech/run.sh &&
        cd mirror/11 && for name in 3-gram 3-gram.pruned.3e-7; do
          make-grammar --kind=loop librispeech-lexicon.txt - | gzip >$name.arpa.gz; done)");
  }
};

TEST_F(LibriSpeechTest, DownloadsTrainsATdnnAndRescores) {
  if (Shell("command -v curl").status != 0) GTEST_SKIP() << "there is no curl";
  WritePart("train-clean-5", 10, 9, "flac");
  WritePart("dev-clean-2", 30, 1, "flac");
  const CommandResult result =
      Succeed(R"(mkdir mirror/31 && for part in train-clean-5 dev-clean-2; do
        tar -czf mirror/31/$part.tar.gz -C my\ corpus LibriSpeech/$part; done &&
      egs/mini-librispeech/run.sh --work 'my work' --mirror "file://$PWD/mirror")");
  EXPECT_THAT(result.err, AllOf(HasSubstr("held out of training: the reader(s) 14\n"),
                                HasSubstr("train: 40 utterances"), HasSubstr("\n10 rescoring ")));
  EXPECT_THAT(result.out, HasSubstr("on test, rescored: 0.00% [ 0 / 45,"));
  WriteFile("new", WavFormat{.rate = 16000}.File(Say("db cad ab bc bc db ab cad", 16000, 999)));
  EXPECT_EQ(Succeed(R"(egs/steps/transcribe.sh my\ work/recogniser/tdnnf new)").out,
            "db cad ab bc bc db ab cad\n");
}

TEST_F(LibriSpeechTest, FindsTheLargerPartsAndKeepsTheSetsApart) {
  WritePart("train-clean-100", 10, 2, "flac");
  WritePart("train-other-500", 20, 1, "opus");
  WritePart("dev-clean", 30, 2, "flac");
  WritePart("dev-tune", 31, 1, "opus");
  WritePart("test-clean", 40, 1, "flac");
  const std::string run = R"(sed -i '$i make_features() { exit; }' egs/mini-librispeech/run.sh &&
      egs/mini-librispeech/run.sh --work work --corpus . --lm-dir mirror/11 )";
  Succeed(run);
  EXPECT_EQ(Succeed("for set in train dev test; do cut -d ' ' -f 2 work/data/$set/utt2spk | uniq | "
                    "xargs; done")
                .out,
            "10-7 11-7 20-7\n31-7\n40-7\n");
  EXPECT_THAT(ReadFile("work/data/train/wav.scp"),
              HasSubstr("/my corpus/LibriSpeech/train-other-500/20/7/20-7-0004.opus\n"));
  EXPECT_THAT(Failure(run + "--test dev-clean"), HasSubstr("31-7-0000 is in two of the parts"));
  EXPECT_THAT(Failure(run + "--lm-dir mirror"), HasSubstr("needs a lexicon"));
}

}  // namespace
}  // namespace doppio
