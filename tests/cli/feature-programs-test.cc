#include "feat/test-audio.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class FeatureProgramsTest : public SandboxTest {
 protected:
  FeatureProgramsTest() {
    WriteFile("a.wav", WavFormat{}.File(Voice(1600)));
    WriteFile("b.wav", WavFormat{}.File(Voice(800, 2)));
    WriteFile("wav.scp", "a a.wav\nb cat b.wav |\n");
    WriteFile("feats.txt", "a [ 1 2\n 3 6 ]\nb [ 5 1 ]\nc [ 2 2 ]\n");
    WriteFile("utt2spk", "a s\nb t\nc s\n");
    WriteFile("spk2utt", "s a c\nt b\n");
  }

  /// Expects `command` to fail, to say all the `parts`, and to leave the file "out" as it was.
  void ExpectRefusal(const std::string& command, const std::vector<std::string>& parts) const {
    SCOPED_TRACE(command);
    WriteFile("out", "old");
    const std::string log = Failure(command);
    const std::string message = log.substr(std::min(log.find("error:"), log.size()));
    for (const std::string& part : parts) EXPECT_THAT(message, HasSubstr(part));
    EXPECT_EQ(ReadFile("out"), "old");
  }

  /// The words of a command's output, one space apart.
  std::string Words(const std::string& command) const {
    return Succeed(command + " | xargs | tr -d '\\n'").out;
  }
};

TEST_F(FeatureProgramsTest, AFasterCopyIsAudioAtAHigherRate) {
  WriteFile("fast.wav", WavFormat{.rate = 17600}.File(Voice(1600)));
  EXPECT_EQ(Succeed("echo a a.wav | compute-fbank-feats --speed=1.1 scp:- ark,t:-").out,
            Succeed("echo a fast.wav | compute-fbank-feats --allow-downsample scp:- ark,t:-").out);
  ExpectRefusal("compute-fbank-feats --speed=0 scp:wav.scp ark:out", {"--speed"});
}

TEST_F(FeatureProgramsTest, ASegmentThatIsNotInItsRecordingIsAnError) {
  const auto cut = [](std::string_view lines) {
    return fmt::format("printf '{}' | extract-segments scp:wav.scp - ark:out", lines);
  };
  ExpectRefusal(cut("u a 0 0.1\\nv c 0 1"), {"line 2", "no recording c"});
  ExpectRefusal(cut("u a 0 0.1\\nu a 0 0.1"), {"u occurs twice"});
  ExpectRefusal(cut("u a 0 0.7"), {"lasts 0.1 s"});
  ExpectRefusal(cut("u a 0.05 0.01"), {"from 0.05 to 0.01"});
  ExpectRefusal(cut("u a 0 0.1 1"), {"channels 0 to 0"});
  ExpectRefusal(cut("u a 0"), {"found 3 fields"});
}

TEST_F(FeatureProgramsTest, DitherDoesNotDependOnHowTheListIsSplit) {
  const std::string whole = Succeed("compute-mfcc-feats scp:wav.scp ark:-").out;
  EXPECT_EQ(
      Succeed("for n in 1 2; do sed -n ${n}p wav.scp | compute-mfcc-feats scp:- ark:-; done").out,
      whole);
  EXPECT_NE(Succeed("compute-mfcc-feats --dither=0 scp:wav.scp ark:-").out, whole);
}

TEST_F(FeatureProgramsTest, CountsShortAndEmptyUtterances) {
  WriteFile("blip.wav", WavFormat{}.File(Voice(16)));
  WriteFile("brief.wav", WavFormat{}.File(Voice(320)));
  WriteFile("wav.scp", "a a.wav\nblip blip.wav\nbrief brief.wav\n");
  EXPECT_THAT(Succeed("compute-fbank-feats --min-duration=0.02 --subtract-mean "
                      "--write-utt2dur=ark,t:utt2dur scp:wav.scp ark:feats.ark")
                  .err,
              HasSubstr("2 utterances, 8 frames; 1 without frames (first: brief); "
                        "skipped 1 under --min-duration (first: blip)"));
  EXPECT_EQ(Words("cat utt2dur"), "a 0.1 brief 0.02");

  const CommandResult result = Succeed(
      "compute-cmvn-stats ark:feats.ark ark:cmvn.ark && "
      "apply-cmvn ark:cmvn.ark ark:feats.ark ark:- | add-deltas --truncate=2 ark:- ark,t:-");
  EXPECT_THAT(result.out, testing::EndsWith("brief  [ ]\n"));
  EXPECT_THAT(result.err, HasSubstr("Added deltas to 2 utterances, 8 frames; 1 without frames"));
}

