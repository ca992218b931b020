// Audio in other formats than WAV, and audio from commands.
#include <sndfile.h>

#include "feat/test-audio.h"
#include "feat/wave.h"
#include "io/table-reader.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;

// By number, since libsndfile names MP3 only from 1.1 on.
constexpr int kMp3 = 0x230000 | 0x82;

class AudioFormatTest : public SandboxTest {
 protected:
  /// False if this libsndfile can't write the format.
  bool Encode(int format) {
    SF_INFO info{.samplerate = 16000, .channels = 1, .format = format};
    SNDFILE* file = sf_open(Path("audio").c_str(), SFM_WRITE, &info);
    if (file == nullptr) return false;
    const std::vector<int16_t> samples(voice.begin(), voice.end());
    sf_write_short(file, samples.data(), std::ssize(samples));
    return sf_close(file) == 0;
  }

  Vector Read(const std::string& location) {
    SequentialReader<Wave> table("scp:" + WriteFile("scp", "u " + location));
    Vector samples;
    for (const auto& entry : table)
      samples.assign(entry.value.samples.values().begin(), entry.value.samples.values().end());
    return samples;
  }

  Vector voice = Voice(16000);
};

TEST_F(AudioFormatTest, SphereIsReadWholeOrNotAtAll) {
  std::string file =
      "NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i 16000\nsample_rate -i 16000\n"
      "sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n";
  file.resize(1024, ' ');
  file += WavFormat{}.DataChunk(voice).substr(8);
  EXPECT_THAT(Read(WriteFile("whole.sph", file)), ElementsAreArray(voice));
  EXPECT_THAT([&] { Read(WriteFile("cut.sph", file.substr(0, 3024))); },
              FailsWith("says 16000 samples but there are 1000"));
}

TEST_F(AudioFormatTest, LossyFormatsGiveNearlyTheSamples) {
  for (const int format :
       {SF_FORMAT_OGG | SF_FORMAT_VORBIS, SF_FORMAT_OGG | SF_FORMAT_OPUS, kMp3}) {
    if (!Encode(format)) GTEST_SKIP() << "this libsndfile lacks the format " << std::hex << format;
    for (const std::string& location : {Path("audio"), "cat " + Path("audio") + " |"}) {
      const Vector decoded = Read(location);
      ASSERT_EQ(decoded.size(), voice.size()) << std::hex << format;
      EXPECT_LT(RelativeError(Matrix(1, 16000, decoded), Matrix(1, 16000, voice)), 0.5);
    }
  }
}

TEST_F(AudioFormatTest, AFileThatIsCutShortOrJoinedIsRefused) {
  voice = Voice(96000);
  constexpr int kOpus = SF_FORMAT_OGG | SF_FORMAT_OPUS;
  for (const int format : {SF_FORMAT_AIFF | SF_FORMAT_PCM_16, SF_FORMAT_AU | SF_FORMAT_ULAW,
                           SF_FORMAT_RF64 | SF_FORMAT_PCM_16, kOpus, kMp3}) {
    if (!Encode(format)) GTEST_SKIP() << "this libsndfile lacks the format " << std::hex << format;
    const std::string file = ReadFile("audio");
    EXPECT_EQ(Read(Path("audio")).size(), voice.size());
    EXPECT_THAT([&] { Read(WriteFile("cut", file.substr(0, file.size() * 2 / 3))); },
                FailsWith("cut short"))
        << std::hex << format;
    if (format != kOpus && format != kMp3) continue;
    EXPECT_THAT([&] { Read(WriteFile("twice", file + file)); }, FailsWith("joined", "ffmpeg"));
  }
}

TEST_F(AudioFormatTest, AnMp3ThatStatesNoLengthIsReadToItsEnd) {
  // Its loud start has a far higher bit rate than the silence after it.
  voice.resize(160000);
  if (!Encode(kMp3)) GTEST_SKIP() << "this libsndfile lacks MP3";
  const std::string file = ReadFile("audio");
  const size_t second_frame = file.find("\xFF\xF3", file.find("Xing"));
  EXPECT_NEAR(Read(WriteFile("piped.mp3", file.substr(second_frame))).size(), 161000, 1000);
}

TEST_F(AudioFormatTest, ACommandThatSucceedsHasGivenAllItsAudio) {
  const WavFormat format;
  const std::string samples = format.DataChunk(voice).substr(8);
  for (const int guessed : {15000, 17000}) {
    const std::string header = format.File(Vector(guessed)).substr(0, 44);
    const std::string path = WriteFile("guessed.wav", header + samples);
    EXPECT_THAT(Read("cat " + path + " |"), ElementsAreArray(voice)) << guessed;
    EXPECT_THAT([&] { Read("cat " + path + "; exit 3 |"); }, FailsWith("status 3"));
  }
  const std::string tagged =
      format.Riff(format.FormatChunk() + format.DataChunk(voice) + format.Chunk("LIST", "INFO"));
  EXPECT_THAT(Read("cat " + WriteFile("tagged.wav", tagged) + " |"), ElementsAreArray(voice));
}

TEST_F(AudioFormatTest, ACommandInAScriptGetsNoStandardInput) {
  WriteFile("a.wav", WavFormat{}.File(voice));
  // The list is longer than any buffer, and comes on standard input too.
  EXPECT_THAT(Succeed("(echo 'a cat >eaten; cat a.wav |'; yes '' | head -n 99999; echo b a.wav) |"
                      "compute-fbank-feats scp:- ark:feats")
                  .err,
              HasSubstr("2 utterances"));
  EXPECT_EQ(ReadFile("eaten"), "");
}

}  // namespace
}  // namespace doppio
