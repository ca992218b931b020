// The Recogniser class, and transcribe-audio.
#include <nlohmann/json.hpp>

#include "recogniser/recogniser.h"
#include "recogniser/tone-recogniser.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class TranscribeTest : public ToneRecogniserTest {
 protected:
  /// Three segments. The second is long enough to be searched in chunks.
  void AddTalk() {
    AddPause(2);
    Add("ab cad");
    AddPause(3, 0);
    second_start_ = Add(fmt::format("{0} {0} {0}", kSentence));
    second_end_ = seconds();
    AddPause(5);
    Add("bc db");
    talk_ = fmt::format("ab cad\n{0} {0} {0}\nbc db\n", kSentence);
  }

  std::string talk_;
  double second_start_ = 0;
  double second_end_ = 0;
};

TEST_F(TranscribeTest, ASegmentComesSoonAfterItsEndAndIsThatOfAFile) {
  AddTalk();
  Device device({.use_gpu = "no"});
  Recogniser recogniser(device, Path("tdnnf"));
  EXPECT_THROW(recogniser.Accept(audio_), Error);
  recogniser.Begin(kRate);
  std::string ctm;
  const auto note = [&](const std::vector<Segment>& segments, double now) {
    for (const Segment& segment : segments) {
      EXPECT_LT(now - segment.words.back().end, 0.8);
      for (const auto& [word, start, end, confidence] : segment.words)
        ctm +=
            fmt::format("talk 1 {:.3f} {:.3f} {} {:.3f}\n", start, end - start, word, confidence);
    }
  };
  constexpr size_t kBlock = 333;
  for (size_t first = 0; first < audio_.size(); first += kBlock) {
    const size_t end = std::min(first + kBlock, audio_.size());
    note(recogniser.Accept(std::span(audio_).first(end).subspan(first)), 1.0 * end / kRate);
  }
  note(recogniser.Finish(), seconds());
  Save("talk.wav");
  EXPECT_EQ(ctm, Succeed("transcribe-audio --format=ctm tdnnf talk.wav").out);
  EXPECT_EQ(Succeed("transcribe-audio tdnnf talk.wav").out, talk_);

  recogniser.Begin(kRate);
  EXPECT_THAT([&] { recogniser.Accept(Vector{0, NAN}); },
              testing::ThrowsMessage<Error>(HasSubstr("sample 1 is nan")));
}

TEST_F(TranscribeTest, APipeGivesItsWordsBeforeItEnds) {
  AddTalk();
  Save("talk.wav");
  // The writer goes on only once it has seen the first line.
  EXPECT_EQ(Succeed(R"(touch out; { head -c 70000 talk.wav
      timeout 60 sh -c 'until [ -s out ]; do sleep 0.05; done' && tail -c +70001 talk.wav
      } | transcribe-audio tdnnf - >out; cat out)")
                .out,
            talk_);
  EXPECT_EQ(
      Succeed(R"(tail -c +45 talk.wav | "$DOPPIO_BIN/../examples/recognise-live" --rate=8000 tdnnf |
                       cut -d ' ' -f 2-)")
          .out,
      talk_);
}

TEST_F(TranscribeTest, AStopSignalEndsALiveRecordingAndKeepsItsWords) {
  AddTalk();
  Save("talk.wav");
  // The pipe stays open, and the header promises more than has come.
  const CommandResult result = Succeed(R"(mkfifo pipe; transcribe-audio tdnnf pipe >first &
      exec 3>pipe; head -c -100 talk.wav >&3
      timeout 60 sh -c 'until [ -s first ]; do sleep 0.05; done'; kill $!; wait $!; echo $?
      exec 3>&-; head -1 first)");
  EXPECT_EQ(result.out, "143\n" + talk_.substr(0, talk_.find('\n') + 1));
  // A pipe can't be read again, so what came before a fault stays.
  Failure("head -c -101 talk.wav | transcribe-audio --output-dir=out tdnnf - && false");
  EXPECT_THAT(ReadFile("out/stdin.txt"), testing::StartsWith("ab cad\ndb"));
}