TEST_F(FeatureProgramsTest, AudioThatCannotBeUsedIsAnError) {
  const std::string run = "compute-fbank-feats {} scp:wav.scp ark:out";
  const auto with = [&](const char* options) { return fmt::format(fmt::runtime(run), options); };
  ExpectRefusal(with("--sample-frequency=8000 --allow-upsample"),
                {"wav.scp", "utterance a", "16000 Hz", "8000", "--allow-downsample"});
  ExpectRefusal(with("--sample-frequency=22050 --allow-downsample"), {"--allow-upsample"});
  ExpectRefusal(with("--channel=1"), {"utterance a", "--channel is 1", "1 channel"});
  ExpectRefusal(with("--min-duration=1"), {"all 2 utterances", "--min-duration"});
  ExpectRefusal(with("--output-format=hdf5"), {"'hdf5'", "kaldi or htk"});
  WriteFile("warps", "a 1.1\ns 0.9\n");
  ExpectRefusal(with("--vtln-map=ark:warps"), {"utterance b", "warps has no warp factor"});
  ExpectRefusal(with("--vtln-map=ark:warps --utt2spk=ark:utt2spk"), {"utterance b", "speaker t"});
  ExpectRefusal(with("--vtln-warp=1.1 --vtln-low=10"), {"--vtln-low"});
  WriteFile("wav.scp", "a a.wav\nb (cat b.wav; exit 3) |\n");
  ExpectRefusal(with(""), {"exit 3"});
  WriteFile("wav.scp", "a a.wav\nb cut.wav\n");
  WriteFile("cut.wav", ReadFile("b.wav").substr(0, 1000));
  ExpectRefusal(with(""), {"cut.wav", "1600", "956"});
  WriteFile("wav.scp", "");
  ExpectRefusal(with(""), {"no utterances"});
}

TEST_F(FeatureProgramsTest, PicksAChannel) {
  Vector stereo;
  for (const float sample : Voice(1600)) stereo.insert(stereo.end(), {0, sample});
  WriteFile("stereo.wav", WavFormat{.channels = 2}.File(stereo));
  EXPECT_EQ(Succeed("echo a stereo.wav | compute-fbank-feats --channel=1 scp:- ark:-").out,
            Succeed("echo a a.wav | compute-fbank-feats scp:- ark:-").out);
  EXPECT_THAT(Succeed("echo a stereo.wav | compute-fbank-feats scp:- ark:-").err,
              HasSubstr("2 channels; using channel 0"));
}

TEST_F(FeatureProgramsTest, WritesHtkFilesWithTheTrueFrameShift) {
  WriteFile("files.scp", "a a.htk\nb b.htk\n");
  Succeed("compute-mfcc-feats --output-format=htk --frame-shift=5 scp:wav.scp scp:files.scp");
  const WavFormat big{.big_endian = true};
  EXPECT_THAT(ReadFile("b.htk"), StartsWith(big.Number(6, 4) + big.Number(50000, 4) +
                                            big.Number(13 * 4, 2) + big.Number(0x46, 2)));
  EXPECT_EQ(ReadFile("b.htk").size(), 12U + 6 * 13 * 4);
  ExpectRefusal("compute-mfcc-feats --output-format=htk scp:wav.scp ark,t:out", {"no text form"});
}

TEST_F(FeatureProgramsTest, DebugMelLogsTheFilters) {
  EXPECT_THAT(Succeed("compute-fbank-feats --debug-mel scp:wav.scp ark:/dev/null").err,
              HasSubstr("filter 22, from FFT bin"));
}

