// Runs doppio's feature programs and Kaldi's with the same arguments.

#include "base/text.h"
#include "feat/test-audio.h"
#include "io/table-reader.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

// Both sides round in float, and their FFTs add in different orders.
constexpr double kTolerance = 1e-4;

class KaldiFeaturesTest : public KaldiTest {
 protected:
  KaldiFeaturesTest() {
    WriteFile("a.wav", WavFormat{}.File(Voice(8000, 1)));
    WriteFile("b.wav", WavFormat{.extensible = true}.File(Voice(4321, 2)));
    WriteFile("c.wav", WavFormat{.big_endian = true}.File(Voice(3000, 3)));
    WriteFile("wav.scp", "a a.wav\nb cat b.wav |\nc c.wav\n");
    WriteFile("utt2spk", "a s\nb t\nc s\n");
    WriteFile("spk2utt", "s a c\nt b\n");
  }

  /// `command` starts with a program's name and lacks only the table to write.
  void ExpectSameTable(const std::string& command) const {
    SCOPED_TRACE(command);
    Succeed(fmt::format("{0} ark:ours.ark && $KALDI/{0} ark:kaldi.ark", command));
    SequentialReader<Matrix> ours("ark:" + Path("ours.ark"));
    SequentialReader<Matrix> kaldi("ark:" + Path("kaldi.ark"));
    while (const auto expected = kaldi.Next()) {
      const auto actual = ours.Next();
      if (!actual) FAIL() << expected->key << " is missing";
      EXPECT_EQ(actual->key, expected->key);
      ExpectSameFrames(actual->value, expected->value);
    }
    EXPECT_FALSE(ours.Next().has_value());
  }

  void ExpectSameFeatures(const std::string& options) const {
    for (const char* program : {"compute-fbank-feats", "compute-mfcc-feats"}) {
      ExpectSameTable(fmt::format("{} --dither=0 {} scp:wav.scp", program, options));
    }
  }

  void MakeFeatures() const { Succeed("compute-mfcc-feats scp:wav.scp ark:feats.ark"); }

 private:
  /// Frame by frame, so that an error at an edge is not averaged away.
  static void ExpectSameFrames(const Matrix& actual, const Matrix& expected) {
    ASSERT_EQ(actual.rows(), expected.rows());
    for (int t = 0; t < expected.rows(); ++t) {
      ASSERT_LE(RelativeError(Matrix(actual.view().RowRange(t, 1)),
                              Matrix(expected.view().RowRange(t, 1))),
                kTolerance)
          << "frame " << t;
    }
  }
};

TEST_F(KaldiFeaturesTest, EveryFlagOfKaldisIsKnown) {
  for (const char* program : {"compute-fbank-feats", "compute-mfcc-feats", "compute-cmvn-stats",
                              "apply-cmvn", "add-deltas"}) {
    const std::string flags = fmt::format("{} --help 2>&1 | grep -oE '^  --[a-z0-9-]+'", program);
    EXPECT_THAT(Split(Succeed(flags).out),
                testing::IsSupersetOf(Split(Succeed("$KALDI/" + flags).out)))
        << program;
  }
}