TEST_F(TranscribeTest, ManyFilesKeepTheirOrderOnAnyThreadsAndABadOneStopsNoOther) {
  for (int i = 0; i < 9; ++i) AddTalk();  // more than one round of a thread
  Save("long | one.wav");
  Add("cad");
  Save("short.wav");
  AddPause(3);
  Save("noise.wav");
  WriteFile("wav.scp", "key cat short.wav |\n");
  const std::string files =
      " --format=table tdnnf long*.wav lexicon.txt short.wav noise.wav scp:wav.scp";
  const CommandResult one = Shell("transcribe-audio --num-threads=1" + files);
  EXPECT_THAT(one.out, AllOf(testing::StartsWith("long_|_one ab cad db"),
                             testing::EndsWith(" bc db\nshort cad\nnoise\nkey cad\n")));
  EXPECT_EQ(Split(one.out).size(), 9 * Split(talk_).size() + 6);
  EXPECT_THAT(one.err,
              AllOf(HasSubstr("lexicon.txt: can't decode"), HasSubstr("1 of the 5 recording(s)")));
  EXPECT_NE(one.status, 0);
  EXPECT_EQ(Shell("transcribe-audio --num-threads=3" + files).out, one.out);

  WriteFile("launch",
            R"(for job in $(seq "${1#JOB=1:}"); do "${@:3:2}" "$job" &>"${2/JOB/$job}"; done)");
  EXPECT_EQ(
      Succeed(R"("$SOURCE/egs/steps/transcribe.sh" --jobs 3 --cmd 'bash launch' --ctm ctm tdnnf \
                       short.wav noise.wav short.wav && cut -d ' ' -f 1,5- ctm)")
          .out,
      "cad\n\ncad\n1 cad\n3 cad\n");
}

TEST_F(TranscribeTest, TheDemoShowsARecordingsWordsBesideItsTranscript) {
  Add("ab cad");
  AddPause(3);
  Add("bc db");
  Save("a talk.wav");
  WriteFile("data/wav.scp", "first a talk.wav\nsecond speech.wav\n");
  WriteFile("data/text", "first ab cad bc bc\nsecond db\n");
  EXPECT_THAT(Succeed(R"("$SOURCE/tools/transcribe-example.sh" "$DOPPIO_BIN" tdnnf data)").out,
              testing::EndsWith("\nRecognised: ab cad bc db\nReference:  ab cad bc bc\n"));
}

TEST_F(TranscribeTest, ABatchResumesOrOverwritesOnlyIfAskedTo) {
  for (const char* name : {"1.wav", "2.wav"}) {
    Add("ab cad");
    Save(name);
  }
  WriteFile("out/1.txt", "typed\n");
  const auto batch = [](std::string_view flags) {
    return fmt::format("transcribe-audio {} --output-dir=out tdnnf ?.wav && cat out/*", flags);
  };
  EXPECT_THAT(Failure(batch("")), HasSubstr("out/1.txt exists; give --overwrite, --skip-existing"));
  EXPECT_EQ(Succeed(batch("--skip-existing")).out, "typed\nab cad\n");
  EXPECT_THAT(Succeed(batch("--skip-existing --profile --profile-json=profile")).err,
              HasSubstr("Kept 2 transcript(s)"));
  EXPECT_THAT(Failure(batch("--skip-existing --overwrite")), HasSubstr("not both"));
  EXPECT_EQ(Succeed(batch("--overwrite")).out, "ab cad\nab cad\n");
  EXPECT_THAT(Failure("transcribe-audio --skip-existing tdnnf 1.wav"),
              HasSubstr("need --output-dir"));
}

TEST_F(TranscribeTest, JsonHasTimesConfidencesAndAlternatives) {
  AddTalk();
  Save("a \"talk\".wav");
  const CommandResult result = Succeed(
      R"(echo 'deebee D B' >more && "$SOURCE/egs/steps/change-words.sh" --add more tdnnf twins &&
      transcribe-audio --profile --format=json --alternatives=2 twins a*.wav)");
  const auto second = nlohmann::json::parse(Split(result.out, "\n").at(1));
  EXPECT_EQ(second["file"], "a \"talk\".wav");
  EXPECT_THAT(second["text"].get<std::string>(), testing::EndsWith(std::string(kSentence)));
  EXPECT_NEAR(second["words"].front()["start"], second_start_ + 0.1, 0.08);
  EXPECT_NEAR(second["words"].back()["end"], second_end_ - 0.05, 0.15);
  // Only the homophone is in doubt.
  EXPECT_LT(second["words"][0]["confidence"], 0.8);
  EXPECT_GT(second["words"][1]["confidence"], 0.9);
  ASSERT_EQ(second["alternatives"].size(), 2);
  EXPECT_NE(second["alternatives"][0]["text"], second["text"]);
  EXPECT_GT(second["alternatives"][0]["cost"], 0);
  EXPECT_GE(second["alternatives"][1]["cost"], second["alternatives"][0]["cost"]);
  EXPECT_THAT(result.err, AllOf(HasSubstr("\nFindSpeech "), HasSubstr("\nComputeFeatures "),
                                HasSubstr("\nBeamSearch "), HasSubstr("\nAddMatMat")));
}

TEST_F(TranscribeTest, SubtitlesShowMarkupAsText) {
  Succeed(R"(sed 's/^ab/<b>"ab"\&/; s/^cad/{\\an8}-->/' tdnnf/lexicon.txt >marked &&
      make-grammar --kind=loop marked lm && "$SOURCE/egs/steps/change-words.sh" --lexicon marked --lm lm tdnnf marking)");
  AddTalk();
  Save("talk.wav");
  Succeed(
      "for format in srt vtt; do transcribe-audio --format=$format --output-dir=out marking "
      "talk.wav; done");
  EXPECT_THAT(
      ReadFile("out/talk.vtt"),
      testing::ContainsRegex(
          "^WEBVTT\n\n1\n00:00:02\\.[0-9]{3} --> 00:00:02\\.[0-9]{3}\n&lt;b&gt;\"ab\"&amp; "));
  EXPECT_THAT(ReadFile("out/talk.srt"), testing::ContainsRegex("\n\n2\n00:00:05,[0-9]{3} --> "));
  EXPECT_THAT(Failure("transcribe-audio --format=srt --output-dir=out marking talk.wav"),
              HasSubstr("out/talk.srt exists"));
  EXPECT_THAT(Failure("transcribe-audio --format=srt marking talk.wav talk.wav"),
              HasSubstr("--output-dir"));

  if (Shell("command -v ffmpeg").status != 0) GTEST_SKIP() << "there is no ffmpeg";
  for (const char* format : {"srt", "vtt"}) {
    EXPECT_THAT(
        Succeed(fmt::format("ffmpeg -v error -i out/talk.{} -f ass - | sed 's/\u2060//g'", format))
            .out,
        testing::ContainsRegex(R"(,,<b>"ab"& \\?\{\\an8\\?\}-->)"))
        << format;
  }
}

TEST_F(TranscribeTest, PausesDontDisturbAnOldRecognisersNormalisation) {
  const std::string words = Succeed("transcribe-audio old speech.wav").out;
  EXPECT_EQ(words, "two cafe\u0301 four\n");
  const std::string samples = ReadFile("speech.wav").substr(44);
  const std::string zeros(50'000, '\0');
  const WavFormat format{.rate = kRate};
  WriteFile("padded.wav",
            format.Riff(format.FormatChunk() +
                        format.Chunk("data", zeros + samples + zeros + samples + zeros)));
  EXPECT_EQ(Succeed("transcribe-audio old padded.wav").out, words + words);
  EXPECT_EQ(Succeed("compute-speaker-stats old padded.wav >stats && transcribe-audio "
                    "--speaker-stats=stats --prior-frames=0 old padded.wav")
                .out,
            words + words);
  EXPECT_EQ(Succeed("compute-speaker-stats --num-threads=1 old padded.wav speech.wav").out,
            Succeed("compute-speaker-stats --num-threads=3 old padded.wav speech.wav").out);
  EXPECT_THAT(Failure("transcribe-audio --speaker-stats=stats tdnnf padded.wav"),
              HasSubstr("has fixed statistics"));
}

TEST_F(TranscribeTest, OptionsDecideWhatASegmentIs) {
  AddTalk();
  Save("talk.wav");
  EXPECT_EQ(Succeed("transcribe-audio --min-pause=6 --max-segment=100 tdnnf talk.wav | wc -l").out,
            "1\n");
  EXPECT_GT(Split(Succeed("transcribe-audio --max-segment=3 tdnnf talk.wav").out, "\n").size(), 4);
  EXPECT_THAT(Failure("transcribe-audio --min-pause=0 tdnnf talk.wav"),
              HasSubstr("error: --min-pause"));
  EXPECT_THAT(Failure("transcribe-audio --channel=1 tdnnf talk.wav"),
              HasSubstr("has 1 channel(s)"));
}

TEST_F(TranscribeTest, AudioWithoutTheModelsBandwidthIsRefused) {
  WriteFile("low.wav", WavFormat{.rate = 4000}.File(Say("ab ab bc", 4000, 1)));
  EXPECT_THAT(Failure("transcribe-audio tdnnf low.wav"),
              AllOf(HasSubstr("its rate is 4000 Hz"), HasSubstr("--init")));
  Succeed("transcribe-audio --allow-narrowband tdnnf low.wav");
}

TEST_F(TranscribeTest, ARecogniserThatLacksAnyFileIsRefused) {
  const std::string names = Succeed("ls tdnnf | grep -v -e log -e version -e counts").out;
  EXPECT_EQ(Split(names).size(), 16);
  for (const std::string_view name : Split(names)) {
    EXPECT_THAT(
        Failure(fmt::format(
            "rm -rf copy && cp -r tdnnf copy && rm copy/{} && transcribe-audio copy speech.wav",
            name)),
        HasSubstr(fmt::format("copy has no {}", name)));
  }
}

TEST_F(TranscribeTest, RecogniserInfoFindsDamagedAndMismatchedFiles) {
  Succeed(
      R"(for one in tdnnf old "$SOURCE/tests/released/0.1.0/ctc"; do recogniser-info "$one" || exit; done)");
  for (const char* name : {"graph.fst", "final.nnet", "final.feature_transform", "aligner.gmm"}) {
    Succeed(fmt::format("rm -rf copy && cp -r tdnnf copy && truncate -s -40 copy/{}", name));
    EXPECT_THAT(Failure("recogniser-info copy"), HasSubstr(fmt::format("copy/{}", name)));
    Succeed("recogniser-info --quick copy");
  }
  EXPECT_THAT(Failure("cp tdnnf/graph.fst old && recogniser-info old"),
              HasSubstr("don't fit together"));
}

}  // namespace
}  // namespace doppio
