// Audio that comes in pieces: reading it, resampling it, and finding its speech.
#include "feat/audio-stream.h"
#include "feat/bandwidth.h"
#include "feat/resample.h"
#include "feat/segmenter.h"
#include "feat/test-audio.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;

constexpr int kRate = 16000;

/// Calls accept(piece, is_last) on pieces of random lengths, some of which are empty.
void InPieces(ConstVectorView samples, int longest, const auto& accept) {
  std::minstd_rand engine(longest);
  while (!samples.empty()) {
    const size_t count = std::min<size_t>(engine() % (longest + 1), samples.size());
    accept(samples.first(count), false);
    samples = samples.subspan(count);
  }
  accept(samples, true);
}

void Append(Vector& to, ConstVectorView more) { to.insert(to.end(), more.begin(), more.end()); }

TEST(ResamplerTest, PiecesGiveTheSamplesOfTheWhole) {
  const Vector voice = Voice(3001);
  for (const auto& [from, to] : {std::pair(44100, 16000), {8000, 16000}, {11025, 8000}}) {
    for (const int longest : {3, 700}) {
      Resampler resampler(from, to);
      Vector joined;
      InPieces(voice, longest, [&](ConstVectorView piece, bool is_last) {
        Append(joined, resampler.Accept(piece, is_last));
      });
      EXPECT_EQ(joined, Resample(voice, from, to)) << from;
    }
  }
}

TEST(FrontEndTest, LaterFramesAloneHaveTheSameDither) {
  const Vector voice = Voice(4000);
  Fbank fbank({.front_end = {.dither = 300}});
  const Matrix all = fbank.Compute({.samples = voice});
  EXPECT_EQ(fbank.Compute({.samples = voice}, 7), Matrix(all.view().RowRange(7, all.rows() - 7)));
}

class AudioStreamTest : public SandboxTest {
 protected:
  static Vector ReadAll(const AudioInput& input) {
    AudioStream stream(input);
    Vector all;
    while (const std::optional<Vector> piece = stream.Read()) Append(all, *piece);
    return all;
  }
  Vector ReadPath(std::string_view name) const { return ReadAll({Path(name), /*is_path=*/true}); }
  Vector ReadPipe(std::string_view name) const {
    return ReadAll({"cat " + Path(name) + " |", /*is_path=*/false});
  }
  void ExpectError(std::string_view name, const std::string& message) const {
    EXPECT_THAT([&] { ReadPath(name); }, testing::ThrowsMessage<Error>(HasSubstr(message)));
  }

  Vector voice_ = Voice(100'001);
};

TEST_F(AudioStreamTest, GivesEverySampleOfAFileOrAPipe) {
  const WavFormat format{.bits = 24};
  WriteFile("tagged", format.Riff(format.FormatChunk() + format.DataChunk(voice_) +
                                  format.Chunk("LIST", std::string(500, 'x'))));
  WriteFile("big", WavFormat{.bits = 32, .is_float = true, .big_endian = true}.File(voice_));
  std::string file = WavFormat().File(voice_);
  WriteFile("plain", file);
  WriteFile("no-length", file.replace(40, 4, "\xff\xff\xff\xff"));
  // As a recorder leaves it if it is cut off.
  WriteFile("stale",
            file.replace(4, 4, format.Number(136, 4)).replace(40, 4, format.Number(100, 4)));
  Succeed("flac --silent plain -o flac && cp plain 'a | b:12'");
  for (const char* name : {"tagged", "big", "plain", "no-length", "stale", "flac"}) {
    EXPECT_TRUE(ReadPath(name) == voice_) << name;
    EXPECT_TRUE(ReadPipe(name) == voice_) << name;
  }
  EXPECT_TRUE(ReadPath("a | b:12") == voice_);
  WriteFile("empty", WavFormat().File({}));
  EXPECT_TRUE(ReadPath("empty").empty());
}

TEST_F(AudioStreamTest, RefusesWhatIsCutOrJoined) {
  WriteFile("whole", WavFormat().File(voice_));
  Succeed(
      "head -c 90000 whole >cut && cat whole whole >joined && flac --silent -c whole | head -c "
      "50000 >cut-flac || true");
  ExpectError("cut", "cut short");
  ExpectError("cut-flac", "cut short");
  ExpectError("joined", "joined byte by byte");
  EXPECT_THROW(ReadAll({"cat " + Path("whole") + "; false |", /*is_path=*/false}), Error);
}

TEST_F(AudioStreamTest, MixesChannelsThatWouldCancel) {
  Vector opposed;
  for (const float sample : voice_) opposed.insert(opposed.end(), {sample, -sample});
  WriteFile("stereo", WavFormat{.channels = 2}.File(opposed));
  EXPECT_TRUE(ReadPath("stereo") == voice_);
  EXPECT_EQ(ReadAll({Path("stereo"), /*is_path=*/true, /*channel=*/1})[9], -voice_[9]);
}

class SegmenterTest : public testing::Test {
 protected:
  /// Syllables of a quarter second.
  void AddSpeech(double seconds) {
    for (int i = 0; i < seconds * kRate; ++i) {
      const double time = 1.0 * i / kRate;
      const double loudness = 3000 * std::abs(std::sin(4 * std::numbers::pi * time));
      audio_.push_back(static_cast<float>(loudness * std::sin(2 * std::numbers::pi * 440 * time)) +
                       20 * noise_(engine_));
    }
  }
  void AddNoise(double seconds, float level) {
    for (int i = 0; i < seconds * kRate; ++i) audio_.push_back(level * noise_(engine_));
  }