TEST_F(FeatureProgramsTest, NormalisesByUtteranceBySpeakerAndGlobally) {
  const auto normalised = [&](const std::string& stats, const std::string& options) {
    return Words(fmt::format("compute-cmvn-stats {} && apply-cmvn {} ark:feats.txt ark,t:-", stats,
                             options));
  };
  EXPECT_EQ(normalised("ark:feats.txt ark:cmvn", "ark:cmvn"),
            "a [ -1 -2 1 2 ] b [ 0 0 ] c [ 0 0 ]");
  EXPECT_EQ(normalised("--spk2utt=ark:spk2utt ark:feats.txt ark,scp:cmvn,cmvn.scp",
                       "--utt2spk=ark:utt2spk --skip-dims=1 scp:cmvn.scp"),
            "a [ -1 2 1 6 ] b [ 0 1 ] c [ 0 2 ]");
  EXPECT_EQ(normalised("--binary=false ark:feats.txt cmvn", "cmvn"),
            "a [ -1.75 -0.75 0.25 3.25 ] b [ 2.25 -1.75 ] c [ -0.75 -0.75 ]");
  EXPECT_EQ(Words("cat cmvn"), "[ 11 11 4 39 45 0 ]");
  EXPECT_EQ(Words("apply-cmvn --norm-means=false absent ark:feats.txt ark,t:-"),
            Words("cat feats.txt"));
}

TEST_F(FeatureProgramsTest, StatisticsMissNoUtterance) {
  WriteFile("spk2utt", "s a c\nt b ghost\n");
  ExpectRefusal("compute-cmvn-stats --spk2utt=ark:spk2utt ark:feats.txt ark:out",
                {"feats.txt", "utterance ghost", "speaker t"});
  ExpectRefusal("compute-cmvn-stats --spk2utt=ark:spk2utt ark:feats.txt out", {"ark: missing"});
  const std::string weighted = "compute-cmvn-stats --weights=ark:weights ark:feats.txt out";
  WriteFile("weights", "a [ 1 1 ]\n");
  ExpectRefusal(weighted, {"utterance b", "no weights"});
  WriteFile("weights", "a [ 1 ]\n");
  ExpectRefusal(weighted, {"utterance a", "2 frames but 1 weights"});
  WriteFile("weights", "a [ 1 nan ]\n");
  ExpectRefusal(weighted, {"utterance a", "frame 1", "nan"});
}

TEST_F(FeatureProgramsTest, NormalisingDropsNoUtterance) {
  WriteFile("cmvn", "s [ 4 8 2\n 10 40 0 ]\n");
  const auto with = [](const std::string& arguments) {
    return "apply-cmvn " + arguments + " ark:feats.txt ark:out";
  };
  ExpectRefusal(with("ark:cmvn"), {"feats.txt", "utterance a", "no statistics", "--utt2spk"});
  ExpectRefusal(with("--utt2spk=ark:utt2spk ark:cmvn"), {"utterance b", "speaker t"});
  ExpectRefusal(with("--utt2spk='ark:echo a s |' ark:cmvn"), {"utterance b", "no speaker"});
  ExpectRefusal(with("--utt2spk=ark:utt2spk 'ark:cat cmvn; sed s/s/t/ cmvn; exit 3 |'"),
                {"exit 3"});
  ExpectRefusal(with("--utt2spk=ark:utt2spk cmvn"), {"names a file"});
  ExpectRefusal(with("--norm-means=false --norm-vars ark:cmvn"), {"--norm-means=true"});
  ExpectRefusal(with("--skip-dims=0,1 ark:cmvn"), {"--skip-dims", "'0,1'"});
  WriteFile("narrow", "[ 4 2\n 10 0 ]\n");
  ExpectRefusal(with("narrow"), {"utterance a", "narrow", "2 values", "for 1"});
}

TEST_F(FeatureProgramsTest, BadFeaturesAreNamedByEveryProgram) {
  WriteFile("global", "[ 4 8 2\n 10 40 0 ]\n");
  WriteFile("wide.txt", "a [ 1 2 ]\nc [ 1 2 3 ]\n");
  WriteFile("nan.txt", "a [ 1 2 ]\nc [ 1 2\n 3 4\n 5 nan ]\n");
  for (const std::string program : {"add-deltas", "apply-cmvn global", "compute-cmvn-stats",
                                    "compute-cmvn-stats --spk2utt=ark:spk2utt"}) {
    ExpectRefusal(program + " ark:wide.txt ark:out",
                  {"wide.txt", "utterance c", "3 values", "of a have 2"});
    ExpectRefusal(program + " ark:nan.txt ark:out", {"utterance c", "frame 2, column 1 is nan"});
  }
}

}  // namespace
}  // namespace doppio