TEST_F(KaldiFeaturesTest, SegmentsAreCutAlike) {
  WriteFile("segments", "u a 0.01234 0.31239\nv b 0.1 -1\nshort b 0 0.05\nw a 0.25 0.9 0\n");
  const std::string command = "extract-segments scp:wav.scp segments ark:-";
  const std::string ours = Succeed(command).out;
  EXPECT_GT(ours.size(), 20'000);
  EXPECT_TRUE(ours == Succeed("$KALDI/" + command).out);
}

TEST_F(KaldiFeaturesTest, Framing) {
  for (const char* options :
       {"", "--snip-edges=false", "--snip-edges=false --frame-length=20.07 --frame-shift=7.2",
        "--frame-length=40 --frame-shift=50", "--remove-dc-offset=false",
        "--preemphasis-coefficient=0", "--round-to-power-of-two=false", "--window-type=hamming",
        "--window-type=hanning", "--window-type=sine", "--window-type=rectangular",
        "--window-type=blackman", "--window-type=blackman --blackman-coeff=0.45"}) {
    ExpectSameFeatures(options);
  }
}

TEST_F(KaldiFeaturesTest, FiltersAndVtln) {
  WriteFile("warps", "a 0.85\nb 1\nc 1.2\ns 1.1\nt 0.9\n");
  for (const char* options :
       {"--num-mel-bins=80", "--num-mel-bins=40 --low-freq=64 --high-freq=-400",
        "--low-freq=0 --high-freq=3800", "--vtln-warp=0.9", "--vtln-warp=1.15 --high-freq=-200",
        "--vtln-warp=0.8 --vtln-low=400 --vtln-high=6000",
        "--vtln-map=ark:warps --vtln-warp=1.3"}) {
    ExpectSameFeatures(options);
  }
  // Kaldi's compute-fbank-feats refuses these two flags together.
  ExpectSameTable(
      "compute-mfcc-feats --dither=0 --vtln-map=ark:warps --utt2spk=ark:utt2spk scp:wav.scp");
}

TEST_F(KaldiFeaturesTest, EnergyAndOutputs) {
  for (const char* options :
       {"--use-energy=true", "--use-energy=false", "--use-energy=true --raw-energy=false",
        "--use-energy=true --energy-floor=2e9", "--use-energy=true --htk-compat",
        "--use-energy=false --htk-compat", "--subtract-mean", "--max-feature-vectors=2"}) {
    ExpectSameFeatures(options);
  }
  for (const char* command :
       {"fbank-feats --use-power=false", "fbank-feats --use-log-fbank=false --use-energy",
        "mfcc-feats --cepstral-lifter=0", "mfcc-feats --num-ceps=23 --cepstral-lifter=10"}) {
    ExpectSameTable(fmt::format("compute-{} --dither=0 scp:wav.scp", command));
  }
}

TEST_F(KaldiFeaturesTest, ResamplingAndChannels) {
  WriteFile("a.wav", WavFormat{.rate = 44100, .channels = 2}.File(Voice(2 * 8821)));
  WriteFile("b.wav", WavFormat{.rate = 48000, .channels = 2}.File(Voice(2 * 4798)));
  WriteFile("c.wav", WavFormat{.rate = 11025, .channels = 2}.File(Voice(2 * 3000)));
  ExpectSameFeatures("--allow-downsample --allow-upsample --snip-edges=false --channel=1");
  ExpectSameFeatures("--allow-downsample --sample-frequency=8000");
}

TEST_F(KaldiFeaturesTest, ShortAndSilentAudio) {
  WriteFile("b.wav", WavFormat{}.File(Voice(100)));
  WriteFile("c.wav", WavFormat{}.File(Vector(800)));
  for (const char* options : {"", "--snip-edges=false", "--min-duration=0.05"}) {
    ExpectSameFeatures(options);
  }
  const std::string durations = "compute-fbank-feats --write-utt2dur=ark,t:- scp:wav.scp ark:x";
  EXPECT_EQ(Succeed(durations).out, Succeed("$KALDI/" + durations).out);
}

TEST_F(KaldiFeaturesTest, DitherHasKaldisLevel) {
  WriteFile("silence.wav", WavFormat{}.File(Vector(160'000)));
  const auto means = [&](const char* folder) {
    Succeed(
        fmt::format("echo a silence.wav | {}compute-fbank-feats --dither=2 --use-energy "
                    "scp:- ark:- | compute-cmvn-stats ark:- stats",
                    folder));
    const Matrix stats = ReadObject<Matrix>(Path("stats"));
    Vector result;
    for (const float sum : stats.Row(0)) result.push_back(sum / stats.Row(0).back());
    return result;
  };
  // The narrowest filter's mean over 1000 frames has a standard error of 0.03 on each side.
  EXPECT_THAT(means(""), testing::Pointwise(testing::FloatNear(0.25), means("$KALDI/")));
}

TEST_F(KaldiFeaturesTest, HtkFiles) {
  WriteFile("wav.scp", "a a.wav\n");
  for (const char* program :
       {"fbank-feats", "fbank-feats --use-energy", "mfcc-feats", "mfcc-feats --use-energy=false"}) {
    const std::string command =
        fmt::format("compute-{} --dither=0 --output-format=htk scp:wav.scp ark:-", program);
    const std::string ours = Succeed(command).out;
    const std::string kaldi = Succeed("$KALDI/" + command).out;
    EXPECT_EQ(ours.size(), kaldi.size()) << program;
    // The key, the header, and the first value's two highest bytes.
    EXPECT_EQ(ours.substr(0, 2 + 12 + 2), kaldi.substr(0, 2 + 12 + 2)) << program;
  }
}

TEST_F(KaldiFeaturesTest, Cmvn) {
  MakeFeatures();
  std::string weights;
  for (const auto& [key, frames] : {std::pair{"a", 48}, {"b", 25}, {"c", 17}}) {
    weights += fmt::format("{} [", key);
    for (int t = 0; t < frames; ++t) weights += fmt::format(" {}", t % 3 / 2.0);
    weights += " ]\n";
  }
  WriteFile("weights", weights);
  for (const char* options : {"", "--weights=ark:weights", "--spk2utt=ark:spk2utt",
                              "--spk2utt=ark:spk2utt --weights=ark:weights"}) {
    ExpectSameTable(fmt::format("compute-cmvn-stats {} ark:feats.ark", options));
  }

  // Each side reads statistics that the other has written.
  Succeed(
      "compute-cmvn-stats ark:feats.ark ark:utt.ark && compute-cmvn-stats ark:feats.ark global && "
      "$KALDI/compute-cmvn-stats --spk2utt=ark:spk2utt ark:feats.ark ark:spk.ark");
  for (const char* stats : {"ark:utt.ark", "--utt2spk=ark:utt2spk ark:spk.ark", "global"}) {
    for (const char* options : {"", "--norm-vars", "--norm-means=false", "--reverse",
                                "--norm-vars --reverse", "--norm-vars --skip-dims=0:12"}) {
      ExpectSameTable(fmt::format("apply-cmvn {} {} ark:feats.ark", options, stats));
    }
  }
}

TEST_F(KaldiFeaturesTest, Deltas) {
  MakeFeatures();
  for (const char* options : {"", "--delta-order=0", "--delta-order=3 --delta-window=1",
                              "--delta-window=9", "--truncate=5"}) {
    ExpectSameTable(fmt::format("add-deltas {} ark:feats.ark", options));
  }
}

}  // namespace
}  // namespace doppio