  /// The start and the end of each segment, in seconds.
  std::vector<double> Cut(int longest_piece = 100'000, bool needs_voicing = true) const {
    Segmenter segmenter(kRate,
                        {.min_pause = 0.6F, .max_segment = 10, .needs_voicing = needs_voicing});
    std::vector<double> times;
    Vector settled;
    InPieces(audio_, longest_piece, [&](ConstVectorView piece, bool is_last) {
      for (const auto& [first, samples] : segmenter.Accept(piece, is_last)) {
        EXPECT_TRUE(std::equal(samples.begin(), samples.end(), audio_.begin() + first));
        EXPECT_TRUE(std::ranges::mismatch(settled, samples).in1 == settled.end());
        settled.clear();
        times.insert(times.end(), {1.0 * first / kRate, 1.0 * (first + samples.size()) / kRate});
      }
      if (segmenter.settled().size() != settled.size())
        settled.assign(segmenter.settled().begin(), segmenter.settled().end());
    });
    return times;
  }
  static auto AreNear(const std::vector<double>& times) {
    return testing::Pointwise(testing::DoubleNear(0.1), times);
  }

  Vector audio_;
  std::minstd_rand engine_;
  std::normal_distribution<float> noise_;
};

TEST_F(SegmenterTest, CutsAtLongPausesAndKeepsNoDigitalSilence) {
  AddNoise(3, 20);
  AddSpeech(2);
  AddNoise(0.3, 20);
  AddSpeech(1);
  AddNoise(4, 20);
  AddSpeech(0.5);
  AddNoise(2, 0);
  AddSpeech(3);
  EXPECT_THAT(Cut(), AreNear({2.7, 6.6, 10, 10.8, 12.8, 15.8}));
  EXPECT_EQ(Cut(97), Cut());
}

TEST_F(SegmenterTest, AWordWithoutAnyPauseIsWhole) {
  AddSpeech(0.25);
  EXPECT_EQ(Cut(), (std::vector{0.0, 0.25}));
}

TEST_F(SegmenterTest, SpeechWithoutPausesIsCutAndNothingIsLost) {
  AddSpeech(25);
  const std::vector<double> times = Cut();
  ASSERT_GE(times.size(), 6);
  for (size_t i = 0; i < times.size(); i += 2) {
    EXPECT_LE(times[i + 1] - times[i], 10);
    EXPECT_EQ(times[i], i == 0 ? 0 : times[i - 1]);
  }
  EXPECT_EQ(times.back(), 25);
}

TEST_F(SegmenterTest, NoiseThatStartsStopsOrBurstsIsNoSpeech) {
  for (const float level : {3000.0F, 0.0F, 30.0F, 900.0F, 30.0F}) AddNoise(3, level);
  EXPECT_THAT(Cut(100'000, /*needs_voicing=*/false), testing::IsEmpty());
  AddNoise(0.4, 5000);
  AddNoise(2, 30);
  EXPECT_THAT(Cut(100'000, /*needs_voicing=*/false), AreNear({14.7, 15.7}));
  EXPECT_THAT(Cut(), testing::IsEmpty());
}

TEST(BandwidthTest, FindsWhereUpsampledAudioEnds) {
  EXPECT_FLOAT_EQ(MeasureBandwidth(Voice(kRate), kRate), 8000);
  Vector narrow(kRate);
  for (int hertz = 110; hertz < 4000; hertz += 110) {
    for (int i = 0; i < kRate; ++i)
      narrow[i] +=
          static_cast<float>(200 * std::sin(2 * std::numbers::pi * hertz * i / kRate + hertz));
  }
  EXPECT_NEAR(MeasureBandwidth(narrow, kRate), 4200, 600);
}

}  // namespace
}  // namespace doppio
